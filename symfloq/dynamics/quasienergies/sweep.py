"""`sweep_quasienergies`: its arguments, its path through the grid, and its dataset."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import xarray
from scipy.optimize import linear_sum_assignment

from symfloq.algebra import Operator, Register, Values, validate_values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import get_parameter_name, resolve_values
from symfloq.algebra.sites.boson import BosonMode
from symfloq.algebra.unitaries import find_clusters
from symfloq.arguments import validate_job_count, validate_real
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import get_operators, to_model
from symfloq.dynamics.quasienergies.propagators import DrivenModel, Point, map_tasks, solve_line
from symfloq.dynamics.quasienergies.resonances import Resonance, find_resonances
from symfloq.dynamics.quasienergies.tracking import Modes, label_modes, select_point, track_modes
from symfloq.errors import InputError
from symfloq.evolution.frame import fold_quasienergies
from symfloq.limits import require_memory
from symfloq.progress import show_progress
from symfloq.sweeps.axes import validate_grid
from symfloq.threads import limit_blas_threads

_RESERVED_NAMES = {
    *("quasienergy", "folded_quasienergy", "mean_energy", "overlap", "undriven_overlap"),
    *("truncation_weight", "drive_frequency", "mode", "label", "undriven_energy", "resonance"),
}
_EQUAL_STRENGTH_TOLERANCE = 1e-6
"""Drive strengths that differ by less than this fraction differ by their quadrature only."""


def sweep_quasienergies(
    hamiltonian: Any,
    grid: Mapping[Any, Any],
    values: Values = None,
    *,
    start: Values = None,
    along: Any = None,
    frequency: Any = None,
    sites: Any = None,
    boson_levels: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> xarray.Dataset:
    """Follow the Floquet modes of a periodic Hamiltonian over a parameter grid.

    At `start`, mode k is matched with the k-th lowest undriven state: an eigenstate of the time
    average of H, without pulses. Each step to a neighboring point then assigns the modes so that
    the sum of their squared overlaps is largest. A mode so stays on its branch through an avoided
    crossing that is wider than the step, and keeps its character through a narrower one.

    Args:
        hamiltonian: A periodic operator or a sequence.
        grid: A one-dimensional array of values for each swept parameter, in any order.
        values: The values of the other parameters.
        start: Values of swept parameters, at whose nearest grid point the modes are labeled. The
            default is the first value, or the last or the smallest if the drive is weaker there.
        along: With several parameters, the one that is followed last, in which resonances are
            found. The default is the one that changes the drive's strength most, or else the last.
        frequency: The angular frequency of an operator, if it is a subharmonic of the detected one.
        sites: A site count or a finite lattice.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.
        n_jobs: The number of joblib workers.
        progress: Whether to show a progress bar; by default, only in an interactive session.

    Returns:
        A dataset with, at [*grid, mode], the continuous `quasienergy`, the `folded_quasienergy`
        in [-Ω/2, Ω/2), the `mean_energy` over a period, the squared `overlap` with the previous
        point's mode, the `undriven_overlap` and, for bosons, the `truncation_weight`. The
        variables `resonance_*` list the avoided crossings.

    Raises:
        InputError: If an argument is invalid, or H is not Hermitian and periodic at some point.
        TooLargeError: If the matrices of one line of the grid would not fit in memory.
    """
    n_jobs = validate_job_count(n_jobs)
    model, axes = _validate_model(hamiltonian, grid, values, frequency, sites, boson_levels)
    register, point_count = model.register, prod(map(len, axes.values()))
    size, line_length = register.dimension, max(map(len, axes.values()))
    require_memory(
        16 * size**2 * (8 * line_length + 8) + 128 * size * point_count,
        f"the Floquet modes of {register.description} at {point_count} points",
    )
    origin, order = _plan_path(model, axes, start, along)
    sorted_axes = {name: np.unique(axes[name]) for name in order}
    solution = model.solve_point(origin)
    energies, states, labels = _find_undriven_states(solution.undriven, register)
    solved_count = sum(np.cumprod([len(axis) for axis in sorted_axes.values()]).tolist())
    with show_progress("following modes", solved_count, progress) as advance:
        seeds: list[_Seed] = [(origin, label_modes(solution, states))]
        for name, axis in sorted_axes.items():
            task = _LineTask(model, name, axis, states, name == order[-1])
            lines = _follow_lines(task, seeds, n_jobs, advance)
            seeds = [seed for line in lines for seed in line.seeds]
    data = _build_dataset(lines, sorted_axes).sel(axes).transpose(*axes, ...)
    data.coords.update(
        {"mode": np.arange(size), "label": ("mode", labels), "undriven_energy": ("mode", energies)}
    )
    return data.assign_attrs(
        kind="quasienergies",
        along=order[-1],
        start=json.dumps(origin),
        values=json.dumps(model.fixed),
    )


def _validate_model(
    hamiltonian: Any, grid: Any, values: Values, frequency: Any, sites: Any, boson_levels: Any
) -> tuple[DrivenModel, dict[str, np.ndarray]]:
    model = to_model(hamiltonian, sites, boson_levels)
    register = Register.from_operators(*get_operators(model), sites=sites)
    names = set(model.parameters)
    if frequency is not None:
        names |= Operator.from_value(frequency).parameters
    declared = (names | model.metadata.symbols.keys()) - {TIME}
    axes = validate_grid(grid, declared)
    fixed = validate_values(values, names - axes.keys(), declared)
    for name in axes:
        if name in fixed:
            raise InputError(f"{name} is in the grid and in values; give it in one of them.")
        if name in {*_RESERVED_NAMES, *Resonance._fields[1:]} or name.startswith("resonance_"):
            raise InputError(f"the name {name} is reserved in this dataset; choose another.")
    return DrivenModel(model, register, frequency, fixed), axes


def _plan_path(
    model: DrivenModel, axes: dict[str, np.ndarray], start: Values, along: Any
) -> tuple[dict[str, float], list[str]]:
    """Return the point where the modes are labeled, and the order in which axes are followed."""
    if along is not None and (along := get_parameter_name(along)) not in axes:
        raise InputError(f"along must be one of {', '.join(axes)}; got {along!r}.")
    requested = resolve_values(start or {}, set(axes))
    origin = {name: float(axis[0]) for name, axis in axes.items()}
    for name, value in requested.items():
        distances = np.abs(axes[name] - validate_real(f"the start of {name}", value))
        origin[name] = float(axes[name][distances.argmin()])
    variations = {}
    for name, axis in axes.items():
        candidates = axis[[0, int(np.abs(axis).argmin()), -1]].tolist()
        strengths = {
            value: _compute_strength(model.create_drive(origin | {name: value}))
            for value in dict.fromkeys(candidates)
        }
        weakest, strongest = min(strengths.values()), max(strengths.values())
        variations[name] = round(1 - weakest / strongest, 6) if strongest else 0.0
        if name not in requested:
            limit = weakest + _EQUAL_STRENGTH_TOLERANCE * strongest
            origin[name] = next(value for value in strengths if strengths[value] <= limit)
    along = along or max(reversed(axes), key=variations.__getitem__)
    return origin, [*(name for name in axes if name != along), along]


def _compute_strength(drive: Drive) -> float:
    """Return the RMS time variation of the coefficients of H, plus the norms of the pulses."""
    words = sorted({word for weights in drive.all_weights for word in weights if word})
    table = np.array([[weights.get(word, 0) for word in words] for weights in drive.all_weights])
    times, weights = drive.create_quadrature(16 + 8 * drive.max_harmonic)
    amplitudes = drive.evaluate_amplitudes(times)
    variation = (amplitudes - weights @ amplitudes) @ table[: len(drive.weights)]
    pulse_norm = np.linalg.norm(table[len(drive.weights) :])
    return float(np.sqrt(weights @ np.sum(variation**2, axis=1)) + pulse_norm)


def _find_undriven_states(
    hamiltonian: np.ndarray, register: Register
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the energies, the states, and the indices of the basis state that each resembles."""
    energies, states = np.linalg.eigh(hamiltonian)
    for cluster in find_clusters(energies, 1e-12 * np.abs(energies).max()):
        level = states[:, cluster]  # Its basis is made unique, and a product basis where it can be.
        generic_diagonal = np.sqrt(np.arange(1.0, len(states) + 1))
        states[:, cluster] = level @ np.linalg.eigh(level.conj().T * generic_diagonal @ level)[1]
    indices = linear_sum_assignment(np.abs(states.T) ** 2, maximize=True)[1]
    digits = np.transpose(np.unravel_index(indices, register.dims)).tolist()
    separator = "," if max(register.dims) > 10 else ""
    return energies, states, [separator.join(map(str, row)) for row in digits]


