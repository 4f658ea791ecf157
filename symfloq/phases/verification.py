"""The phases of a grid, from its clusters and from finite-size evidence on some of its lines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress, groupby

import numpy as np
import xarray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin_min

from symfloq.phases.boundaries import Boundary, find_boundaries
from symfloq.phases.grid_cuts import GridCut, GridLine, GridModel
from symfloq.phases.partition import Partition, Separation, partition_cuts

_INITIAL_FRACTIONS = (0.27, 0.77)
"""Where the first cuts lie across the grid. Round fractions tend to be special lines."""
_STAGGER = 0.04
"""The fractions differ between the axes, since equal couplings often mark a transition."""
_MAX_FURTHER_CUTS, _MAX_CONNECTION_TESTS = 5, 10
_MAX_FEATURE_DISTANCE = 0.2
"""In units of the features' diameter. A state that is farther from every cut is unexplored."""
_MIN_UNEXPLORED_SHARE = 0.01
_MIN_CONTACT = 0.15
"""The fraction of a cross section of the grid along which two phases are neighbours."""
_MAX_OVERLAP_DISTANCE = 0.03
"""In units of the features' diameter. Separate regions whose states are closer are one phase."""
_MAX_BAND_SHARE = 0.04
_MIN_CUT_SPACING = 0.1
"""The least distance of two parallel cuts, as a fraction of the grid."""
_FEATURE_COUNT = 12
_SEGMENT_SAMPLE_COUNT = 17


def verify_clusters(
    model: GridModel, grid: xarray.DataArray, points: np.ndarray, cluster_scores: np.ndarray
) -> tuple[np.ndarray, tuple[Boundary, ...]] | None:
    """Return the phase of each grid point and the boundaries; None if all cuts are undecided.

    Args:
        model: The infinite model on the sorted grid.
        grid: An array on the grid of the sweep.
        points: The principal components at [point, feature], the largest last.
        cluster_scores: At [point, cluster], largest for the cluster of the point.
    """
    sorted_axes = [
        np.unique(grid[d].values, return_index=True, return_inverse=True) for d in grid.dims
    ]
    order, inverse = (np.ix_(*(entry[k] for entry in sorted_axes)) for k in (1, 2))
    full_shape = [len(entry[0]) for entry in sorted_axes]
    features, cluster_scores = (
        array.reshape(*grid.shape, -1)[order].reshape(*model.shape, -1)
        for array in (points[:, -_FEATURE_COUNT:], cluster_scores)
    )
    features = features / max(np.linalg.norm(np.ptp(points, axis=0)), 1e-3)
    clusters = cluster_scores.argmax(axis=-1)
    cuts = _run_cuts(model, features, clusters)
    if all(cut.is_undecided.all() for cut in cuts):
        return None
    partition = _join_connected(model, partition_cuts(cuts, features), features)
    partition = _merge_unseparated(partition, features, clusters)
    scores = partition.compute_scores(features)

    # Number the phases as they first appear on the user's grid.
    phases = scores.argmax(axis=-1).reshape(full_shape)[inverse].ravel()
    old_labels = phases[np.sort(np.unique(phases, return_index=True)[1])]
    new_labels = np.full(scores.shape[-1], -1)
    new_labels[old_labels] = np.arange(len(old_labels))
    partition = replace(partition, labels=new_labels[partition.labels])
    labels = xarray.DataArray(
        new_labels[scores.argmax(axis=-1)], dict(model.axes), list(model.axes)
    )
    boundaries = [
        part
        for boundary in find_boundaries(labels, scores[..., old_labels])
        for part in _attach_evidence(boundary, partition, model)
    ]
    boundaries += _find_crossovers(labels, cluster_scores)
    constants = {str(dim): grid[dim].values[0] for dim in grid.dims if dim not in model.axes}

    def restore_parameters(boundary: Boundary) -> Boundary:
        count = len(next(iter(boundary.points.values())))
        arrays = {name: np.full(count, value) for name, value in constants.items()}
        arrays |= boundary.points
        return replace(boundary, points={str(dim): arrays[str(dim)] for dim in grid.dims})

    return new_labels[phases], tuple(map(restore_parameters, boundaries))


