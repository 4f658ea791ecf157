"""The floating phase of a chain, from the density wave between two pinned ends."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import least_squares

from symfloq.algebra import Chain, Register, Values
from symfloq.algebra.sites import spin_letters
from symfloq.arguments import validate_job_count
from symfloq.errors import InputError
from symfloq.ground_states.correlations import SPIN_AXES
from symfloq.ground_states.dmrg.settings import DMRG, validate_solver
from symfloq.ground_states.exact.levels import compute_norm_bound
from symfloq.ground_states.problem import StaticProblem, evaluate_real_terms
from symfloq.ground_states.quantum_numbers import format_momentum
from symfloq.phases.formatting import format_estimate, format_value
from symfloq.phases.interval import validate_interval
from symfloq.progress import show_progress
from symfloq.symmetry.detection import Terms, get_spin_letter

BKT_EXPONENT = 0.25
"""The exponent η at which dislocations unbind, whatever the model."""
_GRID_STEPS = 128
"""The interval is bisected on a grid of this many steps, finer than the finite-size error."""
_BKT_STRIDE = 4
"""The BKT point is bracketed this much more coarsely, and then interpolated."""
_MAX_PERIOD = 8
"""The longest commensurate period that the shorter chain can distinguish from its neighbours."""
_DEFAULT_SOLVER = DMRG(bond_dimension=32, cutoff=1e-8)


@dataclass(frozen=True)
class DensityWave:
    """⟨σ_j⟩ ∝ cos(momentum·j + φ)/sin(πj/L)^(exponent/2), on L = `sites` spins at one value.

    Correlations fall as 1/r^exponent. The exponent is infinite where no wave reaches the middle,
    and NaN where the phase slips too few times to tell.
    """

    sites: int
    value: float
    momentum: float
    exponent: float
    truncation_error: float


@dataclass(frozen=True, repr=False)
class FloatingPhase:
    """The commensurate-incommensurate (`cic`) and the BKT (`bkt`) transition of a density wave.

    Each error is the shift from the chain of half the length, plus half the search's step.
    """

    along: str
    cic: float
    cic_error: float
    bkt: float
    bkt_error: float
    momentum: float
    """The momentum of the commensurate order."""
    values: Mapping[str, float]
    waves: tuple[DensityWave, ...] = field(repr=False)

    def __repr__(self) -> str:
        suffix = "".join(f", {name} = {value:g}" for name, value in self.values.items())
        return (
            f"Floating phase beside the order at q = {format_momentum((self.momentum,))}{suffix}\n"
            f"  CIC  {self.along} = {format_estimate(self.cic, self.cic_error)}\n"
            f"  BKT  {self.along} = {format_estimate(self.bkt, self.bkt_error)}"
        )


def floating_phase(
    hamiltonian: Any,
    along: Any,
    between: tuple[float, float],
    values: Values = None,
    *,
    sites: int = 120,
    axis: str = "z",
    solver: Any = _DEFAULT_SOLVER,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> FloatingPhase:
    """Locate the two transitions that bound a floating phase of an infinite chain.

    Args:
        hamiltonian: A static sum over the infinite chain.
        along: The parameter to vary.
        between: A value of `along` with commensurate order, and one with no order.
        values: The values of the other parameters.
        sites: Open chains of this length and of half of it are solved by DMRG. Both should be
            multiples of the period of the order.
        axis: The spin component of the order: "x", "y" or "z".
        solver: "dmrg" or `DMRG(...)`.
        n_jobs: The number of joblib workers. Each point takes two runs, so more than 2 are idle.
        progress: Whether to show a progress bar; by default, only in an interactive session.

    Returns:
        The transitions `cic` and `bkt` with their errors, and the fitted density `waves`.

    Raises:
        InputError: If an argument is invalid, or the interval does not contain both transitions.
        ConvergenceError: If DMRG does not converge.
    """
    operator, name, endpoints, fixed = validate_interval(hamiltonian, along, between, values)
    settings = validate_solver(solver)
    if settings is None or axis not in SPIN_AXES:
        raise InputError('a floating phase needs DMRG, and the axis "x", "y" or "z".')
    if not isinstance(sites, Integral) or int(sites) < 32 or int(sites) % 2:
        raise InputError(f"sites must be an even number from 32 up; got {sites!r}.")
    n_jobs = validate_job_count(n_jobs)
    grid, waves = np.linspace(endpoints[0], endpoints[1], _GRID_STEPS + 1), {}
    with show_progress("Pinned chains", None, progress) as advance, Parallel(n_jobs) as parallel:

        def get_wave(length: int, k: int) -> DensityWave:
            if (length, k) not in waves:
                advance(description=f"{length} spins at {name} = {grid[k]:.4g}")
                chain = Chain(length, periodic=False)
                problem = StaticProblem.from_arguments(operator.on(chain), chain, settings)
                register, point = problem.register, fixed | {name: grid[k]}
                _, terms = evaluate_real_terms(problem.hamiltonian, register, point)
                run = partial(
                    _solve_pinned_chain, terms, register.dims, SPIN_AXES.index(axis), settings
                )
                results = parallel(delayed(run)(sign) for sign in (1, -1))
                # The lower energy selects the boundary condition that frustrates the wave least.
                _, profile, error = min(results, key=lambda result: result[0])
                waves[length, k] = DensityWave(
                    length, float(grid[k]), *fit_density_wave(profile), error
                )
            return waves[length, k]

        get_short_wave = partial(get_wave, sites // 2)
        if get_short_wave(0).exponent > BKT_EXPONENT:
            start = format_value(endpoints[0], endpoints[1] - endpoints[0], 6)
            raise InputError(
                f"at {name} = {start} there is no density "
                f"wave along {axis}. Start between in the commensurate phase, or change axis."
            )
        cycles_per_site = Fraction(get_short_wave(0).momentum / (2 * np.pi))
        momentum = 2 * np.pi * float(cycles_per_site.limit_denominator(_MAX_PERIOD))
        guesses, short_values = _bracket_transitions(get_short_wave, momentum, name, None)
        _, long_values = _bracket_transitions(partial(get_wave, sites), momentum, name, guesses)
    errors = abs(long_values - short_values) + abs(grid[1] - grid[0]) / 2
    cic, bkt = np.c_[long_values, errors].tolist()
    sorted_waves = tuple(waves[key] for key in sorted(waves))
    return FloatingPhase(name, cic[0], cic[1], bkt[0], bkt[1], momentum, fixed, sorted_waves)


def _bracket_transitions(
    get_wave: Callable[[int], DensityWave],
    momentum: float,
    name: str,
    guesses: tuple[int, int] | None,
) -> tuple[tuple[int, int], np.ndarray]:
    """Return the last grid indices before the CIC and the BKT transition, and those two values."""

    def is_disordered(k: int) -> bool:
        return get_wave(k).exponent > BKT_EXPONENT

    def has_phase_slip(k: int) -> bool:
        """Between two pinned ends, the smallest phase slip is π."""
        wave = get_wave(k)
        return is_disordered(k) or abs(wave.momentum - momentum) * wave.sites > 0.75 * np.pi

    cic, bkt = guesses or (None, None)
    bkt = _find_last_false(is_disordered, range(0, _GRID_STEPS + 1, _BKT_STRIDE), bkt)
    if bkt is None:
        raise InputError(
            f"on {get_wave(_GRID_STEPS).sites} spins the density wave does not melt in this "
            f"interval of {name}. Widen it, or take more sites."
        )
    next_index = bkt + _BKT_STRIDE
    if not has_phase_slip(bkt):
        bkt = _find_last_false(is_disordered, range(bkt, next_index + 1), None) or 0
        next_index = bkt + 1
    cic = _find_last_false(has_phase_slip, range(bkt + 1), cic)
    low, high = get_wave(bkt), get_wave(next_index)
    if cic is None:
        location = format_value(high.value, _BKT_STRIDE * (high.value - low.value), 2)
        raise InputError(
            f"{low.sites} spins show no floating phase between the two ends: the wave does not "
            f"leave one period before it melts, near {name} = {location}."
        )
    fraction = (BKT_EXPONENT - low.exponent) / (min(high.exponent, 1) - low.exponent)
    fraction = np.nan_to_num(fraction, nan=0.5)
    cic_value = (get_wave(cic).value + get_wave(cic + 1).value) / 2
    return (cic, bkt), np.array([cic_value, low.value + fraction * (high.value - low.value)])


def _find_last_false(
    predicate: Callable[[int], bool], points: range, guess: int | None
) -> int | None:
    """Return the point after which `predicate` is true, or None. Search outward from `guess`."""
    low, high = -1, len(points)
    step = len(points) if guess is None else 1
    k = len(points) // 2 if guess is None else min((guess - points[0]) // points.step, high - 1)
    while high - low > 1:
        low, high = (low, k) if predicate(points[k]) else (k, high)
        middle = (low + high) // 2
        k, step = min(low + step, middle) if k == low else max(high - step, middle), 2 * step
    return points[low] if 0 <= low < len(points) - 1 else None


def _solve_pinned_chain(
    terms: Terms, dims: tuple[int, ...], axis: int, settings: DMRG, sign: int
) -> tuple[float, np.ndarray, float]:
    """Return the energy, spin profile and truncation error. The end fields' ratio is `sign`."""
    from symfloq.ground_states.dmrg.tenpy_chain import DMRGProblem, DMRGRun

    spins = [get_spin_letter(dim, axis + 1) for dim in dims]
    pinned_terms, strength = dict(terms), 5 * compute_norm_bound(terms) / len(dims)
    for site, direction in ((0, 1), (len(dims) - 1, sign)):
        word = ((site, spins[site]),)
        pinned_terms[word] = pinned_terms.get(word, 0) - direction * strength
    problem = DMRGProblem(pinned_terms, Register((len(dims),), dims), settings)
    solution = DMRGRun(problem, problem.create_uniform_state()).minimize_energy().solution
    matrices = enumerate(map(spin_letters.get_letter_matrix, spins))
    profile = [solution.state.compute_expectation({site: matrix}).real for site, matrix in matrices]
    return solution.energy, np.array(profile), solution.truncation_error


