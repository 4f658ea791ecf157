"""Numerical evaluation of coefficients, at one parameter point or at arrays of points.

Coefficients are stored multiplied out, so in floating point (a - b)**8 would lose all its digits.
Each sum is compared with the magnitudes of its terms, and recomputed in high precision at the
points where it cancels.
"""

import cmath
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, cmp_to_key, lru_cache, partial
from math import prod
from typing import Any

import numpy as np
import sympy
from sympy.core.function import Application, AppliedUndef

from symfloq.algebra.coefficients import from_sympy, scalars, to_sympy
from symfloq.algebra.coefficients.high_precision import evaluate_high_precision, select_points
from symfloq.algebra.coefficients.monomials import (
    TIME,
    Exponent,
    Indeterminate,
    IndeterminateKind,
    get_real_symbol,
)
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.coefficients.substitution import Substitution
from symfloq.algebra.coefficients.time_basis import (
    CONSTANT_FUNCTION,
    FREQUENCY_DIGITS,
    TimeBasisFunction,
)
from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError

_CANCELLATION_RATIO = 1e-4
"""A sum is recomputed if it is below this fraction of the sum of its terms' magnitudes."""
_MAX_TERM_RATIO = 64
"""The largest ratio of a coefficient's terms to the operator's size at which they stay separate."""
_MAX_DENSE_ENTRIES = 2**14
"""A larger coefficient table is sparse. A smaller one multiplies faster as a dense array."""
_ROUNDING_RATIO = 1e-13
"""A sum below this fraction of its terms' magnitudes is rounding error."""
_NUMBER_TYPES = frozenset({int, float, np.float64})
_ELEMENTARY = {"sin": np.sin, "cos": np.cos, "sqrt": np.emath.sqrt}
_RECIPROCALS = {
    "sech": lambda x: 1 / np.cosh(x),
    "csch": lambda x: 1 / np.sinh(x),
    "coth": lambda x: 1 / np.tanh(x),
}
"""SymPy would write these, and their arguments, in complex exponentials, which overflow."""


class PointEvaluator:
    """Evaluates scalars to complex numbers at fixed values of the parameters and the time."""

    def __init__(self, numbers: Mapping[str, float]) -> None:
        self.numbers = numbers
        self._cache: dict[Any, complex] = {CONSTANT_FUNCTION: 1}

    def __call__(self, scalar: Scalar) -> complex:
        try:
            if len(scalar) == 1 and (weight := scalar.get(scalars.CONSTANT)) is not None:
                return complex(float(weight))
            if len(scalar) == 1:
                ((key, weight),) = scalar.items()
                total = float(weight) * (self._cache.get(key) or self._evaluate_key(key))
            else:
                total = sum(terms := self._evaluate_terms(scalar))
                if abs(total) < _CANCELLATION_RATIO * sum(map(abs, terms)):
                    total = complex(evaluate_high_precision(scalar, self.numbers))
        except OverflowError, ZeroDivisionError:
            total = cmath.nan
        if not cmath.isfinite(total):
            expr = to_sympy.to_real(scalar)
            names = sorted(symbol.name for symbol in expr.free_symbols)
            point = ", ".join(f"{name} = {self.numbers[name]:g}" for name in names)
            raise InputError(f"the coefficient {str(expr)[:200]} has no finite value at {point}.")
        return complex(total)

    def evaluate_frequency(self, scalar: Scalar) -> complex:
        """Evaluate `scalar`, returning 0 for a detuning that is only rounding error."""
        total = self(scalar)
        magnitude = max(map(abs, self._evaluate_terms(scalar))) if len(scalar) > 1 else 0
        return 0j if abs(total) < 10.0**-FREQUENCY_DIGITS * magnitude else total

    def _evaluate_terms(self, scalar: Scalar) -> list[complex]:
        return [float(weight) * self._evaluate_key(key) for key, weight in scalar.items()]

    def _evaluate_key(self, key: TermKey) -> complex:
        if key not in self._cache:
            start = self._evaluate_time_basis(key[0])
            self._cache[key] = prod(map(self._evaluate_power, key[1]), start=start)
        return self._cache[key]

    @cached_property
    def exact_substitution(self) -> Substitution:
        """The exact substitution of the same values."""
        return Substitution({name: from_sympy.from_value(x)[0] for name, x in self.numbers.items()})

    def _evaluate_time_basis(self, basis: TimeBasisFunction) -> complex:
        if basis not in self._cache:
            time = self.numbers[TIME]
            angle = self(scalars.get_frequency(basis)) * time
            self._cache[basis] = time**basis.power * (cmath.sin if basis.sine else cmath.cos)(angle)
        return self._cache[basis]

    def _evaluate_power(self, power: tuple[Indeterminate, Exponent]) -> complex:
        if power not in self._cache:
            base, exponent = power
            if base.name is not None:
                value: complex = self.numbers[base.name] ** exponent
            elif base.kind is IndeterminateKind.PHASE and base.expr.is_Symbol:
                value = cmath.exp(1j * exponent * self.numbers[base.expr.name])
            else:
                point = tuple((name, self.numbers[name]) for name in base.names)
                value = _evaluate_power_at(base, exponent, point)
            self._cache[power] = value
        return self._cache[power]


