"""Splits a pulse into a large ideal rotation and a small perturbation."""

from collections.abc import Collection
from enum import Enum, auto
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy

from symfloq.algebra import Operator, terms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.monomials import TIME, IndeterminateKind
from symfloq.algebra.coefficients.quadrature import Quadrature, requires_quadrature
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.simplification import get_generic_point, simplify_coefficient
from symfloq.algebra.coefficients.substitution import Substitution
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.sites import QUBIT, Spin, get_site_algebra
from symfloq.algebra.spaces import Space
from symfloq.algebra.terms import Terms
from symfloq.drives.drive import MAX_SMALL_PULSE_WEIGHT
from symfloq.drives.sequences import Pulse, PulseStep, Step
from symfloq.errors import InputError
from symfloq.expansion.displacement import changes_boson_number
from symfloq.expansion.rotation import RotationTerm, compute_gaps, group_components

MAX_ANGLE_DENOMINATOR = 12
"""A rotation by 2πk/n is detected as ideal up to this n."""

_TOLERANCE = 1e-13
"""The rounding error of angles and direction cosines that were computed in floats."""
_MIN_AXIS_COSINE = 0.98
"""An axis within about 11° of x, y or z is that axis with a small error."""
_MAX_BACKGROUND_AMPLITUDE = 0.05
"""In a pulse of numerical duration, a smaller term is taken to be H, and does not tilt the axis."""
_MAX_EXACT_SHAPE_TERMS = 3
"""The angle of an envelope with more terms is integrated numerically, as one function."""
_AXIS_TIME = scalars.from_rational(3, 11)
"""The local time at which the axis of a pulse of zero area is read."""

SymbolicVector = tuple[sympy.Expr, ...]


class _Rule(Enum):
    """How the ideal part of a step is detected."""

    EXPLICIT = auto()  # The user specified the ideal part.
    NEAREST = auto()  # The generator is finite as the period goes to 0: round to a simple angle.
    EXACT = auto()  # A step of numerical duration: only an exact multiple of π/2 is a pulse.


class PulseSplit(NamedTuple):
    """The generator of a step as an ideal part and a perturbation, in local time."""

    rotations: list[RotationTerm]
    """The rotations by the ideal part over the whole step."""
    partial_rotations: list[RotationTerm]
    """The same from 0 to t."""
    ideal: Operator
    rest: Terms


def split_pulse(
    step: Step | Pulse, quadrature: Quadrature, phase_errors: Collection[str] = ()
) -> PulseSplit:
    """Split the generator of a step.

    Args:
        step: A pulse, or a step with generators in local time in place of its Hamiltonians.
        quadrature: Integrates the envelopes.
        phase_errors: The symbols of phases that are 0 in a detected ideal part.
    """
    generator, space = step.operator, step.operator.space
    if step.ideal is not None:
        words, rule = step.ideal.words, _Rule.EXPLICIT
    else:
        words = {w: c for w, c in generator.words.items() if not space.has_couplings(w)}
        words = terms.map_coefficients(words, _get_order_one_part)
        if phase_errors:
            words = terms.map_coefficients(words, Substitution({x: {} for x in phase_errors}))
        is_numerical = isinstance(step, Step) and step.duration.is_number
        rule = _Rule.EXACT if is_numerical and not isinstance(step, PulseStep) else _Rule.NEAREST
        if is_numerical and rule is _Rule.NEAREST:
            words = {w: c for w, c in words.items() if not _is_background(c, quadrature)}
    if not space.has_sites:
        if step.ideal:
            raise InputError("an abstract operator cannot be a large pulse.")
        words = {}
    pairs = [
        pair
        for group in group_components(space, words)
        for pair in _find_rotations(space, group, rule, quadrature)
    ]
    rates = terms.add_terms(terms.multiply_by_scalar(term.axis, rate) for term, rate in pairs)
    if rule is not _Rule.EXACT:
        _require_fixed_axes(terms.add_terms([words, terms.scale_terms(rates, -1)]), quadrature)
    ideal = Operator(space, rates, generator.metadata.unsimplified)
    if pairs:
        generator = (generator - ideal).map_coefficients(
            lambda scalar: _drop_rounding_error(scalar, quadrature)
        )
    partial = [term._replace(angle=_integrate_rate(rate, quadrature)) for term, rate in pairs]
    return PulseSplit([term for term, _ in pairs], partial, ideal, generator.words)


