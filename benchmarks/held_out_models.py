"""The held-out chains, as text for `sf.parse`. Arguments are numbers or expressions in text."""

import itertools
import re

import sympy


def format_exchange(i, j, anisotropy=1):
    return f"(X{i}*X{j} + Y{i}*Y{j} + ({anisotropy})*Z{i}*Z{j})"


def format_xxz(anisotropy, field=0):
    return f"sum({format_exchange(0, 1, anisotropy)} - ({field})*Z0)"


def format_xyz(yy, zz):
    return f"sum(X0*X1 + ({yy})*Y0*Y1 + ({zz})*Z0*Z1)"


def format_xy(anisotropy, field):
    return f"sum(-(1 + {anisotropy})/2*X0*X1 - (1 - {anisotropy})/2*Y0*Y1 - ({field})*Z0)"


def format_dimerized(dimerization, anisotropy=1, staggered_field=0, j2=0, field=0):
    first, second, *next_nearest = (
        format_exchange(i, j, anisotropy) for i, j in [(0, 1), (1, 2), (0, 2), (1, 3)]
    )
    return (
        f"sum((1 + {dimerization})*{first} + (1 - {dimerization})*{second}"
        + f" + ({j2})*({' + '.join(next_nearest)})" * bool(j2)
        + f" + ({staggered_field})*(Z0 - Z1) - ({field})*(Z0 + Z1), cell=2)"
    )


def format_j1_j2(j2):
    return f"sum({format_exchange(0, 1)} + ({j2})*{format_exchange(0, 2)})"


def format_ladder(rung):
    legs = f"{format_exchange(0, 2)} + {format_exchange(1, 3)}"
    return f"sum({legs} + ({rung})*{format_exchange(0, 1)}, cell=2)"


def format_ising(transverse, longitudinal=0, coupling=1):
    return f"sum(-({coupling})*Z0*Z1 - ({transverse})*X0 - ({longitudinal})*Z0)"


def format_multispin_ising(spin_count, field):
    return f"sum(-{'*'.join(f'Z{site}' for site in range(spin_count))} - ({field})*X0)"


def format_self_dual_ising(field, interaction):
    """Kramers-Wannier self-dual at field = 1 (Rahmani, Zhu, Franz and Affleck 2015)."""
    return f"sum(-Z0*Z1 - ({field})*X0 + ({interaction})*(Z0*Z2 + X0*X1))"


def format_obrien_fendley(field, interaction):
    """Self-dual at field = 1, and first order above 0.428 (O'Brien and Fendley 2018)."""
    return f"sum(-Z0*Z1 - ({field})*X0 + ({interaction})*(X0*Z1*Z2 + Z0*Z1*X2))"


def format_self_dual_cluster(field, interaction):
    """Controlled-Z gates on all bonds map it to itself at field = 1."""
    return f"sum(-Z0*X1*Z2 - ({field})*X0 + ({interaction})*(X0*X1 + Z0*Y1*Y2*Z3))"


def format_ashkin_teller(field, interaction):
    """Self-dual at field = 1, its only transition for interactions from -0.7 to 1."""
    return (
        f"sum(-Z0*Z2 - Z1*Z3 - ({interaction})*Z0*Z1*Z2*Z3"
        f" - ({field})*(X0 + X1 + ({interaction})*X0*X1), cell=2)"
    )


def format_potts(levels, transverse, coupling=1, longitudinal=0):
    """Self-dual where `transverse` equals `coupling`."""

    def format_transition(site, ket, bra):
        return f"Transition({site}, ket={ket}, bra={bra}, levels={levels})"

    bond = " + ".join(
        f"{format_transition(0, k, k)}*{format_transition(1, k, k)}" for k in range(levels)
    )
    flips = " + ".join(
        format_transition(0, *pair) for pair in itertools.permutations(range(levels), 2)
    )
    return (
        f"sum(-({coupling})*({bond}) - ({transverse})/{levels}*({flips})"
        f" - ({longitudinal})*{format_transition(0, 0, 0)})"
    )


def convert_to_spin_one(text):
    """Replace each Pauli matrix by the operator of a spin 1."""
    return re.sub(r"([XYZ])(\d)", lambda match: f"S{match[1].lower()}({match[2]}, spin=1)", text)


def format_biquadratic(coupling):
    exchange = format_exchange(0, 1)
    return convert_to_spin_one(f"sum({exchange} + ({coupling})*{exchange}**2)")


def rotate_spins(rng, text):
    """Apply one random rotation to every spin. Its entries are rational, and none is zero."""
    matrix = sympy.zeros(3)
    while 0 in matrix:
        matrix = sympy.Quaternion(*map(int, rng.integers(1, 6, 4))).to_rotation_matrix()

    def format_rotated(match):
        row = matrix.row("XYZ".index(match[1]))
        return f"({' + '.join(f'({c})*{a}{match[2]}' for c, a in zip(row, 'XYZ', strict=True))})"

    return re.sub(r"([XYZ])(\d)", format_rotated, text)
