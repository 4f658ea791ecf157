"""`sites` and `values` mean the same in every job."""

import numpy as np
import pytest
import sympy
from scipy.linalg import expm

import symfloq as sf
from symfloq import X, Y, Z, t

A, N, Omega = sympy.symbols("A N Omega")
J, h = sympy.IndexedBase("J"), sympy.IndexedBase("h")
DRIVE = A * sympy.cos(Omega * t) * X(0)
VALUES, PERIOD = {A: 0.9, Omega: 25}, 2 * np.pi / 25
COUPLINGS = {J: np.triu([[0, 0.5, -0.3], [0, 0, 0.8], [0, 0, 0]]), "h": [0.2, 0.5, -0.4]}
GRAPH = sf.CompleteGraph()
MODELS = {
    "chain": (sf.Chain().sum(Z(0) * Z(1) + 0.3 * X(0) * Y(1) + DRIVE), sf.Chain(3), {}),
    "couplings": (
        GRAPH.sum(J[0, 1] * Z(0) * Z(1) + h[0] * Y(0) + DRIVE),
        sf.CompleteGraph(3),
        COUPLINGS,
    ),
    "uniform": (GRAPH.sum(Z(0) * Z(1) / N + 0.4 * Y(0) + DRIVE), sf.CompleteGraph(3), {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_count_puts_an_infinite_sum_on_its_lattice_in_every_job(name):
    H, lattice, couplings = MODELS[name]
    values, finite, expansion = VALUES | couplings, H.on(lattice), sf.expand(H, 2)
    exact = sf.floquet(finite, values)
    assert np.allclose(sf.floquet(H, values, sites=3).propagator, exact.propagator)
    assert np.allclose(sf.learn(H, values, sites=3).propagator, exact.propagator)

    check = expansion.check(values, 3)
    assert check.lattice == repr(lattice) and check.errors[2] < check.errors[0] / 10
    assert np.allclose(expansion.compare_exact(values, 3).exact_hamiltonian, exact.hamiltonian)

    run = sf.evolve_state([H, expansion], "010", [PERIOD], values, {"E": H}, sites=3)
    expected = exact.propagator[:, 0b010]
    assert np.allclose(run.final_state[0], expected)
    assert np.allclose(run.final_state[1], expected, atol=2e-3)
    assert np.isclose(run.E[0, 0], np.vdot(expected, finite.matrix(values | {t: 0}) @ expected))

    fixed = {Omega: 25} | couplings
    sweep = sf.sweep_quasienergies(H, {A: [0.8, 0.9]}, fixed, sites=3)
    assert np.allclose(np.sort(sweep.folded_quasienergy[-1]), exact.quasienergies)


@pytest.mark.parametrize("name", ["couplings", "uniform"])
def test_design_on_a_complete_graph_gives_values_for_floquet(name):
    H, lattice, couplings = MODELS[name]
    target = sf.expand(H, 2).hamiltonian.subs(VALUES)
    design = sf.design_drive(H, target, {A: (0.5, 2)}, {Omega: 25} | couplings, sites=3, starts=2)
    assert design.converged and design.values["A"] == pytest.approx(0.9, abs=0.01)
    expected = expm(-1j * PERIOD * target.on(lattice).matrix(couplings))
    assert np.allclose(sf.floquet(H, design.values, sites=3).propagator, expected, atol=1e-3)


def test_missing_size_is_named():
    H = MODELS["uniform"][0]
    with pytest.raises(sf.InputError, match="depends on N"):
        sf.design_drive(H, GRAPH.sum(Y(0)), {A: (0, 1)}, {Omega: 25})
    with pytest.raises(sf.InputError, match=r"CompleteGraph\(5\)"):
        sf.evolve_state(H, "000", [1], VALUES)
    with pytest.raises(sf.InputError, match="shape of the plane"):
        sf.floquet(sf.Square().sum(A * sympy.cos(Omega * t) * X(0, 0)), VALUES, sites=4)


def test_count_adds_idle_sites_to_a_design():
    gate = np.kron(expm(-0.4j * X(0).matrix()), np.eye(2))
    design = sf.design_drive(sf.sequence([(A * X(0), 1)]), free={A: (0, 1)}, gate=gate, sites=2)
    assert design.values["A"] == pytest.approx(0.4)


def test_samples_share_values_that_only_some_of_them_have():
    H = 0.7 * X(0) * Y(1) + Z(0) + DRIVE
    frame = sf.floquet(H, VALUES)
    run = sf.evolve_state([H, frame, H.subs({A: 0})], "01", [0.7], VALUES)
    assert np.allclose(run.final_state[0], run.final_state[1])
    assert np.allclose(run.final_state[2], expm(-0.7j * H.subs({A: 0}).matrix())[:, 1])
    with pytest.raises(sf.InputError, match="holds the values"):
        sf.evolve_state(frame, "01", [0.7], {A: 2})


def test_local_frame_refuses_other_values():
    frame = sf.learn(sf.Chain().sum(Z(0) + DRIVE), VALUES, reach=0)
    run = sf.evolve_state(frame, "00", [0], None, {"m": A * Z(0)}, sites=2)
    assert run.m.item() == pytest.approx(0.9)
    with pytest.raises(sf.InputError, match=r"learned at A = 0\.9, but values has 2"):
        sf.evolve_state(frame, "00", [1], {A: 2}, sites=2)


def test_lindbladian_takes_a_count():
    chain = sf.Lindbladian(MODELS["chain"][0], [0.3 * sf.Sm(0)])
    expected = sf.floquet(chain.on(sf.Chain(2)), VALUES).propagator
    assert np.allclose(sf.floquet(chain, VALUES, sites=2).propagator, expected)


@pytest.mark.parametrize("names", [["source"], ["m", "m_0"]])
def test_observable_cannot_take_the_name_of_a_coordinate(names):
    with pytest.raises(sf.InputError, match=f"'{names[-1]}' cannot name an observable"):
        sf.evolve_state(X(0), "0", [1], None, {name: [Z(0), X(0)] for name in names})


@pytest.mark.parametrize(
    ("H", "target", "options", "message"),
    [
        (MODELS["chain"][0], sf.Square().sum(Z(0, 0)), {}, "sites of a chain"),
        (MODELS["chain"][0], 0, {"sites": sf.Chain()}, "sites must be a count or a finite"),
        (DRIVE, 0, {"robust": 3}, "robust must be a list"),
        (sf.sequence([(A * Omega, 1)]), X(0), {}, "multiple of the identity"),
    ],
)
def test_design_names_an_invalid_argument(H, target, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.design_drive(H, target, {A: (0, 1)}, {Omega: 25}, **options)


def test_heating_and_learning_on_a_complete_graph_need_its_size():
    H, lattice, couplings = MODELS["couplings"]
    values = {A: 0.9, Omega: 2} | couplings
    expected = sf.compute_heating_rate(H.on(lattice), values, 1, broadening=0.9).rate
    assert sf.compute_heating_rate(H, values, 1, broadening=0.9, sites=3).rate == expected
    for call in (sf.compute_heating_rate, lambda *arguments: sf.learn(*arguments, reach=1)):
        with pytest.raises(sf.InputError, match="Give it a number of sites"):
            call(H, values)


def test_sweep_of_an_expansion_takes_a_count():
    expansion = sf.expand(MODELS["chain"][0], 0)
    first, second = (sf.sweep(expansion, {A: [1]}, {Omega: 25}, sites=x) for x in (4, sf.Chain(4)))
    assert np.allclose(first.energy, second.energy)
