"""`learn` for an infinite sum: from the model to a `LocalFrame`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Values, t, validate_values
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.drives.periodic import PeriodicHamiltonian, detect_frequency
from symfloq.drives.sequences import Sequence, Step
from symfloq.errors import InputError, TooLargeError
from symfloq.learning.local.dressing import DressedWords, Kick
from symfloq.learning.local.drive import PeriodicSum, create_window
from symfloq.learning.local.frame import LocalFrame
from symfloq.learning.local.time_bases import MAX_FUNCTIONS, FourierBasis, StepBasis, TimeBasis
from symfloq.learning.local.trainer import LocalTrainer
from symfloq.learning.local.truncation import build_static_sum, select_largest
from symfloq.learning.local.window import WordWindow
from symfloq.learning.settings import TrainingSettings
from symfloq.learning.trainers.state import INTERRUPTED, TrainingState
from symfloq.threads import use_single_blas_thread

_MAX_HAMILTONIAN_WORDS = 2000
_LONG_FRACTION, _SMALL_FRACTION = 0.25, 0.1
"""The norms of the long and of the small words that H_F may omit, over that of the residual."""
_ROUNDING_FRACTION = 1e-4
"""Coefficients are rounded to this fraction of the norm of the remaining drive."""
_UNRESOLVED_FRACTION = 1e-3
"""The part of the drive that may lie outside the first time basis."""


def learn_local_frame(
    model: Operator | Sequence,
    values: Values,
    frequency: Any,
    settings: TrainingSettings,
    start: Any = None,
    report_progress: Callable[[float], None] = lambda residual: None,
) -> LocalFrame:
    """Learn the frame of an infinite sum. The arguments are those of `learn`."""
    assert settings.reach is not None
    frequency = None if frequency is None else Operator.from_value(frequency)
    names = model.parameters | (frequency.parameters if frequency else set())
    numbers = validate_values(values, names, model.metadata.symbols.keys() - {TIME})
    periodic, exact_frequency = _substitute_values(model, numbers, frequency)
    window, is_static = create_window(model), exact_frequency is None
    drive = PeriodicSum(periodic.model, float(exact_frequency or 1), window)
    basis = _choose_basis(drive, periodic, settings.gauge)
    state = TrainingState(settings, report_progress)
    trainer = LocalTrainer(drive, window, basis, settings.reach, settings.tolerance)
    initial = None if start is None else _convert_start(start, window, drive, basis, settings.reach)
    try:
        with use_single_blas_thread():
            failure = trainer.run_training(state, initial)
    except KeyboardInterrupt:
        failure = INTERRUPTED
    kick, dressed = trainer.best.kick, trainer.best.dressed
    precision = max(_ROUNDING_FRACTION * dressed.norm, 1e-15 * dressed.weights.max(initial=1e-99))

    # The identity commutes with all words, so its part of K is the integral of its part of H.
    offsets = drive.evaluate_coefficients(kick.basis.quadrature[0])[:1]
    constant = float(offsets[0] @ kick.basis.quadrature[1])
    identity = kick.basis.project_derivatives(offsets - constant) / drive.frequency
    masks = np.concatenate([drive.masks[:1], kick.masks])
    identity[abs(identity) < 1e-14 * abs(offsets).max() / drive.frequency] = 0
    kick = Kick(masks, np.concatenate([identity, kick.coefficients]), kick.basis)

    means = _round_numbers(dressed.means * drive.frequency, precision * drive.frequency)
    kept = _select_hamiltonian_words(window, drive, dressed, means, settings.reach)
    constant = float(f"{constant:.14g}") if abs(constant) > 1e-14 * abs(offsets).max() else 0.0
    scale = math.inf if state.history == [0] else trainer.drive_norm
    return LocalFrame(
        model=model,
        values=dict(numbers),
        reach=settings.reach,
        gauge=settings.gauge,
        frequency=None if is_static else drive.frequency,
        hamiltonian=build_static_sum(window, dressed.masks[kept], means[kept], constant),
        kick_operator=_build_kick_operator(window, kick, periodic, exact_frequency or 1, precision),
        residual=dressed.norm / scale,
        residual_error=trainer.best.error / scale,
        discarded_weight=float(
            np.linalg.norm(np.delete(means, kept)) / (np.linalg.norm(means) or 1)
        ),
        failure=failure,
        history=np.array(state.history or [1.0]),
    )


def compute_residual(model: Operator, kick: Operator, values: Values = None) -> float:
    """Compute the residual that a given kick leaves on the infinite lattice, to about 0.5%.

    Args:
        model: An infinite sum with a smooth drive.
        kick: A sum of harmonics of that drive with zero mean, such as a van Vleck expansion's.
        values: A number for each parameter.

    Raises:
        InputError: If the kick has a mean, or the model has no smooth drive.
        TooLargeError: If H_r has too many words.
    """
    numbers = validate_values(values, model.parameters, model.metadata.symbols.keys() - {TIME})
    periodic, frequency = _substitute_values(model, numbers, None)
    kick, window = kick.substitute_values(numbers), create_window(model)
    if frequency is None or isinstance(periodic.model, Sequence) or kick.average():
        raise InputError("the model must have a smooth drive, and the kick zero mean.")
    drive, source = (PeriodicSum(part, float(frequency), window) for part in (periodic.model, kick))
    basis = _choose_basis(drive, periodic, "van_vleck")
    harmonic = detect_frequency(kick, Operator.from_value(frequency))[1]
    basis = replace(basis, degree=max(basis.degree, harmonic + 2))
    initial = _fit_kick(source, np.arange(1, len(source.words)), basis)
    return LocalTrainer(drive, window, basis).measure_residual(initial)


def _substitute_values(
    model: Operator | Sequence, numbers: dict[str, float], frequency: Operator | None
) -> tuple[PeriodicHamiltonian, sympy.Expr | None]:
    """Return the model without parameters, and its exact positive frequency if it is driven."""
    if isinstance(model, Operator):
        detect_frequency(model, frequency, PointEvaluator(numbers))  # rejects a frequency of zero
    frequency = None if frequency is None else frequency.substitute_values(numbers)
    periodic = PeriodicHamiltonian.from_model(model.substitute_values(numbers), frequency)
    if periodic.pulses:
        raise InputError(
            "a local frame has no residual at an instant pulse. Write it as a step with a duration."
        )
    if isinstance(periodic.model, Sequence):
        return periodic, 2 * sympy.pi / periodic.model.period
    return periodic, None if periodic.frequency is None else abs(periodic.frequency)


def _choose_basis(drive: PeriodicSum, periodic: PeriodicHamiltonian, gauge: str) -> TimeBasis:
    """Return the first basis that resolves the drive."""
    basis: TimeBasis = FourierBasis(drive.durations, periodic.max_harmonic + 3, gauge)
    node_count = 400
    if isinstance(periodic.model, Sequence):
        basis, node_count = StepBasis(drive.durations, 3, gauge), 40
    while basis.function_count <= MAX_FUNCTIONS:
        dense = replace(basis, density=max(2, node_count / basis.degree))
        phases, weights = dense.quadrature
        samples = drive.evaluate_coefficients(phases)
        varying = samples - (samples @ weights)[:, None]
        tail = varying - dense.project_derivatives(varying) @ dense.samples[1]
        allowed = _UNRESOLVED_FRACTION**2 * varying**2 + 1e-26 * samples**2
        if ((tail**2 - allowed) @ weights).sum() <= 0:
            return basis
        basis = replace(basis, degree=basis.degree * 3 // 2)
    raise TooLargeError(
        f"the drive needs more than {MAX_FUNCTIONS} functions of time in a local frame. Write a "
        "sharp drive as a sequence of fewer steps."
    )


def _convert_start(
    start: Any, window: WordWindow, drive: PeriodicSum, basis: TimeBasis, reach: int
) -> Kick | None:
    """Return the part of a frame's kick that is within `reach`, at the same phases."""
    if not isinstance(start, LocalFrame):
        raise InputError(
            f"start must be a local frame for an infinite sum; got a {type(start).__name__}."
        )
    other = create_window(start.model)
    if (other.space, other.metadata.site_algebras) != (window.space, window.metadata.site_algebras):
        raise InputError("start was learned on a lattice with another cell or other sites.")
    if start.frequency is None:
        return None
    source = PeriodicSum(start.kick_operator, start.frequency, window)
    rows = window.select_short_words(source.masks, window.compute_neighborhoods(drive.words, reach))
    return _fit_kick(source, rows[1:], basis)


