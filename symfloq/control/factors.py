"""One period as a product of exponentials exp(-iG_j), with exact derivatives by the parameters.

A static step or a pulse is one factor. A driven step is divided into intervals, each of which is
the two factors of the fourth-order commutator-free Magnus rule.
"""

from collections.abc import Callable

import numpy as np
import sympy
from scipy.sparse import csr_array

from symfloq.algebra.coefficients.evaluation import group_proportional, vectorize
from symfloq.algebra.coefficients.monomials import TIME, get_real_symbol
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.matrices import build_dense
from symfloq.algebra.unitaries import compute_adjoint
from symfloq.control.problem import DesignProblem, differentiate
from symfloq.drives.magnus_rule import NODES, WEIGHTS
from symfloq.drives.sequences import Pulse
from symfloq.errors import InputError
from symfloq.limits import require_memory

_FRACTION = " fraction of the step"


class FactorizedPeriod:
    """The propagator of a finite problem, and its derivatives.

    Each step has a slot for its generator and one for each derivative of that. A slot is a sum of
    matrices times functions of the parameters and of the fraction of the step.
    """

    def __init__(self, problem: DesignProblem) -> None:
        self._problem = problem
        functions: dict[sympy.Expr, int] = {}
        slots: dict[tuple[int, int], int] = {}
        term_slots, term_functions, term_weights = [], [], []
        start, time, fraction = sympy.S.Zero, get_real_symbol(TIME), get_real_symbol(_FRACTION)
        for index, (step, duration) in enumerate(
            zip(problem.steps, problem.durations, strict=True)
        ):
            slots[index, -1] = len(slots)
            # Numbers stay out of the expressions, which SymPy is slow to multiply and to print.
            length, factor = (sympy.S.One if isinstance(step, Pulse) else duration).as_coeff_Mul()
            for scalar, ratios in group_proportional(
                {w: c for w, c in step.operator.words.items() if w}
            ):
                number, expr = to_real(scalar).as_coeff_Mul()
                if not step.operator.is_static:
                    expr = expr.xreplace({time: start + fraction * duration})
                weights = {word: float(length) * float(number) * c for word, c in ratios.items()}
                expr = expr if factor == 1 else factor * expr
                for parameter, part in ({-1: expr} | differentiate(expr, problem.names)).items():
                    term_slots.append(slots.setdefault((index, parameter), len(slots)))
                    term_functions.append(functions.setdefault(part, len(functions)))
                    term_weights.append(weights)
            start += duration
        self._matrices = build_dense(problem.register, term_weights)
        self._term_slots, self._term_functions = np.array(term_slots), np.array(term_functions)
        self._slot_steps, self._slot_parameters = np.array(list(slots)).T
        self._is_driven = np.array([not step.operator.is_static for step in problem.steps])
        self._is_pulse = np.array([isinstance(step, Pulse) for step in problem.steps])
        self._evaluate = _compile_functions(list(functions), [_FRACTION, *problem.names])
        self.is_driven = bool(self._is_driven.any())
        self._set_interval_count(4)

    def _set_interval_count(self, count: int) -> None:
        """Give each slot of a driven step one matrix for each of its 2·`count` factors."""
        self.interval_count = count
        factor_counts = np.where(self._is_driven, 2 * count, 1)
        slots, ranks = _repeat_indices(factor_counts[self._slot_steps])
        require_memory(
            120 * len(slots) * self._matrices[0].size, "the derivatives of the propagator"
        )
        factors = (factor_counts.cumsum() - factor_counts)[self._slot_steps[slots]] + ranks
        self._is_generator = self._slot_parameters[slots] < 0
        self._is_in_area = self._is_generator & ~self._is_pulse[self._slot_steps[slots]]
        self._factors = factors[~self._is_generator]
        parameters = self._slot_parameters[slots][~self._is_generator]
        pattern = parameters, np.arange(len(parameters))
        self._sum_by_parameter = csr_array(
            (np.ones(len(parameters)), pattern), (len(self._problem.names), len(parameters))
        )
        term_steps = self._slot_steps[self._term_slots]
        terms, term_ranks = _repeat_indices(factor_counts[term_steps])
        rows = np.flatnonzero(ranks == 0)[self._term_slots[terms]] + term_ranks
        # Row 0 of the sampled functions is that of the static steps.
        samples = (term_ranks + 1) * self._is_driven[term_steps[terms]], self._term_functions[terms]
        order = np.lexsort((terms, rows))
        self._samples = tuple(indices[order] for indices in samples)
        pointers = rows[order].searchsorted(np.arange(len(slots) + 1))
        self._table = csr_array(
            (np.zeros(len(terms)), terms[order], pointers), (len(slots), len(self._matrices))
        )

    def _compute_slots(self, point: np.ndarray) -> np.ndarray:
        """Return the matrix of each slot in each factor."""
        if self.is_driven:
            count = self.interval_count
            samples = self._evaluate((np.arange(count)[:, None] + NODES) / count, *point).real
            samples = np.vstack([samples[0, 0], *(WEIGHTS @ samples / count)])
        else:
            samples = self._evaluate(0.0, *point.tolist()).real[None]
        if not np.isfinite(samples).all():
            values = dict(zip(self._problem.names, point.round(6).tolist(), strict=True))
            raise InputError(f"the Hamiltonian is not finite at {values}. Narrow the bounds.")
        self._table.data[:] = samples[self._samples]
        return _multiply_stack(self._table, self._matrices)

    def compute_area(self, point: np.ndarray) -> np.ndarray:
        """Return ∫H dt over the problem's periods, without the instant pulses."""
        return self._problem.periods * self._compute_slots(point)[self._is_in_area].sum(axis=0)

    def compute_propagator(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return U over the problem's periods, and i U† ∂U for each parameter."""
        matrices, factors = self._compute_slots(point), self._factors
        generators, derivatives = matrices[self._is_generator], matrices[~self._is_generator]
        energies, states = np.linalg.eigh(generators)
        adjoints = compute_adjoint(states)
        unitaries = (states * np.exp(-1j * energies)[:, None]) @ adjoints
        earlier, total = np.empty_like(unitaries), np.eye(unitaries.shape[1], dtype=complex)
        for index, unitary in enumerate(unitaries):
            earlier[index], total = total, unitary @ total
        # The derivative of an exponential, in the eigenbasis of its generator.
        gaps = energies[:, :, None] - energies[:, None]
        kernels = np.exp(0.5j * gaps) * np.sinc(gaps / (2 * np.pi))
        rotated = kernels[factors] * (adjoints[factors] @ derivatives @ states[factors])
        frames = (adjoints @ earlier)[factors]
        tangents = _multiply_stack(
            self._sum_by_parameter, compute_adjoint(frames) @ rotated @ frames
        )
        propagator, sums = total, tangents
        for _ in range(self._problem.periods - 1):
            sums = sums + compute_adjoint(propagator) @ tangents @ propagator
            propagator = total @ propagator
        return propagator, sums

    def refine_intervals(self, point: np.ndarray, accuracy: float) -> bool:
        """Raise `interval_count` until U at `point` is accurate. Return whether it was raised."""
        initial_count, previous = self.interval_count, None
        while self.is_driven:
            current = self.compute_propagator(point)[0]
            if previous is not None and np.linalg.norm(current - previous, 2) < accuracy:
                self._set_interval_count(self.interval_count // 2)
                break
            previous = current
            self._set_interval_count(2 * self.interval_count)
        return self.interval_count > initial_count


def _compile_functions(functions: list[sympy.Expr], names: list[str]) -> Callable[..., np.ndarray]:
    """As `vectorize`. Linear controls need only a selection, and no generated code."""
    columns = {get_real_symbol(name): k for k, name in enumerate(names[1:])} | {sympy.S.One: -1}
    if not all(function in columns for function in functions):
        return vectorize(functions, names)
    indices = [columns[function] for function in functions]
    return lambda fraction, *point: (
        np.ones((*np.shape(fraction), 1)) * np.array([*point, 1])[indices]
    )


def _repeat_indices(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each index k `counts[k]` times, and the rank of each among its copies."""
    indices = np.arange(len(counts)).repeat(counts)
    return indices, np.arange(len(indices)) - (counts.cumsum() - counts)[indices]


def _multiply_stack(table: csr_array, matrices: np.ndarray) -> np.ndarray:
    """Return Σ_k table[j, k]·matrices[k] for each j, for a real `table`."""
    size = matrices.shape[-1]
    rows = np.ascontiguousarray(matrices).reshape(-1, size**2).view(float)
    return (table @ rows).view(complex).reshape(-1, size, size)
