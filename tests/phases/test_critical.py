"""Critical points that are known exactly, on rings small enough to be quick."""

from pathlib import Path

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import Chain, X, Y, Z, t
from symfloq.phases.cuts import Cut
from symfloq.phases.transitions.scaling import extrapolate_sequence
from symfloq.phases.transitions.scan import RingFamilies

g = sympy.Symbol("g")
ISING, SMALL_SIZES = sf.models.transverse_ising(), [6, 8, 10, 12]


def build_xxz(**values):
    return sf.models.xxz().subs(values)


@pytest.mark.parametrize(
    ("hamiltonian", "between", "expected", "accuracy", "method"),
    [
        (Chain().sum(2 * Z(0) * Z(1) - g * X(0)), (0, 500), 2, 5e-3, "scaled gaps"),
        (Chain().sum(-Z(0) * Z(1) - sympy.sqrt(g) * X(0)), (0, 1.01), 1, 5e-3, "scaled gaps"),
        (Chain().sum(-Z(0) * Z(1) - X(0) / 4 - g * Z(0)), (0.5, -0.3), 0, 1e-4, "first-order"),
        (build_xxz(Delta=g, h=0), (-1.7, 0), -1, 1e-4, "first-order"),
        (build_xxz(Delta=0.5, h=g), (1, 4), 3, 1e-4, "edge"),
        (sf.models.j1_j2().subs({"J2": g}), (0, 0.4), 0.241167, 5e-3, "excited"),
        (
            Chain(cell=2).sum(sum(g * s(0) * s(1) + s(1) * s(2) for s in (X, Y))),
            (0.5, 2),
            1,
            0.2,
            "",
        ),
    ],
)
def test_critical_point_matches_exact_value(hamiltonian, between, expected, accuracy, method):
    point = sf.critical_point(hamiltonian, g, between, sizes=SMALL_SIZES)
    assert abs(point.value - expected) <= point.error < accuracy
    assert method in point.method


def test_default_sizes_locate_annni_transition():
    """Crossings on 18 and 20 spins give 0.2158."""
    point = sf.critical_point(sf.models.annni(), "g", (0.1, 0.5), {"kappa": 0.4})
    assert abs(point.value - 0.2158) <= point.error < 0.002


@pytest.mark.parametrize(
    ("hamiltonian", "step"),
    [
        (ISING, 2),
        (sf.models.annni().subs({"kappa": 0.4}), 2),
        (sf.models.annni().subs({"kappa": 0.8}), 4),
        (Chain().sum(-Z(0) * Z(1) * Z(2) - g * X(0)), 3),
    ],
)
def test_ring_sizes_are_commensurate_with_order(hamiltonian, step):
    path = Cut(hamiltonian, g, (0.1, 0.4), {}, None, None).path
    sizes = [
        torus.site_count
        for torus in RingFamilies(path, 2**19, None, lambda: None).list_families()[-1]
    ]
    assert len(sizes) >= 4 and np.gcd.reduce(sizes) == step


@pytest.mark.parametrize(
    ("hamiltonian", "between"),
    [
        (ISING, (1.05, 2)),
        (ISING - Chain().sum(Z(0)) / 10, (0.5, 2)),
        (build_xxz(Delta=g, h=0), (-0.5, 0.5)),
    ],
)
def test_interval_without_transition_raises(hamiltonian, between):
    with pytest.raises(sf.NoTransitionError, match="show no transition for g"):
        sf.critical_point(hamiltonian, g, between, sizes=SMALL_SIZES)


@pytest.mark.parametrize("power", [1, 1.5, 3])
def test_error_covers_a_correction_to_scaling(power):
    sizes = np.array([10, 12, 14, 16, 18.0])
    for correction in (-3, 0, 10):
        limit = extrapolate_sequence(sizes, 2 + sizes**-power * (1 + correction / sizes), 1e-9)
        assert abs(limit.value - 2) < (limit.error if correction else 1e-9)


