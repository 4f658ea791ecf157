"""The training recipes, with their optimiser, gauge fixing and warm starts."""