type _Seed = tuple[Point, Modes]
"""A point at which a line starts, and its modes."""


class _Line(NamedTuple):
    """A line of the last axis has variables and resonances. Any other one seeds further lines."""

    seeds: list[_Seed]
    variables: dict[str, np.ndarray]
    resonances: list[Resonance]


@dataclass(frozen=True)
class _LineTask:
    model: DrivenModel
    name: str
    axis: np.ndarray
    undriven_states: np.ndarray
    is_last_axis: bool

    def follow_line(
        self,
        seed: _Seed,
        n_jobs: int | None = 1,
        advance: Callable[..., None] = lambda amount: None,
    ) -> _Line:
        """Follow the modes of `seed` through all values of the axis."""
        point, start = seed
        register = self.model.register
        with limit_blas_threads(register.dimension):
            solutions = solve_line(self.model, point, self.name, self.axis, n_jobs, advance)
            modes = track_modes(solutions, int(self.axis.searchsorted(point[self.name])), start)
        if not self.is_last_axis:
            points = [{**point, self.name: value} for value in self.axis.tolist()]
            return _Line([(p, select_point(modes, k)) for k, p in enumerate(points)], {}, [])
        folded = map(fold_quasienergies, modes.quasienergy, solutions.frequency, strict=True)
        variables = {
            "quasienergy": modes.quasienergy,
            "folded_quasienergy": np.array(list(folded)),
            "mean_energy": modes.mean_energy,
            "overlap": modes.overlap,
            "undriven_overlap": abs(np.vecdot(self.undriven_states.T, modes.vectors.mT)) ** 2,
            "drive_frequency": solutions.frequency,
        }
        if (is_highest := _find_highest_fock_states(register)).any():
            variables["truncation_weight"] = (abs(modes.vectors[:, is_highest]) ** 2).sum(axis=1)
        return _Line([], variables, find_resonances(self.axis, solutions.frequency, modes))


