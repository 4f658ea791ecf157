"""The netCDF format of phase diagrams."""

import json
from typing import Any

import numpy as np
import xarray

from symfloq.io.codec import (
    Document,
    converter,
    register_dataclass,
)
from symfloq.phases.boundaries import Boundary, Crossing
from symfloq.phases.diagram import Phase, PhaseDiagram

FORMATS = {PhaseDiagram: "diagram"}

_ENTRY_DEFAULTS: dict[str, Document] = {
    "phases": {"signature": ""},
    "boundaries": {"kind": "undecided", "evidence": []},
}
"""The optional keys of each phase and boundary."""

register_dataclass(
    Phase,
    "label",
    "name",
    "share",
    "typical",
    "description",
    "axis",
    "momentum",
    "peak",
    "signature",
)
register_dataclass(Crossing, "point", "along", "error", "kind")
register_dataclass(Boundary, "phases", "points", "kind", "evidence")
converter.register_structure_hook(
    float | tuple[float, ...] | None,
    lambda momentum, _: tuple(momentum) if isinstance(momentum, list) else momentum,
)


def encode_diagram_summary(diagram: PhaseDiagram) -> Document:
    """Encode everything of a diagram except its arrays on the grid."""
    summary = {
        "method": diagram.method,
        "n_phases": diagram.n_phases,
        "has_phases": diagram.has_phases,
        "phases": diagram.phases,
        "boundaries": diagram.boundaries,
        "elbow": None if diagram.elbow is None else diagram.elbow.values,
    }
    return converter.unstructure(summary)


def _drop_defaults(document: Document, defaults: Document) -> Document:
    return {k: value for k, value in document.items() if k not in defaults or value != defaults[k]}


@converter.register_unstructure_hook
def _encode_diagram(diagram: PhaseDiagram) -> xarray.Dataset:
    """The arrays on the grid become variables, and the rest becomes JSON in attributes."""
    variables = {}
    for name, array in [
        ("labels", diagram.labels),
        ("probabilities", diagram.probabilities),
        ("unfamiliar", diagram.unfamiliar),
        ("unreliable", diagram.unreliable),
    ]:
        if array is not None:
            while name in diagram.labels.coords:  # a parameter keeps its name
                name += "_"
            variables[name] = array
    summary = _drop_defaults(
        encode_diagram_summary(diagram), {"has_phases": "unfamiliar" in variables}
    )
    for key, defaults in _ENTRY_DEFAULTS.items():
        summary[key] = [_drop_defaults(entry, defaults) for entry in summary[key]]
    attributes = {"diagram": summary, "model": converter.unstructure(diagram.model)}
    return xarray.Dataset(
        variables, attrs={key: json.dumps(value) for key, value in attributes.items()}
    )


@converter.register_structure_hook
def _decode_diagram(dataset: xarray.Dataset, _: Any) -> PhaseDiagram:
    summary = json.loads(dataset.attrs["diagram"])
    elbow = summary["elbow"]
    phase_counts = {"n_phases": np.arange(1, len(elbow or ()) + 1)}
    arrays = {str(key).rstrip("_"): array for key, array in dataset.data_vars.items()}
    arrays = {name: array.rename(name) for name, array in arrays.items()}
    phases, boundaries = (
        [defaults | entry for entry in summary[key]] for key, defaults in _ENTRY_DEFAULTS.items()
    )
    return PhaseDiagram(
        arrays["labels"],
        converter.structure(phases, tuple[Phase, ...]),
        converter.structure(boundaries, tuple[Boundary, ...]),
        summary["method"],
        elbow and xarray.DataArray(elbow, phase_counts, name="inertia"),
        arrays.get("probabilities"),
        arrays.get("unfamiliar"),
        json.loads(dataset.attrs["model"]),
        arrays.get("unreliable"),
        bool(summary.get("has_phases", "unfamiliar" in arrays)),
    )
