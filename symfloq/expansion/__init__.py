"""High-frequency expansions, changes of frame, and their comparison with the exact solution."""