def _run_cuts(model: GridModel, features: np.ndarray, clusters: np.ndarray) -> list[GridCut]:
    """Classify a lattice of lines, and then lines through what those leave unexplored."""
    lines, lengths = model.list_lines(), np.subtract(model.shape, 1)
    if len(lengths) == 1:
        return [model.classify_line(lines[0], clusters)]
    # A line along a boundary is near a transition throughout, and decides nothing.
    gradients = [
        np.linalg.norm(np.gradient(features, axis=k), axis=-1) * n for k, n in enumerate(lengths)
    ]
    penalties = np.array(
        [
            (sum(g[line.key] for g in gradients) - gradients[line.axis][line.key]).mean()
            for line in lines
        ]
    )
    penalties /= penalties.mean() or 1
    selected: list[GridLine] = []
    starts, axes = np.array([line.start for line in lines]) / lengths, [line.axis for line in lines]
    stagger = np.linspace(-_STAGGER, _STAGGER, len(lengths))
    for fraction in _INITIAL_FRACTIONS:
        for axis in range(len(lengths)):
            offsets = np.linalg.norm(np.delete(starts - fraction - stagger, axis, axis=1), axis=1)
            costs = np.where(np.equal(axes, axis), 30 * offsets**2 + penalties, np.inf)
            selected.append(lines[costs.argmin()])
    cuts: list[GridCut] = []
    for line in dict.fromkeys(selected):
        cuts.append(model.classify_line(line, clusters, cuts))
    for _ in range(_MAX_FURTHER_CUTS):
        if all(cut.is_undecided.all() for cut in cuts):
            break
        is_new = np.ones(len(lines), bool)
        for cut in cuts:
            offsets = np.linalg.norm(starts - cut.line.start / lengths, axis=1)
            is_new &= np.not_equal(axes, cut.line.axis) | (offsets > _MIN_CUT_SPACING)
        gains = np.zeros(len(lines))
        new_lines = list(compress(lines, is_new))
        gains[is_new] = _compute_gains(
            new_lines, partition_cuts(cuts, features), features, clusters
        )
        if not gains.any():
            break
        cuts.append(model.classify_line(lines[(gains / (1 + penalties)).argmax()], clusters, cuts))
    return cuts


