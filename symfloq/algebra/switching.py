"""Switching functions of time, such as sign(cos Ωt), and the intervals between their zeros."""

from functools import partial
from itertools import pairwise

import sympy

from symfloq.algebra.coefficients import from_sympy, periodicity, scalars, to_sympy
from symfloq.algebra.coefficients.monomials import TIME, get_real_symbol
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, TimeBasisFunction
from symfloq.algebra.combination import LinearCombination
from symfloq.errors import InputError

_SWITCHES = (sympy.sign, sympy.Heaviside, sympy.Abs)
_UNSUPPORTED = (sympy.floor, sympy.ceiling, sympy.Piecewise, sympy.Max, sympy.Min, sympy.DiracDelta)
_TIME_RESOLUTION = 1e-14
"""Switching times that differ by less than this fraction of a period are equal up to rounding."""


def find_switches(operator: LinearCombination) -> set[sympy.Expr]:
    """Return the time-dependent functions sign, Heaviside and Abs in `operator`."""
    switches = {
        function
        for generator in operator.indeterminates
        if TIME in generator.names
        for function in generator.expr.atoms(*_SWITCHES, *_UNSUPPORTED)
        if function.has(get_real_symbol(TIME))
    }
    for function in switches:
        if isinstance(function, _UNSUPPORTED):
            raise InputError(
                f"cannot tell where {function} switches. Write the drive as a sequence."
            )
    return switches


def split_at_switches[C: LinearCombination](
    operator: C, frequency: sympy.Expr
) -> list[tuple[C, sympy.Expr]]:
    """Split one period of `operator` into pairs (operator without switches, duration).

    `frequency` is the fundamental frequency, in real symbols, and is taken as positive.
    """
    time, switches = get_real_symbol(TIME), find_switches(operator)
    zeros = {sympy.S.Zero, sympy.S.One}.union(*(_find_zeros(f, frequency) for f in switches))
    write, steps = operator.create_sympy_converter(), []
    for start, end in pairwise(sorted({float(zero): zero for zero in zeros}.items())):
        if end[0] - start[0] < _TIME_RESOLUTION:
            continue
        midpoint = sympy.pi * from_sympy.to_exact(start[0] + end[0]) / frequency
        signs = {f: sympy.sign(f.args[0].subs(time, midpoint).expand().evalf()) for f in switches}
        replacements = {
            f: sign * f.args[0] if f.func is sympy.Abs else f.func(sign)
            for f, sign in signs.items()
        }
        duration = write(from_sympy.from_real(2 * sympy.pi * (end[1] - start[1]) / frequency))
        steps.append((operator.map_coefficients(partial(replace_switches, replacements)), duration))
    return steps


def replace_switches(replacements: dict[sympy.Expr, sympy.Expr], scalar: Scalar) -> Scalar:
    """Return `scalar` with each switching function replaced by its branch."""
    return from_sympy.from_real(to_sympy.to_real(scalar).xreplace(replacements))


def _find_zeros(function: sympy.Expr, frequency: sympy.Expr) -> list[sympy.Expr]:
    """Return the zeros of the argument a cos θ + b sin θ + c, as fractions of a period."""
    amplitudes = scalars.group_by_time_basis(from_sympy.from_real(function.args[0]))
    tones = {basis_function.frequency for basis_function in amplitudes} - {()}
    tone = min(tones, default=())
    basis = TimeBasisFunction(0, tone), TimeBasisFunction(0, tone, True), CONSTANT_FUNCTION
    a, b, c = (to_sympy.to_real(amplitudes.get(basis_function, {})) for basis_function in basis)
    if len(tones) != 1 or amplitudes.keys() - set(basis) or not (a + b + c).is_number:
        raise InputError(
            f"cannot tell where {function} switches: its argument must be one sine or cosine with "
            "a numerical phase and offset. Write the drive as a sequence."
        )
    tone_frequency = to_sympy.to_real(scalars.get_frequency(basis[0]))
    _, (unit, multiple) = periodicity.find_fundamental([frequency, tone_frequency])
    harmonic, radius = multiple // unit, sympy.simplify(sympy.sqrt(a**2 + b**2))
    if abs(c) > radius:
        return []
    phase, half_width = sympy.simplify(sympy.atan2(b, a)), sympy.acos(-c / radius)
    roots = [sympy.expand((phase + sign * half_width) / (2 * sympy.pi)) for sign in (1, -1)]
    fractions = [(root + k) / harmonic for root in roots for k in range(abs(harmonic))]
    return [fraction - sympy.floor(fraction.evalf() + _TIME_RESOLUTION) for fraction in fractions]
