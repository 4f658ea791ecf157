"""A phase diagram: labels on a grid, a description of each phase, and the boundaries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray

from symfloq.ground_states.quantum_numbers import format_momentum
from symfloq.phases.boundaries import Boundary
from symfloq.phases.formatting import format_point
from symfloq.phases.signatures import describe_signatures
from symfloq.sweeps.structure_factors import MOMENTUM_COMPONENTS

_MIN_PEAK_CONTRAST = 0.05
"""A structure factor distinguishes a phase if it differs by this fraction of the peak height."""
_MAX_PRINTED_BOUNDARIES = 12
_INTERMEDIATE = "; it lies between the other phases"


@dataclass(frozen=True)
class Phase:
    """One label of a diagram.

    `share` is its fraction of the grid and `typical` the point nearest to its mean. `axis` and
    `momentum` are where its mean structure factor peaks, at the height `peak`. `signature`
    tells it from phases with the same peak, or names the degeneracy of its entanglement spectrum.
    """

    label: int
    name: str
    share: float
    typical: Mapping[str, float]
    description: str = ""
    axis: str | None = None
    momentum: float | tuple[float, ...] | None = None
    peak: float | None = None
    signature: str = ""


@dataclass(frozen=True, eq=False)
class PhaseDiagram:
    """Phases over a grid. `labels` counts them from 0, and is -1 at DBSCAN's noise points."""

    labels: xarray.DataArray
    phases: tuple[Phase, ...]
    boundaries: tuple[Boundary, ...]
    method: str
    elbow: xarray.DataArray | None = None
    """The k-means inertia by number of phases, if that number was found from the data."""
    probabilities: xarray.DataArray | None = None
    """A classifier's probability of each phase."""
    unfamiliar: xarray.DataArray | None = None
    """A mask of the points that are far from all of the classifier's training points."""
    model: Mapping[str, Any] = field(default_factory=dict)
    """The sweep's attributes."""
    unreliable: xarray.DataArray | None = None
    """For the sweep of an expansion, a mask of the points at which `series_holds` is False."""
    has_phases: bool = False
    """Whether the labels are phases, by finite-size evidence or by training, or only clusters."""

    @property
    def unreliable_masks(self) -> dict[str, xarray.DataArray]:
        """Masks of the points whose labels are unreliable, keyed by the reason."""
        masks = {
            "unlike the training data": self.unfamiliar,
            "the series does not hold": self.unreliable,
        }
        return {reason: mask for reason, mask in masks.items() if mask is not None}

    @property
    def is_tested(self) -> bool:
        """Whether the boundaries were tested on several system sizes."""
        return self.has_phases and self.elbow is not None

    @property
    def n_phases(self) -> int:
        """The number of phases."""
        return len(self.phases)

    def __str__(self) -> str:
        noun = "phase" if self.has_phases else "cluster"
        count = f"{self.n_phases} {noun}{'s' * (self.n_phases != 1)}"
        lines = [f"{count} over {', '.join(map(str, self.labels.dims))}, by {self.method}"]
        spans = {str(dim): float(np.ptp(self.labels[dim].values)) for dim in self.labels.dims}
        for phase in self.phases:
            name = "" if phase.name == str(phase.label) else f" ({phase.name})"
            location = format_point(phase.typical, spans)
            location = location and f", around {location}"
            lines.append(f"  {phase.label}{name}: {phase.share:.0%} of the grid{location}")
            lines += [f"     {phase.description}"] * bool(phase.description)
        if (self.labels < 0).any():
            lines.append(f"  noise: {float((self.labels < 0).mean()):.0%} of the grid")
        for reason, mask in self.unreliable_masks.items():
            lines.append(f"  {reason}: {float(mask.mean()):.0%} of the grid")
        printed = self.boundaries[:_MAX_PRINTED_BOUNDARIES]
        for boundary in printed:
            suffix = ", undecided" * (boundary.kind == "undecided" and self.is_tested)
            lines.append(f"boundary {boundary.format_summary(spans)}{suffix}")
        if omitted_count := len(self.boundaries) - len(printed):
            lines.append(f"and {omitted_count} more boundaries")
        return "\n".join(lines)

    __repr__ = __str__


