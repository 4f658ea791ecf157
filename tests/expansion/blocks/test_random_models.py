"""Error slopes of complex, asymmetric models against dense matrices."""

import numpy as np
import pytest
import sympy
from scipy.linalg import expm

import symfloq as sf
from symfloq import Boson, Fermion, Z, t

g = sympy.Symbol("g")
ORDER, LEVELS, LOW_LEVELS = 3, 9, 2


def get_number(mode):
    return mode.dagger() * mode


def list_qudit_operators(site):
    lowering = [sf.Transition(site, ket=k, bra=b) for k, b in ((0, 1), (1, 2), (0, 2))]
    return [sf.Transition(site, ket=k, bra=k) for k in (1, 2)], lowering


SITES = {
    "qubit": lambda i: ([Z(i)], [sf.Sm(i), Z(i)]),
    "spin": lambda i: ([sf.Sz(i, spin=1.5), sf.Sz(i, spin=1.5) ** 2], [sf.Sm(i, spin=1.5)]),
    "qudit": list_qudit_operators,
    "harmonic": lambda i: ([get_number(Boson(i))], [Boson(i), get_number(Boson(i))]),
    "kerr": lambda i: (
        [get_number(Boson(i)), get_number(Boson(i)) ** 2],
        [Boson(i), Boson(i) ** 2],
    ),
    "fermion": lambda i: ([get_number(Fermion(i))], [Fermion(i)]),
    "flavors": lambda i: (
        [get_number(Fermion(i, flavor=f)) for f in "ab"],
        [Fermion(i, flavor=f) for f in "ab"],
    ),
}
MODELS = [
    ("qubit", "qubit", "qubit"),
    ("spin", "qubit"),
    ("qudit", "harmonic"),
    ("kerr", "qubit"),
    ("kerr", "harmonic"),
    ("fermion", "qubit", "flavors"),
    ("fermion", "kerr", "fermion"),
]


def build_model(kinds, seed):
    """Return H0, with interactions, V and a non-Hermitian operator."""
    rng = np.random.default_rng(seed)
    diagonals, ladders = zip(*(SITES[kind](i) for i, kind in enumerate(kinds)), strict=True)

    def draw(operators):
        return operators[rng.integers(len(operators))]

    def draw_weight():
        return complex(*np.round(rng.uniform(-1, 1, 2), 2))

    unperturbed = sum(rng.uniform(1, 3) * term for terms in diagonals for term in terms)
    unperturbed += rng.uniform(0.2, 0.4) * diagonals[0][0] * diagonals[-1][0]
    half = draw_weight() * ladders[0][0] * ladders[-1][0].dagger() + draw_weight() * ladders[1][0]
    half += draw_weight() * draw(ladders[0]) * draw(ladders[1])
    return unperturbed, g * (half + half.dagger()), ladders[0][0] + 1j * diagonals[-1][0]


def get_low_block(matrix, kinds, register):
    levels = [LOW_LEVELS if k in ("kerr", "harmonic") else None for k in kinds]
    states = np.arange(len(matrix)).reshape(register.dims)[tuple(map(slice, levels))].ravel()
    return matrix[np.ix_(states, states)]


def compute_slope(compute_error, coupling=2e-3):
    return np.log2(compute_error(coupling) / compute_error(coupling / 2))


@pytest.mark.parametrize("kinds", MODELS, ids="-".join)
def test_generator_maps_the_model_and_an_operator_to_their_series(kinds):
    unperturbed, perturbation, operator = build_model(kinds, seed=len("".join(kinds)))
    result = sf.block_diagonalize(unperturbed, perturbation, ORDER)
    model = unperturbed + perturbation
    register = model.truncate_bosons(LEVELS).register

    def compute_error(source, image, coupling):
        def build(part):
            return part.matrix({g: coupling} if part.parameters else {}, sites=register)

        unitary = expm(1j * build(result.generator))
        difference = unitary @ build(source) @ unitary.conj().T - build(image)
        return np.linalg.norm(get_low_block(difference, kinds, register))

    pairs = (model, result.hamiltonian), (operator, result.transform_operator(operator))
    for source, image in pairs:
        assert compute_slope(lambda x: compute_error(source, image, x)) == pytest.approx(4, abs=0.1)  # noqa: B023
    assert result.hamiltonian * unperturbed == unperturbed * result.hamiltonian
    assert result.hamiltonian.is_hermitian
    assert result.generator.is_hermitian


