"""Detection of conserved particle numbers and parities from the words of a Hamiltonian.

Each site has counters: Sz, the number of bosons or of fermions of one flavor, or the projector on
one level of a qudit. A charge is a combination of counters that no matrix element changes.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import gcd, prod

import numpy as np
from flint import fmpz_mat, nmod_mat

from symfloq.algebra import Register
from symfloq.algebra.sites import SiteAlgebra, Spin
from symfloq.algebra.sites.fermion import FermionSite
from symfloq.algebra.sites.qudit import Qudit
from symfloq.symmetry.charge_basis import IntegerCharge
from symfloq.symmetry.detection import Terms
from symfloq.symmetry.group import Element
from symfloq.symmetry.group_action import get_flipped_digits, get_occupations

_RELATIVE_TOLERANCE = 1e-13
"""Matrix elements that cancel to this fraction of their terms are rounding residue."""
_MAX_CHANGES_PER_WORD = 2**10
"""A word with more combinations of changes is assumed to change each of its sites on its own."""

_Change = tuple[tuple[int, int], ...]
"""Pairs (counter index, step)."""


@dataclass(frozen=True, eq=False)
class Charge:
    """A conserved quantity: `offset` plus the sum of `tables`, or (-1)^sum if it `is_parity`."""

    name: str
    tables: IntegerCharge
    offset: float = 0.0
    is_parity: bool = False

    def evaluate_states(self, states: np.ndarray) -> np.ndarray:
        """Return the values on basis states."""
        total = np.zeros(len(states), int)
        for table in self.tables[::-1]:
            states, digits = np.divmod(states, len(table))
            total += table.take(digits)
        return 1.0 - 2 * (total % 2) if self.is_parity else total + self.offset

    def is_invariant(self, register: Register, element: Element) -> bool:
        """Return whether every basis state has the same value as its image under `element`."""
        total = 0
        for table, algebra, entry in zip(self.tables, register.algebras, element, strict=True):
            image = self.tables[entry >> 1]
            changes = (image[get_flipped_digits(algebra)] if entry & 1 else image) - table
            changes = changes % 2 if self.is_parity else changes
            if np.ptp(changes):
                return False
            total += changes[0]
        return not (total % 2 if self.is_parity else total)


@lru_cache(maxsize=64)
def _list_counters(algebra: SiteAlgebra) -> tuple[list[str], np.ndarray]:
    """Return the names of a site's counters, and their values at [digit, counter]."""
    digits = np.arange(algebra.dimension or 0)[:, None]
    if isinstance(algebra, FermionSite):
        return [f"N_{flavor or 'fermion'}" for flavor in algebra.flavors], get_occupations(algebra)
    if isinstance(algebra, Qudit):
        return [f"P{level}" for level in digits[1:, 0]], (digits == digits[1:, 0]).astype(int)
    return (["Sz"], digits[::-1]) if isinstance(algebra, Spin) else (["N_boson"], digits)


