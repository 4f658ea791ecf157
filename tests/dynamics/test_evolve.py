"""`evolve_state` against SciPy's integrators and exponentials of Kronecker matrices."""

import numpy as np
import pytest
import scipy.sparse as sparse
import sympy
from dense_oracle import Omega, create_random_drive
from hypothesis import given, settings, strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.sparse.linalg import expm_multiply

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.evolution.states import propagators

PAULIS = {X: [[0, 1], [1, 0]], Y: [[0, -1j], [1j, 0]], Z: [[1, 0], [0, -1]]}


@pytest.fixture(params=["automatic", "matrix-free"])
def each_propagator(request, monkeypatch):
    """Small systems are dense by default."""
    if request.param == "matrix-free":
        monkeypatch.setattr(propagators, "prefers_dense", lambda *_: False)


def build_pair(size, terms):
    """Return the operator and the sparse matrix of triples (weight, axes, sites)."""
    operator, matrix = 0 * Z(size - 1), 0
    for weight, axes, sites in terms:
        word, product = weight, weight
        for axis, site in zip(axes, sites, strict=True):
            left, right = sparse.eye_array(2**site), sparse.eye_array(2 ** (size - site - 1))
            factor = sparse.kron(sparse.kron(left, np.array(PAULIS[axis])), right, "csr")
            word, product = (
                word * axis(site),
                factor * product if np.isscalar(product) else product @ factor,
            )
        operator, matrix = operator + word, matrix + product
    return operator, matrix


def build_chain(size, words, seed=None, offsets=(0, 1)):
    rng = np.random.default_rng(seed)
    return build_pair(
        size,
        [
            (
                weight * (1 if seed is None else round(rng.uniform(0.5, 1), 2)),
                axes,
                [(i + k) % size for k in offsets[: len(axes)]],
            )
            for i in range(size)
            for weight, *axes in words
        ],
    )


def create_state(dimension, seed=0):
    vector = np.random.default_rng(seed).normal(size=2 * dimension).view(complex)
    return vector / np.linalg.norm(vector)


def integrate(apply, state, times, **options):
    span, tolerances = (0, times[-1]), {"rtol": 1e-12, "atol": 1e-14}
    solution = solve_ivp(
        lambda s, y: -1j * apply(s, y), span, state + 0j, "DOP853", times, **tolerances, **options
    )
    return solution.y.T


def get_distance(result, expected):
    return np.linalg.norm(result.final_state.values - expected)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(0.5, 30), st.integers(3, 10), st.integers(1, 4))
def test_error_is_within_estimate_and_tolerance(seed, frequency, digits, harmonics):
    H = create_random_drive(seed, 7, harmonics).subs({Omega: frequency})
    matrix, state = (
        H.lambdify([t]),
        create_state(128, seed) if seed % 2 else np.eye(128)[seed % 128],
    )
    expected = integrate(lambda s, y: matrix(s) @ y, state, [0.2, 0.7])[-1]
    result = sf.evolve_state(H, state, [0.2, 0.7], tolerance=10.0**-digits, sites=7)
    assert get_distance(result, expected) - 3e-12 < 1.5 * result.error[-1] < 1.5 * 10.0**-digits


def test_observables_entropy_and_return_probability(each_propagator):
    (static, A), (drive, B) = (
        build_chain(5, [(1, Z, Z), (0.7, Y, X), (0.5, Y)], 1),
        build_chain(5, [(1, X)], 2),
    )
    times, state, g = np.array([0, 0.1, 0.1, 0.9, 2.3]), create_state(32), sympy.Symbol("g")
    states = integrate(lambda s, y: A @ y + 1.5 * np.sin(7 * s) * (B @ y), state, np.unique(times))[
        [0, 1, 1, 2, 3]
    ]
    ladder, L = build_pair(5, [(1, [X], [2]), (1j, [Y, Z], [2, 4])])
    observables = {"ladder": ladder, "power": g * sympy.cos(t) * drive, "z": [Z(0), Z(1)]}
    result = sf.evolve_state(
        static + 1.5 * sympy.sin(7 * t) * drive,
        3 * state,
        times,
        {g: 2},
        observables,
        entropy=[0, 1],
        store_states=True,
    )
    expect = lambda matrix: np.einsum("ti,it->t", states.conj(), matrix @ states.T)  # noqa: E731
    assert np.allclose(result.states, states, 0, 1e-8)
    assert np.allclose(result.ladder, expect(L), 0, 1e-8)
    assert np.allclose(result.power, 2 * np.cos(times) * expect(B), 0, 1e-7)
    assert np.allclose(result.z[:, 1], expect(build_pair(5, [(1, [Z], [1])])[1]), 0, 1e-8)
    assert result.z.dtype == float
    assert np.allclose(result.return_probability, abs(states @ state.conj()) ** 2)
    weights = np.linalg.svdvals(states.reshape(-1, 4, 8)) ** 2
    assert np.allclose(result.entropy, -(weights * np.log(weights)).sum(axis=1))


