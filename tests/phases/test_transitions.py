"""Each solver and signature of `critical_point`, against exact and published values."""

from functools import partial
from itertools import pairwise
from math import prod

import numpy as np
import pytest
import sympy
from scipy.spatial.transform import Rotation

import symfloq as sf
from symfloq import Chain, Sx, Sy, Sz, X, Y, Z
from symfloq.phases.cuts import Cut, classify_cut
from symfloq.phases.transitions.bloch import BlochSolver, build_bloch_blocks
from symfloq.phases.transitions.rings import Ring
from symfloq.phases.transitions.tori import Torus, list_tori

g, c, b = sympy.Symbol("g"), sf.Fermion, sf.Boson
x, y, z = (partial(s, spin=1) for s in (Sx, Sy, Sz))
DM_CHAIN = sf.parse("sum(-0.75*X0*X1 - 0.25*Y0*Y1 + 0.275*(X0*Y1 - Y0*X1) - g*Z0)")
SQUARE_ISING = sf.Square().sum(-Z(0, 0) * (Z(1, 0) + Z(0, 1)) - g * X(0, 0))
BOSON_FILLING = {Chain().sum(b(0).dagger() * b(0)): 1}


def add_adjoint(operator):
    return operator + operator.dagger()


def build_rice_mele(field, delta=0):
    bonds = [X(i) * X(i + 1) + Y(i) * Y(i + 1) + delta * Z(i) * Z(i + 1) for i in (0, 1)]
    return Chain(cell=2).sum((1 + g) * bonds[0] + (1 - g) * bonds[1] + field * (Z(0) - Z(1)))


def build_spin_one(delta=1, anisotropy=0, field=0):
    exchange = x(0) * x(1) + y(0) * y(1) + delta * z(0) * z(1)
    return Chain().sum(exchange + anisotropy * z(0) ** 2 - field * z(0))


def build_ladder():
    bonds = sum(s(i) * s(j) for s in (Sx, Sy, Sz) for i, j in ((0, 1), (0, 2), (1, 3)))
    return Chain(cell=2).sum(bonds - g * (Sz(0) + Sz(1)))


def build_bose_hubbard():
    return Chain().sum(-g * add_adjoint(b(0).dagger() * b(1)) + b(0).dagger() ** 2 * b(0) ** 2 / 2)


@pytest.mark.parametrize("options", [{}, {"sizes": [6, 8, 10, 12]}], ids=["bloch", "rings"])
@pytest.mark.parametrize("field", [0.05, 0.002])
def test_small_gap_is_no_transition(field, options):
    with pytest.raises(sf.NoTransitionError) as error:
        sf.critical_point(build_rice_mele(field), g, (-0.3, 0.5), **options)
    assert "not conclusive" not in str(error.value)


def test_small_gap_of_interacting_chain_is_crossover():
    assert classify_cut(build_rice_mele(0.03, 1), "g", (-0.3, 0.5), {}).kind == "crossover"


@pytest.mark.parametrize(
    ("hamiltonian", "between", "expected", "accuracy", "method"),
    [
        (build_ladder(), (2, 4), 3, 1e-4, "edge"),
        (build_spin_one(field=g), (0, 1), 0.41048, 0.15, "edge"),
        (build_spin_one(anisotropy=g), (0.4, 1.6), 0.9685, 0.02, "twisted"),
        (build_spin_one(delta=g), (0.8, 1.7), 1.186, 0.2, "scaled gaps"),
        (build_spin_one(delta=g), (-0.5, 0.6), 0, 1e-4, "BKT"),
        (DM_CHAIN, (0.6, 1.5), 1.0525**0.5, 1e-6, "Fermi points"),
        (sf.parse("sum(X0*X1 + g*Y0*Y1 + 0.4*Z0*Z1)"), (0.6, 1.7), 1, 1e-4, "excited"),
        (sf.parse("sum(Z0*Z1 - g*Z0)"), (0.5, 3), 2, 1e-4, "first-order"),
    ],
    ids=["ladder", "Haldane gap", "large D", "Néel", "XY", "DM", "XYZ", "classical"],
)
def test_cut_matches_known_value(hamiltonian, between, expected, accuracy, method):
    (transition,) = classify_cut(hamiltonian, "g", between, {}).transitions
    assert abs(transition.value - expected) <= transition.error < accuracy
    assert method in transition.method


