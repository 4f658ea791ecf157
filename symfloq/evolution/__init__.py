"""Propagators and exact Floquet frames."""
