"""Ground-state correlations over a grid of parameters."""

import json
import re
import unicodedata
from collections.abc import Mapping
from math import prod
from os import PathLike
from typing import Any

import numpy as np
import xarray

from symfloq.algebra import Operator, Register, Values, validate_values
from symfloq.algebra.lattices import find_geometry
from symfloq.arguments import validate_job_count
from symfloq.errors import ConvergenceError, InputError
from symfloq.files import expand_path
from symfloq.ground_states.correlations import list_axes
from symfloq.ground_states.dmrg.settings import DMRG, validate_solver
from symfloq.ground_states.exact.levels import compute_norm_bound
from symfloq.ground_states.family import HamiltonianFamily, decompose_operator
from symfloq.ground_states.infinite.problem import InfiniteProblem
from symfloq.ground_states.problem import (
    StaticProblem,
    validate_observable,
    validate_static_hamiltonian,
    validate_static_operator,
)
from symfloq.ground_states.truncation import DEFAULT_MAX_TRUNCATION, validate_max_truncation
from symfloq.limits import require_memory
from symfloq.progress import show_progress
from symfloq.sweeps.axes import validate_grid
from symfloq.sweeps.bulk import BulkModel, encode_bulk_model
from symfloq.sweeps.dataset import build_dataset, list_reserved_names
from symfloq.sweeps.disorder import average_sweeps, validate_disorder
from symfloq.sweeps.infinite import InfiniteMeasurer
from symfloq.sweeps.measurement import MeasurementPlan
from symfloq.sweeps.series_validity import build_effective_hamiltonian, estimate_series_error
from symfloq.sweeps.spin_moments import SpinMoments
from symfloq.sweeps.store import SweepStore
from symfloq.sweeps.tasks import run_tasks

_MAX_RECORDED_VALUES = 2000
"""The longest axis that the attribute `grid` repeats, which reveals a later change of units."""


class UnfinishedSweepError(ConvergenceError):
    """Some points failed. `data` is the sweep's dataset, with NaN where DMRG did not converge."""

    data: xarray.Dataset


