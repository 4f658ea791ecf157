"""Time grids on which a periodic frame is sampled and differentiated spectrally.

A period is divided into segments on which the frame is smooth. A *position* is a segment's index
plus the elapsed fraction of that segment, so the grids of similar drives share their positions.
Durations are phases: the period is 2π.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray

from symfloq.drives.drive import Drive

Array = NDArray[np.float64]

_PULSE_WEIGHT = 0.1  # the weight of a pulse in the loss, relative to an average segment
EDGE_TOLERANCE = 1e-14  # the rounding error of a time that is meant to lie on a segment's edge


@dataclass(frozen=True)
class PeriodPartition:
    """The segments of a period. A pulse exp(-iG) is a segment of length 0 with the Hamiltonian G.

    Attributes:
        kind: "smooth" for one segment without a kink, "steps" for the pieces and pulses of a
            drive, or "euler" for equal segments that ignore them.
        lengths: The length of each segment, as a fraction of the period.
    """

    kind: str = "smooth"
    lengths: tuple[float, ...] = (1.0,)

    @classmethod
    def from_drive(cls, drive: Drive, is_sequence: bool) -> PeriodPartition:
        if not is_sequence and len(drive.durations) == 1:
            return cls()
        lengths = np.insert(drive.durations, [piece for piece, _ in drive.pulses], 0)
        return cls("steps", tuple((lengths / drive.period).tolist()))

    @cached_property
    def time_mask(self) -> tuple[bool, ...]:
        """For each segment, whether time advances in it: false for a pulse."""
        return tuple(length > 0 for length in self.lengths)

    @cached_property
    def durations(self) -> tuple[float, ...]:
        """The lengths as phases. A pulse has a nominal duration, its weight in the loss."""
        nominal = _PULSE_WEIGHT / len(self.lengths)
        return tuple(math.tau * (length or nominal) for length in self.lengths)

    @cached_property
    def _edges(self) -> Array:
        return np.cumsum([0, *self.lengths])

    def create_grid(self, counts: Iterable[int]) -> TimeGrid:
        """Create the grid with `counts[j]` samples in segment j."""
        if self.kind == "smooth":
            return FourierGrid(*counts)
        return ChebyshevGrid(self.durations, tuple(counts))

    def to_fractions(self, positions: Array) -> Array:
        """Convert positions to fractions of the period."""
        return np.interp(positions, np.arange(len(self._edges)), self._edges)

    def to_positions(self, fractions: Array, after_pulses: bool = False) -> Array:
        """Convert fractions of the period to positions.

        A time on an edge maps to before the pulses there or, with `after_pulses`, into the step
        that begins there.
        """
        fractions = fractions - np.floor(fractions + EDGE_TOLERANCE)
        offset = EDGE_TOLERANCE if after_pulses else -EDGE_TOLERANCE
        segments = np.searchsorted(self._edges, fractions + offset) - 1
        segments = segments.clip(0, len(self.lengths) - 1)
        lengths = np.where(self.time_mask, self.lengths, np.inf)[segments]
        elapsed = (fractions - self._edges[segments]) / lengths
        return segments + elapsed.clip(0, 1 - 1e-12 * after_pulses)

    def get_pieces(self, positions: Array) -> NDArray[np.int64]:
        """Return the drive's piece at each position. A rounded time can miss a very short piece."""
        return (np.cumsum(self.time_mask) - 1)[positions.astype(int)]