def _integrate_rate(rate: Scalar, quadrature: Quadrature) -> Scalar:
    is_long = len(scalars.group_by_time_basis(rate)) > _MAX_EXACT_SHAPE_TERMS
    if (is_long or requires_quadrature(rate)) and not _list_parameters(rate):
        return quadrature.integrate_as_whole(rate)
    return quadrature.integrate(rate)


def _list_parameters(scalar: Scalar) -> set[str]:
    return {name for base in scalars.collect_indeterminates(scalar) for name in base.names} - {TIME}


def _sample_order_one_part(scalar: Scalar, quadrature: Quadrature) -> np.ndarray:
    large = _get_order_one_part(scalar)
    return quadrature.sample(large, get_generic_point(_list_parameters(large)))


def _is_background(scalar: Scalar, quadrature: Quadrature) -> bool:
    return np.abs(_sample_order_one_part(scalar, quadrature)).max() < _MAX_BACKGROUND_AMPLITUDE


def _has_large_variation(words: Terms, quadrature: Quadrature) -> bool:
    """Return whether a coefficient varies over the step by more than a perturbation does."""
    varying = (scalar for scalar in words.values() if not scalars.is_static(scalar))
    samples = (_sample_order_one_part(scalar, quadrature).real for scalar in varying)
    return any(np.ptp(values) > 2 * MAX_SMALL_PULSE_WEIGHT for values in samples)


def _require_fixed_axes(rest: Terms, quadrature: Quadrature) -> None:
    if _has_large_variation(rest, quadrature):
        raise InputError(
            "a step contains a large shaped pulse that is no rotation about a fixed axis, so its "
            "toggling frame has no closed form. Write it as steps of constant phase, or name a "
            "part of fixed axis with pulse(G, ideal=..., duration=...)."
        )


def _get_order_one_part(scalar: Scalar) -> Scalar:
    """Return the part of `scalar` that depends on parameters through static phases only."""
    return {
        (basis, monomial): weight
        for (basis, monomial), weight in scalar.items()
        if not any(base.names for base in basis.indeterminates)
        and all(
            base.names <= {TIME}
            or (base.kind is IndeterminateKind.PHASE and TIME not in base.names)
            for base, _ in monomial
        )
    }


def _drop_rounding_error(scalar: Scalar, quadrature: Quadrature) -> Scalar:
    """Return `scalar` without any difference between π and its floating-point value."""
    large = _get_order_one_part(scalar)
    if not large or np.abs(_sample_order_one_part(large, quadrature)).max() > _TOLERANCE:
        return scalar
    return {key: weight for key, weight in scalar.items() if key not in large}


def _find_rotations(
    space: Space, group: Terms, rule: _Rule, quadrature: Quadrature
) -> list[tuple[RotationTerm, Scalar]]:
    """Return the ideal rotation by the components `group`, if any, and its rate in local time."""
    word, is_static = next(iter(group)), all(map(scalars.is_static, group.values()))
    areas = group if is_static else {w: quadrature.compute_mean(c) for w, c in group.items()}
    if changes_boson_number(word):
        areas = {w: area for w, area in areas.items() if area}
        displacements = _find_ideal_displacement(space, areas, rule) if areas else []
        return [(term, term.angle) for term in displacements]
    full_turn = sympy.pi * (1 if all(_is_pauli_like(letter) for _, letter in word) else 2)
    angle, axis = _find_ideal_rotation(tuple(map(to_real, areas.values())), full_turn, rule)
    if not angle:
        if rule is _Rule.EXACT or not _has_large_variation(group, quadrature):
            return []
        evaluate = quadrature.create_evaluator(_AXIS_TIME)
        values = (quadrature.round_scalar(evaluate(scalar)) for scalar in group.values())
        axis = _normalize_vector(tuple(map(to_real, values)))[1]
    unit = {w: from_sympy.from_real(part) for w, part in zip(group, axis, strict=True) if part}
    term = RotationTerm(from_sympy.from_real(angle), unit, compute_gaps(word, space))
    if is_static:
        return [(term, term.angle)]
    rate = simplify_coefficient(scalars.add(scalars.multiply(unit[w], group[w]) for w in unit))
    area = quadrature.compute_mean(rate)
    excess = scalars.add([area, scalars.scale(term.angle, -1)])
    if not _drop_rounding_error(excess, quadrature):
        return [(term, rate)]
    if not angle:
        return [(term, scalars.add([rate, scalars.scale(area, -1)]))]
    ratio = scalars.multiply(term.angle, from_sympy.invert_scalar(area))
    return [(term, scalars.multiply(rate, ratio))]


