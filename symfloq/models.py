"""The built-in models. Spins are Pauli matrices.

A chain is a ring of `n` sites, or infinite when `n` is left out.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy

from symfloq.algebra import Boson, Chain, Fermion, Honeycomb, Operator, X, Y, Z, t

__all__ = [
    "annni",
    "bose_hubbard",
    "cluster_ising",
    "driven_honeycomb",
    "hubbard",
    "j1_j2",
    "kitaev_chain",
    "rabi",
    "rydberg",
    "transmon_resonator",
    "transverse_ising",
    "two_spin",
    "xxz",
]


def two_spin() -> Operator:
    """Return two driven spins: -hz (Z0 + Z1) - Jx X0 X1 - Jz Z0 Z1 - xi sin(Omega t) (X0 + X1)."""
    xi, Jz, Jx, hz, Omega = sympy.symbols("xi Jz Jx hz Omega")
    static = -hz * (Z(0) + Z(1)) - Jx * X(0) * X(1) - Jz * Z(0) * Z(1)
    return static - xi * sympy.sin(Omega * t) * (X(0) + X(1))


def annni(n: int | None = None) -> Operator:
    """Build the axial next-nearest-neighbour Ising chain: -Σ (Z0 Z1 - kappa Z0 Z2 + g X0).

    Args:
        n: The number of sites of the ring, or None for the infinite chain.

    Returns:
        The Hamiltonian, with the parameters `kappa` and `g`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    kappa, g = sympy.symbols("kappa g")
    return Chain(n).sum(-Z(0) * Z(1) + kappa * Z(0) * Z(2) - g * X(0))


def transverse_ising(n: int | None = None) -> Operator:
    """Build the Ising chain in a transverse field: -Σ (Z0 Z1 + g X0).

    Args:
        n: The number of sites of the ring, or None for the infinite chain.

    Returns:
        The Hamiltonian, with the parameter `g`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    return Chain(n).sum(-Z(0) * Z(1) - sympy.Symbol("g") * X(0))


def xxz(n: int | None = None) -> Operator:
    """Build the XXZ chain in a field: Σ (X0 X1 + Y0 Y1 + Delta Z0 Z1 - h Z0).

    Args:
        n: The number of sites of the ring, or None for the infinite chain.

    Returns:
        The Hamiltonian, with the parameters `Delta` and `h`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    Delta, h = sympy.symbols("Delta h")
    return Chain(n).sum(X(0) * X(1) + Y(0) * Y(1) + Delta * Z(0) * Z(1) - h * Z(0))


def j1_j2(n: int | None = None) -> Operator:
    """Build the frustrated Heisenberg chain, with J1 = 1: Σ (σ0·σ1 + J2 σ0·σ2).

    Args:
        n: The number of sites of the ring, or None for the infinite chain.

    Returns:
        The Hamiltonian, with the parameter `J2`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    first, second = (X(0) * X(r) + Y(0) * Y(r) + Z(0) * Z(r) for r in (1, 2))
    return Chain(n).sum(first + sympy.Symbol("J2") * second)


def cluster_ising(n: int | None = None) -> Operator:
    """Build the cluster-Ising chain: -Σ (Z0 X1 Z2 + J Z0 Z1 + h X0).

    Args:
        n: The number of sites of the ring, or None for the infinite chain.

    Returns:
        The Hamiltonian, with the parameters `J` and `h`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    J, h = sympy.symbols("J h")
    return Chain(n).sum(-Z(0) * X(1) * Z(2) - J * Z(0) * Z(1) - h * X(0))


