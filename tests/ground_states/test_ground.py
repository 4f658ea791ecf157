"""Known ground levels, the cases that other libraries got wrong, and bad input."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy
from spin_models import build_heisenberg_bond, compute_dense_average, compute_dense_level

import symfloq as sf
from symfloq import Chain, Sm, Sp, Square, Sx, Sy, Sz, X, Y, Z, t
from symfloq.ground_states.exact import sector_search

g, kappa = sympy.symbols("g kappa")


def build_heisenberg_ring(n):
    return Chain(n).sum(build_heisenberg_bond(0, 1))


def test_ising_energy_matches_varbench():
    """VarBench."""
    state = sf.ground_state(sf.models.transverse_ising(10), {"g": 1})
    assert state.energy == pytest.approx(-12.784906442999322, abs=1e-11)
    assert state.degeneracy == 1


@pytest.mark.parametrize("field", [0.3, 1.0, -1.7])
def test_ising_energy_and_gap_match_free_fermions(field):
    n = 14
    momenta = np.pi * np.arange(2 * n) / n
    modes = np.sqrt(1 + field**2 - 2 * abs(field) * np.cos(momenta))
    even, odd = -modes[1::2].sum(), -modes[2::2].sum() + abs(field) - 1
    state = sf.ground_state(sf.models.transverse_ising(n), {"g": field})
    assert state.energy == pytest.approx(even, abs=1e-10)
    assert (state.degeneracy, state.gap) == (1, pytest.approx(odd - even, abs=1e-10))


def test_heisenberg_square_matches_varbench():
    """VarBench."""
    bonds = sum(s(0, 0) * (s(1, 0) + s(0, 1)) for s in (X, Y, Z))
    state = sf.ground_state(Square(4, 4).sum(bonds))
    assert state.energy == pytest.approx(-44.9139328, abs=1e-7)
    assert state.expect(X(3, 3) * X(3, 0)) == pytest.approx(state.energy / 96)


@pytest.mark.parametrize("k", [0.15, 0.3, 0.45])
def test_annni_energy_is_exact_on_peschel_emery_line(k):
    state = sf.ground_state(sf.models.annni(12), {"kappa": k, "g": 1 / (4 * k) - k})
    assert state.energy / 12 == pytest.approx(-1 / (4 * k), abs=1e-11)
    assert state.degeneracy == 1


@pytest.mark.parametrize(
    ("k", "expected"),
    [
        (0.2, [0.226149610562, -0.110950227884, 0.871952152800]),
        (0.8, [0.303916308873, -0.141526043017, 0.078326917896]),
    ],
)
def test_annni_correlations_match_published_data(k, expected):
    """The data of arXiv:2309.15339."""
    state = sf.ground_state(sf.models.annni(12), {kappa: k, g: 0.5})
    assert [state.expect(s(3) * s(4)) for s in (X, Y, Z)] == pytest.approx(expected, abs=1e-9)


def test_triangle_expectations_average_over_four_states():
    state = sf.ground_state(build_heisenberg_ring(3))
    assert (state.energy, state.degeneracy) == (pytest.approx(-3), 4)
    assert state.expect(Z(0) * Z(1)) == pytest.approx(-1 / 3)
    assert state.expect(Z(0)) == 0


@pytest.mark.parametrize(
    ("hamiltonian", "energy", "degeneracy"),
    [
        (build_heisenberg_ring(6), -11.21110255, 1),  # at momentum π
        (build_heisenberg_ring(4) + 5 * Chain(4).sum(Z(0)), -16, 1),  # away from zero magnetisation
        (sf.models.j1_j2(6).subs({"J2": 0.5}), -9, 2),
        (sf.models.j1_j2(16).subs({"J2": 0.5}), -24, 2),
        (sf.models.annni(8).subs({"kappa": 0.5, "g": 0}), -4, 46),
        (sf.models.annni(8).subs({"kappa": 0.5, "g": 1e-17}), -4, 46),
        (sf.models.annni(4).subs({"kappa": 1, "g": 0}), -4, 4),
        (Chain(8).sum(-X(0) * X(1) + X(0) * X(2) / 2), -4, 46),  # classical, but not in Z
        (-build_heisenberg_ring(12), -12, 13),
        (sf.models.transverse_ising(14).subs({"g": 0.01}), -14.00035000219, 2),
        (X(0) + X(9), -2, 256),
        (Chain(12).sum(Z(0) * X(1) * Z(2)), -12, 1),
        (Chain(12, periodic=False).sum(Z(0) * X(1) * Z(2)), -10, 4),
    ],
)
def test_energy_and_degeneracy_match_known_values(hamiltonian, energy, degeneracy):
    state = sf.ground_state(hamiltonian)
    assert (state.energy, state.degeneracy) == (pytest.approx(energy, abs=1e-8), degeneracy)


def test_expect_handles_operator_that_changes_sector():
    state = sf.ground_state(build_heisenberg_ring(4))
    assert state.expect(X(0) * X(1)) == pytest.approx(-2 / 3)
    assert state.expect(Sp(0) * Sm(1)) == pytest.approx(-1 / 3 + 0j)
    assert isinstance(state.expect(Sp(0) * Sm(1)), complex)
    assert state.expect(2 + X(0)) == 2


def test_majumdar_ghosh_bonds_are_uniform():
    state = sf.ground_state(sf.models.j1_j2(6), {"J2": 0.5})
    _, states, _ = compute_dense_level(sf.models.j1_j2(6), {"J2": 0.5})
    expected = compute_dense_average(build_heisenberg_bond(0, 1), states, 6).real
    bonds = [state.expect(build_heisenberg_bond(i, (i + 1) % 6)) for i in range(6)]
    assert bonds == pytest.approx([expected] * 6)


def test_parity_distinguishes_tunnelling_partners():
    parity = np.prod([X(i) for i in range(12)])
    ring = sf.models.transverse_ising(12)
    assert sf.ground_state(ring, {"g": 0.5}).expect(parity) == pytest.approx(1)
    assert sf.ground_state(ring, {"g": 0.01}).expect(parity) == pytest.approx(0)


def test_small_field_selects_one_ordered_state():
    hamiltonian = Chain(12).sum(-Z(0) * Z(1) - X(0) / 20) - 1e-6 * Z(3)
    state = sf.ground_state(hamiltonian)
    assert state.degeneracy == 1
    assert state.expect(Z(7)) == pytest.approx((1 - 1 / 400) ** (1 / 8), abs=1e-6)


@pytest.mark.parametrize("constant", [0, 2.5])
def test_constant_hamiltonian_is_fully_degenerate(constant):
    state = sf.ground_state(constant + 0 * Z(0), sites=3)
    assert (state.energy, state.degeneracy, state.gap) == (constant, 8, np.inf)
    assert state.expect(Z(0) * Z(1)) == 0
    assert sf.ground_state(constant).energy == constant


def test_expectations_follow_site_order():
    state = sf.ground_state(-Z(0) + Z(1))
    assert (state.expect(Z(0)), state.expect(Z(1))) == (1, -1)


def test_current_has_sign_of_energy():
    current = X(0) * Y(1) - Y(0) * X(1)
    state = sf.ground_state(Chain(12).sum(current))
    assert state.expect(current) == pytest.approx(state.energy / 12)
    assert state.energy == pytest.approx(-4 / np.sin(np.pi / 12))


@pytest.mark.parametrize(("periodic", "bonds", "degeneracy"), [(True, 8, 1), (False, 7, 4)])
def test_aklt_chain_has_exact_energy_and_degeneracy(periodic, bonds, degeneracy):
    bond = sum(s(0, spin=1) * s(1, spin=1) for s in (Sx, Sy, Sz))
    term = bond + bond**2 / 3
    pair = [(i, (i + 1) % 8) for i in range(bonds)]
    links = [sum(s(i, spin=1) * s(j, spin=1) for s in (Sx, Sy, Sz)) for i, j in pair]
    state = sf.ground_state(sum(link + link**2 / 3 for link in links))
    assert (state.energy, state.degeneracy) == (pytest.approx(-2 * bonds / 3), degeneracy)
    assert state.expect(term) == pytest.approx(-2 / 3)


def test_mixed_spins_form_a_ferrimagnet():
    """Lieb and Mattis: the total spin is 3·(1 - 1/2)."""
    term = sum(s(1, spin=1) * (s(0) + s(2)) for s in (Sx, Sy, Sz))
    assert sf.ground_state(Chain(6, cell=2).sum(term)).degeneracy == 4


def test_toric_code_is_fourfold_degenerate():
    def build_plaquette(x, y):
        return np.prod(
            [
                s((x + a) % 4, (y + b) % 4)
                for s, a, b in zip((X, Y, Y, X), (0, 1, 0, 1), (0, 0, 1, 1), strict=True)
            ]
        )

    state = sf.ground_state(-sum(build_plaquette(x, y) for x in range(4) for y in range(4)))
    assert (state.energy, state.degeneracy) == (pytest.approx(-16), 4)


def test_stiff_rydberg_chain_matches_arpack():
    from scipy.sparse.linalg import eigsh

    values = {"delta": 3, "Rb": 2.6}
    matrix = sf.models.rydberg(10).sparse(values).real.tocsc()
    expected = eigsh(matrix, 1, sigma=-40, return_eigenvectors=False)[0]
    hamiltonian = sf.models.rydberg(10) + 1e-9 * Z(0) + 2e-9 * Z(3)  # leaves no symmetry
    assert sf.ground_state(hamiltonian, values).energy == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_results_scale_with_energy_unit(scale):
    unscaled = sf.ground_state(sf.models.j1_j2(14), {"J2": 0.7})
    scaled = sf.ground_state(scale * sf.models.j1_j2(14) + 5 * scale, {"J2": 0.7})
    assert scaled.energy / scale - 5 == pytest.approx(unscaled.energy, abs=1e-10)
    assert (scaled.degeneracy, scaled.gap / scale) == (
        unscaled.degeneracy,
        pytest.approx(unscaled.gap),
    )


def test_observables_take_parameters():
    hamiltonian = sf.models.annni(8)
    state = sf.ground_state(hamiltonian, {"kappa": 0.3, "g": 0.4})
    assert state.expect(hamiltonian) == pytest.approx(state.energy)
    assert state.expect(sympy.Symbol("a") * g * Z(0) ** 2, {"a": 2}) == pytest.approx(0.8)
    assert pickle.loads(pickle.dumps(state)).gap == state.gap


@pytest.mark.parametrize(
    ("hamiltonian", "values", "message"),
    [
        (sympy.sin(t) * X(0), None, "depends on time"),
        (sf.sequence([(X(0), 1)]), None, "depends on time"),
        (Sp(0) + Z(0), None, "not Hermitian"),
        (sympy.sqrt(g) * X(0), {"g": -1}, "not Hermitian"),
        (g * X(0), None, "no value is given for g"),
        (g * X(0), {"g": np.nan}, "g must be a finite"),
        (g * X(0), {"g": 1, "h": 2}, "unknown parameter h"),
        (X(0) / g, {"g": 0}, "no finite value"),
        (sf.models.transverse_ising(), {"g": 1}, "infinite sum"),
        (sf.models.transverse_ising(36), {"g": 1}, "36 spins would need .* GiB"),
        (sf.models.transverse_ising(2000), {"g": 1}, "2000 spins would need .* GiB"),
    ],
)
def test_invalid_hamiltonian_raises_input_error(hamiltonian, values, message):
    with pytest.raises(sf.InputError, match=message):
        sf.ground_state(hamiltonian, values)


@pytest.mark.parametrize(
    ("operator", "message"),
    [(Z(4), "site 4"), (t * Z(0), "depends on time"), (Sz(0, spin=1), "spin"), (g * Z(0), "for g")],
)
def test_invalid_observable_raises_input_error(operator, message):
    with pytest.raises(sf.InputError, match=message):
        sf.ground_state(build_heisenberg_ring(4)).expect(operator)


def test_step_limit_raises_convergence_error(monkeypatch):
    monkeypatch.setattr(sector_search, "MAX_STEPS", 10)
    with pytest.raises(sf.ConvergenceError, match="did not converge"):
        sf.ground_state(sf.models.annni(16), {"kappa": 0.6, "g": 0.3})


def test_small_systems_do_not_load_numba():
    code = (
        "import sys, symfloq as sf;"
        "sf.ground_state(sf.models.annni(10), {'kappa': 0.3, 'g': 0.5}).gap;"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