def _is_pauli_like(letter: int) -> bool:
    """Return whether exp(-iθ·letter) is a rotation by 2θ, as for a Pauli matrix."""
    algebra = get_site_algebra(letter)
    if isinstance(algebra, Spin):
        return algebra == QUBIT
    return -1 in (algebra.get_eigenvalues(letter) or ())


def _find_ideal_displacement(space: Space, words: Terms, rule: _Rule) -> list[RotationTerm]:
    """Return all of a large displacement, which has no special angles, and none of a small one."""
    if rule is _Rule.NEAREST:
        length, _ = _normalize_vector(tuple(map(to_real, words.values())))
        _require_number(length)
        if abs(length) < MAX_SMALL_PULSE_WEIGHT:
            return []
    gaps = compute_gaps(next(iter(words)), space)
    return [] if rule is _Rule.EXACT else [RotationTerm(scalars.ONE, words, gaps)]


def _require_number(length: sympy.Expr) -> None:
    if not length.is_number:
        raise InputError(
            f"cannot tell whether a pulse with the coefficient {length} is large. "
            "Name its large part, as in pulse(G, ideal=pi/2*X(0)), or give ideal=0."
        )


def _normalize_vector(vector: SymbolicVector) -> tuple[sympy.Expr, SymbolicVector]:
    if len(vector) == 1 or not any(vector):
        return vector[0], (sympy.S.One,) * len(vector)
    square = from_sympy.from_real(sympy.Add(*(part**2 for part in vector)))
    square = to_real(simplify_coefficient(square))
    length = sympy.sqrt(square)
    return length, tuple(part / length for part in vector)


@cache
def _get_exact_cosines() -> dict[float, sympy.Expr]:
    """Return the exact direction cosines that floats are matched to, by their float value."""
    exact = [sympy.cos(k * sympy.pi / 12) for k in range(13)]
    return {float(cosine): cosine for cosine in (*exact, 1 / sympy.sqrt(3), -1 / sympy.sqrt(3))}


def _match_exact_cosine(cosine: sympy.Expr) -> sympy.Expr | None:
    if not cosine.is_number:
        return cosine
    value = float(cosine)
    cosines = _get_exact_cosines()
    return next((cosines[key] for key in cosines if abs(value - key) < _TOLERANCE), None)


def _find_ideal_rotation(
    vector: SymbolicVector, full_turn: sympy.Expr, rule: _Rule
) -> tuple[sympy.Expr, SymbolicVector]:
    """Return the angle and the axis of the ideal rotation for the coefficients `vector`.

    `full_turn` is the coefficient that rotates by 2π.
    """
    length, axis = _normalize_vector(vector)
    if rule is _Rule.NEAREST:
        _require_number(length)
    if not length.is_number:
        return length if rule is _Rule.EXPLICIT else sympy.S.Zero, axis
    exact_axis = tuple(map(_match_exact_cosine, axis))
    axis = axis if None in exact_axis else exact_axis
    turns = float(length / full_turn)
    fraction = Fraction(turns).limit_denominator(MAX_ANGLE_DENOMINATOR)
    is_allowed = rule is not _Rule.EXACT or 4 % fraction.denominator == 0
    if is_allowed and abs(turns - fraction) < _TOLERANCE:
        return full_turn * sympy.Rational(fraction), axis
    if rule is _Rule.EXPLICIT:
        return length, axis
    if all(part.is_number for part in vector):
        index = max(range(len(vector)), key=lambda k: abs(vector[k]))
        if abs(vector[index]) < MAX_SMALL_PULSE_WEIGHT:
            return sympy.S.Zero, axis
        # A rotation about x, y or z, with a small offset on another axis.
        quarters = 4 * float(vector[index] / full_turn)
        is_exact = abs(quarters - round(quarters)) < _TOLERANCE
        if is_exact or (rule is _Rule.NEAREST and abs(axis[index]) > _MIN_AXIS_COSINE):
            unit = tuple(sympy.Integer(int(k == index)) for k in range(len(vector)))
            return full_turn * round(quarters) / 4, unit
    return full_turn * round(4 * turns) / 4 if rule is _Rule.NEAREST else sympy.S.Zero, axis
