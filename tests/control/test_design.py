"""`design_drive` against closed forms and products of dense exponentials."""

import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.special import j0
from sympy import cos, pi, sin

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.control.deviations import PropagatorDeviation
from symfloq.control.factors import FactorizedPeriod
from symfloq.control.problem import DesignProblem

A, B, Omega, tau, phi, epsilon, delta = sympy.symbols("A B Omega tau phi epsilon delta")
CNOT = np.eye(4)[[0, 1, 3, 2]]


def compute_infidelity(first, second):
    return 1 - abs(np.vdot(first, second) / len(first)) ** 2


def multiply_steps(H, values):
    total = np.eye(H.register.dimension)
    for step in H.subs(values).steps:
        total = (
            expm(-1j * float(step.duration or 1) * step.operator.matrix(None, H.register)) @ total
        )
    return total


def test_jacobian_matches_differences():
    steps = [(A * cos(Omega * t + phi) * X(0) + Z(0) * Y(1), tau), sf.pulse(A * phi * Y(0))]
    H = sf.sequence([*steps, (sin(A) * X(1) + t * Z(1), 0.3)])
    bounds = dict.fromkeys(["A", "Omega", "phi", "tau"], (0, 1))
    problem = DesignProblem(H, X(0) * Z(1) + 0.3 * Y(0), None, bounds, {}, True, 2, "magnus", None)
    period, x = FactorizedPeriod(problem), np.array([0.7, 3, 0.4, 0.5, -0.2])
    model = PropagatorDeviation(problem, period.compute_propagator, period.compute_area)

    def evaluate(x):
        deviation = model.compute_deviation(x[:4], np.exp(x[4]))
        return np.append(deviation.vector, deviation.reference)

    center = model.compute_deviation(x[:4], np.exp(x[4]))
    expected = np.array([(evaluate(x + d) - evaluate(x - d)) / 2e-6 for d in 1e-6 * np.eye(5)]).T
    assert np.allclose(np.vstack([center.jacobian, center.reference_gradient]), expected, 0, 1e-8)


@pytest.mark.parametrize("seed", range(2))
def test_gate_from_piecewise_controls(seed):
    controls, amplitudes = [X(0), Y(0), X(1), Y(1)], sympy.symarray("u", (8, 4))
    H = sf.sequence(
        [
            (Z(0) * Z(1) + sum(u * c for u, c in zip(row, controls, strict=True)), 0.25)
            for row in amplitudes
        ]
    )
    design = sf.design_drive(H, gate=CNOT, free=dict.fromkeys(amplitudes.flat, (-4, 4)), seed=seed)
    assert design.converged and compute_infidelity(multiply_steps(H, design.values), CNOT) < 1e-13
    assert all(abs(value) <= 4 for value in design.values.values())


def test_smooth_drive_with_a_free_frequency():
    H = delta * Z(0) + A * cos(Omega * t + phi) * X(0)
    target = sf.project(sf.floquet(H, {A: 7, phi: 4, Omega: 9, delta: 0.4}).hamiltonian)
    design = sf.design_drive(
        H, target + 7, {A: (0, 12), phi: (0, 2 * pi), Omega: (4, 12)}, {delta: 0.4}
    )
    matrix, period = H.subs(design.values).lambdify([t]), 2 * np.pi / design.values["Omega"]
    solution = solve_ivp(
        lambda s, y: (-1j * matrix(s) @ y.reshape(2, 2)).ravel(),
        (0, period),
        np.eye(2).ravel() + 0j,
        rtol=1e-12,
        atol=1e-13,
    )
    assert design.converged and design.error < 1e-8
    assert np.allclose(
        solution.y[:, -1].reshape(2, 2), expm(-1j * period * target.matrix()), 0, 1e-8
    )


def test_van_vleck_gauge():
    H = delta * Z(0) + A * (cos(20 * t) * X(0) + sin(20 * t) * Y(0))
    design = sf.design_drive(H, 0.2 * Z(0), {A: (0, 5)}, {delta: 0.5}, gauge="van_vleck", starts=2)
    # The rotating frame gives 10 - √((10 - δ)² + A²).
    assert design.values["A"] == pytest.approx(np.sqrt(9.8**2 - 9.5**2), rel=1e-6)