@pytest.mark.parametrize("kinds", [("qubit", "qubit"), ("kerr", "qubit"), ("flavors", "fermion")])
def test_driven_model_with_two_tones_follows_its_frame(kinds):
    unperturbed, perturbation, _ = build_model(kinds, seed=3)
    perturbation *= sympy.cos(0.731 * t + 0.4) + sympy.sin(sympy.sqrt(2) * t) / 2
    result = sf.block_diagonalize(unperturbed, perturbation, 2)
    model = unperturbed + perturbation
    register = model.truncate_bosons(LEVELS).register
    assert result.hamiltonian.is_static

    def compute_error(coupling, step=1e-4):
        def build(part, time=0.9):
            return part.matrix({g: coupling, t: time}, boson_levels=LEVELS)

        before, unitary, after = (
            expm(1j * build(result.generator, 0.9 + k * step)) for k in (-1, 0, 1)
        )
        dressed = (unitary @ build(model) + 1j * (after - before) / (2 * step)) @ unitary.conj().T
        return np.linalg.norm(get_low_block(dressed - build(result.hamiltonian), kinds, register))

    assert compute_slope(compute_error, 4e-3) == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_integer_energies_with_many_resonances_give_a_valid_frame(seed):
    rng = np.random.default_rng(seed)
    a, b = Boson(0), Boson(1)
    m, n = get_number(a), get_number(b)
    weights = rng.integers(-2, 3, 5).tolist()
    unperturbed = sum(w * x for w, x in zip(weights, (m, n, m * m, m * n, n * Z(2)), strict=True))
    half = (0.6 + 0.3j) * a.dagger() * b + (0.2 - 0.7j) * [a, a * m, a * sf.Sp(2), b * b][seed]
    model = unperturbed + g * (half + half.dagger())
    result = sf.block_diagonalize(unperturbed, model - unperturbed, 2)
    register = model.truncate_bosons(7).register

    def compute_error(coupling):
        generator, exact, effective, diagonal = (
            part.matrix({g: coupling} if part.parameters else {}, sites=register)
            for part in (result.generator, model, result.hamiltonian, unperturbed)
        )
        np.testing.assert_allclose(effective @ diagonal, diagonal @ effective, atol=1e-12)
        unitary = expm(1j * generator)
        difference = unitary @ exact @ unitary.conj().T - effective
        return np.linalg.norm(get_low_block(difference, ("kerr", "kerr", "qubit"), register))

    assert compute_slope(compute_error) == pytest.approx(3, abs=0.1)


def test_infinite_bosons_with_a_cell_of_two_sites_equal_a_ring():
    chain, ring = sf.Chain(cell=2), sf.Chain(6, cell=2)
    w, u, v = sympy.symbols("w u v")
    n = [get_number(Boson(site)) for site in range(2)]
    half = (1 + 2j) * Boson(0).dagger() * Boson(1) + Boson(1).dagger() * Boson(2)
    unperturbed = chain.sum(w * n[0] + u * n[1] ** 2 + v * n[0] * n[1])
    result = sf.block_diagonalize(unperturbed, chain.sum(g * (half + half.dagger())), 2)
    finite = result.on(ring)
    assert result.restrict((0, 1)).on(ring) == finite.restrict((0, 1))
    assert result.transform_operator(Boson(2), 1) == finite.transform_operator(Boson(2), 1)


def build_bose_hubbard(site, neighbor):
    hopping = (1 + 0.5j) * Boson(site).dagger() * Boson(neighbor)
    return Boson(site).dagger() ** 2 * Boson(site) ** 2 / 2, g * (hopping + hopping.dagger())


