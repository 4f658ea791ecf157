"""`compute_heating_rate`: its arguments, its lattices, and its errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isclose
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Chain, Lattice, Operator, Register, Values, t
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import validate_values
from symfloq.algebra.spaces import TranslationInvariantSpace
from symfloq.arguments import validate_integer, validate_positive, validate_real, validate_seed
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import Pulse, Sequence, Step, get_operators, to_model
from symfloq.dynamics.effective import (
    create_effective_model,
    is_effective_source,
    restrict_graph_sum,
)
from symfloq.dynamics.heating import dense
from symfloq.dynamics.heating.dressing import DressedDrive
from symfloq.dynamics.heating.golden_rule import BROADENING_FACTORS, TransitionSums
from symfloq.dynamics.heating.result import HeatingRate
from symfloq.errors import InputError, PartialResultError
from symfloq.evolution.floquet import ExactFrame
from symfloq.evolution.frame import Frame
from symfloq.expansion.series import Expansion, expand
from symfloq.limits import require_memory
from symfloq.progress import show_progress
from symfloq.threads import use_single_blas_thread

_DEFAULT_ORDER = 2
_DEFAULT_DIMENSION = 2**12
_MIN_BYTES_PER_STATE = 16 * 24
_MAX_DENSE_DIMENSION = 2**8
"""Above this, random vectors are faster than diagonalizing K at each time."""
_SAMPLED_AMPLITUDES = 2**13
"""The default number of samples times the dimension, for a sampling error of about 3%."""
_BROADENING_FRACTION = 1 / 10
"""The default broadening, over the smaller of Ω and the energy scale of a site."""
_SMALLER_LATTICE_FRACTION = 0.75
_MIN_RELAXING_FRACTION = 1e-10
_MIN_FINAL_STATES = 1.0
_BROADENING_RATIO_RANGE = (0.55, 5.0)
"""Doubling the broadening halves the rate on an isolated line, and multiplies it in a gap."""
_MIN_BETA_TIMES_WIDTH = 1e-4
"""Below this, the energy deficit is β·Var H_F more accurately than it is computed."""


def compute_heating_rate(
    hamiltonian: Any,
    values: Values = None,
    order: int | None = None,
    *,
    frame: Any = None,
    beta: float = 0.0,
    sites: Any = None,
    boson_levels: Any = None,
    broadening: float | None = None,
    samples: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> HeatingRate:
    """Compute the rate at which a drive heats a system, by the golden rule in a rotating frame.

    With V_m the harmonics of the whole dressed Hamiltonian e^(iK) (H - i d/dt) e^(-iK), and E and p
    the levels and Gibbs weights of H_F,

        dE/dt = 2π Σ_(m>0) mΩ (1 - exp(-βmΩ)) Σ_ab p_a |⟨b|V_m|a⟩|² δ(E_b - E_a - mΩ).

    The rate is dE/dt over the distance of E from its value at infinite temperature.

    Args:
        hamiltonian: A periodic operator or a sequence, finite or infinite.
        values: A number for each parameter. By default, those of a local frame.
        order: The order of the van Vleck series that gives K and H_F; by default 2. Order 0 is
            linear response to the bare drive.
        frame: In place of `order`: the result of `learn` or of `expand` for this Hamiltonian.
        beta: The inverse temperature of H_F.
        sites: A site count or a finite lattice. An infinite chain has by default a ring of about
            4,096 states. An infinite model is also solved on a smaller lattice, for the error.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.
        broadening: The standard deviation of the delta function. The default is a tenth of the
            energy scale of a site, or of Ω if that is smaller. The rate is extrapolated to zero.
        samples: The number of random vectors. By default, enough for an error of about 3%; up to
            256 states, and for the dense frame of a finite model, all states are summed.
        seed: The seed of the random vectors.
        progress: Whether to show a progress bar; by default, only in an interactive session.

    Returns:
        The `.rate`, and its `.error` from the sampling, the broadening and the lattice size.

    Raises:
        InputError: If an argument is invalid, H has no drive, or `frame` belongs to another model.
        TooLargeError: If the vectors would not fit in memory.
        PartialResultError: If the spectrum is too sparse for a rate. The broadened sum is in
            its `.best`.
    """
    broadening = None if broadening is None else validate_positive("broadening", broadening)
    samples = None if samples is None else validate_integer("samples", samples, 1)
    beta, seed = validate_real("beta", beta), validate_seed(seed)
    model = restrict_graph_sum(to_model(hamiltonian, None, boson_levels), sites)
    frame = restrict_graph_sum(frame, sites)
    if values is None and not isinstance(frame, Expansion):
        values = getattr(frame, "values", None)
    numbers = validate_values(values, model.parameters, model.metadata.symbols.keys() - {TIME})
    lattice = _select_lattice(model, sites) if model.is_infinite else sites
    drive = Drive.from_model(model, numbers, sites=lattice)
    if drive.frequency is None:
        raise InputError("the Hamiltonian has no drive, and so no heating rate.")
    require_memory(_MIN_BYTES_PER_STATE * drive.register.dimension, "the heating rate")
    if frame is None:
        order = _DEFAULT_ORDER if order is None else order
        expanded = _keep_small_pulses(model, drive)
        frame = expand(expanded, order, "van_vleck", values=values, progress=False)
    elif order is not None:
        raise InputError("give either order or frame, not both.")
    else:
        _validate_frame(frame, drive, numbers, lattice)
    problem = _Problem(model, numbers, frame, boson_levels, beta, seed)
    with show_progress("heating rate", 1, progress) as advance, use_single_blas_thread():
        result = problem.solve(lattice, broadening, samples, advance)
        if result.failure:
            raise PartialResultError(result.failure, result)
        if not model.is_infinite:
            return result
        if (smaller := _shrink_lattice(lattice)) is None:
            return replace(result, size_error=abs(result.rate))
        reference = problem.solve(smaller, result.broadening, samples, lambda fraction: None)
    return replace(result, size_error=abs(result.rate - reference.rate))


def _keep_small_pulses(model: Any, drive: Drive) -> Any:
    """Keep pulses that count in the time average of H out of the toggling frame.

    That of a nearby rotation would multiply the period, and leave a residual as large as the pulse.
    """
    if not drive.pulses or not drive.mean_weights[-1]:
        return model
    steps = (
        Pulse(step.operator, Operator()) if isinstance(step, Pulse) and step.ideal is None else step
        for step in model.steps
    )
    return Sequence(tuple(steps))


def _select_lattice(model: Any, sites: Any) -> Lattice:
    """Return the finite lattice of an infinite model."""
    if isinstance(sites, Lattice) and sites.shape:
        return sites
    operators = get_operators(model)
    space = Operator.align_operators(operators)[0]
    assert isinstance(space, TranslationInvariantSpace)
    cell, *other_axes = space.cell
    if other_axes:
        raise InputError("an infinite plane needs a finite lattice, such as sites=Square(4, 4).")
    if sites is not None:
        return Chain(validate_integer("sites", sites, 1))
    length = 2 * cell
    while (
        Register.from_operators(*get_operators(model.on(Chain(length)))).dimension
        < _DEFAULT_DIMENSION
    ):
        length += cell
    return Chain(length)


def _shrink_lattice(lattice: Any) -> Lattice | None:
    """Shorten the longest side by about a quarter, in whole cells and keeping its parity."""
    shape, axis = list(lattice.shape), int(np.argmax(lattice.shape))
    step = lattice.cell[axis] * (2 if lattice.cell[axis] % 2 and shape[axis] > 4 else 1)
    shape[axis] -= step * max(1, int(shape[axis] * (1 - _SMALLER_LATTICE_FRACTION) / step))
    if shape[axis] < 2:
        return None
    counts = [length // unit for length, unit in zip(shape, lattice.unit_cell, strict=True)]
    return type(lattice)(**lattice.arguments | dict(zip(lattice.arguments, counts, strict=False)))


def _validate_frame(frame: Any, drive: Drive, numbers: dict[str, float], lattice: Any) -> None:
    """Raise `InputError` unless `frame` is a learned frame or an expansion of `drive`."""
    if isinstance(frame, ExactFrame):
        raise InputError("the exact frame leaves no drive, and so no heating. Use order or learn.")
    if isinstance(frame, Frame):
        expected = frame.drive  # type: ignore[attr-defined]
    elif is_effective_source(frame):
        own_values = getattr(frame, "values", None) if not isinstance(frame, Expansion) else None
        own_values = own_values or {n: numbers[n] for n in frame.model.parameters & numbers.keys()}
        expected = Drive.from_model(
            to_model(frame.model, lattice), own_values, None, drive.register
        )
    else:
        raise InputError(f"frame must come from learn or expand; got a {type(frame).__name__}.")
    if not _is_same_drive(drive, expected):
        raise InputError("the frame belongs to another Hamiltonian, or to other values or sites.")


def _is_same_drive(actual: Drive, expected: Drive) -> bool:
    """Compare the coefficients of the words, at generic times and in the pulses."""
    if actual.register != expected.register or len(actual.pulses) != len(expected.pulses):
        return False
    if not isclose(actual.period, expected.period):
        return False
    words = list({word for d in (actual, expected) for term in d.all_weights for word in term})
    times, tables = actual.create_quadrature(1)[0], []
    for drive in (actual, expected):
        table = np.array([[term.get(word, 0) for word in words] for term in drive.all_weights])
        terms, pulses = np.split(table, [len(drive.weights)])
        tables.append(np.vstack([drive.evaluate_amplitudes(times) @ terms, pulses]))
    return bool(np.abs(tables[0] - tables[1]).max() <= 1e-9 * np.abs(tables[0]).max())


@dataclass(frozen=True)
class _Problem:
    """The validated arguments that all lattices share."""

    model: Any
    numbers: dict[str, float]
    source: Any
    boson_levels: Any
    beta: float
    seed: int

    def solve(
        self,
        sites: Any,
        broadening: float | None,
        samples: int | None,
        advance: Callable[[float], None],
    ) -> HeatingRate:
        """Evaluate the golden rule on one lattice."""
        dressed = self._create_dressed_drive(sites)
        if not dressed.local_energy:
            raise InputError(
                "the effective Hamiltonian is a constant, so it has no energy to relax."
            )
        register = dressed.drive.register
        broadening = broadening or _BROADENING_FRACTION * min(
            dressed.local_energy, dressed.frequency
        )
        if isinstance(self.source, Frame) or (
            samples is None and register.dimension <= _MAX_DENSE_DIMENSION
        ):
            samples, sums = 0, dense.sum_transitions(dressed, self.beta, broadening)
        else:
            from symfloq.dynamics.heating.typicality import TransitionSampler

            samples = samples or -(-_SAMPLED_AMPLITUDES // register.dimension)
            sampler = TransitionSampler(dressed)
            sums = sampler.sum_transitions(self.beta, broadening, samples, self.seed, advance)
        return self._summarize_sums(sums, dressed, broadening, samples)

    def _create_dressed_drive(self, sites: Any) -> DressedDrive:
        source, model = self.source, self.model
        if isinstance(source, Frame):
            return DressedDrive(Drive.from_model(model, self.numbers, sites=sites), source)
        drive, values = Drive.from_model(model, self.numbers, sites=sites), None
        if isinstance(source, Expansion):
            values = {name: self.numbers[name] for name in source.model.parameters}
            source = source.on(sites) if model.is_infinite else source
            if source.ideal_pulses is not None:
                drive = Drive.from_model(
                    _create_toggled_model(source), values, sites=drive.register
                )
        frame = create_effective_model(source, values, sites, self.boson_levels)
        if not frame.period or not isclose(frame.period, drive.period):
            raise InputError(
                "the frame has another period than the drive; expand with no frequency."
            )
        return DressedDrive(drive, frame)

    def _summarize_sums(
        self, sums: TransitionSums, dressed: DressedDrive, broadening: float, samples: int
    ) -> HeatingRate:
        register, beta = dressed.drive.register, self.beta
        if sums.variance <= (_MIN_RELAXING_FRACTION * dressed.local_energy) ** 2:
            raise InputError("the drive conserves the effective Hamiltonian, so nothing relaxes.")
        energies = dressed.frequency * np.arange(1, sums.spectra.shape[2] + 1)
        factors = -np.expm1(-beta * energies) / beta if beta else energies
        deficit_per_beta = sums.variance
        if abs(beta) * sums.variance**0.5 > _MIN_BETA_TIMES_WIDTH:
            deficit_per_beta = sums.energy_deficit / beta
        rates = 2 * np.pi * energies * factors * sums.spectra / deficit_per_beta
        narrow, broad = rates.sum(axis=2).mean(axis=0).tolist()
        # The logarithm of a smooth spectrum changes with the square of the broadening.
        correction = (narrow / broad) ** (1 / (BROADENING_FACTORS[1] ** 2 - 1)) if narrow else 1
        rate = narrow * correction
        spread = rates[:, 0].sum(axis=1).std(ddof=1) / samples**0.5 if samples > 1 else 0.0
        # Only levels near -Ω/2 absorb, so fewer components of a random vector contribute.
        exponent = min(dressed.frequency**2 / (12 * sums.variance), np.log(register.dimension) / 2)
        min_spread = sums.min_relative_error * np.exp(exponent) * narrow
        return HeatingRate(
            rate=rate,
            sampling_error=float(correction * max(spread, min_spread)),
            broadening_error=abs(rate - narrow),
            size_error=None,
            harmonic_rates=tuple((correction * rates[:, 0].mean(axis=0)).tolist()),
            power=rate * beta * deficit_per_beta,
            beta=beta,
            frequency=dressed.frequency,
            broadening=broadening,
            source=_describe_source(self.source),
            site_count=len(register.dims),
            samples=samples,
            failure=_find_failure(dressed, sums, broadening, broad / narrow) if narrow else None,
        )


def _create_toggled_model(expansion: Expansion) -> Sequence:
    """Return the drive in the frame of its ideal pulses, in which the expansion holds."""
    steps: list[Step | Pulse] = []
    start, toggling_frame = sympy.S.Zero, expansion.series.toggling_frame
    assert toggling_frame
    for generator, duration in toggling_frame.list_segments():
        if duration:
            local = (
                generator if generator.is_static else generator.subs({t: (t - start) / duration})
            )
            steps.append(Step(local / duration, duration))
        else:
            steps.append(Pulse(generator))
        start += duration
    return Sequence(tuple(steps))


def _describe_source(source: Any) -> str:
    return f"order {source.order}" if isinstance(source, Expansion) else "learned frame"


def _find_failure(
    dressed: DressedDrive, sums: TransitionSums, broadening: float, broadening_ratio: float
) -> str | None:
    """Return why the spectrum is too sparse for a rate, or None if it is dense enough."""
    register, frequency, variance = dressed.drive.register, dressed.frequency, sums.variance
    # The mean density of levels Ω above a level, for a Gaussian density of states.
    density = np.exp(-(frequency**2) / (4 * variance)) / np.sqrt(4 * np.pi * variance)
    final_states = register.dimension * density * 2 * broadening
    prefix = f"the spectrum of {register.description} is too sparse for a rate"
    if final_states < _MIN_FINAL_STATES:
        return (
            f"{prefix}: a level has on average {final_states:.2g} levels within the broadening "
            f"{broadening:.3g} of its energy plus Ω = {frequency:.4g}. Use more sites"
        )
    if not _BROADENING_RATIO_RANGE[0] < broadening_ratio < _BROADENING_RATIO_RANGE[1]:
        return (
            f"{prefix}: doubling the broadening {broadening:.3g} multiplies the sum by "
            f"{broadening_ratio:.3g}, so the transitions near Ω = {frequency:.4g} are isolated "
            "lines or lie in a gap, as without interactions. If the spectrum is smooth but steep "
            "there, lower broadening"
        )
    return None