def rydberg(n: int | None = None, reach: int = 3) -> Operator:
    """Build a Rydberg chain: Σ (X0/2 - delta n0 + Σ_r (Rb/r)⁶ n0 nr).

    The unit is the Rabi frequency, and (1 + Z)/2 is the occupation of the excited state.

    Args:
        n: The number of sites of the ring, or None for the infinite chain.
        reach: The largest distance r of the interaction.

    Returns:
        The Hamiltonian, with the parameters `delta` and `Rb`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    delta, Rb = sympy.symbols("delta Rb")
    excited = [(1 + Z(r)) / 2 for r in range(reach + 1)]
    term = X(0) / 2 - delta * excited[0]
    for r in range(1, reach + 1):
        term += (Rb / r) ** 6 * excited[0] * excited[r]
    return Chain(n).sum(term)


def hubbard(n: int | None = None) -> Operator:
    """Build the Hubbard chain: Σ (-J Σ_σ (c†0σ c1σ + h.c.) + U n0↑ n0↓ - mu n0).

    Args:
        n: The number of sites of the ring, or None for the infinite chain.

    Returns:
        The Hamiltonian, with the flavors "up" and "down", and the parameters `J`, `U` and `mu`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    J, U, mu = sympy.symbols("J U mu")
    up, down = (Fermion(0, flavor=f).dagger() * Fermion(0, flavor=f) for f in ("up", "down"))
    hopping = sum(Fermion(0, flavor=f).dagger() * Fermion(1, flavor=f) for f in ("up", "down"))
    return Chain(n).sum(-J * _add_adjoint(hopping) + U * up * down - mu * (up + down))


