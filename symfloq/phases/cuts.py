"""The classification of a one-parameter cut through a phase diagram, and the choice of a solver."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from symfloq.algebra import Operator
from symfloq.errors import ConvergenceError, InputError, TooLargeError
from symfloq.ground_states.dmrg.settings import DMRG, validate_solver
from symfloq.ground_states.problem import validate_sector, validate_static_hamiltonian
from symfloq.phases.interval import ChainInterval, validate_interval
from symfloq.phases.transitions.bloch import BlochSolver, build_bloch_blocks
from symfloq.phases.transitions.path import CouplingPath
from symfloq.phases.transitions.results import Transition
from symfloq.phases.transitions.ring_search import search_rings, select_transitions
from symfloq.phases.transitions.scan import RingFamilies, create_scan_points

__all__ = ["Cut", "CutClassification", "Transition", "classify_cut"]

_RING_TOLERANCE, _DMRG_TOLERANCE = 0.005, 0.05
"""An error above this fraction of the interval is refined by larger rings, and then by DMRG."""


@dataclass(frozen=True)
class CutClassification:
    """The `transitions` on a cut, whose `kind` is "transition", "crossover" or "undecided".

    A crossover is a cut within one phase, gapped or not. `evidence` names what was solved, and
    `candidates` are signatures that may be either a transition or a crossover.
    """

    kind: str
    transitions: tuple[Transition, ...] = ()
    evidence: str = ""
    candidates: tuple[Transition, ...] = ()


class Cut:
    """A validated Hamiltonian, interval and sector. Solvers see the interval as 0 to 1."""

    def __init__(
        self,
        hamiltonian: Any,
        along: Any,
        between: Any,
        values: Any,
        sector: Any,
        boson_levels: Any,
    ) -> None:
        interval = validate_interval(hamiltonian, along, between, values, is_spin_chain=False)
        self.sector = validate_sector(sector, None)
        operator = interval.chain.truncate_bosons(boson_levels)
        for key in self.sector:
            if not key.is_infinite or key.space.dimension != operator.space.dimension:
                raise InputError(
                    "a key of sector must be an infinite sum, and its value is per site, as in "
                    f"{{Chain().sum(n(0)): 0.5}}; got {key!r}."
                )
        # Adding an operator and subtracting it again gives all sums a common cell.
        for key in self.sector:
            operator = operator + key - key
        self.sector = {key + operator - operator: value for key, value in self.sector.items()}
        self.interval = interval._replace(chain=operator)
        validate_static_hamiltonian(operator, None, None).require_hermitian()
        self.normalized: ChainInterval = self.interval.normalize()
        chain, name, _, fixed = self.normalized
        self.path = CouplingPath.from_operator(chain, name, fixed, self.sector)

    def classify_transitions(
        self,
        solver: Any,
        max_dimension: float,
        sizes: Sequence[int] | None = None,
        is_thorough: bool = True,
        advance: Callable[[], None] = lambda: None,
    ) -> CutClassification:
        """Find the transitions, in the normalized parameter.

        Args:
            solver: "auto", "exact", "dmrg" or `DMRG(...)`.
            max_dimension: The number of states of the largest ring.
            sizes: The numbers of sites of the rings, or None to choose them.
            is_thorough: Whether an inconclusive result is refined by larger rings and by DMRG.
            advance: Called for each new ring or run of DMRG.
        """
        if not (isinstance(solver, str) and solver in ("auto", "exact", "dmrg")) and not isinstance(
            solver, DMRG
        ):
            raise InputError(
                f'solver must be "auto", "exact", "dmrg" or DMRG(...); got {solver!r}.'
            )
        if solver not in ("auto", "exact"):
            validate_solver(solver)
            if sizes or self.path.dimension > 1:
                raise InputError('DMRG takes an infinite chain, and no sizes. Use solver="exact".')
            search, evidence = self._create_dmrg_search(solver, advance)
            transitions, is_complete = search.find_transitions()
            return _create_classification(transitions, is_complete, evidence)
        if len(self.path.operators) == 0:
            return CutClassification("crossover", evidence="its constant terms")
        if solver == "auto" and not sizes and (blocks := build_bloch_blocks(self.path)) is not None:
            points = create_scan_points(self.path)
            points = points[max((points < 0).sum() - 1, 0) : (points < 1).sum() + 1]
            transitions = select_transitions(
                BlochSolver(self.path, blocks).find_transitions(points)
            )
            return _create_classification(transitions, True, "the exact Bloch bands")
        families = RingFamilies(self.path, max_dimension, sizes, advance)
        result = _classify_by_rings(families)
        if not is_thorough:
            return result
        is_chain = self.path.dimension == 1
        if (
            is_chain
            and not sizes
            and _needs_refinement(result, _RING_TOLERANCE)
            and families.enlarge_rings()
        ):
            with suppress(TooLargeError):
                result = _classify_by_rings(families)
        has_dmrg = is_chain and solver == "auto" and not sizes and find_spec("tenpy") is not None
        if has_dmrg and _needs_refinement(result, _DMRG_TOLERANCE):
            with suppress(ConvergenceError):
                return self._refine_by_dmrg(result, advance)
        return result

    def _create_dmrg_search(self, solver: Any, advance: Callable[[], None]) -> tuple[Any, str]:
        """Return the search, and its description."""
        from symfloq.phases.transitions.infinite_dmrg import DEFAULT_SETTINGS, EntanglementSearch

        settings = solver if isinstance(solver, DMRG) else DEFAULT_SETTINGS
        search = EntanglementSearch(self.normalized, settings, self.sector, advance)
        return search, f"infinite DMRG runs at bond dimension {settings.bond_dimension}"

    def _refine_by_dmrg(
        self, rings: CutClassification, advance: Callable[[], None]
    ) -> CutClassification:
        """Narrow the wide error bars of `rings` or, if they are undecided, scan the interval."""
        search, evidence = self._create_dmrg_search("dmrg", advance)
        if rings.kind == "undecided":
            peaks, is_complete = search.find_transitions()
            result = _create_classification(peaks, is_complete, evidence)
            return rings if result.kind == "undecided" and rings.evidence else result
        transitions = []
        for transition in rings.transitions:
            # A gapless phase has no peak of the entanglement at its edge.
            if transition.error > _DMRG_TOLERANCE and not transition.borders_gapless_phase:
                ends = transition.value - transition.error, transition.value + transition.error
                peaks = search.refine_peak(max(ends[0], 0.0), min(ends[1], 1.0))
                transition = min([transition, *peaks], key=lambda t: t.error)
            transitions.append(transition)
        return replace(rings, transitions=tuple(transitions))

    def rescale_transition(self, transition: Transition) -> Transition:
        """Return `transition` in the user's parameter."""
        return transition.rescale(*sorted(self.interval.ends))


