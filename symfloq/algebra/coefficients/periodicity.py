"""The drive frequency of time-dependent scalars, and their Fourier series."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from math import lcm
from typing import Any, Protocol

import sympy
from flint import fmpq

from symfloq.algebra.coefficients import from_sympy, monomials, scalars, to_sympy
from symfloq.algebra.coefficients.monomials import (
    TIME,
    IndeterminateKind,
    Monomial,
    get_real_symbol,
)
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, TimeBasisFunction
from symfloq.errors import IncommensurateError, InputError, TooLargeError

MAX_HARMONIC = 1000
"""The maximum ratio of a drive frequency to the fundamental frequency."""
_MAX_RECOGNIZED_DENOMINATOR = 100_000
"""Up to this denominator, an irrational ratio rarely equals a fraction within rounding."""
_RATIO_TOLERANCE = 1e-14
"""The relative rounding error of a ratio of two computed frequencies."""


class HasCoefficients(Protocol):
    """An object with a scalar coefficient for each word, such as an operator."""

    @property
    def words(self) -> Mapping[Any, Scalar]: ...


def collect_frequencies(
    operators: Iterable[HasCoefficients], periodic: bool = True
) -> list[Scalar]:
    """Return the frequencies in `operators`, including those inside functions.

    Raises:
        InputError: If `periodic` is true and a coefficient has any other time dependence.
    """
    periodic_rates, aperiodic_factors = [], []
    for operator in operators:
        keys = set().union(*operator.words.values())
        functions = {basis for basis, _ in keys}
        periodic_rates += [scalars.get_frequency(basis) for basis in functions if basis.frequency]
        aperiodic_factors += [
            to_sympy.convert_time_basis(basis) for basis in functions if basis.power
        ]
        for base in (base for base in scalars.collect_indeterminates(keys) if TIME in base.names):
            inner, rest = _find_inner_frequencies(base.expr)
            periodic_rates += map(from_sympy.from_real, inner)
            aperiodic_factors += [base.raise_to_power(1)] if rest.has(get_real_symbol(TIME)) else []
    if periodic and aperiodic_factors:
        factor = min(aperiodic_factors, key=sympy.default_sort_key)
        raise InputError(
            f"the Hamiltonian is not periodic through sines and cosines: it contains the factor "
            f"{factor}. One period of another shape, such as a sawtooth, goes in a sequence."
        )
    return periodic_rates


def list_frequencies(operator: HasCoefficients, periodic: bool = True) -> list[sympy.Expr]:
    """Return the distinct frequencies of `operator`, sorted and in real symbols."""
    distinct = set(map(to_sympy.to_real, collect_frequencies([operator], periodic)))
    return sorted(distinct, key=sympy.default_sort_key)


@lru_cache(maxsize=2**10)
def _find_inner_frequencies(expr: sympy.Expr) -> tuple[set[sympy.Expr], sympy.Expr]:
    """Return the frequencies in `expr`, and `expr` with dummies for its oscillations."""
    time = get_real_symbol(TIME)
    # In canonical form, as outside a function: sin(θ)² has the frequency of cos 2θ.
    expr = expr.replace(
        lambda part: (part.is_Add or part.is_Mul or part.is_Pow) and part.has(time),
        lambda part: to_sympy.to_real(from_sympy.from_real(part)),
    )
    inner, placeholders = set(), {}
    for function in expr.atoms(sympy.sin, sympy.cos, sympy.exp):
        rate = function.args[0].diff(time) / (sympy.I if function.func is sympy.exp else 1)
        if rate != 0 and not rate.has(time, sympy.I):
            inner.add(-rate if rate.could_extract_minus_sign() else rate)
            placeholders[function] = sympy.Dummy()
    return inner, expr.xreplace(placeholders)


def find_harmonic_indices(numbers: Sequence[float], labels: Sequence[Any] = ()) -> list[int]:
    """Return `numbers` over their greatest common divisor, signed like the first.

    Ratios are rational up to floating-point rounding. `labels` replace `numbers` in error messages.
    """
    labels = labels or numbers
    ratios: list[Fraction | int] = []
    for k, number in enumerate(numbers):
        ratio = number / numbers[0]
        if not (fraction := _find_fraction(ratio)):
            raise _create_incommensurate_error(labels[0], labels[k], numeric=True)
        ratios.append(fraction)
    scale = lcm(*(ratio.denominator for ratio in ratios))
    multiples = [int(ratio * scale) for ratio in ratios]
    if (max_harmonic := max(map(abs, multiples), default=0)) > MAX_HARMONIC:
        raise TooLargeError(
            f"the frequencies {_format_frequencies(labels)} reach harmonic "
            f"{max_harmonic} of their common divisor, past the limit of {MAX_HARMONIC}."
        )
    return multiples


def _find_fraction(ratio: float) -> Fraction | int:
    """Return the simple fraction that equals `ratio` up to rounding, or 0 if there is none."""
    if ratio.is_integer():
        return int(ratio)
    if abs(ratio) < 1:
        inverse = _find_fraction(1 / ratio)
        return inverse and 1 / Fraction(inverse)
    for max_denominator in (MAX_HARMONIC, max(1, int(_MAX_RECOGNIZED_DENOMINATOR / abs(ratio)))):
        fraction = Fraction(ratio).limit_denominator(max_denominator)
        if abs(ratio / fraction - 1) <= _RATIO_TOLERANCE:
            return fraction
    return 0


def find_fundamental(exact_frequencies: Sequence[sympy.Expr]) -> tuple[sympy.Expr, list[int]]:
    """Return the greatest common divisor of `exact_frequencies`, and their harmonic indices."""
    ratios = []
    for rate in exact_frequencies:
        ratio = rate / exact_frequencies[0]
        if not ratio.is_number and not (ratio := sympy.cancel(ratio)).is_number:
            raise _create_incommensurate_error(exact_frequencies[0], rate, numeric=False)
        ratios.append(float(ratio))
    multiples = find_harmonic_indices(ratios, exact_frequencies)
    base = exact_frequencies[0] / multiples[0]
    if base.is_negative or (not base.is_number and base.is_Mul and base.could_extract_minus_sign()):
        return -base, [-multiple for multiple in multiples]
    return base, multiples


def _format_frequencies(values: Sequence[Any]) -> str:
    text = [f"{float(v):.15g}" if isinstance(v, float | sympy.Rational) else str(v) for v in values]
    return f"{', '.join(text[:-1])} and {text[-1]}"


def _create_incommensurate_error(first: Any, second: Any, numeric: bool) -> InputError:
    """Return the error for two frequencies, whose ratio is a number if `numeric`."""
    hint = f" within the limit of {MAX_HARMONIC} harmonics" if numeric else ""
    pair = _format_frequencies([first, second])
    message = f"the drive has the frequencies {pair}, which share no period{hint}."
    return IncommensurateError(message)


def split_modulation(monomial: Monomial) -> tuple[Monomial, Monomial]:
    """Split `monomial` into its time-dependent phases and the rest."""
    phases = tuple(
        p for p in monomial if p[0].kind is IndeterminateKind.PHASE and TIME in p[0].names
    )
    return phases, tuple(power for power in monomial if power not in phases)


def collect_modulation_indices(operator: HasCoefficients) -> set[sympy.Expr]:
    """Return the modulation index z of each factor exp(i z sin θ), in real symbols."""
    return {
        amplitude
        for scalar in operator.words.values()
        for _, monomial in scalar
        for amplitude, _ in decompose_phases(split_modulation(monomial)[0])
    }


def expand_sidebands(
    scalar: Scalar, sidebands: int, bessel: Callable[..., sympy.Expr] = sympy.besselj
) -> Scalar:
    """Replace each exp(i z sin θ) in `scalar` by Σ bessel(n, z) exp(inθ), for |n| ≤ `sidebands`."""
    total: Scalar = {}
    for (basis, monomial), weight in scalar.items():
        phases, rest = split_modulation(monomial)
        term = {(basis, rest): weight}
        for amplitude, carrier in decompose_phases(phases):
            term = scalars.multiply(
                term, _expand_jacobi_anger(amplitude, carrier, sidebands, bessel)
            )
        scalars.accumulate(total, term)
    return total


@lru_cache(maxsize=2**10)
def decompose_phases(phases: Monomial) -> list[tuple[sympy.Expr, sympy.Expr]]:
    """Write `phases` as a product of exp(i z sin θ), and return the pairs (z, exp(iθ))."""
    angle = from_sympy.from_real(sympy.Add(*(sympy.Rational(k) * base.expr for base, k in phases)))
    amplitudes = scalars.group_by_time_basis(angle)
    if any(basis.power or not basis.frequency for basis in amplitudes) or any(
        monomials.depends_on_time(monomial) for _, monomial in angle
    ):
        raise InputError(f"the phase {to_sympy.to_real(angle)} is not a sum of harmonics.")
    pairs = []
    for frequency in dict.fromkeys(basis.frequency for basis in amplitudes):
        cos, sin = (
            amplitudes.get(TimeBasisFunction(0, frequency, sine), {}) for sine in (False, True)
        )
        rate = to_sympy.to_real(scalars.get_frequency(TimeBasisFunction(0, frequency)))
        square = to_sympy.to_real(
            scalars.add([scalars.raise_to_power(cos, 2), scalars.raise_to_power(sin, 2)])
        )
        # Either square root is valid, so use the one without an absolute value.
        number, factors = to_sympy.factorize(square)
        amplitude = sympy.sqrt(number * sympy.Mul(*(base ** (k % 2) for base, k in factors)))
        amplitude *= sympy.Mul(*(base ** (k // 2) for base, k in factors))
        phasor = to_sympy.to_real(scalars.add([sin, scalars.multiply(scalars.IMAGINARY_UNIT, cos)]))
        carrier = sympy.cancel(phasor / amplitude) * sympy.exp(
            sympy.I * rate * get_real_symbol(TIME)
        )
        pairs.append((amplitude, carrier))
    return pairs


@lru_cache(maxsize=2**10)
def _expand_jacobi_anger(
    amplitude: sympy.Expr, carrier: sympy.Expr, sidebands: int, bessel: Callable[..., sympy.Expr]
) -> Scalar:
    step = from_sympy.from_real(carrier)
    total, power = dict(from_sympy.from_real(bessel(0, amplitude))), scalars.ONE
    for n in range(1, sidebands + 1):
        power = scalars.multiply(power, step)
        for order, factor in ((n, power), (-n, from_sympy.conjugate(power))):
            weight = from_sympy.from_real(bessel(order, amplitude))
            scalars.accumulate(total, scalars.multiply(weight, factor))
    return total


def average_over_period(scalar: Scalar, sidebands: int) -> Scalar:
    """Return the exact time average of a scalar whose highest harmonic is `sidebands`."""
    for _, monomial in scalar:
        phases, rest = split_modulation(monomial)
        if monomials.depends_on_time(rest) or len(decompose_phases(phases)) > 1:
            term = to_sympy.to_real({(CONSTANT_FUNCTION, monomial): fmpq(1)})
            raise InputError(f"the mean of {term} over a period has no closed form here.")
    return scalars.get_constant_part(expand_sidebands(scalar, sidebands))
