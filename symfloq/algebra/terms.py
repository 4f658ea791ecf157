"""The arithmetic of operators: sums of words with scalar coefficients, in any space.

Small terms are dictionaries. The result of a large operation is a `TermArray`, a mapping with the
same items, which the functions here process without building its dictionary.
"""

import gc
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import wraps
from itertools import chain, product as cartesian
from typing import Any

from symfloq.algebra.arrays.encoding import ReusedTerms, encode_terms
from symfloq.algebra.arrays.selection import POLICY, get_cell, prefers_arrays, run_on_arrays
from symfloq.algebra.arrays.storage import TermArray
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import IMAGINARY, IMAGINARY_MONOMIAL
from symfloq.algebra.coefficients.packing import PolynomialPacking
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.spaces import Space as Space
from symfloq.algebra.spaces.words import Products, Terms as Terms, Word, collect_words, shift_word

BYTES_PER_TERM = 600
"""About the memory of one word with a simple coefficient."""

Multiplication = Callable[[Scalar, Scalar], Scalar]

_TABULATED_MULTIPLICATIONS = scalars.multiply, scalars.average_product
"""These are commutative and linear over static scalars, so the kernels can tabulate them."""
_MAX_PAIRS_WITH_GC = 64


def disable_gc[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Disable garbage collection in `function`. Terms have no cycles, and it doubles the time."""

    @wraps(function)
    def call_without_gc(*arguments: P.args, **options: P.kwargs) -> R:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return function(*arguments, **options)
        finally:
            if was_enabled:
                gc.enable()

    return call_without_gc


def _get_dictionary(terms: Terms) -> Terms:
    return terms if isinstance(terms, dict) else terms.dictionary


def collect_terms(pairs: Iterable[tuple[Word, Scalar]], start: Terms | None = None) -> Terms:
    """The sum of words with coefficients, added to `start`."""
    return collect_words(pairs, _get_dictionary(start or {}))


def add_terms(parts: Iterable[Terms]) -> Terms:
    """The sum."""
    parts = list(filter(None, parts))
    if len(parts) < 2:
        return parts[0] if parts else {}
    if TermArray in map(type, parts):
        total = run_on_arrays(lambda arrays: arrays.add_arrays(list(map(encode_terms, parts))))
        if total is not None:
            return total
    return collect_terms(chain.from_iterable([part.items() for part in parts[1:]]), parts[0])


def map_coefficients(terms: Terms, function: Callable[[Scalar], Scalar]) -> Terms:
    """The terms with `function` applied to each coefficient."""
    return {word: image for word, scalar in terms.items() if (image := function(scalar))}


def map_linearly(terms: Terms, function: Callable[[Scalar], Scalar]) -> Terms:
    """`map_coefficients` for a `function` that is linear over static scalars, as integration is."""
    if type(terms) is TermArray:
        image = run_on_arrays(lambda arrays: arrays.map_basis(terms, function))
        if image is not None:
            return image
    return map_coefficients(terms, function)


def scale_terms(terms: Terms, factor: Any) -> Terms:
    """The terms times a rational."""
    if not factor:
        return {}
    if type(terms) is TermArray:
        return replace(terms, scale=terms.scale * factor)
    return {
        word: {key: weight * factor for key, weight in scalar.items()}
        for word, scalar in terms.items()
    }


def multiply_by_scalar(terms: Terms, factor: Scalar) -> Terms:
    """The terms times a scalar."""
    if not factor:
        return {}
    if type(terms) is TermArray:
        image = run_on_arrays(lambda arrays: arrays.multiply_by_scalar(terms, factor))
        if image is not None:
            return image
    multiply = scalars.multiply
    return {word: image for word, scalar in terms.items() if (image := multiply(scalar, factor))}


def unpack_terms(terms: Terms, packing: PolynomialPacking) -> Terms:
    """Return terms whose scalars were packed by `packing` with rational weights."""
    if type(terms) is TermArray:
        image = run_on_arrays(lambda arrays: arrays.unpack_monomials(terms, packing.build_monomial))
        if image is not None:
            return image
    return packing.unpack(terms)


def prepare_for_reuse(terms: Terms) -> Terms:
    """Return equal terms for an operand of many operations, which is converted only once."""
    return ReusedTerms(terms) if type(terms) is dict else terms


def list_keys(terms: Terms) -> Iterable[TermKey]:
    """Return the keys of all the scalars, possibly with repeats."""
    return chain.from_iterable(terms.values()) if isinstance(terms, dict) else terms.list_keys()


def summarize_words(terms: Terms) -> Iterable[Word]:
    """Return tuples that have the same pairs (site, letter) as the words, taken together."""
    return terms if isinstance(terms, dict) else terms.summarize_words()


def get_min_word_length(terms: Terms) -> int:
    """Return the number of sites of the shortest word of non-zero terms."""
    return int(terms.words.lengths.min()) if type(terms) is TermArray else min(map(len, terms))


def count_monomials(terms: Terms) -> int:
    """Return the total length of the scalars."""
    return sum(map(len, terms.values())) if isinstance(terms, dict) else terms.monomial_count


def estimate_bytes(terms: Terms) -> int:
    """Return the approximate memory of `terms`."""
    if type(terms) is TermArray:
        return terms.byte_count
    return BYTES_PER_TERM * count_monomials(terms)


def embed_terms(terms: Terms, space: Space, target: Space) -> Terms:
    """Return terms of `space` as terms of the joined space `target`, such as a larger cell."""
    if len(shifts := space.get_embedding_shifts(target)) == 1:
        return terms
    return collect_terms(
        (shift_word(word, shift), terms[word]) for word in terms for shift in shifts
    )


def multiply_terms(space: Space, left: Terms, right: Terms) -> Terms:
    """The product."""
    if not (pair_count := len(left) * len(right)):
        return {}
    is_large = pair_count >= POLICY.call_cost and not space.is_infinite
    if is_large and prefers_arrays(space, left, right, is_bracket=False):
        product = run_on_arrays(
            lambda arrays: arrays.multiply_arrays(encode_terms(left), encode_terms(right))
        )
        if product is not None:
            return product
    combine = _combine_pairs if pair_count <= _MAX_PAIRS_WITH_GC else _combine_pairs_without_gc
    return combine(space.multiply_words, cartesian(left, right), left, right, scalars.multiply)


def compute_bracket(
    space: Space,
    left: Terms,
    right: Terms,
    multiplication: Multiplication = scalars.multiply,
    allows_rounding: bool = False,
) -> Terms:
    """i[left, right], which is Hermitian if both are.

    With `allows_rounding` a large bracket is computed in floats, and so is all arithmetic on it.
    """
    if not (pair_count := len(left) * len(right)):
        return {}
    if (
        # Coefficients of several terms make a bracket expensive at fewer pairs of words.
        4 * pair_count >= POLICY.call_cost
        and multiplication in _TABULATED_MULTIPLICATIONS
        and prefers_arrays(space, left, right, is_bracket=True)
    ):

        def compute_on_arrays(arrays: Any) -> TermArray:
            first, second = (encode_terms(part, allows_rounding) for part in (left, right))
            return arrays.compute_bracket(first, second, get_cell(space), multiplication)

        if (bracket := run_on_arrays(compute_on_arrays)) is not None:
            return bracket
    pairs = space.find_pairs(left, right)
    combine = _combine_pairs if pair_count <= _MAX_PAIRS_WITH_GC else _combine_pairs_without_gc
    return space.reduce_terms(
        combine(space.compute_half_bracket, pairs, scale_terms(left, 2), right, multiplication)
    )


def _multiply_by_i(scalar: Scalar, factor: Any) -> Scalar:
    """Return i·factor·scalar for a rational factor. The indeterminate i sorts first."""
    product = {}
    for (basis, monomial), weight in scalar.items():
        if monomial and monomial[0][0] == IMAGINARY:
            product[basis, monomial[1:]] = weight * -factor
        else:
            product[basis, IMAGINARY_MONOMIAL + monomial] = weight * factor
    return product


def _combine_pairs(
    rule: Callable[[Word, Word], Products],
    pairs: Iterable[tuple[Word, Word]],
    left: Terms,
    right: Terms,
    multiplication: Multiplication,
) -> Terms:
    total: Terms = {}
    if type(left) is not dict or type(right) is not dict:
        left, right = _get_dictionary(left), _get_dictionary(right)
    for a, b in pairs:
        if not (results := rule(a, b)):
            continue
        real = multiplication(left[a], right[b])
        for word, weight, is_imaginary in results:
            if is_imaginary:
                scalar, weight = _multiply_by_i(real, weight), 1
            else:
                scalar = real
            if word in total:
                scalars.accumulate(total[word], scalar, weight)
            else:
                total[word] = dict(scalar) if weight == 1 else scalars.scale(scalar, weight)
    return total if all(total.values()) else {word: c for word, c in total.items() if c}


_combine_pairs_without_gc = disable_gc(_combine_pairs)
