"""`discover`: from learned frames to a certified formula."""

import itertools
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Values, validate_values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.periodicity import collect_modulation_indices
from symfloq.arguments import validate_integer, validate_seed
from symfloq.discovery import network_scan, sidebands
from symfloq.discovery.blocks.discover import discover_blocks
from symfloq.discovery.brackets import FRAME_PARTS, list_candidate_brackets
from symfloq.discovery.coupling_scan import (
    FREQUENCIES_PER_POINT,
    CouplingDecomposition,
    CouplingScan,
)
from symfloq.discovery.exact_calculus import ExactCalculus
from symfloq.discovery.formula import MAX_ORDER, Formula, NotCertifiedError, certify_on_models
from symfloq.discovery.frequency_scan import FrameLearner, FrequencyScan, compute_scan_ratios
from symfloq.discovery.result import Discovery, Evidence, StrongDriveDiscovery, get_field_values
from symfloq.discovery.scan_limits import MAX_HARMONIC, build_drive
from symfloq.discovery.strong_drive import StrongDrive, find_strong_drive
from symfloq.discovery.weights import WeightFit, create_probe_model, fit_orders
from symfloq.drives.sequences import Sequence, to_model
from symfloq.errors import InputError, TooLargeError
from symfloq.evolution.frame import validate_gauge
from symfloq.learning import BlockDiagonal
from symfloq.learning.box.result import TrainedNetwork
from symfloq.progress import show_progress
from symfloq.regression.engines import EngineSelection, RegressionEngine, validate_engine

_MAX_REGRESSION_ORDER = 3
"""The coefficients of higher orders have too many terms to fit, and come from the formula."""
_MAX_STRONG_ORDER = 2
"""Order n of a strong drive has products of n + 1 Bessel functions, summed over n harmonics."""


def discover(
    hamiltonian: Any,
    values: Values = None,
    order: int | None = None,
    seed: int = 0,
    *,
    gauge: str | None = None,
    objective: BlockDiagonal | None = None,
    strong: bool | None = None,
    harmonics: int | None = None,
    network: TrainedNetwork | None = None,
    engine: RegressionEngine = "sparse",
    laws: bool = True,
    progress: bool | None = None,
) -> Any:
    """Find the kick and the effective Hamiltonian as exact formulas, from learned frames alone.

    Frames are learned at high frequencies of both signs, on the model and on random probe models,
    and split into orders of 1/Ω. Each order is fitted as a sum of nested brackets, whose weights
    are rounded to fractions. The result is then proved by dressing the Hamiltonian with it.

    Args:
        hamiltonian: A periodic operator or a sequence of steps; static with `objective`.
        values: A number for each parameter. The result keeps the symbols.
        order: Keep every term through 1/Ω**order, or V**order with `objective`; up to 5. The
            default is 3, or 4 with `objective`, or 1 for a strong drive.
        seed: Seeds the networks, the probe models and the sampled couplings.
        gauge: "magnus", the default, has K(0) = 0; "van_vleck" has K of zero mean.
        objective: `BlockDiagonal(H0)`, for the Schrieffer-Wolff transformation of H0 + V.
        strong: Whether to keep all orders in the drive's amplitude, as Bessel functions. By default
            this is done through order 1, if a modulation index is at least 1 at `values`.
        harmonics: The highest order of those Bessel functions. Giving it implies `strong`.
        network: A result of `train_network` for this model, from which `.terms` and `.frame` are
            read. `values` then defaults to the center of its box, and `gauge` to its gauge.
        engine: Fits the coefficients of `.terms`: "sparse", "pysr", "auto" or `PySR(...)`.
        laws: Whether to fit those coefficients. The formula does not depend on them.
        progress: Whether to show a progress bar; by default on a terminal or in a notebook.

    Returns:
        The certified `.kick` and `.hamiltonian`, the model-independent `.formula`, and their fits:
        a `Discovery`, or with `objective` a `BlockDiscovery`.

    Raises:
        InputError: If the model is not Hermitian and periodic, contains an instant pulse, or lacks
            a value, or if the options conflict.
        TooLargeError: If `order` is above 5, or above 2 for a strong drive.
        NotCertifiedError: If an order cannot be fitted or proved. `.best` has the lower orders.
    """
    seed, engines, model = validate_seed(seed), validate_engine(engine), to_model(hamiltonian)
    if order is not None and (order := validate_integer("the order", order)) > MAX_ORDER:
        raise TooLargeError(
            f"order {order} is past the limit of {MAX_ORDER}, beyond which double precision does "
            "not determine the fractions. expand derives any order."
        )
    if objective is not None:
        if not isinstance(objective, BlockDiagonal):
            raise InputError(f"the objective of discover is BlockDiagonal(H0); got {objective!r}.")
        _reject_options("objective", gauge=gauge, strong=strong or None, harmonics=harmonics)
        _reject_options("objective", network=network)
        return discover_blocks(
            model, values, 4 if order is None else order, seed, objective, progress
        )
    if network is not None:
        _reject_options("network", strong=strong or None, harmonics=harmonics)
        values = network_scan.validate_network(network, model, values, gauge)
        gauge, strong = network.gauge, False
    gauge = validate_gauge("magnus" if gauge is None else gauge)
    if strong_drive := _select_strong_drive(model, values, order, gauge, strong, harmonics):
        order = 1 if order is None else order
        return _discover_strong_drive(strong_drive, values, order, seed, gauge, progress)
    calculus, order = ExactCalculus(model, gauge), 3 if order is None else order
    return _discover_series(calculus, values, order, seed, engines, laws, network, progress)