@lru_cache(maxsize=2**12)
def _evaluate_power_at(
    base: Indeterminate, exponent: Exponent, point: tuple[tuple[str, float], ...]
) -> complex:
    return complex(evaluate_high_precision(base.raise_to_power(exponent), dict(point)))


def vectorize(functions: Sequence[sympy.Expr], names: Sequence[str]) -> Callable[..., np.ndarray]:
    """Return a NumPy function from the values of `names` to `functions`, on a last axis.

    `functions` are in real symbols. Sums that cancel, at any depth, keep their accuracy.
    """
    for function in functions:
        if unknown := function.atoms(AppliedUndef):
            raise InputError(f"the function {unknown.pop()} has no numerical value.")
    return _VectorizedFunctions(functions, names)


class _VectorizedFunctions:
    """Generated code for expressions. It cannot be pickled, so unpickling regenerates it."""

    def __init__(self, functions: Sequence[sympy.Expr], names: Sequence[str]) -> None:
        self._functions, self._names = functions, names
        # Users' names never reach the generated code.
        arguments = {get_real_symbol(name): sympy.Symbol(f"x{k}") for k, name in enumerate(names)}
        variables: dict[sympy.Basic, sympy.Expr] = dict(arguments)
        adders: dict[str, Callable[..., Any]] = {}
        assignments = []
        for node in (node for f in functions for node in sympy.postorder_traversal(f)):
            if node.is_Add and node not in variables and node.free_symbols <= arguments.keys():
                symbols, adder = list(node.free_symbols), f"add{len(adders)}"
                adders[adder] = partial(_add_terms, node, [symbol.name for symbol in symbols])
                operands = [operand.xreplace(variables) for operand in (*symbols, *node.args)]
                variables[node] = sympy.Symbol(f"sum{len(adders)}")
                assignments.append((variables[node], sympy.Function(adder)(*operands)))
        renamed = [function.xreplace(variables) for function in functions]
        used = {call.func for function in functions for call in function.atoms(Application)}
        is_elementary = used <= {sympy.sin, sympy.cos}
        modules = [_ELEMENTARY, "math"] if is_elementary else [_RECIPROCALS, "scipy", "numpy"]
        self._evaluate = sympy.lambdify(
            list(arguments.values()),
            renamed,
            [adders, *modules],
            cse=lambda results: (assignments, results),
            use_imps=False,
            docstring_limit=0,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _VectorizedFunctions, (self._functions, self._names)

    def __call__(self, *values: Any) -> np.ndarray:
        if len(values) != len(self._names):
            raise InputError(f"expected values for ({', '.join(self._names)}); got {len(values)}.")
        if _NUMBER_TYPES.issuperset(map(type, values)):
            return np.array(self._evaluate(*map(np.float64, values)))
        for name, value in zip(self._names, values, strict=True):
            require_no_gradient(name, value)
        arrays = [np.asarray(value, float)[()] for value in values]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        columns = self._evaluate(*arrays)
        is_complex = any(map(np.iscomplexobj, columns))
        results = np.empty((*shape, len(columns)), complex if is_complex else float)
        for k, column in enumerate(columns):
            results[..., k] = column
        return results


def _add_terms(expr: sympy.Expr, names: Sequence[str], *operands: Any) -> Any:
    """Return the sum `expr`, given the values of `names` followed by those of its terms."""
    terms = operands[len(names) :]
    total = sum(terms[1:], terms[0])
    is_cancelled = abs(total) < _CANCELLATION_RATIO * sum(map(abs, terms))
    if is_cancelled.any() if isinstance(is_cancelled, np.ndarray) else is_cancelled:
        point = dict(zip(names, operands, strict=False))
        return _refine_sums(expr, point, total, is_cancelled)[()]
    return total


def _refine_sums(
    target: Scalar | sympy.Expr, values: Mapping[str, Any], estimates: Any, mask: Any
) -> np.ndarray:
    """Return `estimates` of `target`, with the entries in `mask` recomputed in high precision."""
    precise = evaluate_high_precision(target, select_points(values, np.asarray(mask)))
    precise = precise if (abs(precise.imag) > 0).any() else precise.real
    result = np.array(estimates, np.result_type(np.asarray(estimates), precise))
    result[mask] = precise
    return result


class VectorizedCoefficients:
    """Scalars as a NumPy function of the values of `names`, with one result each on a last axis.

    Scalar j is Σ_k functions[k]·table[k, j], where each function is a product.

    Args:
        coefficients: The scalars.
        names: The parameters, or the time, whose values a call takes. Arrays broadcast.
        fixed: The values of all other parameters.
    """

    def __init__(
        self,
        coefficients: Sequence[Scalar],
        names: Sequence[str],
        fixed: Mapping[str, float] | None = None,
    ) -> None:
        self._coefficients, self._names, self._fixed = coefficients, names, dict(fixed or {})
        writer, evaluate = to_sympy.SympyConverter(), PointEvaluator(self._fixed)
        rows: dict[sympy.Expr, dict[int, Scalar]] = {}
        for column, scalar in enumerate(coefficients):
            for function, rest in writer.separate_variables(scalar, names):
                factor = rest if isinstance(rest, dict) else from_sympy.from_real(rest)
                scalars.accumulate(rows.setdefault(function, {}).setdefault(column, {}), factor)
        self.functions = sorted(rows, key=cmp_to_key(sympy.Basic.compare))
        rows = {function: rows[function] for function in self.functions}
        indices = [(k, column) for k, row in enumerate(rows.values()) for column in row]
        entries = np.array([evaluate(c) for row in rows.values() for c in row.values()], complex)
        entries = entries if entries.imag.any() else entries.real
        shape, coordinates = (len(rows), len(coefficients)), np.array(indices, int).reshape(-1, 2).T
        self.table: Any
        if prod(shape) > _MAX_DENSE_ENTRIES:
            from scipy.sparse import csr_array

            self.table = csr_array((entries, tuple(coordinates)), shape)
        else:
            self.table = np.zeros(shape, entries.dtype)
            self.table[*coordinates] = entries
        has_sums = len(indices) > len({column for _, column in indices})
        self._thresholds = _CANCELLATION_RATIO * abs(self.table) if has_sums else None
        self._evaluate_functions = vectorize(self.functions, [*names, *self._fixed])

    def evaluate_functions(self, *values: Any) -> np.ndarray:
        """Return the values of `functions`, on a last axis."""
        return self._evaluate_functions(*values, *self._fixed.values())

    def __call__(self, *values: Any) -> np.ndarray:
        factors = self._evaluate_functions(*values, *self._fixed.values())
        totals = _multiply_table(factors, self.table)
        if self._thresholds is None:
            return totals
        is_cancelled = abs(totals) < _multiply_table(abs(factors), self._thresholds)
        if not np.count_nonzero(is_cancelled):
            return totals
        point = self._fixed | dict(zip(self._names, values, strict=True))
        columns = list(np.moveaxis(totals, -1, 0))
        for j in np.unique(is_cancelled.nonzero()[-1]).tolist():
            columns[j] = _refine_sums(
                self._coefficients[j], point, columns[j], is_cancelled[..., j]
            )
        return np.stack(columns, axis=-1)


def _multiply_table(factors: np.ndarray, table: Any) -> np.ndarray:
    if factors.ndim == 1 and isinstance(table, np.ndarray):
        return factors.dot(table)
    shape = factors.shape[:-1]
    return (factors.reshape(prod(shape), table.shape[0]) @ table).reshape(*shape, table.shape[1])


def find_ill_conditioned(
    magnitudes: np.ndarray, values: np.ndarray, norms: np.ndarray
) -> np.ndarray:
    """Return a mask of the coefficients whose terms far exceed their sum and the operator.

    Args:
        magnitudes: The sum of the magnitudes of each coefficient's terms, on a last axis.
        values: The magnitude of each coefficient, of the same shape.
        norms: The weight of each coefficient in the size of the operator.
    """
    values = np.where(values > _ROUNDING_RATIO * magnitudes, values, 0)
    return magnitudes > _MAX_TERM_RATIO * np.maximum(values, (values @ norms)[..., None])


def group_proportional[Label](
    coefficients: Mapping[Label, Scalar],
) -> list[tuple[Scalar, dict[Label, float]]]:
    """Group rational multiples: return pairs of a representative and the ratios to it."""
    groups: dict[Any, tuple[Scalar, dict[Label, float]]] = {}
    for label, scalar in coefficients.items():
        if scalar:
            pivot = min(scalar, key=hash)
            # As text, since FLINT's rationals hash slowly.
            key = frozenset((term, str(weight / scalar[pivot])) for term, weight in scalar.items())
            representative, ratios = groups.setdefault(key, (scalar, {}))
            ratios[label] = float(scalar[pivot] / representative[pivot])
    return list(groups.values())
