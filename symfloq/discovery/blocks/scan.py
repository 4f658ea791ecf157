"""Block-diagonalizing frames, learned at several strengths of V and split into orders."""

import itertools
from dataclasses import dataclass

import numpy as np
import sympy

from symfloq.algebra import Operator, Register, X, Y, Z
from symfloq.discovery.blocks.calculus import GAP, BlockProblem
from symfloq.discovery.blocks.formula import ENERGIES
from symfloq.discovery.brackets import BracketEvaluator
from symfloq.discovery.frequency_scan import FrameLearner, FrameScan, SampledCalculus
from symfloq.errors import ConvergenceError
from symfloq.learning import BlockDiagonal
from symfloq.learning.objectives import find_block_couplings
from symfloq.regression.fitted_expressions import SampleTable, TargetColumn, compile_expressions
from symfloq.regression.sparse_engine import fit_sparse

_MAX_SPECTRAL_RANGE = 100
"""The largest energy of a scanned model over its smallest gap. Rounding errors grow with it."""
_RESPONSE_NOISE = 1e-9
"""A bound on the error of a first-order generator's element over the perturbation's."""


def create_block_probe(rng: np.random.Generator) -> BlockProblem:
    """Three spins in four blocks of two states, with a random complex V on all of them."""
    levels = np.cumsum(rng.integers(10, 20, 4)) - rng.integers(20, 50)
    signs = itertools.product((1, -1), repeat=2)
    unperturbed = Operator.sum_operators(
        level * (1 + a * Z(0)) * (1 + b * Z(1)) / 4
        for level, (a, b) in zip(levels.tolist(), signs, strict=True)
    )
    sites = [(Operator.from_value(1), X(site), Y(site), Z(site)) for site in range(3)]
    words = [first * second * third for first, second, third in itertools.product(*sites)][1:]
    perturbation = Operator.from_terms(zip(words, rng.integers(-9, 10, 63).tolist(), strict=True))
    return BlockProblem(unperturbed, perturbation, unperturbed)


@dataclass
class SampledBlockCalculus(SampledCalculus):
    """The `PeriodicCalculus` on arrays of shape (1, d, d), in the eigenbasis of H0.

    Attributes:
        is_coupling: Which matrix elements connect different blocks.
        factors: What the integral multiplies each element by; set once the response is fitted.
    """

    is_coupling: np.ndarray
    factors: np.ndarray

    def compute_mean(self, operator: np.ndarray) -> np.ndarray:
        return operator * ~self.is_coupling

    def compute_integral(self, operator: np.ndarray) -> np.ndarray:
        return operator * self.factors


class BlockSpectrum:
    """A numeric `problem` in the common eigenbasis `states` of H0 and the labels."""

    def __init__(self, problem: BlockProblem) -> None:
        self.problem = problem
        operators = problem.unperturbed, problem.perturbation, problem.labels
        self.register = Register.from_operators(*operators)
        static, coupling, labels = (x.matrix(sites=self.register) for x in operators)
        mixture = static / (np.abs(static).max() or 1) + np.pi * labels / (
            np.abs(labels).max() or 1
        )
        self.states = np.linalg.eigh(mixture)[1]
        self.energies = self.to_eigenbasis(static).diagonal().real
        self.perturbation = self.to_eigenbasis(coupling)
        self.is_coupling = find_block_couplings(self.to_eigenbasis(labels).diagonal().real)
        gaps = np.abs(self.energies[:, None] - self.energies)[self.is_coupling]
        self.gap = float(gaps.min()) if gaps.size else 0.0

    def to_eigenbasis(self, matrices: np.ndarray) -> np.ndarray:
        return self.states.conj().T @ matrices @ self.states

    @property
    def is_scannable(self) -> bool:
        """Whether V couples the blocks, and the gaps are large enough for precise frames."""
        coupling = np.abs(self.perturbation * self.is_coupling).max()
        is_gapped = np.abs(self.energies).max() < _MAX_SPECTRAL_RANGE * self.gap
        return bool(is_gapped and coupling > 0.01 * np.abs(self.perturbation).max())


class BlockScan(FrameScan):
    """Frames at the given `ratios` of twice the norm of V to the smallest gap, in units of it."""

    def __init__(self, spectrum: BlockSpectrum, ratios: np.ndarray, learner: FrameLearner) -> None:
        problem, gap = spectrum.problem, spectrum.gap
        norm = 2 * float(np.linalg.norm(spectrum.perturbation, 2))
        scales = np.array([float(f"{ratio * gap / norm:.4g}") for ratio in ratios])
        frames = [
            learner.learn_precise_frame(
                problem.unperturbed + scale * problem.perturbation,
                spectrum.register,
                objective=BlockDiagonal(problem.labels),
            )
            for scale in scales.tolist()
        ]
        perturbation = spectrum.perturbation[None] / norm
        self.calculus = SampledBlockCalculus(perturbation, "", spectrum.is_coupling, np.zeros(()))
        self.energies = spectrum.energies / gap
        effective = spectrum.to_eigenbasis(np.array([frame.hamiltonian for frame in frames]))
        shifts = (effective - np.diag(spectrum.energies)) / (norm * scales[:, None, None])
        kicks = spectrum.to_eigenbasis(np.array([frame.kick([0.0]) for frame in frames]))
        super().__init__(
            BracketEvaluator(self.calculus),
            scales * norm / gap,
            {"kick": kicks, "hamiltonian": shifts[:, None]},
            max(frame.residual for frame in frames),
            any(frame.polished for frame in frames),
        )

    def measure_response(self) -> np.ndarray:
        """Rows E_a, E_b and i K_ab/V_ab at first order, for each pair of coupled levels."""
        (generator,), _ = self.estimate_term("kick", 1)
        coupling = self.calculus.hamiltonian[0] * self.calculus.is_coupling
        a, b = np.nonzero(np.abs(coupling) > 0.1 * np.abs(coupling).max())
        ratios = (1j * generator[a, b] / coupling[a, b]).real
        samples = np.array([self.energies[a], self.energies[b], ratios])
        return samples[:, np.unique(samples[:2].round(9), axis=1, return_index=True)[1]]

    def set_response(self, response: sympy.Expr) -> None:
        """Define the integral by `response`, a function of `GAP`."""
        (values,) = compile_expressions((response,), (GAP,))(self.energies[:, None] - self.energies)
        self.calculus.factors = -1j * np.where(self.calculus.is_coupling, values, 0)


def fit_response(samples: np.ndarray, seed: int) -> sympy.Expr:
    """The third row of `samples` as a function of `GAP`, by symbolic regression in E_a and E_b.

    Raises:
        ConvergenceError: If no exact odd function of E_a - E_b fits.
    """
    table = SampleTable(ENERGIES, samples[:2], seed)
    fit = fit_sparse(table, TargetColumn(samples[2], _RESPONSE_NOISE, systematic=True))
    response = sympy.cancel(fit.expression.xreplace({ENERGIES[0]: ENERGIES[1] + GAP}))
    if not fit.exact or response.free_symbols != {GAP} or response.subs(GAP, -GAP) != -response:
        raise ConvergenceError(
            "no exact odd function of the energy difference fits the learned generator at order 1. "
            f"The best attempt is {fit.expression}"
        )
    return response
