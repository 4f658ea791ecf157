"""Bracket formulas from learned frames, and their exact certificates."""