def _classify_by_rings(families: RingFamilies) -> CutClassification:
    transitions, sizes, is_complete = search_rings(families)
    noun = "rings" if families.path.dimension == 1 else "tori"
    evidence = f"{noun} of {', '.join(map(str, sizes))} sites" if sizes else ""
    return _create_classification(transitions, is_complete, evidence)


def _needs_refinement(result: CutClassification, tolerance: float) -> bool:
    errors = [transition.error for transition in result.transitions]
    return result.kind == "undecided" or (len(errors) == 1 and errors[0] > tolerance)


def _create_classification(
    transitions: Sequence[Transition], is_complete: bool, evidence: str
) -> CutClassification:
    decided = tuple(t for t in transitions if t.is_decided)
    candidates = tuple(t for t in transitions if not t.is_decided)
    kind = (
        "transition" if decided else "crossover" if is_complete and not candidates else "undecided"
    )
    return CutClassification(kind, decided, evidence, candidates)


def classify_cut(
    hamiltonian: Operator,
    along: str,
    between: tuple[float, float],
    values: Mapping[str, float],
    *,
    max_dimension: int = 2**14,
    sector: Any = None,
    boson_levels: Any = None,
) -> CutClassification:
    """Find the transitions of an infinite sum with `along` in `between`, without DMRG.

    Args:
        hamiltonian: A static sum over an infinite chain or plane.
        along: The parameter to vary.
        between: The two ends of the cut.
        values: The values of the other parameters.
        max_dimension: The number of states of the largest ring, which sets the cost.
        sector: Conserved infinite sums and their values per site.
        boson_levels: The number of Fock states of each boson.

    Raises:
        InputError: If an argument is invalid.
    """
    cut = Cut(hamiltonian, along, between, values, sector, boson_levels)
    try:
        result = cut.classify_transitions("auto", max_dimension, is_thorough=False)
    except TooLargeError, ConvergenceError:
        return CutClassification("undecided")
    return replace(
        result,
        transitions=tuple(map(cut.rescale_transition, result.transitions)),
        candidates=tuple(map(cut.rescale_transition, result.candidates)),
    )
