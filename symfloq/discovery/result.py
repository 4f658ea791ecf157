"""The result of `discover`: a certified frame with the fits that it is based on."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator
from symfloq.discovery.brackets import FRAME_PARTS, FramePart
from symfloq.discovery.coupling_scan import LearnedTerm
from symfloq.discovery.formula import CertifiedFrame
from symfloq.discovery.sidebands import SidebandFit
from symfloq.discovery.strong_drive import StrongDrive, StrongDriveCertificate
from symfloq.discovery.weights import WeightFit
from symfloq.drives.drive import Drive
from symfloq.learning import LearnedFrame
from symfloq.regression.fitted_expressions import SampleTable
from symfloq.regression.noise import compute_rms


def get_field_values(result: Any) -> dict[str, Any]:
    """The fields of a dataclass by name, for constructing an instance of a subclass."""
    return {entry.name: getattr(result, entry.name) for entry in fields(result)}


def compute_remainders(learned: np.ndarray, terms: list[np.ndarray]) -> list[float]:
    """The RMS of `learned` less each partial sum of `terms`, over the RMS of `learned`."""
    norm = compute_rms(learned) or 1.0
    return [compute_rms(learned - partial) / norm for partial in np.cumsum(terms, axis=0)]


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """The fits that a discovered formula is based on.

    Attributes:
        values: The given parameter values.
        readings: The fitted bracket weights of each order of the kick and of the Hamiltonian.
        frame: The frame learned at the given values, which is used in no fit.
        frames: The number of learned frames in the fits.
        probes: The number of random probe models.
    """

    values: dict[str, float]
    readings: tuple[WeightFit, ...]
    frame: LearnedFrame | None
    frames: int
    probes: int

    @property
    def polished(self) -> bool:
        """Whether any weight was fitted to a polished frame, and not to the network's output."""
        return any(fit.polished for fit in self.readings)

    @property
    def error(self) -> float:
        """The largest relative misfit of an order on the held-out probe."""
        return max((fit.error for fit in self.readings), default=0.0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Discovery(Evidence, CertifiedFrame):
    """A formula fitted to learned frames, its certified result on the model, and the fits.

    Attributes:
        terms: The terms whose coefficients were fitted to the model's frames.
        table: The couplings at which those frames were learned; None if none were.
        couplings: Each coupling as a function of the parameters, with its reference value.
        from_network: Whether `terms` and `frame` are predictions of one trained network.
    """

    terms: tuple[LearnedTerm, ...] = ()
    table: SampleTable | None = None
    couplings: dict[sympy.Expr, float] = field(default_factory=dict)
    from_network: bool = False

    @cached_property
    def remainders(self) -> dict[FramePart, list[float]]:
        """For each part, the RMS remainder of `frame` after subtracting the orders through 0, 1, …

        It is relative to the whole part, and empty without a converged frame of a drive.
        """
        frame = self.frame
        if frame is None or not frame.converged or frame.frequency is None:
            return {}
        times = frame.period * (np.arange(64) + 0.5) / 64
        remainders = {}
        for part, learned in zip(FRAME_PARTS, (frame.kick(times), frame.hamiltonian), strict=True):
            terms = [self.evaluate_term(part, n, times) for n in range(self.certified_order + 1)]
            remainders[part] = compute_remainders(learned, terms)
        return remainders

    @property
    def figure_kinds(self) -> list[str]:
        """The values of `kind` that `plot` accepts for this result."""
        has_kick = bool(self.remainders and self.certified_order)
        has_terms = any(term.part == "kick" for term in self.terms)
        return [*["kick"] * has_kick, *["laws"] * has_terms, "orders"]

    def evaluate_term(self, part: FramePart, order: int, times: np.ndarray) -> np.ndarray:
        """One order of `part` at `values` and `times`, of shape (times, d, d)."""
        term = self.get_term(part, order).substitute_values(self.values)
        return Drive.from_model(
            term, sites=self.frame and self.frame.drive.register
        ).evaluate_hamiltonian(times)

    def __repr__(self) -> str:
        return f"{self.formula!r}\n\n{super().__repr__()}"


@dataclass(frozen=True, eq=False, repr=False)
class StrongDriveDiscovery(Discovery):
    """A discovery to all orders in a strong drive, whose frame is exp(i·kick) exp(i·rotation).

    Attributes:
        strong_drive: The model as it was given, its rotation and the number of harmonics.
        sidebands: The fitted `.law` of the Bessel functions, with its held-out `.error`.
    """

    strong_drive: StrongDrive
    sidebands: SidebandFit

    @classmethod
    def from_fields(
        cls, entries: dict[str, Any], strong_drive: StrongDrive, sidebands: SidebandFit
    ) -> StrongDriveDiscovery:
        """`entries` has the fields of `Evidence` and of the frame that `strong_drive` proved."""
        proof = get_field_values(entries["certificate"])
        certificate = StrongDriveCertificate(**proof, harmonics=strong_drive.harmonics)
        entries = entries | {"certificate": certificate}
        return cls(**entries, strong_drive=strong_drive, sidebands=sidebands)

    @property
    def rotation(self) -> Operator:
        """The integral of the strong drive, which is removed before the series starts."""
        return self.strong_drive.rotation

    @property
    def harmonics(self) -> int:
        """The highest order of the Bessel functions that are kept."""
        return self.strong_drive.harmonics

    @property
    def figure_kinds(self) -> list[str]:
        """The values of `kind` that `plot` accepts for this result."""
        return ["laws", *super().figure_kinds]

    def __repr__(self) -> str:
        return (
            f"After the rotation exp(iR), R = {self.rotation!r}\n"
            f"a phase exp(i z sin θ) has the harmonics {self.sidebands.law}\n\n{super().__repr__()}"
        )
