"""Large sums of words as arrays, and their arithmetic in compiled kernels."""
