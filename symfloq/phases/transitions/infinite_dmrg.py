"""Transitions of an infinite chain, from the growth of entanglement with the bond dimension χ."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from symfloq.errors import ConvergenceError
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.infinite.problem import InfiniteProblem
from symfloq.ground_states.infinite.state import InfiniteState, solve_infinite_state
from symfloq.phases.interval import ChainInterval
from symfloq.phases.transitions.results import Curve, Transition
from symfloq.phases.transitions.scaling import Estimate

DEFAULT_SETTINGS = DMRG(bond_dimension=32, max_sweeps=16)
_SCAN_POINTS = np.linspace(0.001, 0.999, 9)
_POSITION_TOLERANCE = 2e-3
_MIN_ENTROPY_GROWTH = 0.07
"""On doubling χ. A critical chain gains ln 2/(1 + √(12/c)), which is 0.12 for c = 1/2."""
_MIN_CRITICAL_LENGTH = 100
"""A longer correlation length is limited by the accuracy of the position, or by χ."""


class EntanglementSearch:
    """Infinite DMRG on the normalized `interval`, at 1/4, 1/2 and all of the bond dimension."""

    def __init__(self, interval: ChainInterval, settings: DMRG, sector: Any, advance: Any) -> None:
        settings = replace(settings, max_truncation=0.5)
        self._problem = InfiniteProblem.from_arguments(interval.chain, settings, sector=sector)
        self._interval, self._advance = interval, advance
        self._bond_dimensions = [max(settings.bond_dimension // k, 2) for k in (4, 2, 1)]
        self._states: dict[tuple[int, float], InfiniteState] = {}

    def _solve_point(self, bond_dimension: int, x: float) -> InfiniteState:
        """Solve at `x`. Only the points of the scan search for the unit cell and the order."""
        if (bond_dimension, x) not in self._states:
            self._advance()
            smallest, initial = self._bond_dimensions[0], None
            if x in _SCAN_POINTS:
                initial = self._solve_point(smallest, x) if bond_dimension > smallest else None
            elif keys := [key for key in self._states if key[0] <= bond_dimension]:
                initial = self._states[min(keys, key=lambda key: (abs(key[1] - x), -key[0]))]
            values = self._interval.values | {self._interval.along: x}
            try:
                state = solve_infinite_state(self._problem, values, initial, bond_dimension)
            except ConvergenceError:  # The cell of `initial` may not fit this phase.
                state = solve_infinite_state(self._problem, values, None, bond_dimension)
            self._states[bond_dimension, x] = state
        return self._states[bond_dimension, x]

    def _compute_entropy(self, bond_dimension: int, x: float) -> float:
        return float(np.mean(self._solve_point(bond_dimension, x).entanglement))

    def is_gapless(self, x: float) -> bool:
        """Return whether the entanglement at `x` keeps growing with χ."""
        *_, small, large = self._bond_dimensions
        growth = self._compute_entropy(large, x) - self._compute_entropy(small, x)
        length = self._solve_point(large, x).correlation_length
        return growth > _MIN_ENTROPY_GROWTH or (length > _MIN_CRITICAL_LENGTH and growth > 1e-3)

    def find_transitions(self) -> tuple[list[Transition], bool]:
        """Refine each peak of the entropy. Also return whether all else is a single phase."""
        points, smallest = _SCAN_POINTS.tolist(), self._bond_dimensions[0]
        if self.is_gapless(points[0]) or self.is_gapless(points[-1]):
            return [], False
        entropies = [self._compute_entropy(smallest, x) for x in points]
        padded, transitions = [-np.inf, *entropies, -np.inf], []
        for k, entropy in enumerate(entropies):
            if padded[k] < entropy >= padded[k + 2] and entropy > 1e-6:
                low, high = points[max(k - 1, 0)], points[min(k + 1, len(points) - 1)]
                transitions += self.refine_peak(low, high)
        # A first-order transition need not be a peak, but it is a kink of the energy.
        energies = [self._solve_point(smallest, x).energy for x in points]
        curvatures = abs(np.diff(energies, 2))
        is_smooth = curvatures.max() < 8 * np.median(curvatures) + 1e-8 * np.ptp(energies)
        return transitions, bool(transitions or is_smooth)

    def refine_peak(self, low: float, high: float) -> list[Transition]:
        """Return the transition at the peak of the entropy from `low` to `high`, if it is one."""
        positions, bounds = [], (low, high)
        for chi in self._bond_dimensions:
            result = minimize_scalar(
                lambda x, chi=chi: -self._compute_entropy(chi, float(x)),
                bounds=bounds,
                options={"xatol": _POSITION_TOLERANCE},
            )
            x = float(result.x)
            if not 5 * _POSITION_TOLERANCE < x < 1 - 5 * _POSITION_TOLERANCE:
                return []
            width = (bounds[1] - bounds[0]) / 3
            positions.append(x)
            bounds = max(x - width, low), min(x + width, high)
        step = 3 * _POSITION_TOLERANCE
        error = 2 * abs(positions[-1] - positions[-2]) + 2 * _POSITION_TOLERANCE

        def compute_slope_jump(distance: float) -> float:
            points = [x + k * distance for k in (-1, 0, 1)]
            energies = [self._solve_point(chi, min(max(p, 1e-4), 1 - 1e-4)).energy for p in points]
            return -np.diff(energies, 2)[0] / distance

        is_first_order = compute_slope_jump(step) > 0.6 * compute_slope_jump(5 * step) > 0
        if not (is_first_order or self.is_gapless(x)):
            return []
        states = list(map(self._solve_point, self._bond_dimensions, positions, strict=True))
        entropies = [np.mean(state.entanglement) for state in states]
        with np.errstate(all="ignore"):
            charges = (
                6 * np.diff(entropies) / np.diff(np.log([s.correlation_length for s in states]))
            )
        charge = Estimate(float(charges.mean()), float(np.ptp(charges) + abs(charges.mean()) / 5))
        curves = []
        for chi in self._bond_dimensions:
            points = sorted(p for size, p in self._states if size == chi and low <= p <= high)
            heights = tuple(self._compute_entropy(chi, p) for p in points)
            curves.append(Curve("entanglement entropy", chi, tuple(points), heights))
        return [
            Transition(
                x,
                error,
                "first_order" if is_first_order else "continuous",
                "peak of the entanglement",
                tuple(map(float, self._bond_dimensions)),
                tuple(positions),
                "dmrg",
                central_charge=charge
                if charge.error < charge.value and not is_first_order
                else None,
                curves=tuple(curves),
            )
        ]