def _reject_options(name: str, **options: Any) -> None:
    for option, value in options.items():
        if value is not None:
            raise InputError(f"{option} cannot be used with {name}: leave one of them out.")


def _select_strong_drive(
    model: Operator | Sequence,
    values: Values,
    order: int | None,
    gauge: str,
    strong: bool | None,
    harmonics: int | None,
) -> StrongDrive | None:
    """The rotation of a drive that is to be treated as strong, or None for the plain series."""
    if strong is not None and not strong:
        _reject_options("strong=False", harmonics=harmonics)
        return None
    is_required = bool(strong) or harmonics is not None
    if isinstance(model, Sequence):
        _reject_options("a sequence of steps", strong=strong, harmonics=harmonics)
        return None
    if not (is_required or (order or 0) <= 1 or collect_modulation_indices(model)):
        return None
    harmonics = None if harmonics is None else validate_integer("harmonics", harmonics)
    numbers = validate_values(values, (), model.metadata.symbols.keys() - {TIME})
    strong_drive = find_strong_drive(model, numbers, gauge, harmonics, is_required)
    if strong_drive and (order or 0) > _MAX_STRONG_ORDER:
        raise TooLargeError(
            f"order {order} is past the limit of {_MAX_STRONG_ORDER} for a strong drive. expand "
            "derives any order."
        )
    return strong_drive


def _count_probes(order: int) -> int:
    # The effective Hamiltonian of a probe is only 15 numbers, and they must outnumber the brackets.
    return order and 2 + len(list_candidate_brackets("hamiltonian", order)) // 7