@lru_cache(maxsize=2**12)
def _split_letter(algebra: SiteAlgebra, letter: int) -> list[tuple[_Change, list, np.ndarray]]:
    """Split a letter's matrix by its change of the counters: (change, flat indices, entries)."""
    counters, dim = _list_counters(algebra)[1], algebra.dimension or 0
    entries = algebra.get_matrix(letter, dim).ravel()
    parts = defaultdict(list)
    for index in np.flatnonzero(entries).tolist():
        steps = (counters[index // dim] - counters[index % dim]).tolist()
        parts[tuple((k, step) for k, step in enumerate(steps) if step)].append(index)
    return [(change, indices, entries[indices]) for change, indices in parts.items()]


def _probe_letter(
    algebra: SiteAlgebra, letter: int, probe: np.ndarray, start: int
) -> list[tuple[_Change, complex, float]]:
    """Contract each part of a letter with `probe`: (change, contraction, sum of magnitudes)."""
    parts = []
    for change, indices, entries in _split_letter(algebra, letter):
        values = (entries * probe.take(indices)).tolist()
        shifted = tuple((start + k, step) for k, step in change)
        parts.append((shifted, sum(values), sum(map(abs, values))))
    return parts


def _list_changes(terms: Terms, register: Register, starts: Sequence[int]) -> set[_Change]:
    """List the changes of all counters, numbered from `starts[site]`, that the operator makes.

    The parts of words that make one change cancel only if they do so after contraction with a
    random matrix of trace 1 on each site.
    """
    totals: dict[_Change, complex] = defaultdict(complex)
    magnitudes: dict[_Change, float] = defaultdict(float)
    changes: set[_Change] = set()
    rng = np.random.default_rng(0)
    probes = [rng.uniform(1, 2, (dim, dim)) for dim in register.dims]
    probes = [probe / probe.trace() for probe in probes]
    contractions = {
        (site, letter): _probe_letter(register.algebras[site], letter, probes[site], starts[site])
        for site, letter in set().union(*terms)
    }
    for word, weight in terms.items():
        factors = [contractions[factor] for factor in word]
        if prod(map(len, factors)) > _MAX_CHANGES_PER_WORD:
            changes.update(change for parts in factors for change, _, _ in parts)
            continue
        # Words that make the same change have the same odd sites, and so the same fermion signs.
        for parts in product(*factors):
            change = tuple(step for part in parts for step in part[0])
            totals[change] += weight * prod(part[1] for part in parts)
            magnitudes[change] += abs(weight) * prod(part[2] for part in parts)
    return changes | {c for c in totals if abs(totals[c]) > _RELATIVE_TOLERANCE * magnitudes[c]}


def _find_null_space(rows: np.ndarray) -> np.ndarray:
    """Return integer rows in reduced echelon form that span the null space of `rows`."""
    column_count = rows.shape[1]
    distinct_rows = list(set(map(tuple, rows.tolist())) | {(0,) * column_count})
    columns, nullity = fmpz_mat(distinct_rows).nullspace()
    if not nullity:
        return np.zeros((0, column_count), int)
    basis = []
    for row in fmpz_mat(columns.transpose().tolist()[:nullity]).rref()[0].tolist():
        divisor = gcd(*map(int, row)) * (1 if next(filter(None, row)) > 0 else -1)
        if max(map(abs, row)) < 2**40 * abs(divisor):
            basis.append([int(entry) // divisor for entry in row])
    return np.array(basis, int).reshape(-1, column_count)


def _get_rank_mod_2(rows: np.ndarray) -> int:
    return int(nmod_mat(*rows.shape, (rows % 2).ravel().tolist(), 2).rank())


def _format_sum(weights: np.ndarray, names: Sequence[str]) -> str:
    parts = [
        f"{'-' if weight < 0 else '+'} {f'{abs(weight)}*' * (abs(weight) != 1)}{name}"
        for weight, name in zip(weights.tolist(), names, strict=True)
        if weight
    ]
    return " ".join(parts).removeprefix("+ ")


def find_charges(operators: Sequence[Terms], register: Register) -> list[Charge]:
    """Find the additive charges that all `operators` conserve, and then the further parities.

    The charges weigh like counters equally on all sites. If exactly one more charge does not, as in
    n(0) + 2 n(1), it is included. More of them are local, and appear as disconnected blocks.
    """
    counters = [_list_counters(algebra) for algebra in register.algebras]
    labels = [(name, site) for site, (names, _) in enumerate(counters) for name in names]
    if not labels:
        return []
    starts = np.cumsum([0, *(len(names) for names, _ in counters)]).tolist()
    changes = set().union(*(_list_changes(terms, register, starts) for terms in operators))
    steps = np.zeros((len(changes), len(labels)), int)
    for row, change in zip(steps, changes, strict=True):
        row[[index for index, _ in change]] = [step for _, step in change]

    # Particles come before Sz, and "up" before "down", so that names read "N_up + Sz".
    counter_types = sorted(dict(labels), key=lambda name: (name[0], name == "N_down"))
    membership = np.array([[name == kind for name, _ in labels] for kind in counter_types], int)
    aliases = (
        {"N_boson": "N", "N_fermion": "N"} if sum(k[0] == "N" for k in counter_types) == 1 else {}
    )

    def create_charge(name: str, weights: np.ndarray, is_parity: bool = False) -> Charge:
        by_site = np.split(weights, starts[1:-1])
        tables = [values @ w for (_, values), w in zip(counters, by_site, strict=True)]
        spins = (t for t, a in zip(tables, register.algebras, strict=True) if isinstance(a, Spin))
        return Charge(name, tables, 0.0 - sum(int(table[0]) for table in spins) / 2, is_parity)

    names, uniform_null_space = (
        [aliases.get(k, k) for k in counter_types],
        _find_null_space(steps @ membership.T),
    )
    charges = [
        create_charge(_format_sum(row, names), row @ membership) for row in uniform_null_space
    ]
    charge_weights, null_space = uniform_null_space @ membership, _find_null_space(steps)
    if len(null_space) == len(charge_weights) + 1:
        row = next(
            r
            for r in null_space
            if np.linalg.matrix_rank(np.r_[charge_weights, [r]]) > len(charge_weights)
        )
        site_names = [f"{aliases.get(name, name)}({site})" for name, site in labels]
        charges.append(create_charge(_format_sum(row, site_names), row))
        charge_weights = np.r_[charge_weights, [row]]

    is_odd = [not kind.startswith("P") or int(kind[1:]) % 2 == 1 for kind in counter_types]
    is_fermion = [kind[0] == "N" and kind != "N_boson" for kind in counter_types]
    candidates = {"parity": np.array(is_odd, int), "fermion parity": np.array(is_fermion, int)}
    for name, row in candidates.items():
        weights = row @ membership
        extended = np.r_[charge_weights, [weights]]
        if not (steps @ weights % 2).any() and _get_rank_mod_2(extended) > _get_rank_mod_2(
            charge_weights
        ):
            charges.append(create_charge(name, weights, is_parity=True))
            charge_weights = extended
    return charges