def _fit_kick(source: PeriodicSum, rows: np.ndarray, basis: TimeBasis) -> Kick:
    """Fit some words of `source` in `basis`, up to a constant that the gauge fixes."""
    dense = replace(basis, density=4)
    phases, weights = dense.quadrature
    functions = np.vstack([dense.samples[0], np.ones(len(phases))]) * weights**0.5
    samples = source.evaluate_coefficients(phases)[rows] * weights**0.5
    coefficients = (samples @ np.linalg.pinv(functions))[:, :-1]
    return Kick(source.masks[rows], coefficients, dense).convert_basis(basis)


def _select_hamiltonian_words(
    window: WordWindow, drive: PeriodicSum, dressed: DressedWords, means: np.ndarray, reach: int
) -> np.ndarray:
    """Return the indices of the words of H_F: as short and as few as the residual justifies."""
    norm, (rows,) = dressed.norm * drive.frequency, means.nonzero()
    reaches = window.compute_reaches(dressed.masks[rows], drive.words, 2 * reach + 1)
    tails = np.cumsum(np.bincount(reaches, means[rows] ** 2, 2 * reach + 3)[:0:-1])[::-1]
    rows = rows[reaches <= min((tails > (_LONG_FRACTION * norm) ** 2).sum(), 2 * reach + 1)]
    max_words = _MAX_HAMILTONIAN_WORDS + len(drive.words)
    return rows[select_largest(means[rows], max_words, _SMALL_FRACTION * norm)]