def _find_highest_fock_states(register: Register) -> np.ndarray:
    """Return for each basis state whether a boson is in its highest level."""
    is_highest = np.zeros(register.dims, bool)
    for position, algebra in enumerate(register.algebras):
        if isinstance(algebra, BosonMode):
            is_highest.swapaxes(0, position)[-1] = True
    return is_highest.ravel()


def _follow_lines(
    task: _LineTask, seeds: list[_Seed], n_jobs: int | None, advance: Callable[..., None]
) -> list[_Line]:
    """The workers share the points of a single line, and else take whole lines."""
    if len(seeds) == 1:
        return [task.follow_line(seeds[0], n_jobs, advance)]
    lines = []
    for line in map_tasks(task.follow_line, seeds, n_jobs):
        lines.append(line)
        advance(len(task.axis))
    return lines


def _build_dataset(lines: list[_Line], axes: dict[str, np.ndarray]) -> xarray.Dataset:
    """Join the lines of the last of `axes`."""
    outer_names = list(axes)[:-1]
    shape = [len(axis) for axis in axes.values()]
    variables: dict[str, Any] = {}
    for name in lines[0].variables:
        array = np.array([line.variables[name] for line in lines])
        dims = [*axes, "mode"][: len(axes) + array.ndim - 2]
        variables[name] = dims, array.reshape(*shape, *array.shape[2:])
    points = product(*(axes[name] for name in outer_names))
    rows = [(*p, *row) for p, line in zip(points, lines, strict=True) for row in line.resonances]
    columns = [*axes, *Resonance._fields[1:]]
    types = [float] * len(outer_names) + list(Resonance.__annotations__.values())
    for index, (name, dtype) in enumerate(zip(columns, types, strict=True)):
        variables[f"resonance_{name}"] = "resonance", np.array([row[index] for row in rows], dtype)
    return xarray.Dataset(variables, axes)
