"""Drives whose effective Hamiltonian is a given target."""
