"""Ground states of static Hamiltonians."""