def get_sweep_fields(data: xarray.Dataset) -> dict[str, Any]:
    """Return the fields of a `PhaseDiagram` that are copied from its sweep."""
    series_holds = data.get("series_holds")
    unreliable = None if series_holds is None else (~series_holds.astype(bool)).rename("unreliable")
    return {"model": dict(data.attrs), "unreliable": unreliable}


def describe_phases(
    data: xarray.Dataset, labels: xarray.DataArray, matrix: np.ndarray, names: Sequence[str]
) -> tuple[Phase, ...]:
    """Build a `Phase` for each of `names`, from `labels` and the features at [point, feature]."""
    rows_by_label = [np.flatnonzero(labels.values.ravel() == label) for label in range(len(names))]
    peaks = _describe_peaks(
        data, labels, {k: rows for k, rows in enumerate(rows_by_label) if len(rows)}
    )
    phases = []
    for label, (name, rows) in enumerate(zip(names, rows_by_label, strict=True)):
        typical = {}
        if len(rows):
            distances = np.linalg.norm(matrix[rows] - matrix[rows].mean(axis=0), axis=1)
            nearest = rows[distances.argmin()]
            indices = zip(labels.dims, np.unravel_index(nearest, labels.shape), strict=True)
            typical = {str(dim): float(labels[dim][k]) for dim, k in indices}
        phases.append(Phase(label, name, len(rows) / labels.size, typical, *peaks.get(label, ())))
    peak_keys = {phase.label: (phase.axis, phase.momentum) for phase in phases if phase.axis}
    for label, signature in describe_signatures(data, labels, peak_keys).items():
        description = phases[label].description.removesuffix(_INTERMEDIATE)
        if "against at most" not in description or "entanglement" in signature:
            description += f"; {signature}"
        phases[label] = replace(phases[label], description=description, signature=signature)
    return tuple(phases)


def _describe_peaks(
    data: xarray.Dataset, labels: xarray.DataArray, rows_by_label: Mapping[int, np.ndarray]
) -> dict[int, tuple[Any, ...]]:
    """Return each phase's description, and the axis, momentum and height of its highest peak."""
    structure_factor = data.get("structure_factor")
    if structure_factor is None or set(structure_factor.dims) != {*labels.dims, "axis", "momentum"}:
        return {}
    matrix = structure_factor.transpose(*labels.dims, "axis", "momentum").values.reshape(
        labels.size, -1
    )
    keys = [key for key in MOMENTUM_COMPONENTS if key in data["momentum"].coords] or ["momentum"]
    momenta = list(zip(*(data[key].values.tolist() for key in keys), strict=True))
    components = [(str(axis), q) for axis in data["axis"].values for q in momenta]
    titles = [f"S_{axis}({format_momentum(q).strip('()')})" for axis, q in components]
    # Rounded, so that the first of several equal peaks is named on every machine. Adding 0.0
    # replaces -0.0.
    means = {
        label: matrix[rows].mean(axis=0).round(5) + 0.0 for label, rows in rows_by_label.items()
    }
    peaks = {}
    for label, mean in means.items():
        peak_index = int(mean.argmax())
        text = f"the structure factor peaks at {titles[peak_index]} = {mean[peak_index]:.3g}"
        if other_means := [other for key, other in means.items() if key != label]:
            other_maxima, other_minima = np.max(other_means, axis=0), np.min(other_means, axis=0)
            excess, deficit = mean - other_maxima, other_minima - mean
            i, j, threshold = excess.argmax(), deficit.argmax(), _MIN_PEAK_CONTRAST * mean.max()
            if excess[i] > threshold:
                text += "" if i == peak_index else f"; {titles[i]} = {mean[i]:.3g}"
                text += f", against at most {other_maxima[i]:.3g} elsewhere"
            elif deficit[j] > threshold:
                text += "" if j == peak_index else f"; {titles[j]} = {mean[j]:.3g}"
                text += f", against at least {other_minima[j]:.3g} elsewhere"
            else:
                text += _INTERMEDIATE
        axis, q = components[peak_index]
        peaks[label] = text, axis, q[0] if len(q) == 1 else q, float(mean[peak_index])
    return peaks
