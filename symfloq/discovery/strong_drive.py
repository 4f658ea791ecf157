"""A strong drive: its exact rotation, and the Bessel-dressed terms that remain in that frame."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import sympy
from scipy.special import jv

from symfloq.algebra import Operator
from symfloq.algebra.coefficients import periodicity
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.discovery.certificate import Certificate
from symfloq.discovery.formula import CertifiedFrame, Formula, NotCertifiedError
from symfloq.discovery.sidebands import SidebandLaw
from symfloq.drives.periodic import PeriodicHamiltonian
from symfloq.errors import InputError, TooLargeError
from symfloq.expansion.rotation import rotate

MAX_SIDEBANDS = 40
"""The number of terms at first order is quadratic in it."""
_MIN_STRONG_INDEX = 1.0
"""From this modulation index on, a few orders in the amplitude no longer give J0."""
_MIN_STRONG_ANGLE = 0.1
"""A rotation with no larger coefficient is taken to be weak without computing it."""
_MAX_REMAINING_ANGLE = 0.5
"""The largest coefficient of the integral of a drive that is left to the series."""
_EXTRA_SIDEBANDS = 7
"""The default number of sidebands beyond the model's own harmonics, as in `expand`."""
_MAX_DROPPED_AMPLITUDE = 1e-3


@dataclass(frozen=True)
class StrongDrive:
    """A `model`, and the exact frame exp(i·rotation) that removes its strong drive.

    Attributes:
        rotation: The integral of the strong part of the drive; zero if `model` has phases already.
        harmonics: The highest order of the Bessel functions that are kept.
    """

    model: Operator
    rotation: Operator
    harmonics: int

    def __post_init__(self) -> None:
        if not 0 <= self.harmonics <= MAX_SIDEBANDS:
            raise TooLargeError(
                f"the drive needs {self.harmonics} harmonics, past the limit of {MAX_SIDEBANDS}."
            )

    @property
    def rotated(self) -> Operator:
        """The model in the frame of `rotation`, with its phases exp(i z sin θ) in closed form."""
        return rotate(self.model, self.rotation) if self.rotation else self.model

    def apply_formula(self, formula: Formula, law: SidebandLaw) -> CertifiedFrame:
        """Evaluate `formula` on the sidebands that `law` gives, and prove both.

        Raises:
            NotCertifiedError: If `law` is not the Jacobi-Anger expansion, or `formula` is wrong.
        """
        rotated = self.rotated
        series, expected = (
            rotated.map_coefficients(
                lambda scalar, amplitude=amplitude: periodicity.expand_sidebands(  # type: ignore[misc]
                    scalar, self.harmonics, amplitude
                )
            )
            for amplitude in (law.to_sympy, sympy.besselj)
        )
        if series != expected:
            raise NotCertifiedError(f"{law} is not the harmonic m of exp(i z sin θ)", None)
        return formula.apply(series)


@dataclass(frozen=True)
class StrongDriveCertificate(Certificate):
    """A `Certificate` for the model in the frame of its strong drive, cut at `harmonics`."""

    harmonics: int = 0

    @property
    def statements(self) -> list[str]:
        """The proved statements, which hold for all values of the parameters."""
        return [
            f"in the drive's own frame, H is this Bessel series, cut after J_{self.harmonics}",
            *super().statements,
        ]


def find_strong_drive(
    model: Operator, numbers: dict[str, float], gauge: str, harmonics: int | None, is_required: bool
) -> StrongDrive | None:
    """The rotation of `model`, or None if its drive is weak at `numbers` or has no exact rotation.

    Raises:
        InputError: If the rotation `is_required`, and has no closed form.
    """
    periodic = PeriodicHamiltonian.from_model(model)
    if periodicity.collect_modulation_indices(model):
        rotation, rotated, is_required = 0 * model, model, True
    else:
        try:
            rotation = _select_rotation(periodic, numbers, gauge)
            if not is_required and _measure_angle(rotation, numbers) < _MIN_STRONG_ANGLE:
                return None
            rotated = rotate(model, rotation)
            if not periodicity.collect_modulation_indices(rotated):
                raise InputError("its rotation gives no term a phase, so it has no sidebands.")
        except InputError as error:
            if not is_required:
                return None
            raise type(error)(f"the drive cannot be treated as strong: {error}") from None
    indices = map(Operator.from_value, periodicity.collect_modulation_indices(rotated))
    max_index = max(_measure_angle(index, numbers) for index in indices)
    if not is_required and max_index < _MIN_STRONG_INDEX:
        return None
    if harmonics is None:
        orders = np.arange(MAX_SIDEBANDS + int(min(max_index, 1e4)) + 2)
        last = orders[np.abs(jv(orders, max_index)) > _MAX_DROPPED_AMPLITUDE].max(initial=0)
        harmonics = max(periodic.max_harmonic + _EXTRA_SIDEBANDS, int(last))
    return StrongDrive(model, rotation, max(harmonics, periodic.max_harmonic))


def _select_rotation(
    periodic: PeriodicHamiltonian, numbers: dict[str, float], gauge: str
) -> Operator:
    """The integral of the drive or, if that does not commute with it, of its largest parts."""
    if periodic.durations or periodic.frequency is None:
        raise InputError("it is not a sum of harmonics.")
    (model,) = periodic.pieces
    total = (model - model.average()).integrate()
    total = total if gauge == "magnus" else total - total.average()
    if _commutes_in_time(total):
        return total
    parts = [f * operator for f, operator in total.split_components(total.parameters)]
    parts = [(part + part.dagger()) / 2 for part in parts if part.names & {TIME}]
    rotation = 0 * total
    for part in sorted(parts, key=lambda part: -_measure_angle(part, numbers)):
        if _commutes_in_time(rotation + part):
            rotation += part
    if not rotation or _measure_angle(total - rotation, numbers) > _MAX_REMAINING_ANGLE:
        raise InputError("it does not commute with itself at other times.")
    return rotation


def _commutes_in_time(rotation: Operator) -> bool:
    return not rotation.compute_bracket(rotation.diff())


def _measure_angle(operator: Operator, numbers: dict[str, float]) -> float:
    """The largest amplitude of a word at `numbers`; 0 if a value is missing or at a pole."""
    with suppress(InputError):
        point = {name: numbers[name] for name in operator.parameters & numbers.keys()}
        parts = (
            Operator(operator.space, x, operator.metadata) for x in operator.amplitudes.values()
        )
        return max(
            (abs(w) for x in parts for w in x.evaluate_coefficients(point).values()), default=0
        )
    return 0.0