def rotate_axes(*quaternion):
    matrix = Rotation.from_quat(quaternion).as_matrix().tolist()
    return [lambda i, row=row: row[0] * X(i) + row[1] * Y(i) + row[2] * Z(i) for row in matrix]


def test_rotated_chain_is_solved_by_its_bands():
    u, v, w = rotate_axes(1, 2, 3, 5)
    bonds = -0.75 * u(0) * u(1) - 0.25 * v(0) * v(1) + 0.275 * (u(0) * v(1) - v(0) * u(1))
    point = sf.critical_point(Chain().sum(bonds - g * w(0)), g, (0.6, 1.5))
    assert point.solver == "bloch" and abs(point.value - 1.0525**0.5) <= point.error < 1e-5
    tilted = Chain().sum(bonds - g * w(0) + 1e-6 * u(0))
    assert build_bloch_blocks(Cut(tilted, g, (0, 1), {}, None, None).path) is None


def test_unresolved_anisotropy_line_is_undecided():
    u, v, w = rotate_axes(1, 2, 3, 5)
    chain = Chain().sum(0.78 * u(0) * u(1) + g * v(0) * v(1) + 1.1 * w(0))
    cut = Cut(chain, g, (0.6, 1.4), {}, None, None)
    assert cut.classify_transitions("exact", 2**12, is_thorough=False).kind == "undecided"


@pytest.mark.parametrize(
    ("between", "expected"), [((-1.691, -0.492), -1), ((0.708, 1.422), 1)], ids=["TB", "ULS"]
)
def test_biquadratic_transition_is_not_excluded(between, expected):
    exchange = x(0) * x(1) + y(0) * y(1) + z(0) * z(1)
    chain = Chain().sum(exchange + g * exchange**2)
    result = classify_cut(chain, "g", between, {}, max_dimension=2**17)
    assert result.kind != "crossover"
    assert all(abs(t.value - expected) <= t.error for t in result.transitions)


@pytest.mark.parametrize(
    ("text", "between"),
    [
        ("sum(X0*X1 + Y0*Y1 + g*Z0*Z1)", (1.53, 5)),
        ("sum(X0*X1 + Y0*Y1 + g*Z0*Z1)", (-0.7, 0.7)),
        ("sum(X0*X1 + Y0*Y1 + 0.5*Z0*Z1 - g*Z0)", (0.57, 1.75)),
        (
            "sum(X0*X2 + Y0*Y2 + Z0*Z2 + X1*X3 + Y1*Y3 + Z1*Z3"
            " + g*(X0*X1 + Y0*Y1 + Z0*Z1), cell=2)",
            (0.55, 2.8),
        ),
    ],
    ids=["Néel", "Luttinger liquid", "in a field", "ladder"],
)
def test_transition_is_excluded_within_one_phase(text, between):
    assert classify_cut(sf.parse(text), "g", between, {}).kind == "crossover"


@pytest.mark.parametrize(("spin_count", "kind"), [(3, "continuous"), (4, "first_order")])
def test_multispin_ising_chain_has_its_self_dual_point(spin_count, kind):
    chain = Chain().sum(-prod(map(Z, range(spin_count))) - g * X(0))
    (transition,) = classify_cut(chain, "g", (0.77, 1.6), {}, max_dimension=2**18).transitions
    assert abs(transition.value - 1) <= transition.error < 0.02 and transition.kind == kind


def test_staggered_field_reverses_neel_order_at_first_order():
    bonds = sum(X(i) * X(i + 1) + Y(i) * Y(i + 1) + 2.5 * Z(i) * Z(i + 1) for i in (0, 1))
    chain = Chain(cell=2).sum(bonds + g * (Z(0) - Z(1)))
    (transition,) = classify_cut(chain, "g", (-0.4, 0.5), {}).transitions
    assert abs(transition.value) <= transition.error and transition.kind == "first_order"