@dataclass(frozen=True)
class FourierGrid:
    """An odd number of equally spaced samples, for a smooth drive. A static problem has one."""

    size: int

    @property
    def counts(self) -> tuple[int, ...]:
        return (self.size,)

    @property
    def positions(self) -> Array:
        return np.arange(self.size) / self.size

    def refine_samples(self, factor: float = 1, harmonics: int = 0) -> FourierGrid:
        """Return a grid with `factor` times the samples, that resolves `harmonics` more."""
        return FourierGrid((math.ceil(self.size * factor) + 2 * harmonics) | 1)

    def build_quadrature(self, density: int) -> tuple[Array, Array]:
        """Return positions and weights: on the samples and, if `density` > 1, between them."""
        count = self.size * density
        return np.arange(count) / count, np.full(count, 1 / count)

    def build_interpolation(self, positions: Array) -> tuple[Array, Array]:
        """Return the matrices from samples to the values and the derivatives at `positions`."""
        harmonics = np.arange(self.size // 2 + 1)
        modes = np.exp(-2j * np.pi * (np.outer(positions, harmonics) % 1))
        return np.fft.irfft(modes, self.size), np.fft.irfft(-1j * harmonics * modes, self.size)

    def build_tail_matrix(self) -> Array:
        """Return the matrix from samples to the derivative's two highest harmonics."""
        harmonics = np.arange(self.size // 2 + 1)[-2:]  # two: symmetry may forbid every other one
        angles = 2 * np.pi * np.outer(harmonics, self.positions)
        scale = math.sqrt(2) * harmonics[:, None] / self.size
        return np.concatenate([scale * np.cos(angles), scale * np.sin(angles)])


@dataclass(frozen=True)
class ChebyshevGrid:
    """A continuous piecewise polynomial, of degree `counts[j]` in segment j, for a step drive."""

    durations: tuple[float, ...]
    counts: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(self.counts)

    @cached_property
    def positions(self) -> Array:
        return np.concatenate(
            [j + (1 + chebyshev.chebpts2(p + 1)[:-1]) / 2 for j, p in enumerate(self.counts)]
        )

    def refine_samples(self, factor: float = 1, harmonics: int = 0) -> ChebyshevGrid:
        """Return a grid with `factor` times the samples, that resolves `harmonics` more."""
        degrees = np.multiply(self.counts, factor) + np.multiply(self.durations, harmonics)
        return ChebyshevGrid(self.durations, tuple(map(math.ceil, degrees)))

    def build_quadrature(self, density: int) -> tuple[Array, Array]:
        """Return Gauss-Legendre positions and weights. None lies on an edge, where H jumps."""
        rules = [legendre.leggauss(degree * density + 1) for degree in self.counts]
        positions = np.concatenate([j + (1 + x) / 2 for j, (x, _) in enumerate(rules)])
        weights = np.concatenate([w * d for (_, w), d in zip(rules, self.durations, strict=True)])
        return positions, weights / weights.sum()

    def build_interpolation(self, positions: Array) -> tuple[Array, Array]:
        """Return the matrices from samples to the values and the derivatives at `positions`."""
        values, derivatives = np.zeros((2, len(positions), self.size))
        segments = np.minimum(positions.astype(int), len(self.counts) - 1)
        for segment, degree in enumerate(self.counts):
            rows, series = segments == segment, self.build_series_matrix(segment)
            x = 2 * (positions[rows] - segment) - 1
            slope = chebyshev.chebder(series, scl=2 / self.durations[segment])
            values[rows] = chebyshev.chebvander(x, degree) @ series
            derivatives[rows] = chebyshev.chebvander(x, degree - 1) @ slope
        return values, derivatives

    def build_tail_matrix(self) -> Array:
        """Return the matrix from samples to the derivative's two highest degrees per segment."""
        scales = 2 * np.array(self.counts) / np.sqrt(np.array(self.durations) * sum(self.durations))
        return np.concatenate([self.build_series_matrix(j)[-2:] * s for j, s in enumerate(scales)])

    def build_series_matrix(self, segment: int) -> Array:
        """Return the matrix from all samples to one segment's Chebyshev coefficients."""
        degree = self.counts[segment]
        samples = (sum(self.counts[:segment]) + np.arange(degree + 1)) % self.size
        return _build_chebyshev_transform(degree) @ (samples[:, None] == np.arange(self.size))


TimeGrid = FourierGrid | ChebyshevGrid


@lru_cache(maxsize=64)
def _build_chebyshev_transform(degree: int) -> Array:
    return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts2(degree + 1), degree)).astype(float)
