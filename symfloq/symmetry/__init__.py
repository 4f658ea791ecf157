"""Symmetry groups, their orbits and the sectors of a Hamiltonian."""
