"""Ground states at many parameter points from direct solves at a few."""
