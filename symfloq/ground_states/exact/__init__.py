"""Ground states by exact diagonalisation in symmetry sectors."""
