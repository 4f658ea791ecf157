"""Schrieffer-Wolff transformations, and operators with number-dependent denominators."""
