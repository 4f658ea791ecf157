"""Lindbladians against QuTiP, closed forms and the slopes of errors."""

import pickle

import numpy as np
import pytest
import qutip
import sympy
from hypothesis import given, settings, strategies as st
from particle_oracle import create_random_operator, list_generators
from sympy import cos, sin, sqrt

import symfloq as sf
from symfloq import Boson, Chain, Fermion, Lindbladian, Sm, X, Y, Z, t

A, gamma, omega = sympy.symbols("A gamma omega")
CIRCULAR = Lindbladian(
    Z(0) / 2 + A * (X(0) * cos(omega * t) + Y(0) * sin(omega * t)), [sqrt(gamma) * Sm(0)]
)
VALUES = {A: 0.8, gamma: 0.3, omega: 20}


def build_liouvillian(hamiltonian, jumps):
    return qutip.liouvillian(qutip.Qobj(hamiltonian), list(map(qutip.Qobj, jumps))).full()


def create_fermion_model(frequency=omega):
    c = [Fermion(i) for i in range(3)]
    hopping = (1 + 0.5j) * c[0].dagger() * c[1] + c[1] * c[2] / 3
    drive = (
        cos(frequency * t) * c[1].dagger() * c[1] + sin(frequency * t) * 1j * c[0].dagger() * c[2]
    )
    hamiltonian = hopping + drive + (hopping + drive).dagger()
    return hamiltonian, [c[0] + 0.5j * c[2].dagger(), (1 + sin(frequency * t) / 2) * c[1]]


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([("spin", "qudit"), ("spin", "spin")]))
def test_matrix_equals_qutip_liouvillian(seed, kinds):
    rng, generators = np.random.default_rng(seed), list_generators(kinds, 0)
    (h, matrix), *jumps = (create_random_operator(rng, generators) for _ in range(3))
    lindbladian = Lindbladian(h + h.dagger(), [jump for jump, _ in jumps])
    expected = build_liouvillian(matrix + matrix.conj().T, [jump for _, jump in jumps])
    assert np.allclose(lindbladian.matrix(sites=2), expected)
    assert lindbladian.is_completely_positive()


def test_fermion_and_boson_matrices_equal_qutip_liouvillian():
    b = Boson(0)
    oscillator = (
        (b + b.dagger()) ** 3 + 1j * (b**2 - b.dagger() ** 2),
        [b, 1j * b.dagger() / 2 + b**2],
    )
    for hamiltonian, jumps in (create_fermion_model(3), oscillator):
        options = {"sites": len(hamiltonian.truncate_bosons(5).register.dims), "boson_levels": 5}
        matrices = [operator.matrix({t: 0.4}, **options) for operator in (hamiltonian, *jumps)]
        actual = Lindbladian(hamiltonian, jumps).matrix({t: 0.4}, **options)
        assert np.allclose(actual, build_liouvillian(matrices[0], matrices[1:]))


def test_circular_drive_is_completely_positive_in_van_vleck_gauge_only():
    van_vleck = sf.expand(CIRCULAR, 1, "van_vleck").lindbladian
    assert van_vleck == Lindbladian(Z(0) / 2 - A**2 / omega * Z(0), [(gamma, Sm(0))])
    assert van_vleck.is_completely_positive(VALUES)
    magnus = sf.expand(CIRCULAR, 1).lindbladian
    rates = np.linalg.eigvalsh(np.array(magnus.rate_matrix.subs(VALUES), complex))
    assert rates[0] == pytest.approx(-9.57e-4, rel=1e-3)
    assert not magnus.is_completely_positive(VALUES)
    nearest = magnus.project_completely_positive(VALUES)
    assert np.allclose(nearest.compute_rates(), np.maximum(rates, 0))
    assert nearest.hamiltonian == magnus.hamiltonian.subs(VALUES)


SPIN_PAIR = Z(0) * X(1) + Y(0) / 3 + cos(omega * t) * X(0) + sin(2 * omega * t) * Y(0) * Z(1)
MODELS = {
    "spins": (SPIN_PAIR, [Sm(0) + 0.5j * cos(omega * t) * Z(1), (1 + sin(omega * t) / 2, Sm(1))]),
    "fermions": create_fermion_model(),
    "square wave": (Z(0) + sympy.sign(cos(omega * t)) * X(0), [Sm(0) + Z(0) / 2]),
    "two tones": (Z(0) + cos(omega * t) * X(0), [(2 + cos(sqrt(7) * omega * t), Sm(0))]),
}


@pytest.mark.parametrize("gauge", ["magnus", "van_vleck"])
@pytest.mark.parametrize("name", MODELS)
def test_error_falls_with_each_order(name, gauge):
    series = sf.expand(Lindbladian(*MODELS[name]), 2, gauge)
    checks = [series.check({omega: frequency}) for frequency in (200, 400)]
    slopes = np.log2(np.divide(checks[0].evolution_errors, checks[1].evolution_errors))
    assert np.all(slopes > np.arange(1, 4) - 0.2)


def test_expansion_without_jumps_equals_closed_one():
    closed, series = sf.expand(SPIN_PAIR, 3), sf.expand(Lindbladian(SPIN_PAIR), 3)
    assert series.hamiltonian == closed.hamiltonian and series.kick.hamiltonian == closed.kick


