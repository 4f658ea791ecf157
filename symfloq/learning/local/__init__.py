"""Translation-invariant frames of a given reach, learned on the infinite lattice."""
