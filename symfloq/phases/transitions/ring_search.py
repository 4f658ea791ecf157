"""The search for all finite-size signatures on the families of rings."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from symfloq.phases.transitions.bkt import find_bkt_points
from symfloq.phases.transitions.exclusion import excludes_transition
from symfloq.phases.transitions.gap_crossings import find_gap_crossings, find_partner_crossings
from symfloq.phases.transitions.gap_minima import GapMinimumSearch
from symfloq.phases.transitions.ground_crossings import find_gap_closings, find_ground_crossings
from symfloq.phases.transitions.results import Transition
from symfloq.phases.transitions.scan import RingFamilies, RingScan
from symfloq.phases.transitions.tori import Twist, find_twists


class RingResult(NamedTuple):
    """The `transitions`, decided or not, on rings of `sizes` sites.

    `is_complete` is false if the rings that fit an order are too large, or if they neither show
    nor exclude a transition.
    """

    transitions: list[Transition]
    sizes: list[int]
    is_complete: bool


def search_rings(families: RingFamilies) -> RingResult:
    """Search each family of rings, and merge the transitions that lie in the interval."""
    transitions: list[Transition] = []
    sizes, is_complete = set[int](), True
    scans, crossovers = [], []
    for tori in families.list_families():
        if (scan := families.create_scan(tori)) is None:
            is_complete = False
            continue
        sizes.update(torus.site_count for torus in scan.tori)
        crossovers += _search_family(scan, transitions)
        scans.append(scan)
    for scan in scans:
        transitions += list(GapMinimumSearch(scan, transitions).find_degeneracy_jumps())
        transitions += list(find_gap_closings(scan, transitions))
    transitions = select_transitions(transitions)
    if is_complete and scans and not transitions:
        is_complete = excludes_transition(scans, [position for position, _ in crossovers])
    return RingResult(transitions, sorted(sizes), is_complete)


def select_transitions(transitions: Iterable[Transition]) -> list[Transition]:
    """Select the transitions from 0 to 1; of those that overlap, the best established."""
    selected: list[Transition] = []
    for candidate in sorted(transitions, key=lambda t: (not t.is_decided, t.error)):
        if not any(map(candidate.overlaps, selected)):
            selected.append(candidate)
    selected = [t for t in selected if max(-t.value, t.value - 1) <= min(t.error, 0.01)]
    return sorted(selected, key=lambda transition: transition.value)


def _search_family(scan: RingScan, transitions: list[Transition]) -> list[tuple[float, float]]:
    """Append the signatures on one family to `transitions`, and return the crossovers."""

    def add_commensurate(candidates: Iterable[Transition]) -> None:
        for candidate in candidates:
            spacing = scan.get_spacing(candidate.value)
            is_first_order = any(
                t.kind == "first_order"
                and abs(t.value - candidate.value) < t.error + candidate.error + spacing / 2
                for t in transitions
            )
            if is_first_order or scan.families.path.get_weights(candidate.value) is None:
                continue
            if candidate.kind != "first_order" and not scan.is_commensurate(candidate.value):
                candidate = replace(candidate, is_decided=False)
            transitions.append(candidate)

    transitions += find_ground_crossings(scan)
    add_commensurate(find_gap_crossings(scan))
    add_commensurate(find_partner_crossings(scan))
    minima = GapMinimumSearch(scan, transitions)
    twists = _list_twists(scan)
    if twists and len(scan.ring.get_charge(0)) == 1:
        add_commensurate(find_bkt_points(scan, twists[0]))
    for twist in twists:
        add_commensurate(minima.find_twisted_crossings(twist))
    add_commensurate(minima.find_avoided_crossings())
    return minima.crossovers


def _list_twists(scan: RingScan) -> list[Twist]:
    """List the twists of a chain. With one conserved charge, only its parity is needed."""
    path = scan.families.path
    if path.dimension > 1:
        return []
    if len(scan.ring.get_charge(0)) == 1 and (parity := scan.ring.get_charge_parity()):
        return [parity]
    has_even_sizes = not any(torus.cell_count % 2 for torus in scan.tori)
    return find_twists(path, 2 if has_even_sizes and len(path.dims) == 1 else 1)