def test_bkt_point_is_found_where_levels_cross_exactly():
    result = classify_cut(sf.parse("sum(X0*X1 + Y0*Y1 + g*Z0*Z1)"), "g", (-2.111, 2.74), {})
    assert [t.value for t in result.transitions] == pytest.approx([-1, 1], abs=1e-4)


def test_error_covers_corrections_of_opposite_sign():
    chain = sf.parse("sum(-Z0*Z1 - g*X0 - 0.542*(Z0*Z2 + X0*X1))")
    (transition,) = classify_cut(chain, "g", (0.71, 1.63), {}, max_dimension=2**18).transitions
    assert abs(transition.value - 1) <= transition.error < 1e-4


def test_cut_has_several_transitions():
    result = classify_cut(build_ladder(), "g", (0, 4), {})
    assert len(result.transitions) == 2
    for transition, expected in zip(result.transitions, (0.5025, 3), strict=True):
        assert abs(transition.value - expected) <= transition.error


def test_ising_exponent_and_central_charge():
    ising = sf.models.transverse_ising()
    for options, solver, accuracy in (
        ({}, "bloch", 0.01),
        ({"sizes": [6, 8, 10, 12, 14]}, "exact", 0.05),
    ):
        point = sf.critical_point(ising, g, (0.5, 1.6), **options)
        assert (point.solver, point.kind) == (solver, "continuous")
        assert abs(point.nu - 1) <= point.nu_error < accuracy
        assert abs(point.central_charge - 0.5) <= point.central_charge_error < accuracy
        assert sf.plot(point).axes[-1].get_xlabel() == "$g$"


def test_square_lattice_ising_point():
    point = sf.critical_point(SQUARE_ISING, g, (2, 4), sizes=[8, 9, 10, 13, 16, 17, 18])
    assert abs(point.value - 3.04438) <= point.error < 0.15


def test_bose_hubbard_bkt_point():
    """Published values are from 0.297 to 0.305."""
    options = {"sector": BOSON_FILLING, "sizes": [4, 5, 6, 7]}
    point = sf.critical_point(build_bose_hubbard(), g, (0.15, 0.45), boson_levels=5, **options)
    assert abs(point.value - 0.305) <= point.error < 0.01
    with pytest.raises(sf.ConvergenceError, match="boson_levels"):
        sf.critical_point(build_bose_hubbard(), g, (0.15, 0.6), boson_levels=3, **options)


def test_spinless_fermions_at_half_filling():
    n = [c(i).dagger() * c(i) for i in (0, 1)]
    chain = Chain().sum(-add_adjoint(c(0).dagger() * c(1)) + g * n[0] * n[1])
    point = sf.critical_point(
        chain, g, (1, 3.5), sector={Chain().sum(n[0]): 0.5}, sizes=[6, 8, 10, 12]
    )
    assert abs(point.value - 2) <= point.error < 1e-4
    assert abs(point.central_charge - 1) <= point.central_charge_error < 0.2


def create_quadratic_fermions(rng):
    modes = [c(site, flavor=flavor) for site in range(3) for flavor in ("up", "down")]
    weights = (rng.normal(size=(2, 2, 6, 2)) @ [1, 1j]).round(2).tolist()
    terms = sum(
        weights[0][i][j] * modes[i].dagger() * modes[j] + weights[1][i][j] * modes[i] * modes[j]
        for i in range(2)
        for j in range(i + 1, 6)
    )
    return Chain().sum(add_adjoint(terms) - g * modes[0].dagger() * modes[0])


def create_quadratic_spins(rng, axes):
    string = axes[2]
    words = [string(i) for i in (0, 1)]
    for i, left, right in np.ndindex(2, 2, 2):
        words += [
            axes[left](i) * axes[right](i + 1),
            axes[left](i) * string(i + 1) * axes[right](i + 2),
        ]
    return Chain(cell=2).sum(g * words[0] + sum(round(rng.normal(), 2) * word for word in words))


