"""Operators as text, LaTeX and SymPy expressions."""
