"""The proof that a kick and an effective Hamiltonian are correct, in exact arithmetic.

The kick of a gauge is unique: K_n is determined by cancelling the time dependence of the dressed
Hamiltonian's term of order n - 1, up to a constant that the gauge fixes. So terms that pass these
checks are correct, however they were obtained.
"""

from dataclasses import dataclass, replace

import sympy

from symfloq.algebra import Operator, t
from symfloq.algebra.coefficients import periodicity
from symfloq.discovery.exact_calculus import ExactCalculus, PiecewiseOperator
from symfloq.discovery.notation import format_unicode
from symfloq.errors import InputError
from symfloq.expansion.dressing import compute_dressed_terms


@dataclass(frozen=True)
class Certificate:
    """What was proved about the terms through the order `claimed`.

    Attributes:
        gauge: "magnus" or "van_vleck".
        order: The highest order through which every check passed; -1 if H0 is wrong.
        failure: A description of the first failed check, or None.
    """

    gauge: str
    claimed: int
    order: int
    failure: str | None = None

    @property
    def holds(self) -> bool:
        """Whether every check passed."""
        return self.failure is None

    @property
    def statements(self) -> list[str]:
        """The proved statements, which hold for all values of the parameters."""
        n = self.order
        gauge = "K(0) = 0" if self.gauge == "magnus" else "its mean is zero"
        power = format_unicode(f"1/Omega**{n}" if n != 1 else "1/Omega")
        kick = [
            f"K is Hermitian and periodic, and {gauge}",
            f"H_r = U H U† + i (dU/dt) U† has no time dependence left but O({power})",
        ]
        mean = f"the mean of H_r is H_F, through {power}"
        return [*kick * (n > 0), *[mean] * (n >= 0)]

    def __str__(self) -> str:
        summary = f"certified through order {self.order}"
        if not self.holds:
            summary = f"NOT certified at order {self.order + 1}: {self.failure}"
        return "\n".join([summary, *(f"  {statement}" for statement in self.statements)])


def certify_terms(
    calculus: ExactCalculus, kicks: list[PiecewiseOperator], effective: list[Operator]
) -> Certificate:
    """Check the kick's terms of orders 1, 2, … and the effective terms of orders 0, 1, …"""
    claimed = len(kicks)
    for n, kick in enumerate(kicks, 1):
        if violation := _find_kick_violation(calculus, kick):
            lower = certify_terms(calculus, kicks[: n - 1], effective)
            return replace(lower, claimed=claimed, failure=lower.failure or f"K{n} {violation}")
    by_piece = (
        compute_dressed_terms(piece, [kick[k] for kick in kicks], claimed)
        for k, piece in enumerate(calculus.hamiltonian)
    )
    dressed = list(zip(*by_piece, strict=True))
    for n in range(claimed + 1):
        if n and any(piece != effective[n - 1] for piece in dressed[n - 1]):
            failure = f"K{n} leaves time dependence in the dressed Hamiltonian at order {n - 1}"
        elif calculus.compute_mean(dressed[n])[0] != effective[n]:
            failure = f"H{n} is not the mean of the dressed Hamiltonian at order {n}"
        else:
            continue
        return Certificate(calculus.gauge, claimed, n - 1, failure)
    return Certificate(calculus.gauge, claimed, claimed)


def _find_kick_violation(calculus: ExactCalculus, kick: PiecewiseOperator) -> str | None:
    """How `kick` violates Hermiticity, periodicity or the gauge, if it does."""
    if not all(piece.is_hermitian for piece in kick):
        return "is not Hermitian"
    if not _is_periodic(calculus, kick):
        return "is not continuous with the drive's period"
    if calculus.gauge == "magnus":
        return "does not vanish at t = 0" if kick[0].subs(t, 0) else None
    return "has a mean" if calculus.compute_mean(kick)[0] else None


def _is_periodic(calculus: ExactCalculus, kick: PiecewiseOperator) -> bool:
    periodic = calculus.periodic
    if periodic.durations:
        starts = [piece.subs(t, time) for piece, time in zip(kick, periodic.breaks, strict=False)]
        ends = [piece.subs(t, time) for piece, time in zip(kick, periodic.breaks[1:], strict=True)]
        return ends == [*starts[1:], starts[0]]
    try:
        frequencies = periodicity.list_frequencies(kick[0])
    except InputError:
        return False
    fundamental = periodic.frequency
    return all(
        fundamental is not None and sympy.cancel(frequency / fundamental).is_integer
        for frequency in frequencies
    )
