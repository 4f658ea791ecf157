"""A sum of many operators with coefficients, built in one pass."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import Any

import sympy

from symfloq.algebra.arrays.decimals import DecimalTerms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.scalars import ONE, Scalar
from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.metadata import FLOAT_METADATA, OperatorMetadata
from symfloq.algebra.spaces import Space
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.terms import collect_terms
from symfloq.errors import InputError

_INVALID_PAIR: tuple[Any, Any] = None, None
_MIN_DECIMAL_TERMS = 64
"""A longer sum keeps its floats, and converts them to rationals only when those are needed."""


@dataclass
class _Summands:
    """The summands in one space. A word is in `floats` with at most one of its coefficients."""

    exact: list[tuple[Word, Scalar]] = field(default_factory=list)
    floats: dict[Word, float] = field(default_factory=dict)
    metadata_by_id: dict[int, OperatorMetadata] = field(default_factory=dict)

    def create_sum[T: LinearCombination](self, cls: type[T], space: Space) -> T:
        entries = [*self.metadata_by_id.values(), *[FLOAT_METADATA] * bool(self.floats)]
        metadata = OperatorMetadata.merge(entries, space.dimension)
        metadata.validate_letters(space, (word for word, _ in self.exact))
        metadata.validate_letters(space, self.floats)
        words: Any = DecimalTerms(self.floats)
        if self.exact or not space.has_sites or len(words) < _MIN_DECIMAL_TERMS:
            words = collect_terms(self.exact, words)
        return cls(space, words, metadata)


def sum_weighted_operators[T: LinearCombination](cls: type[T], pairs: Iterable[Any]) -> T:
    """Return Σ coefficient·operator over the `pairs` (operator, coefficient)."""
    parts, space, previous_metadata = [], None, None
    groups: dict[Space, _Summands] = {}
    read_expression = cache(OperatorMetadata.read_scalar)  # It often multiplies many words.
    for pair in pairs:
        is_pair = isinstance(pair, (tuple, list)) and len(pair) == 2
        operator, value = pair if is_pair else _INVALID_PAIR
        is_float = isinstance(value, float) and 0.0 < abs(value) < inf
        if not (is_float or from_sympy.is_scalar(value)):
            raise InputError(f"from_terms takes pairs (word, coefficient); got {pair!r}.")
        if type(operator) is not cls:
            operator = cls.from_value(operator)
        words, metadata, products = operator._get_content()
        if products:
            parts.append(operator * value)
            continue
        if operator.space is not space or metadata is not previous_metadata:
            space, previous_metadata = operator.space, metadata
            group = groups.get(space) or groups.setdefault(space, _Summands())
            group.metadata_by_id[id(metadata)], floats = metadata, group.floats
        if is_float and len(words) == 1:
            ((word, scalar),) = words.items()
            if scalar == ONE and word not in floats:
                floats[word] = float(value)
                continue
        read = read_expression if isinstance(value, sympy.Expr) else OperatorMetadata.read_scalar
        factor, factor_metadata = read(value)
        group.metadata_by_id[id(factor_metadata)] = factor_metadata
        for word, scalar in words.items():
            group.exact.append(
                (word, factor if scalar == ONE else scalars.multiply(scalar, factor))
            )
    parts += [group.create_sum(cls, space) for space, group in groups.items()]
    return parts[0] if len(parts) == 1 else cls.sum_operators(parts)
