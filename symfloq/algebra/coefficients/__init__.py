"""Exact coefficients: their arithmetic, SymPy form and numerical evaluation."""
