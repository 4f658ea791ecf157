"""Saved results, model files and conversions to other libraries."""
