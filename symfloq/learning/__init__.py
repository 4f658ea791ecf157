"""A recurrent network that learns the rotating frame, without the expansion or a propagator."""

from symfloq.learning.family import FamilyInterrupt, learn_family
from symfloq.learning.frame import LearnedFrame
from symfloq.learning.local.frame import LocalFrame
from symfloq.learning.local.interpolation import interpolate_hamiltonian
from symfloq.learning.objectives import BlockDiagonal
from symfloq.learning.training import NotConvergedWarning, learn

__all__ = [
    "BlockDiagonal",
    "FamilyInterrupt",
    "LearnedFrame",
    "LocalFrame",
    "NotConvergedWarning",
    "interpolate_hamiltonian",
    "learn",
    "learn_family",
]
