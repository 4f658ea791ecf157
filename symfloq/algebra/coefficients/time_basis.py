"""Time basis functions: t^k cos(ωt) and t^k sin(ωt)."""

from collections.abc import Iterable
from functools import lru_cache
from threading import RLock
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from flint import fmpq

from symfloq.algebra.coefficients.monomials import Indeterminate, Monomial

Frequency = tuple[tuple[Monomial, Any], ...]
"""A sorted sum of monomials with rational weights, of which the first is positive."""

FREQUENCY_DIGITS = 15
"""Frequencies that agree to this many digits, the precision of a float, are equal."""

_HALF = fmpq(1, 2)


class TimeBasisFunction:
    """t^power·cos(frequency·t), or the sine. Instances are interned, so they hash fast."""

    __slots__ = ("__weakref__", "frequency", "indeterminates", "power", "sine")
    _lock = RLock()
    _instances: ClassVar[WeakValueDictionary[tuple[Any, ...], TimeBasisFunction]] = (
        WeakValueDictionary()
    )

    power: int
    frequency: Frequency
    sine: bool
    indeterminates: frozenset[Indeterminate]
    """The indeterminates of the frequency."""

    def __new__(
        cls, power: int, frequency: Frequency = (), sine: bool = False
    ) -> TimeBasisFunction:
        # As text, since FLINT's rationals cannot be hashed while the interpreter shuts down.
        key = (power, sine, *((monomial, str(weight)) for monomial, weight in frequency))
        with cls._lock:
            if (basis := cls._instances.get(key)) is None:
                basis = cls._instances[key] = super().__new__(cls)
                basis.power, basis.frequency, basis.sine = power, frequency, sine
                basis.indeterminates = frozenset(
                    g for monomial, _ in frequency for g, _ in monomial
                )
            return basis

    @property
    def quadrature(self) -> TimeBasisFunction:
        """The same function with cosine and sine exchanged."""
        return TimeBasisFunction(self.power, self.frequency, not self.sine)

    def __reduce__(self) -> tuple[Any, ...]:
        return TimeBasisFunction, (self.power, self.frequency, self.sine)


CONSTANT_FUNCTION = TimeBasisFunction(0)
LINEAR_FUNCTION = TimeBasisFunction(1)


def add_frequencies(first: Any, second: Any) -> Any:
    """Add two frequencies, returning 0 if they cancel up to floating-point rounding.

    The shortest decimal of w/2 need not be half that of w, and a resonance must still be exact.
    """
    total = first + second
    return total if abs(total) * 10**FREQUENCY_DIGITS > abs(second) else fmpq(0)


def build_oscillation(
    power: int, parts: Iterable[tuple[Monomial, Any]], sine: bool
) -> list[tuple[TimeBasisFunction, int]]:
    """Return [(function, sign)] at the frequency Σ `parts`, in canonical form; [] for sin 0."""
    total: dict[Monomial, Any] = {}
    for monomial, weight in parts:
        total[monomial] = add_frequencies(total.get(monomial, 0), weight)
    frequency = sorted((monomial, weight) for monomial, weight in total.items() if weight)
    if not frequency:
        return [] if sine else [(TimeBasisFunction(power), 1)]
    if frequency[0][1] > 0:
        return [(TimeBasisFunction(power, tuple(frequency), sine), 1)]
    negated = tuple((monomial, -weight) for monomial, weight in frequency)
    return [(TimeBasisFunction(power, negated, sine), -1 if sine else 1)]


@lru_cache(maxsize=2**14)
def multiply(
    left: TimeBasisFunction, right: TimeBasisFunction
) -> list[tuple[TimeBasisFunction, Any]]:
    """Return the product as a weighted sum of time basis functions."""
    power = left.power + right.power
    if not left.frequency or not right.frequency:
        return [
            (
                TimeBasisFunction(
                    power, left.frequency or right.frequency, left.sine or right.sine
                ),
                1,
            )
        ]
    sine = left.sine != right.sine
    negated = tuple((monomial, -weight) for monomial, weight in right.frequency)
    sum_weight = -_HALF if left.sine and right.sine else _HALF
    difference_weight = -_HALF if right.sine and not left.sine else _HALF
    return [
        (basis, weight * sign)
        for parts, weight in ((right.frequency, sum_weight), (negated, difference_weight))
        for basis, sign in build_oscillation(power, left.frequency + parts, sine)
    ]
