"""From learned block-diagonalizing frames to a certified Schrieffer-Wolff formula."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Values
from symfloq.algebra.coefficients.values import resolve_values
from symfloq.discovery.blocks.calculus import BlockProblem
from symfloq.discovery.blocks.formula import BlockFormula, CertifiedBlocks, list_block_parts
from symfloq.discovery.blocks.scan import BlockScan, BlockSpectrum, create_block_probe, fit_response
from symfloq.discovery.brackets import FRAME_PARTS, FramePart, list_candidate_brackets
from symfloq.discovery.formula import NotCertifiedError, certify_on_models
from symfloq.discovery.frequency_scan import FrameLearner, compute_scan_ratios
from symfloq.discovery.result import Evidence, compute_remainders, get_field_values
from symfloq.discovery.scan_limits import build_drive
from symfloq.discovery.weights import WeightFit, fit_orders
from symfloq.drives.sequences import to_model
from symfloq.errors import ConvergenceError
from symfloq.learning import BlockDiagonal
from symfloq.progress import show_progress


@dataclass(frozen=True, eq=False, repr=False)
class BlockDiscovery(Evidence, CertifiedBlocks):
    """A Schrieffer-Wolff formula fitted to learned frames, and its certified result on the model.

    Attributes:
        responses: Rows E_a, E_b and i K_ab/V_ab, to which the energy denominator was fitted.
        model_responses: The same from the model's own frames; empty if they were not learned.
    """

    responses: np.ndarray
    model_responses: np.ndarray

    @cached_property
    def remainders(self) -> dict[FramePart, list[float]]:
        """For each part, the RMS remainder of `frame` after subtracting the orders through 0, 1, …

        It is relative to K, or to the Hamiltonian less H0, and empty without a converged frame.
        """
        if self.frame is None or not self.frame.converged:
            return {}
        register = self.frame.drive.register
        generators, effective = (
            [
                term.matrix({name: self.values[name] for name in term.parameters}, register)
                for term in terms
            ]
            for terms in (self.generator_terms, self.hamiltonian_terms)
        )
        shift, effective[0] = self.frame.hamiltonian - effective[0], 0 * effective[0]
        pairs = (self.frame.kick([0.0])[0], generators), (shift, effective)
        return {p: compute_remainders(*pair) for p, pair in zip(FRAME_PARTS, pairs, strict=True)}

    @property
    def figure_kinds(self) -> list[str]:
        """The values of `kind` that `plot` accepts for this result."""
        return [*["laws"] * bool(self.certified_order), "orders"]

    def __repr__(self) -> str:
        return f"{self.formula!r}\n\n{super().__repr__()}"


def discover_blocks(
    hamiltonian: Any,
    values: Values,
    order: int,
    seed: int,
    objective: BlockDiagonal,
    progress: bool | None,
) -> BlockDiscovery:
    """`discover` with a `BlockDiagonal` objective, for a validated `order` and `seed`."""
    model, blocks = to_model(hamiltonian), objective.blocks
    label_values = resolve_values(objective.values, {*blocks.names, *model.metadata.symbols})
    blocks = blocks.substitute_values(
        {name: value for name, value in label_values.items() if name not in model.parameters}
    )
    problem = BlockProblem.from_model(model, blocks)
    shared = {name: x for name, x in label_values.items() if name in model.parameters}
    drive, numbers = build_drive(model, shared | resolve_values(values, model.metadata.symbols))
    spectrum = None
    if drive and order and blocks.parameters <= numbers.keys():
        parts = problem.unperturbed, problem.perturbation, problem.labels
        spectrum = BlockSpectrum(BlockProblem(*(x.substitute_values(numbers) for x in parts)))

    ratios, rng = compute_scan_ratios(order), np.random.default_rng(seed)
    # The effective Hamiltonian of a probe is only 16 numbers, and they must outnumber the brackets.
    probe_count = order and 3 + len(list_candidate_brackets("hamiltonian", order - 1)) // 14
    is_scanned = spectrum is not None and spectrum.is_scannable
    total = (probe_count + is_scanned) * len(ratios) + 8
    with show_progress("Learning frames that decouple the blocks", total, progress) as advance:
        learner = FrameLearner("magnus", seed, advance)
        probes = [create_block_probe(rng) for _ in range(probe_count)]
        probe_scans = [BlockScan(BlockSpectrum(probe), ratios, learner) for probe in probes]
        model_scan = BlockScan(spectrum, ratios, learner) if spectrum and is_scanned else None
        advance(2, "Fitting the denominators and the nested brackets")
        responses = np.hstack([np.empty((3, 0)), *(x.measure_response() for x in probe_scans)])
        response, fits, fit_failure = _fit_formula(order, responses, model_scan, probe_scans, seed)
        advance(2, "Proving the formula")
        formula = BlockFormula(response, tuple(fit.weights for fit in fits))
        result, proof_failure = certify_on_models(
            formula, [*probes[:1], problem], BlockFormula.apply_to_problem
        )
        advance(2, "Learning the frame at the given values")
        frame = None
        if spectrum and spectrum.gap and _is_defined(result, numbers):
            numeric_objective = BlockDiagonal(spectrum.problem.labels)
            options = {"tolerance": 1e-12, "restarts": 1, "steps": 200, "sites": spectrum.register}
            frame = learner.learn_frame(model, numbers, objective=numeric_objective, **options)
        advance(2)
    discovery = BlockDiscovery(
        **get_field_values(result),
        values=numbers,
        readings=tuple(
            replace(fit, order=fit.order + (fit.part == "hamiltonian"))
            for fit in fits[: len(result.formula.weights)]
        ),
        frame=frame,
        frames=learner.frame_count,
        probes=probe_count,
        responses=responses,
        model_responses=model_scan.measure_response() if model_scan else np.empty((3, 0)),
    )
    if reason := proof_failure or fit_failure:
        raise NotCertifiedError(f"order {result.certified_order + 1} failed: {reason}", discovery)
    return discovery


def _fit_formula(
    order: int,
    responses: np.ndarray,
    model_scan: BlockScan | None,
    probe_scans: list[BlockScan],
    seed: int,
) -> tuple[sympy.Expr, list[WeightFit], str | None]:
    """The response, the fits of the orders below the first that fails, and that failure."""
    try:
        response = fit_response(responses, seed) if order else sympy.S.Zero
    except ConvergenceError as error:
        return sympy.S.Zero, [], str(error)
    for scan in filter(None, [model_scan, *probe_scans]):
        scan.set_response(response)
    fits, failure = fit_orders(list_block_parts(order), model_scan, probe_scans)
    return response, fits[: len(list_block_parts((len(fits) + 1) // 2))], failure


def _is_defined(result: CertifiedBlocks, numbers: dict[str, float]) -> bool:
    """Whether no denominator of `result` is zero at `numbers`."""
    return all(Operator.from_value(x).substitute_values(numbers) for x in result.denominators)
