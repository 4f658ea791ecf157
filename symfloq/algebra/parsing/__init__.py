"""Operators from text and from stored documents."""