def _fit_formula(
    order: int, learner: FrameLearner, model_scan: FrequencyScan | None = None
) -> tuple[Formula, list[WeightFit], str | None]:
    """The formula through the last order that is fitted and holds on a probe, and any failure."""
    rng, ratios = np.random.default_rng(learner.seed), compute_scan_ratios(order)
    learner.advance(0, "Learning frames of random probe models")
    probes = [create_probe_model(rng, (1, 0.3, 0.6)[k % 3]) for k in range(_count_probes(order))]
    probe_scans = [FrequencyScan(probe, ratios, order, learner) for probe in probes]
    learner.advance(2, "Fitting nested brackets")
    parts = [(part, n) for n, part in itertools.product(range(1, order + 1), FRAME_PARTS)]
    fits, failure = fit_orders(parts, model_scan, probe_scans)
    weights = tuple(fit.weights for fit in fits[: len(fits) // 2 * 2])
    formula = Formula(learner.gauge, weights[::2], weights[1::2])
    learner.advance(2, "Proving the formula")
    if probes:
        result, proof_failure = certify_on_models(formula, probes[:1], Formula.apply)
        formula, failure = result.formula, proof_failure or failure
    return formula, fits, failure


def _discover_series(
    calculus: ExactCalculus,
    values: Values,
    order: int,
    seed: int,
    engines: EngineSelection,
    laws: bool,
    network: TrainedNetwork | None,
    progress: bool | None,
) -> Discovery:
    """`discover` for the series in 1/Ω at a fixed amplitude."""
    model, periodic = calculus.model, calculus.periodic
    drive, numbers = build_drive(model, values)
    is_smooth = isinstance(model, Operator) and not (model.is_scalar or periodic.durations)
    has_terms = bool(order) and is_smooth and periodic.frequency is not None
    max_order, ratios = min(order, _MAX_REGRESSION_ORDER), compute_scan_ratios(order)
    couplings, point_count, coupling_scan = None, 0, None
    if network and has_terms and laws:
        sampler = network_scan.NetworkSampler(network, calculus, numbers)
        coupling_scan = sampler.scan_couplings(max_order, seed)
    elif not network and has_terms and drive and drive.max_harmonic <= MAX_HARMONIC:
        couplings = CouplingDecomposition(calculus.hamiltonian[0], periodic.frequency, numbers)
        point_count = couplings.point_count if laws and couplings.functions != [1] else 0
    total = (_count_probes(order) + bool(couplings)) * len(ratios)
    total += FREQUENCIES_PER_POINT * point_count + 12
    with show_progress("Learning frames of the model", total, progress) as advance:
        learner, model_scan = FrameLearner(calculus.gauge, seed, advance), None
        if couplings:
            model_scan = couplings.scan_frequencies(couplings.values, ratios, order, learner)
            if point_count:
                coupling_scan = CouplingScan.from_learner(couplings, model_scan, max_order, learner)
        formula, fits, fit_failure = _fit_formula(order, learner, model_scan)
        result, proof_failure = certify_on_models(formula, [model], Formula.apply)
        advance(4, "Fitting the terms' coefficients")
        terms = coupling_scan.fit_terms(result.formula, engines) if coupling_scan else []
        advance(2, "Learning the frame at the given values")
        frame = network_scan.predict_frame(network, numbers) if network else None
        if drive and not network:
            frame = learner.learn_frame(model, numbers, restarts=1, steps=200)
        advance(2)
    couplings = coupling_scan.couplings if coupling_scan else couplings
    discovery = Discovery(
        **get_field_values(result),
        values=numbers,
        readings=tuple(fits[: 2 * result.certified_order]),
        frame=frame,
        frames=learner.frame_count,
        probes=_count_probes(order),
        terms=tuple(terms),
        table=coupling_scan.table if coupling_scan else None,
        couplings=couplings.get_reference_values() if couplings else {},
        from_network=network is not None,
    )
    return _require_certified(discovery, proof_failure or fit_failure)


def _discover_strong_drive(
    strong_drive: StrongDrive,
    values: Values,
    order: int,
    seed: int,
    gauge: str,
    progress: bool | None,
) -> Discovery:
    """`discover` in the frame of a strong drive."""
    drive, numbers = build_drive(strong_drive.model, values)
    total = _count_probes(order) * len(compute_scan_ratios(order)) + sidebands.PROBE_COUNT + 8
    with show_progress("Learning frames of a strongly driven probe", total, progress) as advance:
        sideband_learner = FrameLearner("magnus", seed, advance)
        sideband_fit = sidebands.fit_sidebands(sideband_learner)
        learner = FrameLearner(gauge, seed, advance, sideband_learner.frame_count)
        formula, fits, fit_failure = _fit_formula(order, learner)
        result, proof_failure = certify_on_models(
            formula, [strong_drive], lambda x, model: model.apply_formula(x, sideband_fit.law)
        )
        advance(2, "Learning the frame at the given values")
        frame = None
        if drive:
            rotated = strong_drive.rotated.substitute_values(numbers)
            frame = learner.learn_frame(rotated, restarts=1, steps=200, sites=drive.register)
        advance(2)
    readings = tuple(fits[: 2 * result.certified_order])
    evidence = Evidence(numbers, readings, frame, learner.frame_count, _count_probes(order))
    entries = get_field_values(result) | get_field_values(evidence)
    discovery = StrongDriveDiscovery.from_fields(entries, strong_drive, sideband_fit)
    return _require_certified(discovery, proof_failure or fit_failure)


def _require_certified(discovery: Discovery, failure: str | None) -> Discovery:
    if failure:
        raise NotCertifiedError(
            f"order {discovery.certified_order + 1} failed: {failure}", discovery
        )
    return discovery
