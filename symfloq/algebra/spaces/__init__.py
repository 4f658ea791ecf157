"""Words, and the spaces that define how they overlap and their canonical form."""

from symfloq.algebra.spaces.abstract import AbstractSpace
from symfloq.algebra.spaces.finite import SCALARS, FiniteSpace
from symfloq.algebra.spaces.permutation_invariant import ALL_TO_ALL
from symfloq.algebra.spaces.space import Space
from symfloq.algebra.spaces.translation_invariant import TranslationInvariantSpace

__all__ = [
    "ALL_TO_ALL",
    "SCALARS",
    "AbstractSpace",
    "FiniteSpace",
    "Space",
    "TranslationInvariantSpace",
]
