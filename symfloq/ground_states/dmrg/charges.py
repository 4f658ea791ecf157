"""A sector of conserved diagonal operators, as integer charges of each site's states."""

from collections.abc import Sequence
from fractions import Fraction
from math import lcm

import numpy as np

from symfloq.algebra import Register
from symfloq.errors import InputError
from symfloq.ground_states.dmrg.site_terms import SiteTerms
from symfloq.limits import require_memory
from symfloq.symmetry import constraints as exact_constraints
from symfloq.symmetry.detection import Terms

Constraint = tuple[Terms, float]
"""A conserved diagonal operator, with its constant, and its value."""

_MAX_DENOMINATOR = 1000
_TOLERANCE = 1e-9
"""The distance from an integer, in units of the charge, that counts as rounding."""
_EMPTY_MESSAGE = "the sector is empty: no state has these values of the operators in sector=."


class EmptySectorError(InputError):
    """No state has the values that a sector requires."""


class ChargeSector:
    """The basis states of a sector, as paths through the partial sums of the charges.

    Attributes:
        moduli: For each charge, 2 for a parity and 1 for a number, as in TeNPy.
        site_charges: For each site, the charges at [state, charge].
        bond_charges: For each of the L + 1 bonds, the sums on its left at [index, charge].
        transitions: For each site, the index on its right bond at [index on its left bond, state],
            or -1 if that leaves the sector. Every index lies on a complete path.

    Raises:
        InputError: If the sector is empty, or an operator is no sum or product of one-site terms.
    """

    def __init__(self, constraints: Sequence[Constraint], register: Register) -> None:
        tables, totals, moduli = zip(
            *(_read_charge(*c, register) for c in constraints), strict=True
        )
        self.moduli = np.array(moduli)
        self.site_charges = [np.transpose(columns) for columns in zip(*tables, strict=True)]
        self.bond_charges = [np.zeros((1, len(moduli)), int)]
        self.transitions: list[np.ndarray] = []
        for charges in self.site_charges:
            sums = self.reduce_charges(self.bond_charges[-1][:, None] + charges)
            require_memory(16 * sums.size * len(register.dims), "the charges of this sector")
            unique, indices = np.unique(sums.reshape(-1, len(moduli)), axis=0, return_inverse=True)
            self.bond_charges.append(unique)
            self.transitions.append(indices.reshape(sums.shape[:2]))
        is_kept = (self.bond_charges[-1] == totals).all(axis=1)
        if not is_kept.any():
            raise EmptySectorError(_EMPTY_MESSAGE)
        for site in reversed(range(len(register.dims))):
            self.bond_charges[site + 1] = self.bond_charges[site + 1][is_kept]
            targets = np.where(is_kept, is_kept.cumsum() - 1, -1)[self.transitions[site]]
            is_kept = (targets >= 0).any(axis=1)
            self.transitions[site] = targets[is_kept]

    @property
    def dimension(self) -> int:
        """The number of states."""
        counts = np.ones(1, object)
        for targets in reversed(self.transitions):
            counts = np.where(targets >= 0, counts[targets], 0).sum(axis=1)
        return counts[0]

    def reduce_charges(self, charges: np.ndarray) -> np.ndarray:
        """Return `charges`, which are on the last axis, with the parities taken modulo 2."""
        return np.where(self.moduli > 1, charges % self.moduli, charges)

    def select_nearest(
        self, bond: int, indices: np.ndarray, mean: np.ndarray, count: int
    ) -> np.ndarray:
        """Return the `count` distinct, valid `indices` of `bond` with charges nearest to `mean`."""
        candidates = np.unique(indices[indices >= 0])
        offsets = (self.bond_charges[bond][candidates] - mean) * (self.moduli == 1)
        return candidates[np.sort(np.argsort((offsets**2).sum(axis=1), kind="stable")[:count])]

    def project_state(self, vectors: Sequence[np.ndarray], bond_dimension: int) -> list[np.ndarray]:
        """Return tensors [left, state, right] of a product state's part in the sector.

        Each bond keeps the `bond_dimension` charges nearest to the mean of `vectors`, which is
        shifted evenly to the sector's total. No entry of `vectors` may be zero.
        """
        weights = [abs(vector) ** 2 / np.vdot(vector, vector).real for vector in vectors]
        means = np.cumsum(list(map(np.matmul, weights, self.site_charges, strict=True)), axis=0)
        means += np.linspace(0, self.bond_charges[-1][0] - means[-1], len(vectors) + 1)[1:]
        kept, tensors = np.zeros(1, int), []
        for site, vector in enumerate(vectors):
            targets = self.transitions[site][kept]
            kept = self.select_nearest(site + 1, targets, means[site], bond_dimension)
            tensors.append((targets[..., None] == kept) * vector[:, None])
        for site in reversed(range(1, len(vectors))):
            is_used = tensors[site].any(axis=(1, 2))
            tensors[site - 1 : site + 1] = tensors[site - 1][..., is_used], tensors[site][is_used]
        return tensors

    def list_packed_configurations(self) -> list[list[int]]:
        """Return basis states with a charge packed to the left, to the right or to the centre."""
        configurations: list[list[int]] = []
        site_count = len(self.transitions)
        for charge in np.flatnonzero(self.moduli == 1):
            capacity = sum(charges[:, charge].max() for charges in self.site_charges)
            filling = self.bond_charges[-1][0, charge] / max(capacity, 1)
            margin = round(site_count * (1 - filling) / 2)
            for empty_count in (0, site_count, margin):
                index, states = 0, []
                for site, targets in enumerate(self.transitions):
                    scores = self.site_charges[site][:, charge] * (1 if site < empty_count else -1)
                    states.append(int(np.where(targets[index] >= 0, scores, np.inf).argmin()))
                    index = targets[index, states[-1]]
                configurations += [states] * (states not in configurations)
        return configurations


