"""The format of learned frames, with their networks."""

from typing import Any, get_type_hints

import numpy as np
import torch

import symfloq.io.formats.drives  # noqa: F401  (registers Drive)
from symfloq.algebra import Register
from symfloq.drives.drive import Drive
from symfloq.io.codec import (
    ComplexArray,
    Document,
    converter,
    register_codec,
    require_shape,
)
from symfloq.learning.discretization.grids import PeriodPartition
from symfloq.learning.discretization.kick_space import KickSpace
from symfloq.learning.discretization.samples import KickCoordinates
from symfloq.learning.frame import LearnedFrame
from symfloq.learning.network import Network
from symfloq.learning.tensors import isolate_torch

FORMATS = {LearnedFrame: "learned frame"}

_SCALAR_KEYS = "failure gauge residual network_residual tolerance polished recipe seed restarts"
"""These keys are also the names of fields, which the manual fixes."""

converter.register_unstructure_hook(torch.Tensor, lambda tensor: tensor.tolist())


def _encode_network(network: Network) -> Document:
    return {"layers": network.layers, "drive": network.drive, "steps": network.steps}


@register_codec(_encode_network)
@isolate_torch(dimension=0)
def _decode_network(steps: np.ndarray, layers: list[np.ndarray], drive: np.ndarray) -> Network:
    return Network(
        [torch.tensor(require_shape("layers", layer, None, None)) for layer in layers],
        torch.tensor(require_shape("drive", drive, len(steps), None)),
        torch.tensor(require_shape("steps", steps, None)),
    )


def decode_kick_space(
    register: Register, words: np.ndarray, orbits: np.ndarray, closed: bool
) -> KickSpace:
    """Validate the entries `words` and `orbits`, and return their space."""
    words = require_shape("words", words, None).astype(int)
    orbits = require_shape("orbits", orbits, len(words)).astype(int)
    if words.min() < 0 or words.max() >= register.dimension**2 or orbits.max() >= len(words):
        raise ValueError("its words do not fit its sites")
    return KickSpace(register, words, orbits, closed)


def _encode_frame(frame: LearnedFrame) -> Document:
    return {
        **{key: getattr(frame, key) for key in _SCALAR_KEYS.split()},
        "history": frame.history,
        "hamiltonian": frame.hamiltonian.astype(complex),
        "drive": frame.drive,
        "grid": frame.partition.kind,
        "segments": frame.partition.lengths,
        "counts": frame.samples.grid.counts,
        "words": frame.space.words,
        "orbits": frame.space.orbits,
        "closed": frame.space.closed,
        "kicks": frame.samples.coordinates,
        "network": frame.weights,
    }


@register_codec(_encode_frame)
@isolate_torch(dimension=0)
def _decode_frame(
    history: np.ndarray,
    hamiltonian: ComplexArray,
    drive: Drive,
    grid: str,
    segments: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    orbits: np.ndarray,
    closed: bool,
    kicks: np.ndarray,
    network: Network,
    **scalars: Any,
) -> LearnedFrame:
    size = drive.register.dimension
    partition = PeriodPartition(grid, tuple(require_shape("segments", segments, None).tolist()))
    time_grid = partition.create_grid(map(int, require_shape("counts", counts, len(segments))))
    space = decode_kick_space(drive.register, words, orbits, closed)
    types = get_type_hints(LearnedFrame)
    return LearnedFrame(
        hamiltonian=require_shape("hamiltonian", hamiltonian, size, size),
        frequency=drive.frequency,
        history=require_shape("history", history, None),
        drive=drive,
        weights=network,
        samples=KickCoordinates(
            time_grid, space, require_shape("kicks", kicks, time_grid.size, space.size)
        ),
        partition=partition,
        **{key: converter.structure(scalars[key], types[key]) for key in _SCALAR_KEYS.split()},
    )
