"""Operators as SymPy expressions.

Each site algebra converts its own letters. An abstract operator and an infinite sum become the
non-commutative undefined functions `op` and `LatticeSum`. A sum over the distinct sites that
replace 0 to k - 1 is `DistinctSum(summand, k)`.
"""

from functools import cache
from itertools import starmap
from typing import Any

import sympy

from symfloq.algebra import index_sums, supports
from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.normal_order import list_ordered_factors, to_normal_order
from symfloq.algebra.sites import IDENTITY, get_site_algebra
from symfloq.algebra.sites.site_algebra import create_sympy_operator
from symfloq.algebra.spaces import ALL_TO_ALL, TranslationInvariantSpace
from symfloq.algebra.spaces.words import decode_site
from symfloq.algebra.terms import Terms, disable_gc


@disable_gc
def convert_to_sympy(operator: LinearCombination) -> sympy.Expr:
    """Return the operator as a SymPy expression."""
    if operator.space is ALL_TO_ALL:
        return sympy.Add(
            *(
                create_sympy_operator("DistinctSum", convert_to_sympy(summand), count)
                for count, summand in index_sums.list_summands(operator).items()
            )
        )
    space, write, metadata = operator.space, operator.create_sympy_converter(), operator.metadata

    @cache
    def convert_factor(site: Any, letter: Any) -> sympy.Expr:
        if not space.has_sites:
            return create_sympy_operator("op", sympy.Symbol(site), *letter)
        return get_site_algebra(letter).to_sympy(letter, decode_site(site, space.dimension))

    def convert_terms(words: Terms) -> sympy.Expr:
        if metadata.has_particles:
            normal_words = to_normal_order(space.local_space, words)
            words = {tuple(list_ordered_factors(word)): c for word, c in normal_words.items()}
        return sympy.Add(
            *(sympy.Mul(write(c), *starmap(convert_factor, word)) for word, c in words.items())
        )

    if not isinstance(space, TranslationInvariantSpace) or not (operator or operator.supports):
        return convert_terms(operator.words)
    # An identity on each of its sites keeps a product whole on an open lattice.
    total = convert_terms(supports.get_remainder(space, operator.words, operator.supports))
    for support, part in operator.supports.items():
        product = convert_terms(part)
        for site in sorted(support):
            algebra = metadata.get_site_algebra(space.map_to_unit_cell(site))
            product *= algebra.to_sympy(IDENTITY, decode_site(site, space.dimension))
        total += product
    return create_sympy_operator("LatticeSum", total, *space.cell)