CENTER = sympy.Rational(13, 10)


@pytest.mark.parametrize(
    "amplitude, area",
    [
        (sympy.exp(-(((t - CENTER) * 10**5) ** 2)) * 10**5, np.sqrt(np.pi)),
        (10**4 * sympy.Heaviside(t - 1) * sympy.Heaviside(1 + sympy.Rational(1, 10**4) - t), 1),
        (sympy.Min(t, 1) + sympy.Abs(t - 2), 2.5 + 2.5),
        (sympy.Piecewise((2, t < CENTER), (t, True)), 2.6 + (9 - 1.69) / 2),
        (sympy.Mod(t, 2), 2.5),
        (
            sympy.cos(t) + sympy.cos(sympy.sqrt(2) * 9 * t),
            np.sin(3) + np.sin(27 * 2**0.5) / 9 / 2**0.5,
        ),
        (sympy.sign(sympy.cos(sympy.pi * 4 * t / 5)), -0.25 + 1 - 0.25),
        (
            sympy.exp(-(sympy.sin(sympy.pi * t) ** 2) * 10**8) * 10**4,
            3 / np.sqrt(np.pi) * (1 + 2.5e-9),
        ),
    ],
)
def test_no_pulse_or_jump_is_stepped_over(amplitude, area, each_propagator):
    result = sf.evolve_state(amplitude * X(0) * X(1), "00", [3])
    assert get_distance(result, [np.cos(area), 0, 0, -1j * np.sin(area)]) < 1e-8


@pytest.mark.parametrize("size", [4, 12])
def test_sequence_with_gates_phases_and_pulses(size, each_propagator):
    ising, A = build_chain(size, [(1, Z, Z), (0.4, Z)], 1, (0, 2))
    kick, B = build_chain(size, [(1, X), (0.3, Y)], 2)
    dimers, C = build_pair(
        size, [(0.3 + i / 7, [X, Y], [i, (i + 1) % size]) for i in range(1, size, 2)]
    )
    H = sf.sequence([sf.pulse(kick), (ising + 3, 0.4), (dimers + kick / 2, 0.1), sf.pulse(dimers)])
    state, expected = create_state(2**size), []
    generators = [B, 0.3 * A, 0.1 * A, 0.1 * (C + B / 2), C] * 2
    for generator, phase in zip(generators, [0, 0.9, 0.3, 0, 0] * 2, strict=True):
        expected.append(
            np.exp(-1j * phase) * expm_multiply(-1j * generator, (expected or [state])[-1])
        )
    result = sf.evolve_state(H, state, [0, 0.3, 0.5, 0.9, 1], store_states=True)
    assert np.allclose(result.states, [state, *(expected[k] for k in (1, 4, 7, 9))], 0, 1e-9)
    resumed = sf.evolve_state(H, result.states[1].values, periods=[2], start_time=0.3)
    assert get_distance(resumed, expected[-1]) < 1e-8


def test_long_static_evolution():
    H, matrix = build_chain(9, [(1, Z, Z), (0.7, Y, X), (0.5, Y), (0.3, X)], 3)
    state = create_state(512)
    result = sf.evolve_state(H, state, [1, 40])
    assert (
        get_distance(result, expm(-40j * matrix.toarray()) @ state)
        < result.error[-1] + 1e-12
        < 1e-8
    )


