"""Brings operators into one space and merges their metadata, so that their terms can combine."""

from collections.abc import Iterable
from functools import reduce
from itertools import chain
from typing import Protocol

from symfloq.algebra import supports, terms
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.spaces import SCALARS
from symfloq.algebra.terms import Space, Terms
from symfloq.errors import InputError


class Operand(Protocol):
    """The part of an operator that alignment reads."""

    @property
    def space(self) -> Space: ...
    @property
    def words(self) -> Terms: ...
    @property
    def metadata(self) -> OperatorMetadata: ...
    @property
    def is_scalar(self) -> bool: ...


def align_operators(operators: Iterable[Operand]) -> tuple[Space, list[Terms], OperatorMetadata]:
    """Return the joined space of the operators, their terms in it, and their metadata."""
    operators = list(operators)
    spaces = list(dict.fromkeys([operator.space for operator in operators])) or [SCALARS]
    if len(spaces) == 1:
        space, embedded = spaces[0], [(a.words, a.metadata) for a in operators]
    else:
        try:
            space = reduce(_join_spaces, spaces)
        except InputError:
            # A multiple of the identity fits any finite space, and zero fits all.
            spaces = [
                SCALARS if operator.is_scalar else operator.space
                for operator in operators
                if operator
            ]
            space = reduce(_join_spaces, spaces or [SCALARS])
        embedded = [
            (terms.embed_terms(a.words, a.space, space), a.metadata.embed(a.space, space))
            for a in operators
        ]
    metadata = OperatorMetadata.merge([metadata for _, metadata in embedded], space.dimension)
    if metadata.site_algebras:
        for words, part_metadata in embedded:
            if part_metadata.site_algebras is not metadata.site_algebras:
                metadata.validate_letters(space, terms.summarize_words(words))
        if metadata.has_particles and not space.is_infinite:
            spin_parts = (
                terms.summarize_words(words) for words, part in embedded if not part.has_particles
            )
            metadata = metadata.declare_sites(supports.get_sites(chain(*spin_parts)))
    return space, [words for words, _ in embedded], metadata


def find_overlapping_summands(total: Operand, finite: Operand) -> tuple[Terms, OperatorMetadata]:
    """Return the summands of the infinite sum `total` that overlap `finite`, and their metadata."""
    space, sites = total.space, supports.get_sites(finite.words)
    words = {
        summand: scalar
        for word, scalar in total.words.items()
        for summand in space.find_overlapping(word, sites)
    }
    algebras = (
        (site, algebra)
        for site in supports.get_sites(words)
        if (algebra := total.metadata.site_algebras.get(space.map_to_unit_cell(site)))
    )
    return words, total.metadata.replace_sites(algebras, space.dimension)


def _join_spaces(left: Space, right: Space) -> Space:
    space = left.join(right)
    if space is not None:
        return space
    if left.has_sites != right.has_sites:
        raise InputError("cannot combine abstract operators with operators on sites.")
    if left.dimension and right.dimension and left.dimension != right.dimension:
        raise InputError("cannot combine sites of a chain, as in Z(0), with those of a plane.")
    if left.is_infinite and right.is_infinite:
        raise InputError("cannot combine a sum over CompleteGraph() with one over a lattice.")
    raise InputError(
        "cannot add an infinite sum and a finite operator or a number. Sum that over the lattice "
        "too, or put the sum on a finite lattice with .on(lattice)."
    )