@pytest.mark.parametrize("axes", [None, (X, Y, Z), (Z, Y, X), (X, Z, Y), rotate_axes(3, 1, -2, 4)])
def test_bloch_bands_match_dense_spectrum(axes):
    """Each many-body level is a sum of quasiparticle energies."""
    rng = np.random.default_rng(1)
    chain = create_quadratic_spins(rng, axes) if axes else create_quadratic_fermions(rng)
    path = Cut(chain, g, (0, 1), {}, None, None).path
    solver, cell_count = BlochSolver(path, build_bloch_blocks(path)), 5
    energies = np.linalg.eigvalsh(chain.on(Chain(10 if axes else 5)).matrix({g: 0.3}))
    expected = []
    # Spins have periodic or antiperiodic fermions, by their parity, and so a half of each spectrum.
    for shift in (0, 0.5):
        bands = solver.compute_bands(0.3, 2 * np.pi * (np.arange(cell_count) + shift) / cell_count)
        modes = np.sort(bands.ravel())[bands.size // 2 :]
        occupations = np.array(list(np.ndindex(*[2] * len(modes))))
        expected += list((occupations - 0.5) @ modes)
    distances = abs((energies - energies.mean())[:, None] - expected).min(axis=1)
    assert distances.max() < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_bloch_transitions_are_changes_of_the_fermi_points(seed):
    chain = create_quadratic_spins(np.random.default_rng(seed), (X, Y, Z))
    path = Cut(chain, g, (-6, 6), {}, None, None).path
    solver, momenta = (
        BlochSolver(path, build_bloch_blocks(path)),
        np.linspace(0, 2 * np.pi, 4001) + 0.1,
    )

    def count_sign_changes(value):
        negative_counts = (solver.compute_bands((value + 6) / 12, momenta) < 0).sum(axis=1)
        return abs(np.diff(negative_counts)).sum()

    transitions = classify_cut(chain, "g", (-6, 6), {}).transitions
    values = np.linspace(-6, 6, 13)
    for low, high in pairwise(values):
        if count_sign_changes(low) != count_sign_changes(high):
            assert any(low < transition.value < high for transition in transitions)
    for transition in transitions:
        assert abs(solver.compute_bands((transition.value + 6) / 12, momenta)).min() < 0.02


def test_tilted_torus_has_the_energy_of_its_graph():
    path = Cut(SQUARE_ISING, g, (0, 1), {}, None, None).path
    torus = next(torus for torus in list_tori(path, 10) if torus.site_count == 10)
    graph = Chain(10).sum(-Z(0) * (Z(1) + Z(3)) - 0.7 * X(0))
    assert Ring(torus).find_ground_level(0.7).energy == pytest.approx(sf.ground_state(graph).energy)


def test_ring_levels_match_dense_spectrum():
    chain = sf.parse("sum(-Z0*Z1 - g*X0 + 0.3*Y0 + 0.4*(X0*Y1 - Y0*X1) + 0.2*Z0*X1*Y2)")
    ring = Ring(Torus(Cut(chain, g, (0, 1), {}, None, None).path, ((10,),)))
    for value in (0.8, 0.81, 0.3):
        energies = np.linalg.eigvalsh(chain.on(Chain(10)).matrix({g: value}))
        assert ring.find_ground_level(value).energy == pytest.approx(energies[0], abs=1e-9)
        assert ring.find_excitations(value, 1, True)[0].energy == pytest.approx(
            energies[1] - energies[0], abs=1e-8
        )


def test_dmrg_tells_a_critical_chain_from_a_gapped_one():
    pytest.importorskip("tenpy")
    from symfloq.phases.transitions.infinite_dmrg import EntanglementSearch

    cut = Cut(build_rice_mele(0), g, (0, 1), {}, None, None)
    search = EntanglementSearch(cut.normalized, sf.DMRG(16, max_sweeps=4), {}, lambda: None)
    assert not search.is_gapless(0.5) and search.is_gapless(0.0)
