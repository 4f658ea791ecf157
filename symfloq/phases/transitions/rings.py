"""The lowest levels of a ring or torus along a path, resolved by symmetry sector."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from math import lcm
from typing import NamedTuple

import numpy as np

from symfloq.errors import ConvergenceError, InputError, TooLargeError
from symfloq.ground_states.exact.levels import compute_norm_bound
from symfloq.phases.transitions.tori import Torus, Twist
from symfloq.symmetry.charges import find_charges
from symfloq.symmetry.constraints import Constraint
from symfloq.symmetry.detection import flatten_register, get_site_matrix
from symfloq.symmetry.hilbert_space import SpinSpace, SymmetricSpaces

ENERGY_RESOLUTION = 1e-10
"""Energies are equal within this fraction of the bound on the norm of H."""
_RESIDUAL_TOLERANCE = 2e-8
"""In the same unit. The error of an isolated energy is the square of the residual."""
_MAX_DENSE_DIMENSION, _MAX_SMALL_DIMENSION = 70, 300
_MAX_LANCZOS_STEPS = 3000
_MAX_BLOCK_COUNT = 500
"""Local conservation laws give exponentially many blocks, each with a fixed overhead."""

ChargeValues = tuple[float, ...]


class Level(NamedTuple):
    """The lowest `energy` of the sector with the index `sector`."""

    energy: float
    sector: int


class Ring:
    """H(x) on `torus` with twisted boundary conditions. Energies are computed on demand and cached.

    `charge_offset` shifts the value of the path's only constraint by that many particles. With
    `charge`, sectors of other charges may be left out.
    """

    def __init__(
        self,
        torus: Torus,
        twists: tuple[Twist, ...] = (),
        charge_offset: int = 0,
        charge: ChargeValues = (),
    ) -> None:
        self.torus, self.twists, self.length = torus, twists, torus.length
        path, register = torus.path, flatten_register(torus.register)
        self._operators = [torus.build_terms(terms, twists) for terms in path.operators]
        self._norms = np.array([compute_norm_bound(terms, register) for terms in self._operators])
        constraints = [self._create_constraint(*c, charge_offset) for c in path.constraints]
        space = SymmetricSpaces(self._operators, torus.register, constraints).abelian_space
        self._charges = [c for c in find_charges(self._operators, register) if not c.is_parity]
        labels = space.charges
        if (
            isinstance(space, SpinSpace)
            and space.symmetry.conserves_magnetisation
            and len(charge) == 1
        ):
            labels = [round(2 * abs(charge[0]))]
        decompositions = [space.get_blocks(label) for label in labels]
        if sum(map(len, decompositions)) > _MAX_BLOCK_COUNT:
            raise TooLargeError(
                f"H splits {torus.site_count} sites into over {_MAX_BLOCK_COUNT} blocks."
            )
        self.sectors = [s for blocks in decompositions for block in blocks for s in block.sectors]
        self.is_real = space.symmetry.is_real
        self._lower_bounds: dict[float, np.ndarray] = {}
        self._is_converged: dict[float, np.ndarray] = {}
        self._rng = np.random.default_rng(0)
        self._levels: dict[tuple[float, int, bytes | None], list[Level]] = {}
        self._get_dense_operators = cache(self._build_dense_operators)
        self._get_dense_spectrum = cache(self._compute_dense_spectrum)
        self.get_resolution = cache(self._compute_resolution)
        self.compute_state = cache(self._compute_state)
        self.compute_sector_gap = cache(self._compute_sector_gap)
        self.select_charge = cache(self._select_charge)
        self.get_twisted_ring = cache(
            lambda twist, charge=(): Ring(torus, (*twists, twist), 0, charge)
        )
        self._get_shifted_ring = cache(self._create_shifted_ring)

    def _create_constraint(self, terms: dict, value: float, name: str, offset: int) -> Constraint:
        words, total = self.torus.build_terms(terms), value * self.torus.cell_count
        if offset:
            register, site = self.torus.register, min(words)[0][0]
            diagonal = sum(
                c * get_site_matrix(register, site, word[0][1]).diagonal().real
                for word, c in words.items()
                if word[0][0] == site
            )
            total += offset * np.diff(np.unique(np.round(diagonal, 12))).min()
        return Constraint(words | ({(): -total} if abs(total) > 1e-12 else {}), name, total)

    def _create_shifted_ring(self, offset: int) -> Ring | None:
        try:
            return Ring(self.torus, self.twists, offset)
        except TooLargeError:
            raise
        except InputError:  # The sector is empty.
            return None

    def _get_weights(self, x: float) -> np.ndarray:
        weights = self.torus.path.get_weights(x)
        if weights is None:
            raise UndefinedPointError(x)
        return weights

    def _compute_resolution(self, x: float) -> float:
        """Compute the difference below which two energies count as equal."""
        return ENERGY_RESOLUTION * (float(abs(self._get_weights(x)) @ self._norms) or 1.0)

    @cached_property
    def charges(self) -> list[frozenset[ChargeValues]]:
        """The values of the conserved particle numbers in each sector; a spin flip joins two."""

        @cache
        def evaluate_block(block: object) -> frozenset[ChargeValues]:
            states = block.orbits.compute_images(block.states[:1]).ravel()  # type: ignore[attr-defined]
            columns = [charge.evaluate_states(states).tolist() for charge in self._charges]
            return frozenset(zip(*columns, strict=True)) or frozenset([()])

        return [evaluate_block(sector.block) for sector in self.sectors]

    def get_charge(self, sector: int) -> ChargeValues:
        """Return the values of the conserved particle numbers in `sector`."""
        return max(self.charges[sector])

    def get_charge_parity(self) -> Twist | None:
        """Return the parity of the first charge as a twist, or None if it is not of that form."""
        tables = self._charges[0].tables
        steps = [np.unique(np.diff(table) % 2) for table in tables]
        return (
            tuple(int(step[0]) for step in steps[: len(self.torus.path.dims)])
            if all(len(step) == 1 for step in steps)
            else None
        )

    def _select_charge(self, charge: ChargeValues) -> np.ndarray:
        """Return the mask of the sectors with `charge`."""
        rounded = tuple(round(value, 6) for value in charge)
        return np.array([rounded in values for values in self.charges])

    def get_momentum(self, sector: int) -> np.ndarray:
        """Return the momentum in turns per cell, up to its sign; 0 if translations are twisted."""
        group, character = self.sectors[sector].block.group, self.sectors[sector].character
        indices = [group.index.get(element, 0) for element in self.torus.translations]
        return character[indices] / group.order

    def get_component_period(self, sector: int) -> int:
        """Return the number of cells after which a basis state's connected component repeats."""
        block, period = self.sectors[sector].block, 1
        for element in self.torus.translations:
            step = power = block.group.index.get(element, 0)
            count = 1
            while not block.traversal.preserves_component[power]:
                power, count = block.group.products[power, step], count + 1
            period = lcm(period, count)
        return period

    def find_lowest_levels(
        self, x: float, count: int = 1, mask: np.ndarray | None = None
    ) -> list[Level]:
        """Find the `count` sectors of `mask` with the lowest energies, in ascending order."""
        key = x, count, None if mask is None else mask.tobytes()
        if key not in self._levels:
            self._levels[key] = self._search_sectors(x, count, mask)
        return self._levels[key]

    def _search_sectors(self, x: float, count: int, mask: np.ndarray | None) -> list[Level]:
        """By Weyl's inequality, the results at nearby points exclude most sectors."""
        mask = np.ones(len(self.sectors), bool) if mask is None else mask
        if x not in self._lower_bounds:
            self._lower_bounds[x] = np.full(len(mask), -np.inf)
            self._is_converged[x] = np.zeros(len(mask), bool)
        bounds, is_converged = self._lower_bounds[x], self._is_converged[x]
        priorities = np.zeros(len(mask))
        if (mask & ~is_converged).any():
            weights = self._get_weights(x)
            for point in sorted(self._lower_bounds, key=lambda point: abs(point - x))[4:0:-1]:
                distance = abs(self._get_weights(point) - weights) @ self._norms
                previous = self._lower_bounds[point]
                np.maximum(bounds, previous - distance, out=bounds, where=~is_converged)
                priorities = np.where(np.isfinite(previous), previous - previous.max(), priorities)
        while True:
            (converged,) = (mask & is_converged).nonzero()
            lowest = converged[bounds[converged].argsort(kind="stable")[:count]]
            cutoff = bounds[lowest[-1]] if len(lowest) == count else np.inf
            (pending,) = (mask & ~is_converged & (bounds < cutoff)).nonzero()
            if not len(pending):
                return [Level(float(bounds[k]), int(k)) for k in lowest]
            indices = pending[priorities[pending].argsort(kind="stable")].tolist()
            block = self.sectors[indices[0]].block
            batch = [k for k in indices if self.sectors[k].block is block]
            is_real = all(self.sectors[k].is_real for k in batch[:8])
            self._solve_sectors(x, batch[: 8 if is_real else 4], cutoff)

    def _solve_sectors(self, x: float, indices: Sequence[int], cutoff: float) -> None:
        """Converge the lowest energy of each sector, or bound it well above `cutoff`."""
        bounds, is_converged = self._lower_bounds[x], self._is_converged[x]
        if self.sectors[indices[0]].block.size <= _MAX_DENSE_DIMENSION:
            for k in indices:
                bounds[k], is_converged[k] = self._get_dense_spectrum(x, k)[0], True
            return
        _, estimates = self._run_lanczos(x, indices, cutoff)
        for k, (ritz, is_exact) in zip(indices, estimates, strict=True):
            bounds[k], is_converged[k] = ritz.value if is_exact else ritz.lower_bound, is_exact

    def _build_dense_operators(self, sector: int) -> np.ndarray:
        """Build the matrices of the path's operators in `sector`, at [row, column, operator]."""
        matrices = map(self.sectors[sector].build_dense_matrix, np.eye(len(self._operators)))
        return np.stack(list(matrices), axis=-1)

    def _build_dense_matrix(self, x: float, sector: int) -> np.ndarray:
        operators = self._get_dense_operators(sector)
        entries = operators.reshape(-1, len(self._operators)) @ self._get_weights(x)
        return entries.reshape(operators.shape[:2])

    def _compute_dense_spectrum(self, x: float, sector: int) -> list[float]:
        """Compute the two lowest energies of a small sector."""
        return np.linalg.eigvalsh(self._build_dense_matrix(x, sector))[:2].tolist()

    def _run_lanczos(
        self,
        x: float,
        indices: Sequence[int],
        cutoff: float = np.inf,
        locked: Sequence[np.ndarray] = (),
        store_vectors: bool = False,
    ) -> tuple:
        """Return the run, and for each sector its estimate and whether that has converged."""
        from symfloq.ground_states.exact.lanczos import Lanczos, LanczosProblem  # imports numba

        weights, scale = self._get_weights(x), self.get_resolution(x) / ENERGY_RESOLUTION
        problems = [LanczosProblem(self.sectors[k], weights, scale, locked) for k in indices]
        lanczos, results = Lanczos(problems, self._rng, 0.0, store_vectors), dict[int, tuple]()
        # In a small block, a convergence test costs more than 20 steps.
        interval = 25 if self.sectors[indices[0]].block.size < _MAX_SMALL_DIMENSION else 10
        while len(results) < len(indices):
            if lanczos.step_count > _MAX_LANCZOS_STEPS:
                raise ConvergenceError(f"Lanczos did not converge in {_MAX_LANCZOS_STEPS} steps.")
            step_count = lanczos.step_count
            lanczos.advance_steps(max(interval, step_count // 8) if step_count else 20 + interval)
            for k in set(range(len(indices))) - results.keys():
                ritz = lanczos.compute_estimate(k)
                if ritz.residual < _RESIDUAL_TOLERANCE * scale:
                    results[k] = ritz, True
                elif ritz.value - ritz.lower_bound < (ritz.value - cutoff) / 3:
                    results[k] = ritz, False
        return lanczos, [results[k] for k in range(len(indices))]

    def find_ground_level(self, x: float, mask: np.ndarray | None = None) -> Level:
        """Find the lowest level of `mask`; its energy is infinite if `mask` is empty."""
        return next(iter(self.find_lowest_levels(x, 1, mask)), Level(np.inf, -1))

    def compute_energy(self, x: float, sector: int) -> float:
        """Compute the lowest energy of `sector`."""
        return self.find_ground_level(x, np.arange(len(self.sectors)) == sector).energy

    def _compute_state(self, x: float, sector: int) -> np.ndarray:
        """Compute the lowest state of `sector`, over the orbits of its block."""
        target = self.sectors[sector]
        if target.block.size <= _MAX_DENSE_DIMENSION:
            matrix = self._build_dense_matrix(x, sector)
            vector = np.zeros(target.block.size, matrix.dtype)
            vector[target.is_present] = np.linalg.eigh(matrix)[1][:, 0]
            return vector
        lanczos, ((ritz, _),) = self._run_lanczos(x, [sector], store_vectors=True)
        return lanczos.compute_ritz_vectors({0: ritz})[0][2]

    def _compute_sector_gap(self, x: float, sector: int) -> float:
        """Compute the distance between the two lowest states of `sector`."""
        target = self.sectors[sector]
        if target.dimension < 2:
            return np.inf
        if target.block.size <= _MAX_DENSE_DIMENSION:
            energies = self._get_dense_spectrum(x, sector)
            return energies[1] - energies[0]
        _, ((ritz, _),) = self._run_lanczos(x, [sector], locked=[self.compute_state(x, sector)])
        return abs(ritz.value - self.compute_energy(x, sector))

    def find_excitations(
        self, x: float, count: int, include_ground_sector: bool, mask: np.ndarray | None = None
    ) -> list[Level]:
        """Find the lowest `count` excitations with the ground state's charge, with multiplicity.

        Each sector contributes its lowest state, and with `include_ground_sector` that of the
        ground state also its second. Energies are relative to the ground state of `mask`.
        """
        if mask is None and len(set(self.charges)) > 1:
            mask = self.select_charge(self.get_charge(self.find_ground_level(x).sector))
        levels = self.find_lowest_levels(x, count + 1, mask)
        (energy, sector), *_ = levels
        excitations = [
            Level(level.energy - energy, level.sector)
            for level in levels
            for _ in range(
                self.sectors[level.sector].multiplicity // len(self.charges[sector]) or 1
            )
        ][1:]
        if include_ground_sector:
            excitations.append(Level(self.compute_sector_gap(x, sector), sector))
        return [*sorted(excitations), *[Level(np.inf, sector)] * count][:count]

    def compute_charged_energies(
        self, x: float, charge: ChargeValues, step: Iterable
    ) -> np.ndarray:
        """Compute the lowest energies with the charges `charge` ± `step`; infinite if none."""
        steps = np.outer([1, -1], tuple(step))
        if self.torus.path.constraints and len(charge) == 1:
            rings = (self._get_shifted_ring(round(offset)) for (offset,) in steps)
            return np.array(
                [ring.find_ground_level(x).energy if ring else np.inf for ring in rings]
            )
        masks = (self.select_charge(tuple(row.tolist())) for row in charge + steps)
        return np.array([self.find_ground_level(x, mask).energy for mask in masks])

    def build_dense_state(self, x: float, sector: int) -> np.ndarray:
        """Build the lowest state of `sector` in the Kronecker basis."""
        target = replace(self.sectors[sector], multiplicity=1)
        indices, amplitudes = target.expand_vector(self.compute_state(x, sector))
        vector = np.zeros(self.torus.register.dimension, amplitudes.dtype)
        vector[indices] = amplitudes
        return vector


class UndefinedPointError(ArithmeticError):
    """A search left the range of x in which H is finite and Hermitian."""
