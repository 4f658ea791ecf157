"""The perturbative recursion, independent of the gauge, the drive and the Lie algebra.

With ad = i[K, ·], the condition that H equal the static H_F in the frame exp(iK) is

    dK/dt = ad H + Σ_k (B_k/k!) ad^k (H - H_F),

with the Bernoulli numbers B_k. At each order the average gives H_F, and the rest integrates to the
next kick. The sum is evaluated by Horner's rule: R_k = (B_k/k!)(H - H_F) + ad R_(k+1). Order n then
needs R_k only through order n - k, which minimizes the brackets of long high-order operators.

An `AveragingScheme` defines the average and the inverse of d/dt, and a `Bracket` defines ad.
"""

from collections.abc import Callable
from math import factorial
from typing import Any, Protocol

from flint import fmpq

from symfloq.algebra import Operator, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.spaces import Space
from symfloq.algebra.terms import Multiplication, Terms
from symfloq.limits import require_memory

_PEAK_MEMORY_RATIO = 16
"""The approximate memory that computing an order allocates, over that of its kick term."""
_MAX_GROWTH = 8
"""A larger ratio between two kick terms comes from an order that nearly vanishes."""

PiecewiseTerms = list[Terms]
"""A time-dependent operator: its terms on each segment of the period, in local time."""


class Bracket(Protocol):
    """A Lie product of two sums of words, such as i[A, B] of `terms.compute_bracket`."""

    def __call__(self, left: Terms, right: Terms, multiply: Multiplication, /) -> Terms:
        """Return the Lie product, multiplying pairs of coefficients with `multiply`."""


class AveragingScheme(Protocol):
    """Defines which part of a term the effective Hamiltonian keeps, and how the rest is integrated.

    The scheme chooses the internal form of the terms, such as their time variable and the packing
    of their coefficients. The `to_*` methods convert that form to the objects that users see.
    """

    space: Space
    hamiltonian: PiecewiseTerms
    multiply_for_average: Multiplication
    """A product of scalars that may omit the terms which `average` discards."""

    def average(self, rate: PiecewiseTerms) -> Terms:
        """Return the part of `rate` that the effective Hamiltonian keeps."""

    def broadcast(self, static: Terms) -> PiecewiseTerms:
        """Return a result of `average` as a rate on every segment."""

    def integrate(self, rate: PiecewiseTerms) -> PiecewiseTerms:
        """Solve dK/dt = `rate` for K in the scheme's gauge. The average of `rate` is zero."""

    def to_operator(self, words: Terms, order: int) -> Operator:
        """Convert the effective Hamiltonian's term of order `order`."""

    def to_kick(self, kick: PiecewiseTerms, order: int) -> Any:
        """Convert the kick's term of order `order` to an operator or a sequence."""

    def to_residual(self, rate: PiecewiseTerms, order: int) -> Any:
        """Convert the residual of order `order` to an operator or a sequence."""


class Recursion:
    """Computes orders on demand and caches them. An interrupt leaves the cache consistent."""

    def __init__(self, scheme: AveragingScheme, bracket: Bracket) -> None:
        self._scheme, self._bracket = scheme, bracket
        self._cache: dict[tuple[Any, ...], Any] = {}

    def compute_hamiltonian(self, order: int) -> Terms:
        """Return the effective Hamiltonian's term of order `order`."""
        average, multiply = self._scheme.average, self._scheme.multiply_for_average
        return self._memoize(("H", order), lambda: average(self._compute_rate(order, multiply)))

    def compute_kick(self, order: int) -> PiecewiseTerms:
        """Return the kick's term of order `order`, which is zero for order 0."""
        if not order:
            return [{} for _ in self._scheme.hamiltonian]

        def compute() -> PiecewiseTerms:
            self._require_memory(order)
            return _prepare(self._scheme.integrate(self.compute_residual(order - 1)))

        return self._memoize(("K", order), compute)

    def compute_residual(self, order: int) -> PiecewiseTerms:
        """Return the drive that remains at `order`, which is d/dt of the next kick term."""
        rate = self._compute_rate(order, scalars.multiply)
        average = self._memoize(("H", order), lambda: self._scheme.average(rate))
        return _add([rate, _scale(self._scheme.broadcast(average), -1)])

    def _require_memory(self, order: int) -> None:
        """Raise `TooLargeError` if the growth of the lower orders predicts too much memory."""
        kicks = [self.compute_kick(max(order - step, 0)) for step in (1, 2)]
        last, previous = (sum(map(terms.count_monomials, kick)) for kick in kicks)
        growth = min(max(last / max(previous, 1), 1), _MAX_GROWTH)
        kick_bytes = growth * sum(map(terms.estimate_bytes, kicks[0]))
        require_memory(_PEAK_MEMORY_RATIO * kick_bytes, f"order {order} of the expansion")

    def _memoize(self, key: tuple[Any, ...], compute: Callable[[], Any]) -> Any:
        if key not in self._cache:
            self._cache[key] = terms.disable_gc(compute)()
        return self._cache[key]

    def _compute_rate(self, order: int, multiply: Multiplication) -> PiecewiseTerms:
        return _add(self._apply_ad(1, order, multiply)) if order else self._scheme.hamiltonian

    def _apply_ad(self, depth: int, order: int, multiply: Multiplication) -> list[PiecewiseTerms]:
        """Return the summands of ad R_depth at `order`."""

        def apply(left: Terms, right: Terms) -> Terms:
            return self._bracket(left, right, multiply) if left and right else {}

        return [
            [*map(apply, self.compute_kick(j), self._compute_sum(depth, order - j), strict=True)]
            for j in range(order, 0, -1)
        ]

    def _compute_sum(self, depth: int, order: int) -> PiecewiseTerms:
        """Return the partial Horner sum R_depth at `order`. R_1 includes the term ad H."""

        def compute() -> PiecewiseTerms:
            weight = fmpq(-1, 2) if depth == 1 else fmpq.bernoulli(depth) / factorial(depth)
            parts = self._apply_ad(depth + 1, order, scalars.multiply)
            parts.append(_scale(self._scheme.broadcast(self.compute_hamiltonian(order)), -weight))
            if not order:
                parts.append(_scale(self._scheme.hamiltonian, weight + int(depth == 1)))
            return _prepare(_add(parts))

        return self._memoize(("R", depth, order), compute)


def _add(parts: list[PiecewiseTerms]) -> PiecewiseTerms:
    return [terms.add_terms(segments) for segments in zip(*parts, strict=True)]


def _prepare(segments: PiecewiseTerms) -> PiecewiseTerms:
    return list(map(terms.prepare_for_reuse, segments))


def _scale(segments: PiecewiseTerms, factor: Any) -> PiecewiseTerms:
    return [terms.scale_terms(segment, factor) for segment in segments]