def sweep(
    hamiltonian: Any,
    grid: Mapping[Any, Any],
    values: Values = None,
    *,
    observables: Mapping[str, Any] | None = None,
    fidelity: bool = False,
    gap: bool = False,
    entropy: bool = False,
    sites: Any = None,
    boson_levels: Any = None,
    sector: Mapping[Any, float] | None = None,
    max_truncation: float | None = DEFAULT_MAX_TRUNCATION,
    solver: str | DMRG = "exact",
    circumference: int | None = None,
    unit_cell: int | None = None,
    disorder: Mapping[Any, Any] | None = None,
    store: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> xarray.Dataset:
    """Compute the ground level's energy, correlations and structure factors on a parameter grid.

    Args:
        hamiltonian: A static operator, or the result of `expand`, for its effective Hamiltonian.
        grid: A one-dimensional array of values for each swept parameter.
        values: The values of the other parameters.
        observables: Further Hermitian operators to measure, by name.
        fidelity: Whether to compute the fidelity susceptibility for each swept parameter.
        gap: Whether to compute `gap`, `splitting` and `gap_above`, as `ground_state` does. Each
            point is then solved directly.
        entropy: Whether to compute the von Neumann entropy of the first half of the sites. Each
            point is then solved directly.
        sites: A site count or a finite lattice. An infinite `hamiltonian` requires a lattice,
            except with DMRG, which then solves the infinite system.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.
        sector: Conserved diagonal operators and their required values, as in `{N: 6}`.
        max_truncation: The largest accepted weight of a boson's highest Fock level. None declares
            the cutoff part of the model.
        solver: "exact", "dmrg" or `DMRG(...)`.
        circumference: For an infinite sum over the plane, the unit cells around its cylinder.
        unit_cell: The sites of the cell of infinite DMRG; by default several are tried.
        disorder: The samples of each random parameter, or for a tuple of parameters an array at
            [realisation, parameter]. Each variable v is averaged, and gains `v_standard_error`.
        store: A directory for finished points, from which the same call resumes.
        n_jobs: The number of joblib workers.
        progress: Whether to show a progress bar; by default, only in an interactive session.

    Returns:
        A dataset with `energy` and the observables at [*grid], `correlation` at
        [*grid, axis, pair] and `structure_factor` at [*grid, axis, momentum]. `fidelity` adds
        `fidelity_susceptibility` at [*grid, parameter]; DMRG adds `entanglement` at [*grid, cut]
        and `truncation_error`; an expansion adds `series_error` and `series_holds`. Particles add
        `site_density` at [*grid, site_index], and truncated bosons `truncation_weight`. Spins add
        `site_spin` and, for terms such as X0·Y1, `mixed_correlation`. An infinite system has its
        energy per site, `correlation_length`, `entropy`, `entanglement_degeneracy`, and
        `entanglement_spectrum` at [*grid, schmidt_index].

    Raises:
        InputError: If an argument is invalid, or `store` belongs to another sweep.
        TooLargeError: If the calculation would not fit in memory.
        ConvergenceError: If a solver fails or the truncation matters. If that is so only at
            single points, its `data` holds the dataset.
    """
    if disorder is not None:
        return _sweep_realisations(**locals())
    dmrg, max_truncation = validate_solver(solver), validate_max_truncation(max_truncation)
    if dmrg and fidelity:
        raise InputError('the fidelity susceptibility needs solver="exact".')
    n_jobs = validate_job_count(n_jobs)
    expansion = hamiltonian if hasattr(hamiltonian, "hamiltonian_term") else None
    if expansion:
        has_finite_sites = sites is not None or not dmrg
        hamiltonian = (
            build_effective_hamiltonian(expansion, sites)
            if has_finite_sites
            else expansion.hamiltonian
        )
    hamiltonian, infinite = validate_static_hamiltonian(hamiltonian, sites, boson_levels), None
    if dmrg and hamiltonian.is_infinite and sites is None:
        if gap:
            raise InputError("infinite DMRG finds no gap. Its sweeps have the correlation_length.")
        observable_operators = _validate_observables(observables, None)
        infinite = InfiniteMeasurer(
            InfiniteProblem.from_arguments(
                hamiltonian, dmrg, None, sector, circumference, unit_cell
            ),
            list(observable_operators.values()),
        )
        problem = infinite.window
    elif circumference is not None or unit_cell is not None:
        raise InputError(
            'circumference and unit_cell need an infinite sum, solver="dmrg" and no sites.'
        )
    else:
        problem = StaticProblem.from_arguments(hamiltonian, sites, dmrg, None, sector)
        observable_operators = _validate_observables(observables, problem.register)
    sector = (infinite.problem if infinite else problem).sector
    operator, register = problem.hamiltonian, problem.register
    geometry = find_geometry(operator, register.shape, sites)
    declared_symbols = set(operator.metadata.symbols).union(
        *(a.metadata.symbols for a in observable_operators.values())
    )
    required_parameters = operator.parameters.union(
        *(a.parameters for a in observable_operators.values())
    )
    required_parameters |= expansion.model.parameters if expansion else set()
    declared_symbols |= required_parameters
    axes = validate_grid(grid, declared_symbols)
    fixed = validate_values(values, required_parameters - axes.keys(), declared_symbols)
    for name in sorted(fixed.keys() & axes.keys()):
        raise InputError(f"{name} is in the grid and in values; give it in one of them.")
    for name in [*axes, *observable_operators]:
        if not re.fullmatch(r"\w([^/\x00-\x1f]*[^/\x00-\x20])?", name):
            raise InputError(f"netCDF cannot store the name {name!r}; choose another.")
        if name != (normalized := unicodedata.normalize("NFC", name)):
            raise InputError(
                f"netCDF would change the name {name!a} to {normalized!a}; use that one."
            )
    reserved_names = list_reserved_names(register, geometry, gap, entropy, bool(infinite))
    for name in sorted(
        (reserved_names & {*axes, *observable_operators})
        | (axes.keys() & observable_operators.keys())
    ):
        raise InputError(f"the name {name} is reserved in a sweep's dataset; choose another.")
    point_count, site_count = prod(map(len, axes.values())), len(register.dims)
    description = f"the correlations of {register.description} at {point_count} points"
    require_memory(point_count * (14 * len(list_axes(register)) * site_count**2 + 400), description)

    meshes = np.meshgrid(*axes.values(), indexing="ij")
    points = {name: mesh.ravel() for name, mesh in zip(axes, meshes, strict=True)}
    family = HamiltonianFamily.from_operator(
        operator, register, fixed, points, slopes=fidelity, constraints=problem.constraints
    )
    cutoff = problem.find_cutoff(family.operators, family.weights, max_truncation)
    parts = {
        name: decompose_operator(a, register, fixed, points)
        for name, a in observable_operators.items()
        if not infinite
    }
    terms = [terms for operators, _ in parts.values() for terms in operators]
    words = [tuple(register.get_factors(word)) for word in operator.words if word]
    if infinite:  # The window is no ring.
        words = [word for word in words if 2 * (word[-1][0] - word[0][0]) < site_count]
    moments = SpinMoments.from_words(register, words)
    plan = MeasurementPlan(
        problem, fixed, points, terms, moments, cutoff, bool(gap), bool(entropy), infinite
    )
    series_variables = (
        estimate_series_error(expansion, fixed, points, register) if expansion else {}
    )
    sweep_store = None
    if store is not None:
        operators = {"Hamiltonian": hamiltonian} | {
            f"observable {k}": a for k, a in observable_operators.items()
        }
        settings = {
            "sites": [register.shape, register.dims],
            "grid": [[name, axis.tolist()] for name, axis in axes.items()],
            "values": fixed,
            "observables": list(observable_operators),
            "fidelity": bool(fidelity),
            # max_sweeps and max_truncation are omitted, so that failed points can be retried.
            "solver": dmrg and [dmrg.bond_dimension, dmrg.cutoff, dmrg.seed],
        }
        # These entries are absent unless they apply, as in the stores of earlier releases.
        operators |= {f"sector operator {k}": a for k, a in enumerate(sector)}
        optional_settings = {
            "sector": list(sector.values()),
            "gap": bool(gap),
            "entropy": bool(entropy),
            "unit_cell": infinite and infinite.problem.unit_cell,
        }
        settings |= {name: value for name, value in optional_settings.items() if value}

        def has_cancellation(a: Operator) -> bool:
            """`decompose_operator` adds a component for each coefficient whose terms cancel."""
            return len(decompose_operator(a, register, fixed, points)[0]) > max(
                len(a.split_components(points)), 1
            )

        sweep_store = SweepStore(store, operators, settings, has_cancellation)
    with show_progress("sweeping", point_count, progress) as advance:
        arrays, failures = run_tasks(family, plan, n_jobs, sweep_store, advance)

    bulk = (
        BulkModel.from_infinite(infinite.problem, problem)
        if infinite
        else BulkModel.from_finite(operator, register, sector)
    )
    data = build_dataset(arrays, axes, register, geometry, moments, bulk.leg_count if bulk else 1)
    rows = iter(arrays["observables"])
    for name, (components, factors) in parts.items():
        total = sum((factor * next(rows) for factor in factors[0].T), np.zeros(point_count))
        norms = [
            compute_norm_bound({w: c for w, c in part.items() if w}, register)
            for part in components
        ]
        attributes = {"norm_bound": float((abs(factors[0]) @ norms).max())}
        data[name] = list(axes), total.real.reshape(meshes[0].shape), attributes
    for name, row in zip(observable_operators, rows, strict=True) if infinite else ():
        data[name] = list(axes), row.real.reshape(meshes[0].shape)
    for name, array in series_variables.items():
        data[name] = list(axes), array.reshape(meshes[0].shape)
    data.attrs |= {"hamiltonian": str(hamiltonian), "values": json.dumps(fixed)}
    recorded_axes = {k: a.tolist() for k, a in axes.items() if len(a) <= _MAX_RECORDED_VALUES}
    data.attrs["grid"] = json.dumps(recorded_axes)
    data.attrs["bulk"] = encode_bulk_model(bulk)
    if sector:
        data.attrs["sector"] = json.dumps({str(a): value for a, value in sector.items()})
    if max_truncation is not None:
        weights = arrays["cutoff_weights"]
        for point in np.flatnonzero((weights > max_truncation).any(axis=0)).tolist():
            failures[point] = cutoff.describe_excess(
                weights[:, point], max_truncation, "the ground state"
            )
    for point in sorted(failures)[:1]:
        location = ", ".join(f"{name} = {axis[point]:g}" for name, axis in points.items())
        error = UnfinishedSweepError(
            f"{len(failures)} of {point_count} points failed. At {location}: {failures[point]} "
            "The other points are in this error's .data, and in the store if there is one."
        )
        error.data = data
        raise error
    return data


def _sweep_realisations(
    disorder: Any, values: Values, store: Any, progress: bool | None, **arguments: Any
) -> xarray.Dataset:
    """Average `sweep` over the samples of `disorder`. Each has its own directory in `store`."""
    samples, values = validate_disorder(disorder), {} if values is None else values
    if not isinstance(values, Mapping):
        raise InputError(f"values must map parameters to numbers; got {values!r}.")
    names, count = list(map(str, samples)), len(next(iter(samples.values())))
    grid = arguments["grid"] if isinstance(arguments["grid"], Mapping) else {}
    for name in sorted(set(names) & set(map(str, [*values, *grid]))):
        raise InputError(f"{name} is in disorder and in the grid or values; give it only once.")
    with show_progress("sweeping", count, progress) as advance:

        def run_sweep(index: int) -> xarray.Dataset:
            data = sweep(
                values={**values, **{key: column[index] for key, column in samples.items()}},
                store=store and expand_path("store", store) / f"realisation-{index}",
                progress=False,
                **arguments,
            )
            advance()
            return data

        return average_sweeps(run_sweep, count, names)


def _validate_observables(observables: Any, register: Register | None) -> dict[str, Operator]:
    observables = {} if observables is None else observables
    if not isinstance(observables, Mapping) or not all(isinstance(k, str) for k in observables):
        raise InputError('observables must map names to operators, as in {"field": X(0)}.')
    operators = {
        name: validate_observable(a, register) if register else validate_static_operator(a)
        for name, a in observables.items()
    }
    for name, operator in operators.items():
        operator.require_hermitian(f"the observable {name}")
    return operators