def convert_constraints(constraints: Sequence[exact_constraints.Constraint]) -> list[Constraint]:
    """Convert each condition N - value = 0 to the pair of N and its value."""
    return [({**c.terms, (): c.terms.get((), 0) + c.value}, c.value) for c in constraints]


def _read_charge(
    terms: Terms, value: float, register: Register
) -> tuple[list[np.ndarray], int, int]:
    """Return the non-negative charges of each site's states, their total and their modulus."""
    operator = SiteTerms.from_words({w: c for w, c in terms.items() if w}, register)
    tables, value = [np.zeros(dim) for dim in register.dims], value - terms.get((), 0).real
    diagonals = [matrix.diagonal().real for matrix in operator.matrices]
    is_sum = all(len(word) == 1 for word in operator.weights)
    is_parity = len(operator.weights) == 1 and all(np.allclose(abs(d), 1) for d in diagonals)
    if not operator.is_diagonal or not (is_sum or is_parity):
        raise InputError(
            "with DMRG, an operator in sector= must be a diagonal sum of one-site terms, such as a "
            'particle number, or one product of signs, such as a parity. Use solver="exact".'
        )
    for word, weight in operator.weights.items():
        for position, index in word:
            tables[position] += weight * diagonals[index] if is_sum else diagonals[index] < 0
    if is_sum:
        value -= sum(table.min() for table in tables)
        tables = [table - table.min() for table in tables]
        unit = _find_unit(np.concatenate(tables))
        tables, total = [table / unit for table in tables], value / unit
    else:
        total = (1 - value / weight) / 2
    if abs(total - round(total)) > _TOLERANCE * max(1, abs(total)):
        raise EmptySectorError(_EMPTY_MESSAGE)
    return [table.round().astype(int) for table in tables], round(total), 1 if is_sum else 2


def _find_unit(values: np.ndarray) -> float:
    """Return the greatest common divisor of non-negative floats."""
    values = np.unique(values[values > _TOLERANCE * values.max()])
    if not len(values):
        return 1.0
    ratios = (Fraction(ratio).limit_denominator(_MAX_DENOMINATOR) for ratio in values / values[0])
    multiples = values / values[0] * (divisor := lcm(*(ratio.denominator for ratio in ratios)))
    if divisor > _MAX_DENOMINATOR or abs(multiples - multiples.round()).max() > 100 * _TOLERANCE:
        raise InputError(
            "with DMRG, the eigenvalues of an operator in sector= must differ by integer multiples "
            "of one unit. Give each conserved number its own entry."
        )
    return float(values[0] / divisor)