def test_million_periods_of_a_qubit():
    H = Z(0) / 2 + 0.3 * (sympy.cos(1.2 * t) * X(0) + sympy.sin(1.2 * t) * Y(0))
    time = 10**6 * 2 * np.pi / 1.2 + 0.4
    result, rabi = sf.evolve_state(H, "0", [time]), np.hypot(0.1, 0.3)
    assert result.return_probability[0] == pytest.approx(
        1 - 0.9 * np.sin(rabi * time) ** 2, abs=1e-6
    )


@pytest.mark.parametrize("seed", range(3))
def test_mixed_sites_in_their_charge_sector(seed, each_propagator):
    rng = np.random.default_rng(seed)
    c, b = (
        [sf.Fermion(i, flavor=f) for i in (0, 2, 4) for f in ("down", "up")],
        [sf.Boson(1), sf.Boson(3)],
    )
    draw = lambda: complex(*rng.uniform(-1, 1, 2).round(2))  # noqa: E731
    hopping = sum(
        draw() * c[i].dagger() * c[j]
        for i in range(6)
        for j in range(i)
        if (i - j) % 2 == 0 or seed
    )
    drive = draw() * b[0].dagger() * b[1] * (1 + c[0].dagger() * c[0]) + (seed == 2) * c[1] * c[4]
    H = hopping + sympy.cos(3 * t) * drive
    H = (H + H.dagger()).truncate_bosons(3)
    state, matrix = (
        np.eye(576)[np.ravel_multi_index((1, 2, 3, 0, 2), (4, 3, 4, 3, 4))],
        H.lambdify([t]),
    )
    A, B = sparse.csr_array(matrix(np.pi / 6)), sparse.csr_array(matrix(0) - matrix(np.pi / 6))
    expected = integrate(lambda s, y: A @ y + np.cos(3 * s) * (B @ y), state, [2.5])[0]
    result = sf.evolve_state(H, "1,2,3,0,2", [2.5], observables={"b": b[0]})
    assert get_distance(result, expected) < 1e-8
    assert result.attrs["dimension"] == [9 * 3, 15 * 3, 32 * 3][seed] and not result.b.any()
    top = (abs(expected.reshape(4, 3, 4, 3, 4)) ** 2).sum((0, 2, 4))
    assert result.truncation[0] == pytest.approx(max(top[2].sum(), top[:, 2].sum()), abs=1e-8)


def test_fermion_pulses_are_gates_with_their_signs():
    c = [sf.Fermion(i) for i in range(13)]
    kick = sum(
        (0.3 + 0.1j * i) * c[i].dagger() * c[i + 2] + 0.2 * c[i] * c[i + 2]
        for i in (0, 1, 4, 5, 8, 9)
    )
    kick = kick + kick.dagger() + 0 * c[12]
    state = create_state(2**13)
    result = sf.evolve_state(kick, state, [1.3])
    assert get_distance(result, expm_multiply(-1.3j * kick.sparse(), state)) < 1e-9


@pytest.mark.parametrize("momentum", [0, 3])
def test_momentum_sector(momentum):
    size = 13
    (static, A), (drive, B) = (
        build_chain(size, [(1, Z, Z), (0.6, Z), (0.4, Y)]),
        build_chain(size, [(1, X)]),
    )
    state = np.zeros(2**size, complex)
    state[1 << np.arange(size)] = np.exp(2j * np.pi * momentum * np.arange(size) / size) / size**0.5
    result = sf.evolve_state(
        static + sympy.cos(9 * t) * drive, state, [0.3], observables={"z": Z(0)}
    )
    expected = integrate(lambda s, y: A @ y + np.cos(9 * s) * (B @ y), state, [0.3])[0]
    assert get_distance(result, expected) < 1e-8
    assert result.attrs["dimension"] == {0: 380, 3: 630}[momentum]
    assert result.z[0] == pytest.approx(1 - 2 * np.linalg.norm(expected[2 ** (size - 1) :]) ** 2)


def test_fermion_ring_in_its_momentum_sector():
    H = sf.models.hubbard(8).subs(dict.fromkeys(sf.models.hubbard(8).parameters, 0.7))
    result = sf.evolve_state(H, "12121212", [0.5])
    state = np.zeros(4**8)
    state[int("12121212", 4)] = 1
    assert get_distance(result, expm_multiply(-0.5j * H.sparse(), state)) < 1e-8
    assert result.attrs["dimension"] < 4900 / 8


