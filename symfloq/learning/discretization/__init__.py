"""The drive and the frame on a time grid, in symmetry sectors and in a basis of operators."""
