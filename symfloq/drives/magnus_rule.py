"""The commutator-free Magnus rule of order 4: two exponentials for an interval of a driven step."""

import numpy as np

NODES = 0.5 + np.sqrt(3) / 6 * np.array([-1, 1])
"""The Gauss nodes, as fractions of the interval."""
WEIGHTS = 0.25 + np.sqrt(3) / 6 * np.array([[1, -1], [-1, 1]])
"""Row k gives the generator of exponential k, in time order, from H at the nodes."""