def test_one_magnon_on_forty_sites():
    H = sf.Chain(40, periodic=False).sum(X(0) * X(1) + Y(0) * Y(1))
    result = sf.evolve_state(H, "1" + "0" * 39, [2.0], observables={"z": Z(7)})
    expected = expm(-4j * (np.eye(40, k=1) + np.eye(40, k=-1)))[0]
    assert result.basis_state.values.tolist() == [2**k for k in range(40)]
    assert get_distance(result, expected[::-1]) < 1e-8
    assert result.z[0] == pytest.approx(1 - 2 * abs(expected[7]) ** 2)


def test_threads_give_the_same_state(monkeypatch):
    H = create_random_drive(5, 15, 1).subs({Omega: 20})
    states = []
    for count in (1, 2):
        monkeypatch.setattr("symfloq.evolution.states.space.get_thread_count", lambda n=count: n)
        states.append(sf.evolve_state(H, "0" * 15, [0.05], sites=15).final_state)
    assert np.allclose(*states, 0, 1e-13)


@pytest.mark.parametrize("gauge", ["magnus", "van_vleck"])
@pytest.mark.parametrize("kind", ["smooth", "tones", "steps", "toggling"])
def test_expansion_converges_at_its_order(kind, gauge, each_propagator):
    A, B, T = (
        0.7 * Z(0) * Z(1) + 0.4 * Y(1) * X(2) + 0.3 * Z(2),
        X(0) + 0.6 * Y(1),
        sympy.Symbol("T", positive=True),
    )
    w = sympy.Symbol("w", positive=True)
    H = {
        "smooth": A + sympy.sin(2 * sympy.pi * t / T + 1) * B,
        "tones": A + sympy.sin(2 * sympy.pi * t / T) * B + sympy.cos(w * t) * Z(0),
        "steps": sf.sequence([sf.pulse(T * B), (A, T / 3), (B, 2 * T / 3), sf.pulse(T * Z(0))]),
        "toggling": sf.sequence([(A, T / 3), sf.pulse(sympy.pi / 2 * X(1)), (A + B, 2 * T / 3)]),
    }[kind]
    errors = []
    for period in (0.1, 0.05):
        values = {T: period} | ({w: 10.3 / period} if kind == "tones" else {})
        times = period * np.array([0, 1 / 3, 0.6, 1, 2, 0.2 / period + 1.3, 0.2 / period + 2])
        sources = [H, sf.expand(H, 2, gauge)]
        result = sf.evolve_state(
            sources,
            create_state(8),
            times,
            values,
            tolerance=1e-11,
            store_states=True,
        )
        errors.append(np.linalg.norm(result.states[0] - result.states[1], axis=1).max())
    assert result.source.values.tolist() == ["exact", "order 2"]
    assert errors[0] < 3e-3 and 5 < errors[0] / errors[1] < 12


@pytest.mark.parametrize("start_time", [0.004, 0.01, 0.02, 0.04, 0.05])
def test_toggling_frame_is_entered_at_start_time(start_time, each_propagator):
    period = sympy.Rational(1, 50)
    first, second = 0.7 * Z(0) * Z(1) + 0.3 * Y(1), Z(0) + 0.4 * X(0) * X(1)
    H = sf.sequence([(first, period / 3), sf.pulse(sympy.pi / 2 * X(1)), (second, 2 * period / 3)])
    sources, state = [H, sf.expand(H, 2)], create_state(4)
    result = sf.evolve_state(sources, state, [0.09], start_time=start_time)
    assert np.linalg.norm(result.final_state[0] - result.final_state[1]) < 1e-5


def test_infinite_expansion_on_a_ring():
    H = sf.Chain().sum(Z(0) * Z(1) + 0.5 * Z(0) + 2 * sympy.cos(Omega * t) * X(0))
    options = {"periods": 3, "values": {Omega: 40}, "sites": sf.Chain(12)}
    options["observables"] = {"x": sf.Chain().sum(X(0))}
    result = sf.evolve_state([H, *(sf.expand(H, n) for n in (0, 2, 4))], "01" * 6, **options)
    errors = [np.linalg.norm(state - result.final_state[0]) for state in result.final_state[1:]]
    assert errors[0] > 30 * errors[1] > 900 * errors[2]
    assert np.allclose(result.time, np.arange(4) * np.pi / 20)