def fit_density_wave(profile: np.ndarray) -> tuple[float, float]:
    """Fit the momentum and the exponent η of a pinned Luttinger liquid to the spin `profile`.

    Harmonic m of the wave has the exponent m²η. An eighth of the chain is left out at each end.
    """
    site_count = len(profile)
    positions = np.arange(site_count // 8, site_count - site_count // 8)
    bulk = profile[positions]
    chord = np.sin(np.pi * (positions + 1) / (site_count + 1))
    spectrum = abs(np.fft.rfft(bulk - bulk.mean(), 32 * site_count))
    # The start must be below π, where the gradient of the residuals vanishes.
    peak = min(np.pi * spectrum.argmax() / (16 * site_count), np.pi - 0.1 / site_count)

    def compute_residuals(guess: np.ndarray, harmonics: int) -> np.ndarray:
        m = np.arange(harmonics + 1)[:, None]
        waves = np.exp(1j * m * guess[0] * positions) * chord ** (-(m**2) * guess[1] / 2)
        design = np.r_[waves.real, waves.imag].T
        return design @ np.linalg.lstsq(design, bulk)[0] - bulk

    bounds = [0, -1], [np.pi, 4]
    fit = least_squares(compute_residuals, [peak, 0.1], bounds=bounds, args=(1,))
    has_decayed = (
        profile[3 * site_count // 8 : 5 * site_count // 8].std() < 0.02 * abs(profile).max()
    )
    if has_decayed or fit.fun.std() > 0.3 * bulk.std():
        return float(fit.x[0]), np.inf
    # A harmonic that aliases onto the fundamental cannot be fitted separately.
    alias_distances = abs(np.angle(np.exp(1j * np.array([3, 4]) * fit.x[0]))) * site_count
    if alias_distances.min() > 6 * np.pi:
        fit = least_squares(compute_residuals, fit.x, bounds=bounds, args=(3,))
    elif alias_distances.min() > 2 * np.pi:
        return float(fit.x[0]), np.nan
    return float(fit.x[0]), float(fit.x[1])
