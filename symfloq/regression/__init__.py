"""Symbolic regression: closed-form expressions from sampled values."""