def test_exact_frame_follows_the_drive():
    H, times = create_random_drive(2, 3, 1), [0.1, 1.7, 9]
    exact = sf.evolve_state(H, "010", times, {Omega: 9}, {"z": Z(1)})
    framed = sf.evolve_state(
        sf.floquet(H, {Omega: 9}, "van_vleck"), "010", times, None, {"z": Z(1)}
    )
    assert np.allclose(exact.z, framed.z) and get_distance(framed, exact.final_state.values) < 1e-10


def test_check_on_a_typical_state_matches_dense_root_mean_square(monkeypatch):
    H = create_random_drive(1, 8, 1) + 5
    expansion, values = sf.expand(H, 2), {Omega: 40}
    monkeypatch.setattr("symfloq.expansion.propagator_check._MAX_DENSE_DIMENSION", 64)
    check, frame = expansion.check(values), sf.floquet(H, values)
    assert check.is_typical and "random state" in repr(check)
    for order, error in enumerate(check.errors):
        predicted = expm(
            -1j * frame.period * expansion.to_order(order).hamiltonian.matrix(values, 8)
        )
        expected = np.linalg.norm(predicted - frame.propagator) / 16 / frame.period
        assert error == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_samples_are_stacked_saved_and_plotted(n_jobs, tmp_path):
    h = sympy.Symbol("h")
    result = sf.evolve_state(
        h * X(0), ["0", [0, 1j]], [0, 1], [{h: 0.3}, {h: 0.5}], {"z": Z(0)}, n_jobs=n_jobs
    )
    assert np.allclose(result.z, [[1, np.cos(0.6)], [-1, -np.cos(1)]])
    sf.save(result, tmp_path / "run.nc")
    assert sf.load(tmp_path / "run.nc").equals(result)


def test_stroboscopic_samples_of_different_periods():
    H = sympy.cos(Omega * t) * X(0) + Z(0)
    result = sf.evolve_state(H, "0", periods=2, values=[{Omega: 4}, {Omega: 8}])
    assert np.allclose(result.sample_time, np.pi * np.outer([1 / 2, 1 / 4], range(3)))


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"state": [1, 0, 0]}, "3 amplitudes, but 2 spins have 4"),
        ({"state": np.zeros(4)}, "norm 0"),
        ({"state": [np.nan, 0, 0, 0]}, "norm nan"),
        ({"state": "010"}, "3 basis indices"),
        ({"state": "02"}, "index 2 at position 1"),
        ({"state": "ud"}, "basis indices such as"),
        ({"state": np.eye(4)}, "as a list"),
        ({"times": [0, 2, 1]}, "sorted in ascending order, but 1 follows 2"),
        ({"times": [-1, 1]}, "before start_time"),
        ({"times": []}, "empty"),
        ({"times": None}, "either times"),
        ({"times": None, "periods": 3}, "no period"),
        ({"tolerance": 0}, "tolerance must"),
        ({"observables": {"time": Z(0)}}, "cannot name"),
        ({"observables": {"m": Z(5)}}, "observable 'm'.*site 5"),
        ({"observables": [Z(0)]}, "must map names"),
        ({"hamiltonian": sf.Sp(1) * sympy.exp(-t)}, "Hermitian"),
        ({"hamiltonian": [X(1)] * 2, "state": ["00"] * 3}, "2 in hamiltonian, 3 in state"),
        ({"hamiltonian": sf.Lindbladian(X(1), [Z(0)])}, "density matrix"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(sf.InputError, match=message):
        sf.evolve_state(**{"hamiltonian": X(0) * Y(1), "state": "00", "times": [1]} | changes)


@pytest.mark.parametrize(
    "size, time, message", [(40, 1, "GiB"), (70, 1, "limit"), (12, 1e12, "limit")]
)
def test_too_large_is_refused(size, time, message):
    H = sf.Chain(size).sum(Z(0) * Z(1) + X(0) + Z(0))
    with pytest.raises(sf.TooLargeError, match=message):
        sf.evolve_state(H, "0" * size, [time])