def test_critical_line_is_saved_and_plotted(tmp_path):
    hamiltonian = Chain().sum(-sympy.Symbol("J") * Z(0) * Z(1) - g * X(0))
    line = sf.critical_line(hamiltonian, g, (0.5, 1.5), {"J": [0.8, 3]}, sizes=[4, 6, 8, 10])
    assert abs(line[g][0] - 0.8) < line.errors[0] and np.isnan(line["g"][1])
    assert str(line).endswith("J = 3: no transition")
    for name, result in (("critical-line", line), ("critical-point", line.critical_points[0])):
        sf.save(result, tmp_path / "result.json")
        assert sf.load(tmp_path / "result.json") == result
        assert sf.plot(result).axes[0].get_ylabel() == "$g$"
        stored = sf.load(Path(__file__).parents[1] / f"samples/{name}-1.json")
        assert "g = 0.8000 ± 0.0027 (crossing of scaled gaps)" in repr(stored)
        assert sf.plot(stored).axes[0].get_ylabel() == "$g$"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hamiltonian": sf.models.transverse_ising(8)}, "infinite chain"),
        ({"hamiltonian": Chain().sum(g * t * X(0))}, "depends on time"),
        ({"hamiltonian": sf.models.annni()}, "no value is given for kappa"),
        ({"along": "h"}, "unknown parameter h"),
        ({"between": (1, 1)}, "two different values"),
        ({"between": (0, np.inf)}, "finite"),
        ({"between": (-2, 2)}, "transitions near g = -1 and 1"),
        ({"values": {"g": 1}}, "takes no value"),
        ({"solver": "rings"}, "solver must be"),
        ({"solver": "dmrg"}, "no sizes"),
        ({"sector": {Z(0): 0}}, "infinite sum"),
        ({"sector": {Chain().sum(Z(0)): 0}}, "not conserved"),
        ({"hamiltonian": Chain().sum(g * sf.Boson(0).dagger() * sf.Boson(0))}, "boson_levels"),
        ({"hamiltonian": Chain().sum(sympy.I * g * X(0) + Z(0))}, "Hermitian"),
        ({"hamiltonian": Chain(cell=2).sum(g * X(0) + Z(1)), "sizes": [4, 5, 6]}, "sizes has 5"),
        ({"sizes": [8, 10]}, "three or more"),
        ({"sizes": [8, 10, 40]}, "GiB"),
    ],
)
def test_invalid_input_raises_input_error(change, message):
    arguments = {"hamiltonian": ISING, "along": g, "between": (0, 2), "sizes": [4, 6, 8, 10]}
    with pytest.raises(sf.InputError, match=message):
        sf.critical_point(**arguments | change)


@pytest.mark.parametrize(
    ("text", "between", "exact"),
    [
        ("sum(-Z0*Z1 - (1 + g)*X0)", (-0.1, 0.1), 0),
        ("sum(-Z0*Z1 - Z1*Z2 - g*X0 - 0.8*X1, cell=2)", (0.7, 1.8), 1.25),
        ("sum(-Z0*Z1 - sqrt(g)*X0)", (0.3, 2), 1),
        ("sum(-0.65*X0*X1 - 0.35*Y0*Y1 - g*Z0)", (0.5, 1.5), 1),
    ],
)
def test_transition_is_located_without_susceptibility_peak(text, between, exact):
    point = sf.critical_point(sf.parse(text), "g", between, sizes=[6, 8, 10, 12])
    assert abs(point.value - exact) <= point.error < 0.1


def test_critical_point_accepts_three_site_chiral_term():
    H = sf.parse("sum(-Z0*Z1 - g*X0 + 0.1*(Z0*X1*Y2 - Y0*X1*Z2))")
    point = sf.critical_point(H, "g", (0.5, 1.5), sizes=[6, 8, 10, 12])
    assert abs(point.value - 1) <= point.error < 0.02  # the term is a conserved fermion current


@pytest.mark.parametrize(
    ("text", "between", "exact", "sizes"),
    [
        ("sum(-0.525*X0*X1 - 0.475*Y0*Y1 - g*Z0)", (0.6, 1.5), 1, SMALL_SIZES),
        ("sum(-X0*Z1*X2 + g*Y0*Y1)", (0.4, 1.9), 1, [8, 10, 12, 14]),
        ("sum(-(1 + g)*X0*X1 - (1 - g)*Y0*Y1 - Z0)", (-0.4, 0.7), 0, [8, 10, 12, 14]),
    ],
    ids=["beyond the last crossing", "soft mode of period 3", "anisotropy"],
)
def test_error_covers_oscillating_finite_size_corrections(text, between, exact, sizes):
    point = sf.critical_point(sf.parse(text), "g", between, sizes=sizes)
    assert abs(point.value - exact) <= point.error < 0.2


def test_error_covers_unconverged_peak_position():
    """From the Haldane to the Néel phase, where DMRG puts it."""
    x, y, z = (s(0, spin=1) * s(1, spin=1) for s in (sf.Sx, sf.Sy, sf.Sz))
    point = sf.critical_point(Chain().sum(x + y + g * z), g, (0.8, 1.7), sizes=[4, 6, 8, 10])
    assert abs(point.value - 1.186) <= point.error < 0.2


def test_excited_crossing_inside_gapless_phase_is_no_transition():
    hamiltonian = sf.parse("sum(X0*X1 + Y0*Y1 + g*(X0*Z1*Y2 - Y0*Z1*X2))")
    with pytest.raises(sf.NoTransitionError):
        sf.critical_point(hamiltonian, "g", (0.2, 0.45), sizes=SMALL_SIZES)