def _round_numbers(numbers: np.ndarray, precision: float) -> np.ndarray:
    return np.round(numbers, -math.floor(math.log10(precision)))


def _build_kick_operator(
    window: WordWindow,
    kick: Kick,
    periodic: PeriodicHamiltonian,
    frequency: sympy.Expr,
    precision: float,
) -> Operator | Sequence:
    """Return K as an infinite sum in `t`, or as one such sum for each step."""
    basis, (words, signs) = kick.basis, window.decode_words(kick.masks)
    table = signs[:, None] * kick.coefficients @ basis.combinations
    if isinstance(basis, FourierBasis):  # Rounding would make a piecewise kick discontinuous.
        table = _round_numbers(table, precision / basis.degree)
        table[:, 0] = -table[:, 1 : basis.degree + 1].sum(1).round(15) * (basis.gauge == "magnus")
    operators = []
    for piece, rows in enumerate(np.split(table, len(basis.durations), axis=1)):
        phase = (float(frequency) if isinstance(basis, StepBasis) else frequency) * t
        primitives = [from_sympy.from_value(f)[0] for f in basis.list_primitives(phase, piece)]
        terms: dict[Any, Any] = {}
        for row, column in zip(*np.nonzero(rows), strict=True):
            term = scalars.multiply(
                primitives[column], from_sympy.from_float(float(rows[row, column]))
            )
            scalars.accumulate(terms.setdefault(words[row], {}), term)
        operators.append(window.build_operator(terms))
    if isinstance(basis, FourierBasis):
        return operators[0]
    return Sequence(tuple(map(Step, operators, periodic.durations, strict=True)))