def test_xxz_chain_from_an_ising_chain():
    chain = sf.Chain()
    H = chain.sum(Z(0) * Z(1) + A * Omega * cos(Omega * t) * X(0))
    target = chain.sum(Z(0) * Z(1) + Y(0) * Y(1) / 2)
    design = sf.design_drive(H, target, {A: (0, 0.7)}, {Omega: 1000}, up_to_scale=True)
    assert design.converged and design.lattice == repr(sf.Chain(8))
    assert j0(4 * design.values["A"]) == pytest.approx(1 / 3, abs=1e-3)
    assert design.scale == pytest.approx(2 / 3, abs=1e-3)


def test_free_pulse_angle_on_an_infinite_chain():
    chain = sf.Chain()
    ising, x = (chain.sum(Z(0) * Z(1)), 0.001), chain.sum(A * X(0))
    H = sf.sequence([sf.pulse(x), ising, sf.pulse(-2 * x), ising, sf.pulse(x)])
    target = chain.sum(Z(0) * Z(1) / 4 + 3 * Y(0) * Y(1) / 4)
    design = sf.design_drive(H, target, {A: (0, 0.75)}, starts=2)
    assert design.converged and design.values["A"] == pytest.approx(np.pi / 6, abs=1e-4)


def test_local_frames_give_the_bessel_function():
    chain = sf.Chain()
    H = chain.sum(Z(0) * Z(1) + A * 400 * cos(400 * t) * X(0))
    target = chain.sum(0.9 * Z(0) * Z(1) + 0.1 * Y(0) * Y(1))
    design = sf.design_drive(H, target, {A: (0.05, 0.4)}, order=0, reach=1, tolerance=0.01)
    assert design.converged and "local frames" in design.method
    assert j0(4 * design.values["A"]) == pytest.approx(0.8, abs=1e-3)


def test_unreachable_target_names_the_terms_that_are_left():
    H = sf.sequence([(A * X(0) + Z(0) * Z(1), 0.001), (Z(0) * Z(1), 0.001)])
    design = sf.design_drive(H, Z(0) * Z(1) + 2 * X(0) + 0.5 * Y(1), {A: (0, 3)})
    assert not design.converged and design.values["A"] == pytest.approx(3)
    assert design.remainder == -0.5 * X(0) - 0.5 * Y(1)
    assert design.error == pytest.approx(np.sqrt(0.5 / 5.25), rel=1e-3)
    assert "NOT converged" in repr(design) and "at its bound" in repr(design)


def test_scale_cannot_vanish_or_alias():
    H = sf.sequence([(A * X(0), 1), (B * X(0), 1)])
    assert not sf.design_drive(H, Z(0), {A: (-4, 4), B: (-4, 4)}, up_to_scale=True).converged


def test_composite_pulse_is_robust_to_amplitude_error():
    phases = sympy.symbols("p:3")
    H = sf.sequence([(pi / 2 * (1 + epsilon) * (cos(p) * X(0) + sin(p) * Y(0)), 1) for p in phases])
    design = sf.design_drive(
        H, gate=X(0).matrix(), free=dict.fromkeys(phases, (-pi, pi)), robust=epsilon
    )
    small, large = (
        compute_infidelity(multiply_steps(H, design.values | {"epsilon": e}), X(0).matrix())
        for e in (0.01, 0.02)
    )
    assert design.converged and large / small == pytest.approx(16, rel=0.01)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_decoupling_on_a_complete_graph_gives_wahuha(unit):
    J, graph = sympy.IndexedBase("J"), sf.CompleteGraph()
    dipolar = graph.sum(J[0, 1] * (2 * Z(0) * Z(1) - X(0) * X(1) - Y(0) * Y(1)))
    x, y, step = graph.sum(pi / 4 * X(0)), graph.sum(pi / 4 * Y(0)), 1e-3 / unit
    delays = [step, A * step, B * step, A * step, step]
    pulses = [[sf.pulse(x)], [sf.pulse(-y)], [sf.pulse(y)], [sf.pulse(-x)], []]
    H = sf.sequence(
        [entry for d, p in zip(delays, pulses, strict=True) for entry in [(dipolar, d), *p]]
    )
    couplings = unit * np.random.default_rng(0).uniform(0.5, 1, (4, 4))
    design = sf.design_drive(
        H, 0, {A: (0.2, 3), B: (0.2, 3)}, {J: couplings + couplings.T}, order=1
    )
    assert design.converged and design.error < 1e-3
    assert [design.values[name] for name in "AB"] == pytest.approx([1, 2], abs=1e-6)


