"""The format of exact frames. The kick at any time follows from the drive."""

import numpy as np

import symfloq.io.formats.drives  # noqa: F401  (registers Drive)
from symfloq.drives.drive import Drive
from symfloq.evolution.floquet import ExactFrame
from symfloq.evolution.frame import validate_gauge
from symfloq.io.codec import (
    ComplexArray,
    Document,
    register_codec,
    require_shape,
)

FORMATS = {ExactFrame: "exact frame"}


def _encode_frame(frame: ExactFrame) -> Document:
    return {
        "gauge": frame.gauge,
        "hamiltonian": frame.hamiltonian.astype(complex),
        "start": frame.initial_rotation_matrix.astype(complex),
        "drive": frame.drive,
    }


@register_codec(_encode_frame)
def _decode_frame(
    gauge: str, hamiltonian: ComplexArray, start: ComplexArray, drive: Drive
) -> ExactFrame:
    size = drive.register.dimension
    require_shape("start", start, size, size)
    energies, states = np.linalg.eigh(require_shape("hamiltonian", hamiltonian, size, size))
    return ExactFrame(energies, states, drive.frequency, validate_gauge(gauge), drive, start)
