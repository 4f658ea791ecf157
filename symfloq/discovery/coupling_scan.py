"""The operators in a model's frames, with their time dependence and their fitted coefficients.

The model is written as a sum of couplings times fixed operators, and frames are learned at random
values of the couplings. Each order of the frame is a homogeneous polynomial in the couplings,
however those depend on the user's parameters.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy

from symfloq.algebra import Operator, Register, t
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.monomials import TIME, get_real_symbol
from symfloq.algebra.word_basis import WordBasis
from symfloq.discovery.brackets import FramePart
from symfloq.discovery.formula import Formula
from symfloq.discovery.frequency_scan import FrameLearner, FrequencyScan, compute_chebyshev_nodes
from symfloq.regression.engines import EngineSelection, fit_columns
from symfloq.regression.fitted_expressions import SampleTable, TargetColumn
from symfloq.regression.fourier_series import build_fourier_basis, evaluate_fourier_basis
from symfloq.regression.noise import compute_rms
from symfloq.regression.operator_fit import (
    ColumnGroup,
    FittedTerm,
    build_terms,
    group_equal_columns,
)

FREQUENCIES_PER_POINT = 6
"""Frames at each point of the scan: enough to separate the orders 1 to 3 from the higher ones."""
_MAX_FITTED_COEFFICIENTS = 24
"""Per order, the largest first. It bounds the time of the regression."""


@dataclass(frozen=True, eq=False)
class LearnedTerm:
    """The term law · wave · words of one order, as fitted to the learned frames alone.

    Attributes:
        wave: The time basis function, such as sin(Ωt).
        law: The coefficient, in the model's parameters and with its power of the frequency.
        agrees: Whether the bracket formula gives the same amplitudes.
        fit: The same term in the scanned couplings, at frequency 1.
        frequencies, scan: The learned amplitude, less the lower orders, against the frequency.
    """

    part: FramePart
    order: int
    wave: sympy.Expr
    law: sympy.Expr
    agrees: bool
    fit: FittedTerm = field(repr=False)
    frequencies: np.ndarray = field(repr=False)
    scan: np.ndarray = field(repr=False)

    @property
    def words(self) -> Operator:
        """The sum of operator words that share the coefficient."""
        return self.fit.words

    @property
    def error(self) -> float:
        """The relative misfit of the coefficient at the held-out points."""
        return self.fit.law.error

    @property
    def operator(self) -> Operator:
        """The term, as an operator with symbolic coefficients."""
        return self.law * self.wave * self.words


class CouplingDecomposition:
    """`model` at frequency 1, as Σ functions[k]·operators[k].

    `values` are the reference values of `functions`, near those at the parameter values `numbers`.
    """

    def __init__(self, model: Operator, frequency: sympy.Expr, numbers: dict[str, float]) -> None:
        symbols = {get_real_symbol(name): symbol for name, symbol in model.metadata.symbols.items()}
        self.frequency, self.time = frequency.xreplace(symbols), model.metadata.symbols.get(TIME, t)
        self.register = Register.from_operators(model)
        parts: dict[sympy.Expr, Operator] = {}
        rescaled = model.subs(TIME, self.time / self.frequency)
        for function, operator in rescaled.split_components(model.parameters):
            real_parts = function.as_real_imag() if function.has(sympy.I) else (function,)
            for real, term in zip(real_parts, (operator, sympy.I * operator), strict=False):
                if hermitian := (term + term.dagger()) / 2:
                    parts[real] = parts.get(real, 0) + hermitian
        point = {
            get_real_symbol(name): from_sympy.to_exact(value) for name, value in numbers.items()
        }
        self.functions = [function.xreplace(symbols) for function in parts]
        self.operators = list(parts.values())
        values = np.array([float(function.xreplace(point)) for function in parts])
        # The terms of a very small coupling would be undetectable, and the fit holds at any value.
        norms = np.array([_estimate_norm(operator) for operator in self.operators])
        minima = 0.05 * ((np.abs(values) * norms).max() or 1.0) / norms
        self.values = np.where(np.abs(values) < minima, np.copysign(minima, values), values)
        # Equal couplings could cancel.
        self.values *= 1 + 0.01 * np.sqrt(np.arange(len(values)))
        self.point_count = min(12 + 3 * len(values), 42)

    def get_reference_values(self) -> dict[sympy.Expr, float]:
        """The reference value of each of `functions`."""
        return dict(zip(self.functions, self.values.tolist(), strict=True))

    def sample_operators(self, count: int) -> np.ndarray:
        """The `operators` at `count` equally spaced phases, of shape (operators, count, d, d)."""
        phases = 2 * np.pi * np.arange(count) / count
        return np.array([x.lambdify([TIME], self.register)(phases) for x in self.operators])

    def scan_frequencies(
        self, values: np.ndarray, ratios: np.ndarray, order: int, learner: FrameLearner
    ) -> FrequencyScan:
        """The frequency scan of the model with the couplings `values`."""
        terms = zip(values.tolist(), self.operators, strict=True)
        model = Operator.sum_operators(value * operator for value, operator in terms)
        return FrequencyScan(model, ratios, order, learner, self.register)


def _estimate_norm(operator: Operator) -> float:
    """The largest coefficient of `operator` at three generic phases."""
    return max(
        abs(w)
        for phase in (0, 0.7, 1.9)
        for w in operator.evaluate_coefficients({TIME: phase}).values()
    )


class CouplingScan:
    """Short frequency `scans` at the couplings `x`, of shape (couplings, scans).

    `reference` is the scan at `couplings.values`, and `seed` selects the held-out scans.
    """

    def __init__(
        self,
        couplings: CouplingDecomposition,
        reference: FrequencyScan,
        order: int,
        x: np.ndarray,
        scans: Sequence[FrequencyScan],
        seed: int,
    ) -> None:
        self.couplings, self.reference, self.order, self.scans = couplings, reference, order, scans
        self.basis = WordBasis(couplings.register)
        self.table = SampleTable([sympy.Symbol(f"c{k}") for k in range(len(x))], x, seed)

    @classmethod
    def from_learner(
        cls,
        couplings: CouplingDecomposition,
        reference: FrequencyScan,
        order: int,
        learner: FrameLearner,
    ) -> CouplingScan:
        """Learn the scans, at random couplings."""
        rng = np.random.default_rng([learner.seed, 1])
        shape = (len(couplings.values), couplings.point_count)
        x = couplings.values[:, None] * rng.uniform(0.25, 2.0, shape)
        ratios = compute_chebyshev_nodes(FREQUENCIES_PER_POINT, 0.03 * order)
        scans = [couplings.scan_frequencies(point, ratios, order, learner) for point in x.T]
        return cls(couplings, reference, order, x, scans, learner.seed)

    def fit_terms(self, formula: Formula, engine: EngineSelection) -> list[LearnedTerm]:
        """The terms whose coefficients `engine` fits. `formula` only subtracts the lower orders."""
        parts = list(formula.to_order(min(formula.order, self.order)).iterate_parts())
        for scan, (part, n, weights) in itertools.product([self.reference, *self.scans], parts):
            if len(scan.evaluator.terms[part]) == n:
                scan.evaluator.append_order(part, weights)
        problems = {(part, order): self._build_columns(part, order) for part, order, _ in parts}
        batches = [columns for _, columns in problems.values()]
        # Sparse fits run order by order, so that the failures of one do not skip the others.
        batches = batches if engine.pysr is None else [list(itertools.chain(*batches))]
        fits = (fit for columns in batches for fit in fit_columns(self.table, columns, engine))
        time_basis = build_fourier_basis(t, len(self.reference.phases) // 2)
        terms: list[LearnedTerm] = []
        for (part, order), (groups, _) in problems.items():
            fitted = build_terms(groups, [next(fits) for _ in groups], time_basis, self.basis)
            terms += self._convert_terms(part, order, [term for term in fitted if term.law.found])
        return terms

    def _compute_amplitudes(
        self, scan: FrequencyScan, part: FramePart, order: int, term: np.ndarray
    ) -> np.ndarray:
        """The coefficients of `term` at frequency 1, by time basis function and word, flattened."""
        values = self.basis.compute_real_coefficients(term)
        if part == "kick":
            values = np.linalg.solve(evaluate_fourier_basis(scan.phases, len(values) // 2), values)
        return values.ravel() * scan.energy ** _get_degree(part, order)

    def _build_columns(
        self, part: FramePart, order: int
    ) -> tuple[list[ColumnGroup], list[TargetColumn]]:
        degree, rows, errors = _get_degree(part, order), [], []
        for scan in self.scans:
            term, error = scan.estimate_term(part, order)
            rows.append(self._compute_amplitudes(scan, part, order, term))
            errors.append(error * scan.energy**degree)
        values = np.array(rows)
        gains = np.repeat(
            self.basis.compute_noise_gains() * np.sqrt(self.basis.register.dimension), 2
        )
        noise = np.resize(gains, values.shape[1]) * compute_rms(np.array(errors))
        noise = self._refine_noise(part, order, values, noise)
        significant = np.flatnonzero(np.sqrt(np.mean(values**2, axis=0)) > 30 * noise)
        groups = group_equal_columns(values, significant.tolist(), noise)[:_MAX_FITTED_COEFFICIENTS]
        return groups, [TargetColumn(g.values, noise[g.first_index], True, degree) for g in groups]

    def _refine_noise(
        self, part: FramePart, order: int, values: np.ndarray, bound: np.ndarray
    ) -> np.ndarray:
        """The error of each column of `values`. The `bound` of learned frames is tight."""
        return bound

    def _predict_amplitudes(self, part: FramePart, order: int) -> np.ndarray:
        """The amplitudes that the bracket formula gives, of shape (scans, columns)."""
        terms = ((scan, scan.evaluator.terms[part][order]) for scan in self.scans)
        return np.array([self._compute_amplitudes(x, part, order, term) for x, term in terms])

    def _convert_terms(
        self, part: FramePart, order: int, fits: list[FittedTerm]
    ) -> Iterator[LearnedTerm]:
        """`fits` in the model's parameters, each compared with the bracket formula."""
        couplings, reference, amplitudes = self.couplings, self.reference, self._compute_amplitudes
        predicted = self._predict_amplitudes(part, order)
        remainders = reference.compute_remainders(part, order)[reference.ratios > 0]
        scanned = np.array([amplitudes(reference, part, 0, term) for term in remainders])
        frequencies = reference.energy / reference.ratios[reference.ratios > 0]
        substitutions = dict(zip(self.table.symbols, couplings.functions, strict=True))
        for fit in fits:
            expression = fit.law.expression.xreplace(substitutions)
            if fit.law.exact:  # The operator algebra applies relations such as cos² + sin² = 1.
                expression = Operator.from_value(expression).coefficient(1)
                expression = sympy.factor(sympy.nsimplify(expression, rational=True))
            expression /= couplings.frequency**order
            function = fit.wave.subs(t, couplings.frequency * couplings.time)
            residual = self.table.evaluate(fit.law.expression) - predicted[:, fit.column]
            agrees = compute_rms(residual) < max(
                1e-3 * compute_rms(fit.amplitudes), 3 * fit.law.noise
            )
            scan = scanned[:, fit.column]
            yield LearnedTerm(part, order, function, expression, agrees, fit, frequencies, scan)


def _get_degree(part: FramePart, order: int) -> int:
    """The degree of an order of `part` as a polynomial in the couplings."""
    return order + (part == "hamiltonian")
