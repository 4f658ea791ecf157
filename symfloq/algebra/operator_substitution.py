"""`Operator.subs`: exact substitution for parameters, couplings and abstract operators."""

from collections.abc import Mapping
from functools import reduce
from operator import mul
from typing import Any

from symfloq.algebra import index_sums
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.substitution import Substitution
from symfloq.algebra.coefficients.values import resolve_values
from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.spaces import SCALARS
from symfloq.algebra.spaces.abstract import CommutatorTree, factor_into_commutators
from symfloq.algebra.spaces.words import Word
from symfloq.errors import InputError


def substitute_entries[C: LinearCombination](operator: C, values: Any) -> C:
    """Return `operator` after the simultaneous substitution of all entries of `values`."""
    if operator.metadata.couplings:
        rules, values = index_sums.split_coupling_values(operator, values)
        # The other entries come first, so that they do not reach the symbols that the rules add.
        if rules:
            return index_sums.substitute_couplings(substitute_entries(operator, values), rules)
    operators, values = _split_abstract_values(operator, values)
    replacements, entries = {}, []
    for name, value in resolve_values(values, {*operator.metadata.symbols, TIME}).items():
        try:
            scalar, metadata = (
                OperatorMetadata.read_scalar(value) if from_sympy.is_scalar(value) else ({}, None)
            )
        except InputError:
            metadata = None
        if metadata is None or not _is_real(type(operator), scalar, metadata):
            raise InputError(f"{name} must be finite and real; got {value!r}.")
        replacements[name] = scalar
        entries.append(metadata)
    result = operator.map_coefficients(Substitution(replacements), *entries)
    return _substitute_operators(result, operators) if operators else result


def _is_real(cls: type[LinearCombination], scalar: Scalar, metadata: OperatorMetadata) -> bool:
    return (
        scalar == from_sympy.conjugate(scalar) or cls(SCALARS, {(): scalar}, metadata).is_hermitian
    )


def _split_abstract_values(operator: LinearCombination, values: Any) -> tuple[dict[Word, Any], Any]:
    if operator.space.has_sites or not isinstance(values, Mapping):
        return {}, values
    unindexed_names = {name for word in operator.words for name, index in word if not index}
    operators, remainder = {}, {}
    for key, value in values.items():
        if isinstance(key, LinearCombination) and list(map(len, key.words)) == [1]:
            operators[next(iter(key.words))] = operator.from_value(value)
        elif key in unindexed_names or (
            isinstance(key, str) and isinstance(value, LinearCombination)
        ):
            operators[((key, ()),)] = operator.from_value(value)
        else:
            remainder[key] = value
    return operators, remainder


def _substitute_operators[C: LinearCombination](operator: C, operators: Mapping[Word, C]) -> C:
    cls = type(operator)
    cached_values: dict[CommutatorTree, C] = dict(operators)  # type: ignore[arg-type]

    def evaluate_tree(tree: Any) -> C:
        if tree not in cached_values:
            if len(tree) == 1:
                cached_values[tree] = cls(operator.space, {tree: scalars.ONE})
            else:
                cached_values[tree] = evaluate_tree(tree[0]).compute_bracket(
                    evaluate_tree(tree[1]), scalars.MINUS_I
                )
        return cached_values[tree]

    return cls.sum_operators(
        reduce(
            mul,
            map(evaluate_tree, factor_into_commutators(label)),
            cls(SCALARS, {(): c}, operator.metadata),
        )
        for label, c in operator.get_basis_terms().items()
    )