def test_large_lattice_is_verified_on_a_state():
    chain = sf.Chain()
    H = sf.sequence([(chain.sum(Z(0) * Z(1)), 0.001), (chain.sum(A * X(0)), 0.001)])
    arguments = H, chain.sum(Z(0) * Z(1) / 2 + X(0)), {A: (0, 5)}
    dense, typical = (sf.design_drive(*arguments, order=1, sites=sf.Chain(n)) for n in (6, 11))
    assert dense.values["A"] == pytest.approx(2, abs=1e-3)
    assert typical.error == pytest.approx(dense.error, rel=0.1) and dense.error > 1e-4


def test_design_is_saved_and_plotted(tmp_path):
    design = sf.design_drive(sf.sequence([(A * X(0) + Z(0), 0.1)]), X(0), {A: (0, 2)})
    sf.save(design, tmp_path / "design.json")
    loaded = sf.load(tmp_path / "design.json")
    assert repr(loaded) == repr(design) and loaded.remainder == design.remainder
    assert len(sf.plot(design).axes) == 2


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"free": {"C": (0, 1)}}, "unknown parameter C"),
        ({"free": {A: (2, 1)}}, "lower bound of A"),
        ({"free": {A: 3}}, "pair"),
        ({"free": {A: (0, np.inf)}}, "finite"),
        ({"free": {}}, "free must map"),
        ({"values": {}}, "no value is given for tau"),
        ({"free": {A: (0, 1), tau: (-1, 1)}}, "negative"),
        ({"target": sf.Sp(0)}, "Hermitian"),
        ({"target": A * X(0)}, "must not depend on A"),
        ({"target": sf.Chain().sum(X(0))}, "finite"),
        ({"target": np.eye(2)}, "gate="),
        ({"target": None, "gate": np.ones((2, 2))}, "not unitary"),
        ({"target": 0, "up_to_scale": True}, "not zero"),
        ({"robust": A}, "both free and robust"),
        ({"reach": 2}, "infinite lattice"),
        ({"hamiltonian": A * X(0) + tau * Z(0)}, "no drive"),
    ],
)
def test_bad_input_is_named(changes, message):
    H = sf.sequence([(A * X(0), tau)])
    with pytest.raises(sf.InputError, match=message):
        sf.design_drive(
            **{"hamiltonian": H, "target": X(0), "free": {A: (0, 2)}, "values": {tau: 1}} | changes
        )


def test_negative_multiple_is_not_reached_through_an_alias():
    design = sf.design_drive(
        sf.sequence([(-A * Z(0), 1)]), Z(0), {A: (0.05, 0.2)}, up_to_scale=True
    )
    assert not design.converged


@pytest.mark.parametrize("seed", range(3))
def test_design_is_on_the_branch_of_floquet_if_the_bounds_allow(seed):
    H = sf.sequence([(A * X(0), 1)])
    design = sf.design_drive(H, 0.3 * X(0), {A: (0, 10)}, seed=seed)
    assert design.values["A"] == pytest.approx(0.3)
    design = sf.design_drive(H, X(0), {A: (5, 10)}, seed=seed, up_to_scale=True)
    assert design.scale == pytest.approx(design.values["A"])
