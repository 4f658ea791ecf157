"""The format of networks that are trained on a box of parameters."""

import math

import numpy as np
import torch

from symfloq.algebra import Operator, Register
from symfloq.drives.sequences import Sequence
from symfloq.evolution.frame import validate_gauge
from symfloq.io.codec import Document, register_codec, register_dataclass, require_shape
from symfloq.io.formats.learned_frames import decode_kick_space
from symfloq.learning.box.module import BoxRNN, InputScaling, RegionRNN
from symfloq.learning.box.parametric_drive import ParametricDrive
from symfloq.learning.box.result import Region, TrainedNetwork
from symfloq.learning.tensors import isolate_torch

FORMATS = {TrainedNetwork: "trained network"}

_MAX_DEGREE = 4000  # twice the number of features that training may add

register_dataclass(Region, "ranges", "error", "resolved", "resonant")
register_dataclass(InputScaling, "reciprocal", "exponents")


def _encode_region(module: RegionRNN) -> Document:
    names = ["bounds", "degrees", "encoder", "input_weights", "feedback", "readout", "steps"]
    arrays = {name: getattr(module, name).numpy(force=True) for name in names}
    return {"scaling": module.scaling, **arrays}


@register_codec(_encode_region)
@isolate_torch(dimension=0)
def _decode_region(
    scaling: InputScaling,
    bounds: np.ndarray,
    degrees: np.ndarray,
    encoder: np.ndarray,
    input_weights: np.ndarray,
    feedback: np.ndarray,
    readout: np.ndarray,
    steps: np.ndarray,
) -> RegionRNN:
    count = len(
        require_shape("reciprocal", np.array(scaling.is_reciprocal), len(scaling.exponents))
    )
    time_count, width, size = require_shape("input_weights", input_weights, None, None, None).shape
    if not 0 <= degrees.min() <= degrees.max() <= _MAX_DEGREE:
        raise ValueError(f"its degrees are not between 0 and {_MAX_DEGREE}")
    arrays = [
        require_shape("bounds", bounds, 2, count),
        require_shape("degrees", degrees, None, count).astype(np.int64),
        require_shape("encoder", encoder, len(degrees), width),
        input_weights,
        require_shape("feedback", feedback, size, size),
        require_shape("readout", readout, size, None),
        require_shape("steps", steps, time_count),
    ]
    return RegionRNN(scaling, *map(torch.from_numpy, arrays))


def _encode_network(network: TrainedNetwork) -> Document:
    return {
        "model": network.drive.model,
        "frequency": network.drive.frequency,
        "register": network.drive.register,
        "ranges": network.ranges,
        "values": network.values,
        "gauge": network.gauge,
        "tolerance": network.tolerance,
        "min_strength": network.min_strength,
        "seed": network.seed,
        "failure": network.failure,
        "coverage": network.coverage,
        "history": network.history,
        "validation_points": network.validation_points,
        "validation_residuals": network.validation_residuals,
        "counts": network.grid.counts,
        "words": network.space.words.numpy(),
        "orbits": network.space.orbits.numpy(),
        "regions": network.regions,
        "networks": list(network.module.regions),
    }


@register_codec(_encode_network)
@isolate_torch(dimension=0)
def _decode_network(
    model: Operator | Sequence,
    frequency: Operator | None,
    register: Register,
    ranges: dict[str, tuple[float, float]],
    values: dict[str, float],
    gauge: str,
    tolerance: float,
    min_strength: float,
    seed: int,
    failure: str | None,
    coverage: float,
    history: np.ndarray,
    validation_points: np.ndarray,
    validation_residuals: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    orbits: np.ndarray,
    regions: tuple[Region, ...],
    networks: list[RegionRNN],
) -> TrainedNetwork:
    drive = ParametricDrive.from_model(model, ranges, values, frequency, register)
    require_shape("counts", counts, len(drive.partition.lengths))
    grid = drive.partition.create_grid(map(int, counts))
    space = decode_kick_space(register, words, orbits, closed=True)
    if not (networks and len(networks) == len(regions) and 0 < tolerance < math.inf):
        raise ValueError("its regions, networks and tolerance do not match")
    for module, region in zip(networks, regions, strict=True):
        shapes = len(module.steps), module.readout.shape[1], list(region.ranges)
        bounds = list(map(tuple, module.bounds.T.tolist()))
        if shapes != (grid.size, space.size, list(ranges)) or bounds != [*region.ranges.values()]:
            raise ValueError("a network does not fit its time grid, words or ranges")
    require_shape("validation_points", validation_points, len(validation_residuals), len(ranges))
    return TrainedNetwork(
        module=BoxRNN(drive.box, networks, [region.is_resolved for region in regions]),
        regions=regions,
        drive=drive,
        space=space,
        grid=grid,
        gauge=validate_gauge(gauge),
        tolerance=tolerance,
        min_strength=min_strength,
        seed=seed,
        validation_points=validation_points,
        validation_residuals=require_shape("validation_residuals", validation_residuals, None),
        coverage=coverage,
        history=require_shape("history", history, None, 3),
        failure=failure,
    )
