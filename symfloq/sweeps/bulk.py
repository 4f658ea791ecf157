"""The infinite lattice of which a swept Hamiltonian is a finite sample."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np
from flint import fmpq

from symfloq.algebra import Operator, Register, parse
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.geometry import CARTESIAN_GEOMETRIES
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.parsing.serialization import decode_operator, encode_operator
from symfloq.algebra.sites import QUBIT
from symfloq.algebra.spaces import TranslationInvariantSpace
from symfloq.algebra.spaces.words import Terms, Word, decode_site, encode_site, shift_word
from symfloq.errors import InputError
from symfloq.ground_states.infinite.problem import InfiniteProblem
from symfloq.ground_states.problem import StaticProblem

_MAX_CELL_LENGTH = 8
"""The longest period that is searched for along one direction."""


@dataclass(frozen=True)
class BulkModel:
    """An infinite sum, and the value per site of each infinite sum that its sector fixes."""

    hamiltonian: Operator
    sector: Mapping[Operator, float]

    @classmethod
    def from_finite(
        cls, hamiltonian: Operator, register: Register, sector: Mapping[Operator, float]
    ) -> Self | None:
        """Return None unless all operators are translation-invariant away from the edges."""
        bulk, *charges = (extend_to_infinite(a, register) for a in (hamiltonian, *sector))
        if bulk is None or bulk.parameters != hamiltonian.parameters:
            return None
        densities = {
            charge: value / len(register.dims)
            for charge, value in zip(charges, sector.values(), strict=True)
            if charge is not None
        }
        return cls(bulk, densities) if len(densities) == len(sector) else None

    @classmethod
    def from_infinite(cls, problem: InfiniteProblem, window: StaticProblem) -> Self | None:
        """Return the model of infinite DMRG. A cylinder is the chain of its columns."""
        if not problem.circumference:
            return cls(problem.hamiltonian, problem.sector)
        if problem.sector or window.register.shape[0] < 2 * problem.width:
            return None
        return cls.from_finite(window.hamiltonian, window.register, {})

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> Self | None:
        """Read the model of a sweep. Files without the attribute `bulk` have only its text."""
        with suppress(InputError, KeyError):
            if "bulk" in attributes:
                if (document := json.loads(attributes["bulk"])) is None:
                    return None
                sector = {decode_operator(a): value for a, value in document["sector"]}
                return cls(decode_operator(document["hamiltonian"]), sector)
            if "sector" not in attributes:
                hamiltonian = parse(attributes["hamiltonian"])
                return cls.from_finite(hamiltonian, hamiltonian.register, {})
        return None

    @property
    def leg_count(self) -> int:
        """The number of legs if the cell of a chain is the rung of a ladder, and else 1."""
        *others, cell = self.hamiltonian.space.cell  # type: ignore[attr-defined]
        bonds = {(word[0][0], word[1][0]) for word in self.hamiltonian.words if len(word) == 2}
        if others or not all((leg, leg + cell) in bonds for leg in range(cell)):
            return 1
        # A chain couples the last site of a cell to the next site. A ladder does so only if it
        # also has the mirror image of that bond.
        is_mirrored = (0, 2 * cell - 1) in bonds and (cell - 1, 3 * cell - 2) not in bonds
        return cell if (cell - 1, cell) not in bonds or is_mirrored else 1


def encode_bulk_model(model: BulkModel | None) -> str:
    """Return the attribute `bulk` of a sweep: JSON, which is null without a storable model."""
    with suppress(InputError):
        if model is not None:
            sector = [[encode_operator(a), value] for a, value in model.sector.items()]
            return json.dumps({"hamiltonian": encode_operator(model.hamiltonian), "sector": sector})
    return "null"


def extend_to_infinite(operator: Operator, register: Register) -> Operator | None:
    """Return the infinite sum that has the terms of `operator` away from its edges, or None.

    A plane that is at least twice as long in x as in y becomes a chain whose cell is a column.
    """
    shape, words = register.shape, operator.words
    geometries = operator.metadata.geometries - set(CARTESIAN_GEOMETRIES.values())
    if len(register.dims) < 4 or any(not g.primitive_vectors for g in geometries):
        return None
    steps = [1] * len(shape)
    if len(shape) == 2 and shape[0] >= 2 * shape[1]:
        words = {tuple(register.get_factors(word)): scalar for word, scalar in words.items()}
        steps, shape, geometries = [shape[1]], (prod(shape),), frozenset()
    lengths = np.array(shape)
    coordinates = {
        word: np.array([decode_site(site, len(shape)) for site, _ in word])
        for word in words
        if word
    }
    bounds = {word: (sites.min(axis=0), sites.max(axis=0)) for word, sites in coordinates.items()}
    # A longer word wraps around a periodic direction.
    inner = {
        word: (low, high)
        for word, (low, high) in bounds.items()
        if all(2 * (high - low) <= lengths)
    }
    if not inner:
        return None
    reach = np.max([high - low for low, high in inner.values()], axis=0)
    if any((reach > steps) & (2 * reach >= lengths - 1)) or any(2 * reach >= lengths):
        return None  # The range of the couplings may be limited only by the size.
    for word in bounds.keys() - inner.keys():
        sites = np.sort(coordinates[word], axis=0)
        largest_gaps = np.diff(sites, axis=0, append=sites[:1] + lengths).max(axis=0)
        if any(lengths - largest_gaps > reach):
            return None
    algebras = dict(zip(map(encode_site, np.ndindex(shape)), register.algebras, strict=True))
    cell_lengths = [range(step, max(step, _MAX_CELL_LENGTH) + 1, step) for step in steps]
    for margin, cell in product((0 * reach, reach), sorted(product(*cell_lengths), key=prod)):
        low, high = margin, lengths - 1 - margin
        # Each term must have a translate to be compared with.
        if any(high - low + 1 < np.maximum(2 * np.array(cell), cell + reach + (margin > 0))):
            continue
        space = TranslationInvariantSpace(cell)
        if any(a != algebras[space.map_to_unit_cell(site)] for site, a in algebras.items()):
            continue
        if terms := _find_cell_terms(words, inner, cell, low, high):
            if constant := words.get(()):
                terms[()] = scalars.scale(constant, fmpq(prod(cell), prod(shape)))
            cell_algebras = {
                space.map_to_unit_cell(k): a for k, a in algebras.items() if a != QUBIT
            }
            metadata = OperatorMetadata(
                operator.metadata.symbols,
                cell_algebras,
                operator.metadata.needs_simplification,
                geometries=geometries,
            )
            return Operator(space, terms, metadata)
    return None


def _find_cell_terms(
    words: Terms,
    bounds: Mapping[Word, tuple[np.ndarray, np.ndarray]],
    cell: tuple[int, ...],
    low: np.ndarray,
    high: np.ndarray,
) -> Terms:
    """Return the terms of one cell if the words within `low` to `high` repeat by it, else none."""
    space, terms = TranslationInvariantSpace(cell), {}
    shifts = [
        (step, encode_site(tuple(step.tolist()))) for step in np.r_[np.diag(cell), -np.diag(cell)]
    ]
    for word, (first, last) in bounds.items():
        if (first < low).any() or (last > high).any():
            continue
        for step, shift in shifts:
            is_inside = (first + step >= low).all() and (last + step <= high).all()
            if is_inside and words.get(shift_word(word, shift)) != words[word]:
                return {}
        terms[space.canonicalize(word)] = words[word]
    return terms
