"""Evaluation in ball arithmetic, for the sums that cancel in floating point."""

from collections.abc import Callable, Mapping
from math import prod
from threading import RLock
from typing import Any

import numpy as np
import sympy
from flint import acb, arb, ctx, fmpq

from symfloq.algebra.coefficients import from_sympy, to_sympy
from symfloq.algebra.coefficients.monomials import Exponent, Indeterminate, get_real_symbol
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION

_PRECISIONS = (192, 2048)
"""In bits. A value that the last one cannot distinguish from zero is zero."""
_MIN_ACCURATE_BITS = 56
"""The 53 bits of a double, and a margin for rounding."""
_PRECISION_LOCK = RLock()  # FLINT's working precision is global.
_SHARED_FUNCTION_NAMES = (
    "exp log sin cos tan cot sec csc sinh cosh tanh coth sech csch sinc atan erf erfc"
)
_FUNCTIONS: dict[Any, Callable[..., acb]] = {
    **{getattr(sympy, name): getattr(acb, name) for name in _SHARED_FUNCTION_NAMES.split()},
    sympy.Abs: lambda x: acb(abs(x)),
    sympy.besselj: lambda order, x: x.bessel_j(order),
}


def evaluate_high_precision(target: Scalar | sympy.Expr, values: Mapping[str, Any]) -> np.ndarray:
    """Evaluate `target` to full double precision, regardless of cancellation.

    Args:
        target: A scalar, or an expression in real symbols.
        values: Floats, or arrays that broadcast, by name. Each means its shortest decimal.

    Returns:
        A complex array of the broadcast shape of `values`, with NaN at a pole.
    """
    shape = np.broadcast_shapes(*map(np.shape, values.values()))
    results, pending = np.empty(shape, complex), np.ones(shape, bool)
    with _PRECISION_LOCK, np.errstate(all="ignore"):
        for bits in _PRECISIONS:
            with ctx.workprec(bits):
                balls = _BallEvaluator(select_points(values, pending), bits).evaluate(target)
                results[pending] = _map_elements(_round_to_complex, balls)
                pending[pending.copy()] = _map_elements(_is_inaccurate, balls)
            if not pending.any():
                break
    return results


def select_points(values: Mapping[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """Return `values` at the points in `mask`. Scalar values are not broadcast."""
    return {
        name: np.broadcast_to(value, mask.shape)[mask] if np.ndim(value) else value
        for name, value in values.items()
    }


def _map_elements(function: Callable[..., Any], *arrays: Any) -> Any:
    if any(isinstance(array, np.ndarray) and array.ndim for array in arrays):
        return np.frompyfunc(function, len(arrays), 1)(*arrays)
    return function(*arrays)


def _is_inaccurate(ball: acb) -> bool:
    return not ball.is_finite() or ball.rel_accuracy_bits() < _MIN_ACCURATE_BITS


def _round_to_complex(ball: acb) -> complex:
    """Round `ball`, so that a real sum of complex terms is exactly real."""
    return complex(ball if ball.imag.is_zero() else _flush_to_zero(ball))


def _flush_to_zero(ball: acb) -> acb:
    parts = (ball.real, ball.imag)
    return acb(*(0 if part.is_finite() and part.contains(0) else part for part in parts))


class _BallEvaluator:
    """Evaluates to balls, or object arrays of them, at the working precision of `bits`."""

    def __init__(self, values: Mapping[str, Any], bits: int) -> None:
        self._values, self._bits = values, bits
        self._cache: dict[Any, Any] = {}

    def evaluate(self, target: Scalar | sympy.Expr) -> Any:
        if isinstance(target, dict):
            terms = []
            for (basis, monomial), weight in target.items():
                factors = [self._evaluate_power(power) for power in monomial]
                factors += (
                    []
                    if basis is CONSTANT_FUNCTION
                    else [self.evaluate(to_sympy.convert_time_basis(basis))]
                )
                terms.append(prod(factors) * acb(weight))
            return self._flush_at_max_precision(sum(terms))
        if target not in self._cache:
            self._cache[target] = self._flush_at_max_precision(self._evaluate_node(target))
        return self._cache[target]

    def _evaluate_power(self, power: tuple[Indeterminate, Exponent]) -> Any:
        if power not in self._cache:
            self._cache[power] = self.evaluate(power[0].raise_to_power(power[1]))
        return self._cache[power]

    def _flush_at_max_precision(self, balls: Any) -> Any:
        return _map_elements(_flush_to_zero, balls) if self._bits == _PRECISIONS[-1] else balls

    def _evaluate_node(self, node: sympy.Expr) -> Any:
        if node.is_Symbol:
            return _map_elements(lambda x: acb(arb(repr(float(x)))), self._values[node.name])
        if node.is_Rational:
            return acb(fmpq(node.p, node.q))
        if node is sympy.I:
            return acb(0, 1)
        if node is sympy.pi:
            return acb.pi()
        if node.is_Add:
            return sum(map(self.evaluate, node.args))
        if node.is_Mul:
            return prod(map(self.evaluate, node.args))
        if node.is_Pow:
            return self.evaluate(node.base) ** self.evaluate(node.exp)
        if node.func in _FUNCTIONS:
            return _map_elements(_FUNCTIONS[node.func], *map(self.evaluate, node.args))
        names = [symbol.name for symbol in node.free_symbols]

        def evaluate_with_sympy(*values: float) -> acb:
            point = dict(
                zip(map(get_real_symbol, names), map(from_sympy.to_exact, values), strict=True)
            )
            digits = self._bits // 4
            parts = node.xreplace(point).evalf(digits).as_real_imag()
            if not all(part.is_Number and part.is_finite for part in parts):
                return acb("nan")
            return acb(*(arb(str(part)) for part in parts)) * arb(1, f"1e{2 - digits}")

        return _map_elements(evaluate_with_sympy, *(self._values[name] for name in names))