@pytest.mark.parametrize("annihilator", [Sm, Fermion])
def test_infinite_chain_equals_finite_chains(annihilator):
    def create_terms(i, j):
        a, b = annihilator(i), annihilator(j)
        hopping = sympy.exp(1j * omega * t) * a.dagger() * b
        return hopping + hopping.dagger(), a + 0.5j * b

    bond, jump = create_terms(0, 1)
    infinite = Lindbladian(Chain().sum(bond), [jump])
    for lattice, count in ((Chain(6), 6), (Chain(6, periodic=False), 5)):
        bonds, jumps = zip(*(create_terms(i, (i + 1) % 6) for i in range(count)), strict=True)
        assert infinite.on(lattice) == Lindbladian(sum(bonds), jumps)
    series = sf.expand(infinite, 1)
    ring = series.on(Chain(8)).lindbladian
    assert series.lindbladian.on(Chain(8)) == ring and infinite.is_completely_positive()
    rates = series.lindbladian.compute_rates({omega: 9})
    assert all(np.abs(rates - rate).min() < 1e-12 for rate in ring.compute_rates({omega: 9}))
    assert series.check({omega: 100}).useful


def test_steady_state_equals_rotating_frame_solution():
    solution = sf.floquet(CIRCULAR, VALUES | {omega: 1.3})
    rotating = (1 - 1.3) / 2 * qutip.sigmaz() + 0.8 * qutip.sigmax()
    expected = qutip.steadystate(rotating, [0.3**0.5 * qutip.sigmam()]).full()
    assert np.allclose(solution.steady_state, expected, atol=1e-10)
    with pytest.raises(sf.ConvergenceError, match="not unique"):
        _ = sf.floquet(Lindbladian(cos(t) * Z(0), [Z(0)])).steady_state


def test_propagator_equals_mesolve():
    lindbladian, state = Lindbladian(*MODELS["spins"]), qutip.rand_dm([2, 2], seed=1)
    solution, options = sf.floquet(lindbladian, {omega: 3}), {"atol": 1e-12, "rtol": 1e-10}
    generator = sf.to_qutip(lindbladian, {omega: 3})
    final = qutip.mesolve(generator, state, [0, solution.period], options=options).states[-1]
    assert np.allclose(solution.propagator @ state.full().ravel("F"), final.full().ravel("F"))


def test_results_are_saved_pickled_and_plotted(tmp_path):
    series, solution = sf.expand(CIRCULAR, 2), sf.floquet(CIRCULAR, VALUES)
    for result in (CIRCULAR, series, solution):
        sf.save(result, tmp_path / "result.json")
        loaded = sf.load(tmp_path / "result.json")
        assert repr(loaded) == repr(result) == repr(pickle.loads(pickle.dumps(result)))
    assert np.array_equal(loaded.propagator, solution.propagator)
    figures = sf.plot(series, VALUES), sf.plot(series.lindbladian, VALUES), sf.plot(solution)
    assert all(figure.axes[0].get_xlabel() for figure in figures)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Lindbladian(Sm(0)), "not Hermitian"),
        (lambda: Lindbladian(Z(0), Sm(0)), "list of operators"),
        (lambda: Lindbladian(Z(0), [(1j, Sm(0))]), "real scalar"),
        (lambda: Lindbladian(Chain().sum(Z(0)), [Chain().sum(Sm(0))]), "finite operator"),
        (lambda: Lindbladian(0, [Fermion(0) + 1]), "parity"),
        (lambda: sf.floquet(Lindbladian(Z(0), [Sm(0)])), "no drive"),
        (lambda: CIRCULAR.matrix(VALUES), "no value is given for t"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()


def test_float_expansion_equals_exact_one():
    exact, rounded = sf.expand(CIRCULAR, 3), sf.expand(CIRCULAR, 3, values=VALUES)
    assert np.allclose(rounded.lindbladian.matrix(), exact.lindbladian.matrix(VALUES), atol=1e-14)


def test_honeycomb_sum_equals_finite_lattice():
    def create_model(lattice):
        bonds = lattice.sum_bonds(lambda i, j: cos(omega * t) * X(*i) * Z(*j))
        return bonds + lattice.sum_sites(lambda i: Z(*i))

    infinite = Lindbladian(create_model(sf.Honeycomb()), [Sm(0, 0)])
    finite = sf.Honeycomb(2, 2)
    jumps = [
        Sm(x, y)
        for x in range(0, finite.shape[0], finite.cell[0])
        for y in range(0, finite.shape[1], finite.cell[1])
    ]
    assert infinite.on(finite) == Lindbladian(create_model(finite), jumps)


def test_projection_keeps_jumps_of_even_and_odd_parity_separate():
    c, d = Fermion(0), Fermion(1)
    positive = [c + 0.5j * d.dagger() + c.dagger() * c * d, c.dagger() * c + (1 + 2j) * c * d]
    model = Lindbladian(c.dagger() * c, [*positive, (-0.1, d + 1j * c), (-0.2, d.dagger() * c)])
    projected = model.project_completely_positive()
    rates, expected = projected.compute_rates(), model.compute_rates()
    assert rates.min() > -1e-12
    np.testing.assert_allclose(rates[rates > 1e-10], expected[expected > 1e-10])
    unchanged = Lindbladian(c.dagger() * c, positive)
    np.testing.assert_allclose(
        unchanged.project_completely_positive().matrix(), unchanged.matrix(), atol=1e-12
    )