def _compute_gains(
    lines: Sequence[GridLine], partition: Partition, features: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """Rate each line by the unexplored states on it, or else by the untested boundaries."""
    rows = features.reshape(clusters.size, -1)
    distances = pairwise_distances_argmin_min(rows, features[*partition.nodes.T])[1]
    is_unexplored = distances.reshape(clusters.shape) > _MAX_FEATURE_DISTANCE
    is_unexplored |= ~np.isin(clusters, clusters[*partition.nodes.T])
    if is_unexplored.mean() > _MIN_UNEXPLORED_SHARE:
        gains = np.array([is_unexplored[line.key].mean() for line in lines])
        if gains.any():
            return gains
    labels, gains = partition.compute_scores(features).argmax(axis=-1), np.zeros(len(lines))
    for first, second in _list_untested_pairs(partition, labels):
        for k, line in enumerate(lines):
            row = labels[line.key]
            if np.equal(np.sort([row[1:], row[:-1]], axis=0).T, (first, second)).all(axis=1).any():
                gains[k] += min((row == first).mean(), (row == second).mean())
    return gains


def _list_untested_pairs(
    partition: Partition, labels: np.ndarray, min_contact: float = _MIN_CONTACT
) -> list[tuple[int, int]]:
    """List the neighbouring phases whose boundary no cut crosses, the longest boundary first."""
    count = partition.labels.max() + 1
    contacts = np.zeros((count, count))
    for axis, length in enumerate(labels.shape):
        rows = np.moveaxis(labels, axis, 0)
        np.add.at(contacts, (rows[1:], rows[:-1]), length / labels.size)
    contacts += contacts.T
    tested = set(map(partition.get_phases, partition.separations))
    pairs = [
        p for p in combinations(range(count), 2) if contacts[p] > min_contact and p not in tested
    ]
    return sorted(pairs, key=lambda pair: -contacts[pair])


def _join_connected(model: GridModel, partition: Partition, features: np.ndarray) -> Partition:
    """Merge regions with similar surroundings if a straight cut between them has no transition."""
    failures: set[frozenset[int]] = set()  # A pair of regions is tested again if one has grown.
    distances = cdist(*2 * [features[*partition.nodes.T]])
    min_contact = min(1.5 * max(model.shape) / np.prod(model.shape), _MIN_CONTACT)
    for _ in range(_MAX_CONNECTION_TESTS * (len(model.shape) > 1)):
        scores, labels = partition.compute_scores(features), partition.labels
        tested = set(map(partition.get_phases, partition.separations))
        is_candidate = np.zeros((labels.max() + 1,) * 2, bool)
        touching = _list_untested_pairs(partition, scores.argmax(axis=-1), min_contact)
        for a, b in set(combinations(range(len(is_candidate)), 2)) - tested:
            shared = partition.list_neighbors(a) & partition.list_neighbors(b)
            is_isolated = partition.is_collinear(a) or partition.is_collinear(b)
            is_similar = distances[np.ix_(labels == a, labels == b)].min() < _MAX_FEATURE_DISTANCE
            if partition.select_nodes(a, b) not in failures:
                is_candidate[a, b] = (a, b) in touching or (
                    len(shared) + (is_isolated or is_similar) > 1
                )
        if not is_candidate.any():
            break
        segments = np.argwhere(is_candidate[np.ix_(labels, labels)])
        costs = _compute_segment_costs(segments, partition, scores) + distances[*segments.T]
        first, second = segments[costs.argmin()].tolist()
        match model.classify_segment(partition.nodes[first], partition.nodes[second]):
            case []:
                partition = partition.merge_phases(labels[first], labels[second])
            case [crossing]:
                separation = Separation(
                    (first, second), model.locate_point(crossing.point), crossing
                )
                partition = replace(partition, separations=[*partition.separations, separation])
            case _:  # The segment is undecided, or passes through a third phase.
                failures.add(partition.select_nodes(labels[first], labels[second]))
    return partition


def _compute_segment_costs(
    segments: np.ndarray, partition: Partition, scores: np.ndarray
) -> np.ndarray:
    """Rate the node pairs at [segment, end]: short, far from boundaries, and in no third phase."""
    ends, labels = partition.nodes[segments], partition.labels[segments]
    steps = ends[:, 1] - ends[:, 0]
    depths = scores[*ends.T, labels.T].sum(axis=0)
    samples = ends[:, :1] + np.linspace(0, 1, _SEGMENT_SAMPLE_COUNT)[:, None] * steps[:, None]
    phases = scores.argmax(axis=-1)[*samples.round().astype(int).T]
    third_phase_shares = ((phases != labels[:, 0]) & (phases != labels[:, 1])).mean(axis=0)
    lengths = np.linalg.norm(steps / scores.shape[:-1], axis=1)
    return lengths - 2 * depths + 2 * third_phase_shares


def _merge_unseparated(
    partition: Partition, features: np.ndarray, clusters: np.ndarray
) -> Partition:
    """Merge the regions that no evidence separates and that appear to be one phase."""
    while distances := _find_mergeable_pairs(partition, features, clusters):
        partition = partition.merge_phases(*min(distances, key=distances.__getitem__))
    return partition


def _find_mergeable_pairs(
    partition: Partition, features: np.ndarray, clusters: np.ndarray
) -> dict[tuple[int, int], float]:
    """Return the distance in `features` of each pair of regions that may be merged."""
    labels, regions = (
        partition.compute_scores(features).argmax(axis=-1),
        range(partition.labels.max() + 1),
    )
    node_clusters = [clusters[*partition.nodes[partition.labels == k].T] for k in regions]
    majority = [np.bincount(entries).argmax() for entries in node_clusters]
    neighbors = [partition.list_neighbors(k) for k in regions]
    tested = set(map(partition.get_phases, partition.separations))
    bounded = {k for s in partition.separations if s.is_transition for k in partition.get_phases(s)}
    touching, distances = _list_untested_pairs(partition, labels), {}
    for pair in sorted(set(combinations(regions, 2)) - tested):
        a, b = pair
        distance = partition.measure_overlap(features, a, b)
        # Two phases within one cluster either have a transition between them, or do not touch.
        is_one_cluster = majority[a] == majority[b] and (pair in touching or not {a, b} <= bounded)
        # A narrow band between the same phases can pass between the intersections of the cuts.
        is_continuation = labels.ndim > 1 and any(
            partition.is_collinear(k)
            and set() < neighbors[k] <= neighbors[other]
            and (
                pair in touching
                or (len(neighbors[k]) > 1 and (labels == k).mean() < _MAX_BAND_SHARE)
            )
            for k, other in (pair, pair[::-1])
        )
        if is_one_cluster or is_continuation or distance < _MAX_OVERLAP_DISTANCE:
            distances[pair] = distance
    return distances


def _attach_evidence(
    boundary: Boundary, partition: Partition, model: GridModel
) -> Iterator[Boundary]:
    """Give each point the kind of the nearest evidence, and split the boundary where it changes."""
    separations = [s for s in partition.separations if partition.get_phases(s) == boundary.phases]
    kinds = {s.crossing.kind for s in separations if s.crossing} - {"undecided"}
    # Only a line of first-order transitions can end, and continue as a crossover.
    separations = [
        s for s in separations if s.is_transition or (not s.crossing and kinds == {"first_order"})
    ]
    if not separations:
        # Two phases that meet in a point, as at a multicritical one, have no boundary.
        if len(model.shape) == 1 or len(next(iter(boundary.points.values()))) > 1:
            yield boundary
        return
    indices = model.locate_point(boundary.points)
    distances = cdist(
        indices / model.shape, np.array([s.indices for s in separations]) / model.shape
    )
    nearest = distances.argmin(axis=1)
    point_kinds = [c.kind if (c := separations[k].crossing) else "crossover" for k in nearest]
    rows = range(len(nearest)) if len(model.shape) < 3 else np.argsort(point_kinds, kind="stable")
    for kind, run in groupby(rows, point_kinds.__getitem__):
        part = list(run)
        evidence = tuple(filter(None, (separations[k].crossing for k in np.unique(nearest[part]))))
        points = {name: values[part] for name, values in boundary.points.items()}
        if len(model.shape) == 1 and evidence:
            points = {name: np.array([value]) for name, value in evidence[0].point.items()}
        yield Boundary(boundary.phases, points, kind, evidence)


def _find_crossovers(labels: xarray.DataArray, cluster_scores: np.ndarray) -> Iterator[Boundary]:
    """Yield the boundaries of the clusters that are only a part of a phase."""
    clusters, phases = cluster_scores.argmax(axis=-1), labels.values
    overlaps = np.zeros((cluster_scores.shape[-1], phases.max() + 1))
    np.add.at(overlaps, (clusters, phases), 1)
    matched = linear_sum_assignment(overlaps, maximize=True)[0]
    for phase in range(overlaps.shape[1]):
        members = np.flatnonzero(overlaps.argmax(axis=1) == phase)
        region = np.where((phases == phase) & np.isin(clusters, members), clusters, -1)
        for boundary in find_boundaries(labels.copy(data=region), cluster_scores):
            if not np.isin(boundary.phases, matched).all():
                yield Boundary((phase, phase), boundary.points, "crossover")