def test_resonance_on_single_fock_states_is_kept():
    """In the Bose-Hubbard model a hop conserves H0 only from n + 1 bosons to n."""
    parts = [build_bose_hubbard(0, 1), (build_bose_hubbard(1, 0)[0], 0)]
    unperturbed, perturbation = map(sum, zip(*parts, strict=True))
    result = sf.block_diagonalize(unperturbed, perturbation, 3)
    states = np.flatnonzero(np.add.outer(range(5), range(5)) <= 4)

    def compute_error(coupling):
        exact, effective = (
            np.linalg.eigvalsh(h.matrix({g: coupling}, boson_levels=5)[np.ix_(states, states)])
            for h in (unperturbed + perturbation, result.hamiltonian)
        )
        return abs(exact - effective).max()

    assert compute_slope(compute_error, 0.01) == pytest.approx(4, abs=0.1)
    assert (
        sf.compute_matrix_element(result.hamiltonian_term(1), (1, 0), (0, 1)) == g + sympy.I * g / 2
    )
    assert sf.compute_matrix_element(result.hamiltonian_term(1), (2, 0), (1, 1)) == 0


def test_infinite_bose_hubbard_chain_has_the_mott_energy():
    """At unit filling E = -4|t|²/U per site."""
    chain = sf.Chain()
    result = sf.block_diagonalize(*map(chain.sum, build_bose_hubbard(0, 1)), 2)
    square = sympy.Rational(5, 4) * g**2
    assert result.restrict(1) == chain.sum(-4 * square)


def test_infinite_model_equals_a_large_ring():
    chain, ring, h = sf.Chain(), sf.Chain(7), sympy.Symbol("h")
    half = (0.3 + 0.8j) * sf.Sp(0) * sf.Sm(1) + (0.2 - 0.5j) * sf.Sp(0)
    unperturbed, perturbation = (
        chain.sum(h * Z(0) + Z(0) * Z(1)),
        chain.sum(g * (half + half.dagger())),
    )
    result = sf.block_diagonalize(unperturbed, perturbation, 2)
    finite = result.on(ring)
    assert result.hamiltonian.on(ring) == finite.hamiltonian
    assert result.transform_operator(sf.X(3), 1) == finite.transform_operator(sf.X(3), 1)
    total = chain.sum(sf.Y(0))
    assert result.transform_operator(total, 1).on(ring) == finite.transform_operator(
        total.on(ring), 1
    )


@pytest.mark.parametrize(
    "kinds", [("kerr", "qubit"), ("spin", "qubit"), ("fermion", "qubit", "flavors")]
)
def test_exact_matrix_elements_equal_the_matrix(kinds):
    unperturbed, perturbation, operator = build_model(kinds, seed=1)
    dressed = sf.block_diagonalize(unperturbed, perturbation, 1).transform_operator(operator)
    matrix = dressed.matrix({g: 0.3}, boson_levels=3)
    states = list(np.ndindex(unperturbed.truncate_bosons(3).register.dims))
    elements = [
        [complex(sf.compute_matrix_element(dressed, bra, ket).subs(g, 0.3)) for ket in states]
        for bra in states
    ]
    np.testing.assert_allclose(elements, matrix, atol=1e-12)


@pytest.mark.parametrize("levels", [(2, 0), (1, 3, 0)])
@pytest.mark.parametrize("kind", ["kerr", "spin"])
def test_restriction_equals_the_submatrix(kind, levels):
    unperturbed, perturbation, operator = build_model((kind, "qubit"), seed=2)
    dressed = sf.block_diagonalize(unperturbed, perturbation, 2).transform_operator(operator)
    states = [2 * level + spin for level in levels for spin in (0, 1)]
    expected = dressed.matrix({g: 0.3}, boson_levels=4)[np.ix_(states, states)]
    restricted = sf.restrict_operator(dressed, {0: levels})
    np.testing.assert_allclose(restricted.matrix({g: 0.3}), expected, atol=1e-12)