def bose_hubbard(n: int | None = None) -> Operator:
    """Build the Bose-Hubbard chain: Σ (-J (b†0 b1 + h.c.) + (U/2) n0 (n0 - 1) - mu n0).

    Args:
        n: The number of sites of the ring, or None for the infinite chain.

    Returns:
        The Hamiltonian, with the parameters `J`, `U` and `mu`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    J, U, mu = sympy.symbols("J U mu")
    number, hopping = (Boson(0).dagger() * Boson(site) for site in (0, 1))
    return Chain(n).sum(-J * _add_adjoint(hopping) + U / 2 * number * (number - 1) - mu * number)


def kitaev_chain(n: int | None = None) -> Operator:
    """Build the p-wave superconductor: Σ ((-J c†0 c1 + Delta c0 c1 + h.c.) - mu n0).

    Args:
        n: The number of sites of the ring, or None for the infinite chain.

    Returns:
        The Hamiltonian, with the parameters `J`, `Delta` and `mu`.

    Raises:
        InputError: If `n` is not a positive integer or None.
    """
    J, Delta, mu = sympy.symbols("J Delta mu")
    c = Fermion(0)
    bond = (-J * c.dagger() + Delta * c) * Fermion(1)
    return Chain(n).sum(_add_adjoint(bond) - mu * c.dagger() * c)


def rabi() -> Operator:
    """Return a qubit and a resonator: omega_q Z0/2 + omega_r n1 + g X0 (b1 + b†1)."""
    omega_q, omega_r, g = sympy.symbols("omega_q omega_r g")
    a = Boson(1)
    return omega_q / 2 * Z(0) + omega_r * a.dagger() * a + g * X(0) * _add_adjoint(a)


def transmon_resonator() -> Operator:
    """Return omega_q n0 + (alpha/2) n0 (n0 - 1) + omega_r n1 + g (b0 + b†0)(b1 + b†1)."""
    omega_q, alpha, omega_r, g = sympy.symbols("omega_q alpha omega_r g")
    b, a = Boson(0), Boson(1)
    transmon = omega_q * b.dagger() * b + alpha / 2 * b.dagger() ** 2 * b**2
    return transmon + omega_r * a.dagger() * a + g * _add_adjoint(b) * _add_adjoint(a)


def driven_honeycomb(nx: int | None = None, ny: int | None = None) -> Operator:
    """Build spinless fermions under circular light: -J Σ_<ij> (exp(i A(t)·d) c†i cj + h.c.).

    The vector potential is A(t) = A (cos Ωt, sin Ωt), and d is the unit vector from i to j.

    Args:
        nx: The number of unit cells of the torus along a1, or None for the infinite plane.
        ny: The number of unit cells along a2. The default is `nx`.

    Returns:
        The Hamiltonian, with the parameters `J`, `A` and `Omega`.

    Raises:
        InputError: If a length is not a positive integer or None.
    """
    J, A, Omega = sympy.symbols("J A Omega")

    def create_bond(i: tuple[int, ...], j: tuple[int, ...], d: tuple[sympy.Expr, ...]) -> Operator:
        phase = A * (d[0] * sympy.cos(Omega * t) + d[1] * sympy.sin(Omega * t))
        return -J * _add_adjoint(sympy.exp(sympy.I * phase) * Fermion(*i).dagger() * Fermion(*j))

    return Honeycomb(nx, ny).sum_bonds(create_bond)


def _add_adjoint(operator: Any) -> Operator:
    return operator + operator.dagger()


@dataclass(frozen=True)
class KnownLine:
    """A reference phase boundary, which is plotted on diagrams. No detection method reads it.

    Args:
        name: The label in the legend.
        parameter: The name of the parameter that `formula` gives.
        formula: The value of `parameter` on the line, as an expression in the other parameter.
        between: The interval of the other parameter in which `formula` is valid.
        is_transition: False for a line within one phase, such as a disorder line.
    """

    name: str
    parameter: str
    formula: sympy.Expr
    between: tuple[float, float] = (-float("inf"), float("inf"))
    is_transition: bool = True


@dataclass(frozen=True)
class BuiltInModel:
    """A model that the command line accepts by name, with its default values.

    `sites` is the default size: the sites of a ring, or the unit cells (nx, ny) of a torus. `build`
    takes those numbers, or no argument if `sites` is None. `grid` has (first, last, count) for each
    swept parameter. `boson_levels` is the command line's default: `build` truncates nothing.
    """

    build: Callable[..., Operator]
    description: str
    values: Mapping[str, float]
    sites: int | tuple[int, int] | None = None
    grid: Mapping[str, tuple[float, float, int]] = field(default_factory=dict)
    lines: tuple[KnownLine, ...] = ()
    boson_levels: int | None = None


def _build_annni_lines() -> tuple[KnownLine, ...]:
    """Return the reference lines of Canabarro et al. (arXiv:1904.01486)."""
    k = sympy.Symbol("kappa")
    # (1 - k)/k (1 - root), with the removable singularity at k = 0 divided out.
    ising = (2 - 4 * k) / (1 + sympy.sqrt((1 - 3 * k + 4 * k**2) / (1 - k)))
    return (
        KnownLine("Ising", "g", ising, (0, 0.5)),
        KnownLine("BKT", "g", 1.05 * sympy.sqrt((k - 0.5) * (k - 0.1)), (0.5, 1.5)),
        KnownLine("CIC", "g", 1.05 * (k - 0.5), (0.5, 1.5)),
        KnownLine("Peschel-Emery", "g", 1 / (4 * k) - k, (0.01, 0.5), is_transition=False),
    )


def _build_xxz_lines() -> tuple[KnownLine, ...]:
    """Return the saturation field, and the Bethe-ansatz field that closes the Néel gap."""
    Delta = sympy.Symbol("Delta")
    angle = sympy.acosh(Delta)
    series = sum(1 / sympy.cosh((2 * m + 1) * sympy.pi**2 / (2 * angle)) for m in range(6))
    gap = 4 * sympy.pi * sympy.sinh(angle) / angle * series
    return (
        KnownLine("saturation", "h", 2 * (1 + Delta), (-1, float("inf"))),
        KnownLine("Néel", "h", gap, (1.01, 20)),
    )


def _build_cluster_lines() -> tuple[KnownLine, ...]:
    """Return the zeros of the Jordan-Wigner dispersion |h - J exp(ik) - exp(2ik)|."""
    J = sympy.Symbol("J")
    return (
        KnownLine("k = 0", "h", 1 + J),
        KnownLine("k = π", "h", 1 - J),
        KnownLine("incommensurate", "h", sympy.Integer(-1), (-2, 2)),
    )


BUILT_IN_MODELS: Mapping[str, BuiltInModel] = {
    "two-spin": BuiltInModel(
        two_spin,
        "two coupled spins under a transverse sine drive",
        {"xi": 0.2, "Jz": 1, "Jx": 0.7, "hz": 0.5, "Omega": 20},
    ),
    "annni": BuiltInModel(
        annni,
        "Ising chain with a frustrating second-neighbour bond, in a transverse field",
        {"kappa": 0.2, "g": 0.5},
        sites=12,
        grid={"kappa": (0, 1, 101), "g": (0, 1, 101)},
        lines=_build_annni_lines(),
    ),
    "ising": BuiltInModel(
        transverse_ising,
        "Ising chain in a transverse field",
        {"g": 1},
        sites=16,
        grid={"g": (0, 2, 201)},
        lines=(KnownLine("Ising", "g", sympy.Integer(1)),),
    ),
    "xxz": BuiltInModel(
        xxz,
        "anisotropic Heisenberg chain in a longitudinal field",
        {"Delta": 1, "h": 0},
        sites=12,
        grid={"Delta": (-2, 4, 61), "h": (0, 6, 61)},
        lines=_build_xxz_lines(),
    ),
    "j1-j2": BuiltInModel(
        j1_j2,
        "Heisenberg chain with a frustrating second-neighbour bond",
        {"J2": 0.5},
        sites=16,
        grid={"J2": (0, 1, 101)},
        lines=(
            KnownLine("dimerisation", "J2", sympy.Float(0.2411)),
            KnownLine("Majumdar-Ghosh", "J2", sympy.Rational(1, 2), is_transition=False),
        ),
    ),
    "cluster-ising": BuiltInModel(
        cluster_ising,
        "cluster chain with an Ising bond and a transverse field",
        {"J": 0.5, "h": 0},
        sites=12,
        grid={"J": (0, 2, 61), "h": (0, 3, 61)},
        lines=_build_cluster_lines(),
    ),
    "rydberg": BuiltInModel(
        rydberg,
        "Rydberg atoms with detuning delta and blockade radius Rb",
        {"delta": 2, "Rb": 1.5},
        sites=12,
        grid={"delta": (-1, 5, 61), "Rb": (1, 2.8, 61)},
    ),
    "hubbard": BuiltInModel(
        hubbard,
        "spin-1/2 fermions with an on-site repulsion",
        {"J": 1, "U": 4, "mu": 2},
        sites=6,
        grid={"U": (0, 8, 33), "mu": (-3, 4, 36)},
    ),
    "bose-hubbard": BuiltInModel(
        bose_hubbard,
        "bosons with an on-site repulsion",
        {"J": 0.05, "U": 1, "mu": 0.4},
        sites=4,
        grid={"J": (0, 0.15, 31), "mu": (-0.4, 1.4, 37)},
        boson_levels=8,
    ),
    "kitaev": BuiltInModel(
        kitaev_chain,
        "spinless fermions with p-wave pairing",
        {"J": 1, "Delta": 1, "mu": 1},
        sites=12,
        grid={"mu": (-4, 4, 81)},
        lines=tuple(
            KnownLine(name, "mu", sign * 2 * sympy.Symbol("J"))
            for name, sign in (("k = 0", -1), ("k = π", 1))
        ),
    ),
    "rabi": BuiltInModel(
        rabi,
        "qubit coupled to a resonator, with the counter-rotating terms",
        {"omega_q": 1.5, "omega_r": 1, "g": 0.05},
        boson_levels=16,
    ),
    "transmon-resonator": BuiltInModel(
        transmon_resonator,
        "Kerr oscillator coupled to a resonator",
        {"omega_q": 5, "alpha": -0.25, "omega_r": 7, "g": 0.1},
        boson_levels=8,
    ),
    "driven-honeycomb": BuiltInModel(
        driven_honeycomb,
        "spinless fermions under circular light, on the honeycomb lattice",
        {"J": 1, "A": 0.5, "Omega": 20},
        sites=(2, 2),
    ),
}
