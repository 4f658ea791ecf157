"""Operators with number-dependent denominators, the check, files, figures and errors."""

import pickle

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import Boson, Fermion, X, Z, t

d, alpha, g, w = sympy.symbols("Delta alpha g w")
b = Boson(0)
n = b.dagger() * b
KERR = d * n + alpha / 2 * b.dagger() ** 2 * b**2
EXCHANGE = g * (b * sf.Sp(1) + b.dagger() * sf.Sm(1))
VALUES = {d: 1, alpha: -0.13, g: 0.02}


@pytest.fixture(scope="module")
def result():
    return sf.block_diagonalize(KERR, g * (b + b.dagger()), 4)


def compute_shifts(delta, anharmonicity, count):
    """Return the second-order shifts of the Kerr oscillator for g = 1."""
    down = [k / (delta + anharmonicity * (k - 1)) if k else 0 for k in range(count + 1)]
    return -np.diff(down)


@pytest.mark.parametrize("anharmonicity", [-0.13, 1, 0])
def test_matrix_is_right_where_a_denominator_vanishes_on_annihilated_states(result, anharmonicity):
    """At alpha = Delta the term n/(Delta + alpha (n - 1)) is 0/0 on the vacuum."""
    term, values = result.hamiltonian_term(2), {d: 1, alpha: anharmonicity, g: 1}
    expected = np.diag(compute_shifts(1, anharmonicity, 4))
    numeric = sf.block_diagonalize(KERR.subs({d: 1, alpha: anharmonicity}), b + b.dagger(), 2)
    matrices = [
        term.matrix(values, boson_levels=4),
        term.subs(values).matrix(boson_levels=4),
        term.subs(alpha, anharmonicity * d).matrix({d: 1, g: 1}, boson_levels=4),
        numeric.hamiltonian_term(2).matrix(boson_levels=4),
    ]
    for matrix in matrices:
        np.testing.assert_allclose(matrix, expected, atol=1e-14)
    fourth = result.hamiltonian_term(4)
    nearby = fourth.matrix(values | {alpha: anharmonicity + 1e-9}, boson_levels=4)
    np.testing.assert_allclose(fourth.matrix(values, boson_levels=4), nearby, atol=1e-6)
    np.testing.assert_allclose(fourth.subs(values).matrix(boson_levels=4), nearby, atol=1e-6)


def test_resonant_values_name_the_denominator_and_the_state(result):
    term, values = result.hamiltonian_term(2), {d: 1, alpha: -0.5, g: 1}
    np.testing.assert_allclose(
        term.matrix(values, boson_levels=2).diagonal(), compute_shifts(1, -0.5, 2)
    )
    with pytest.raises(sf.InputError, match=r"Delta \+ alpha\*n\(0\) is zero .* n\(0\) = 2"):
        term.matrix(values, boson_levels=3)
    substituted = term.subs(values)
    for call in (
        lambda: substituted.matrix(boson_levels=3),
        lambda: sf.restrict_operator(substituted, (0, 2)),
        lambda: sf.compute_matrix_element(substituted, [2]),
        lambda: term.subs({d: 0, alpha: 0}),
    ):
        with pytest.raises(sf.InputError, match=r"denominator.* is zero"):
            call()


def test_arithmetic_matches_matrices_and_returns_plain_operators(result):
    second, generator = result.hamiltonian_term(2), result.generator_term(1)

    def build(operator):
        return operator.matrix(VALUES, boson_levels=6)

    assert isinstance(second, sf.NumberOperator)
    combined = 2j * generator * second - b * generator / d + (1 - second) * alpha
    expected = 2j * build(generator) @ build(second) - b.matrix(boson_levels=6) @ build(generator)
    expected += (np.eye(6) - build(second)) * VALUES[alpha]
    np.testing.assert_allclose(build(combined)[:5, :5], expected[:5, :5], atol=1e-14)
    np.testing.assert_allclose(build(combined.dagger()), build(combined).conj().T, atol=1e-14)
    assert (second + n) - second == n
    assert isinstance((second + n) - second, sf.Operator)
    assert second * d / d == second != 2 * second
    assert second != Z(0)
    assert second**2 == second * second
    assert second.free_symbols == {d, alpha, g}
    assert second.subs(alpha, 0) == -(g**2) / d
    assert 1j * (KERR * generator - generator * KERR) == g * (b + b.dagger())
    assert second.parameters == {"Delta", "alpha", "g"}


def test_text_and_latex_show_the_textbook_formula(result):
    term = result.hamiltonian_term(2)
    assert str(term) == "g**2*(-(n(0) + 1)/(Delta + alpha*n(0)) + n(0)/(Delta + alpha*(n(0) - 1)))"
    assert r"\frac{n_{0} + 1}{\Delta + \alpha n_{0}}" in sympy.latex(term)
    assert f"H(2) = {term}" in repr(result)
    assert "K^{(1)}" in result.latex(generator=True)
    assert str(result.denominators[0]) == "Delta + alpha*n(0)"


def test_check_matches_dense_energies_and_names_the_smallest_denominator(result):
    check = result.check(VALUES, boson_levels=3)
    exact = np.linalg.eigvalsh((KERR + g * (b + b.dagger())).matrix(VALUES, boson_levels=7))[:3]
    effective = result.hamiltonian.matrix(VALUES, boson_levels=3).diagonal()
    assert check.errors[4] == pytest.approx(abs(exact - effective).max(), rel=1e-2)
    assert (check.level_count, check.best_order) == (3, 4)
    assert check.smallest_denominator == pytest.approx(0.74)
    assert "Delta + 2*alpha, for the levels" in repr(check)


def test_check_omits_blocks_that_boson_levels_would_cut():
    resonant = sf.block_diagonalize(w * n + w * Z(1) / 2, g * (b + b.dagger()) * X(1), 3)
    assert resonant.hamiltonian_term(1) == EXCHANGE
    first, second = (resonant.check({w: 1, g: x}, boson_levels=3) for x in (0.02, 0.01))
    assert first.level_count == 5
    np.testing.assert_allclose(
        np.log2(np.divide(first.errors, second.errors)), [1, 2, 3, 4], atol=0.1
    )


def test_check_compares_eigenvectors_if_no_block_is_finite():
    result = sf.block_diagonalize(w * Z(1), d * n + g * (b + b.dagger()) + g * X(1) * n, 2)
    errors = result.check({w: 5, d: 0.3, g: 0.02}, boson_levels=8).errors
    assert errors[2] < errors[1] / 3


def test_infinite_model_is_checked_on_a_ring():
    chain = sf.Chain()
    result = sf.block_diagonalize(chain.sum(Z(0) * Z(1) + d * Z(0)), chain.sum(g * X(0)), 2)
    check = result.check({d: 0.37, g: 0.01})
    assert check.lattice == "Chain(6)"
    assert check.errors[2] < check.errors[1] / 100


def test_results_are_saved_pickled_and_plotted(result, tmp_path):
    driven = sf.block_diagonalize(KERR + sympy.sqrt(2) * Z(1), sympy.cos(w * t + 1) * EXCHANGE, 1)
    chain = sf.Chain()
    hopping = chain.sum(g * (b.dagger() * Boson(1) + b * Boson(1).dagger()))
    mott = sf.block_diagonalize(chain.sum(KERR), hopping, 2)
    check = result.check(VALUES, boson_levels=3)
    for original in (check, driven.generator, mott.hamiltonian, result.generator.subs(alpha, d)):
        sf.save(original, tmp_path / "result.json")
        assert sf.load(tmp_path / "result.json") == original == pickle.loads(pickle.dumps(original))
    sf.save(result, tmp_path / "result.json")
    for copy in (sf.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        assert (copy.hamiltonian, copy.generator) == (result.hamiltonian, result.generator)
        assert copy.check(VALUES, boson_levels=3).errors == pytest.approx(check.errors)
    line = sf.plot(result, VALUES, boson_levels=3).axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata(), check.errors)
    assert len(sf.plot(result).axes[0].patches) == 5


def test_long_grouped_formula_equals_the_matrix(result):
    term = result.hamiltonian_term(4)
    expr, number = term.to_sympy().subs(VALUES), sympy.Function("n")(0)
    expected = term.matrix(VALUES, boson_levels=4).diagonal()
    np.testing.assert_allclose([float(expr.subs(number, k)) for k in range(4)], expected)


def test_complex_coupling_is_shown_with_its_conjugate():
    z = sympy.Symbol("z", complex=True)
    term = sf.block_diagonalize(KERR, z * b + z.conjugate() * b.dagger(), 2).hamiltonian_term(2)
    assert "conjugate(z)" in str(term)
    matrix = term.matrix({d: 1, alpha: 0.2, z: 3 + 4j}, boson_levels=3)
    np.testing.assert_allclose(matrix.diagonal(), 25 * compute_shifts(1, 0.2, 3))


def test_numerical_resonance_at_high_levels_is_a_pole():
    """The levels 20 and 21 are degenerate."""
    numeric = sf.block_diagonalize(KERR.subs({d: 1, alpha: -0.05}), b + b.dagger(), 2)
    term = numeric.hamiltonian_term(2)
    assert numeric.hamiltonian_term(1) == 0
    np.testing.assert_allclose(
        term.matrix(boson_levels=20).diagonal(), compute_shifts(1, -0.05, 20)
    )
    with pytest.raises(sf.InputError, match=r"n\(0\) = 20"):
        term.matrix(boson_levels=21)


def test_frequencies_that_differ_by_rounding_are_resonant():
    flip_flop = sf.Sp(0) * sf.Sm(1) + sf.Sm(0) * sf.Sp(1)
    result = sf.block_diagonalize((0.1 + 0.2) * Z(0) + 0.3 * Z(1), g * flip_flop, 1)
    assert result.hamiltonian_term(1) == g * flip_flop


def test_conserved_keeps_a_detuned_exchange():
    unperturbed = KERR + w * Z(1) / 2
    result = sf.block_diagonalize(
        unperturbed, g * (b + b.dagger()) * X(1), 2, conserved=n + Z(1) / 2
    )
    assert result.hamiltonian_term(1) == EXCHANGE
    parity = sf.block_diagonalize(
        d * Z(0) + w * Z(1), X(0) * X(1) + X(0), 1, conserved=[Z(0) * Z(1)]
    )
    assert parity.hamiltonian_term(1) == X(0) * X(1)


def test_unperturbed_energies_may_be_any_real_expressions():
    energy = sympy.sqrt(8 * d * w) - sympy.cos(alpha) + 1 / w
    result = sf.block_diagonalize(energy * Z(0) / 2, g * X(0), 2)
    values = VALUES | {w: 1.7}
    expected = float((g**2 / energy).subs(values)) * np.diag([1, -1])
    np.testing.assert_allclose(result.hamiltonian_term(2).matrix(values), expected)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X(0), Z(0), 2), {}, "H0 must be diagonal.*X0"),
        ((b + b.dagger(), n, 2), {}, "H0 must be diagonal"),
        ((sympy.cos(t) * Z(0), X(0), 2), {}, "H0 must not depend on time"),
        ((Z(0), sf.Sp(0), 2), {}, "V is not Hermitian"),
        ((Z(0), t * X(0), 2), {}, "not periodic"),
        ((Z(0), X(0), -1), {}, "order"),
        ((Z(0), X(0), 2), {"conserved": [X(0)]}, "conserved operator must be diagonal"),
        ((sf.abstract("A"), sf.abstract("B"), 2), {}, "abstract"),
        (
            (w * (Z(0) + Z(1)), g * X(0) * X(1), 2),
            {"conserved": [Z(0)]},
            r"term g/2\*\(X0\*X1 \+ Y0\*Y1\), at order 1",
        ),
        ((w * Z(0), X(0) * sympy.cos(2 * w * t), 1), {"conserved": [Z(0)]}, "at order 1, is zero"),
        ((KERR.subs(d, -alpha / 2), b + b.dagger(), 2), {"conserved": [n]}, "at order 2, is zero"),
    ],
)
def test_invalid_model_is_refused(arguments, options, message):
    if "order 2" in message:  # The levels 0 and 2 are degenerate, and V² joins them.
        assert sf.block_diagonalize(*arguments).hamiltonian_term(2).is_hermitian
    with pytest.raises(sf.InputError, match=message):
        sf.block_diagonalize(*arguments, **options)


@pytest.mark.parametrize(
    ("operator", "levels", "message"),
    [
        (n, {1: (0, 1)}, "no site 1"),
        (n, (0, 0), "distinct levels"),
        (Z(0), {0: 2}, "a level of site 0"),
        (Fermion(0, flavor="up"), "down", "no flavor down"),
        (Fermion(0), (0, 1), "fermion parity"),
    ],
)
def test_invalid_levels_are_refused(operator, levels, message):
    with pytest.raises(sf.InputError, match=message):
        sf.restrict_operator(operator, levels)


def test_number_operator_error_names_restrict_operator(result):
    with pytest.raises(sf.InputError, match=r"NumberOperator.*symfloq\.restrict_operator"):
        sf.Lindbladian(result.hamiltonian, jumps=[b])
    assert isinstance(sf.restrict_operator(result.hamiltonian, (0, 1)), sf.Operator)


@pytest.mark.parametrize("is_infinite", [False, True])
@pytest.mark.parametrize(
    "lowering", [Fermion(1), sf.Transition(1, ket=0, bra=1, levels=3)], ids=["fermion", "qudit"]
)
def test_number_operator_with_fermions_or_qudits_loads_unchanged(tmp_path, lowering, is_infinite):
    occupation = lowering.dagger() * lowering
    coupling = (1 + 2 * sympy.I) * g * b * occupation
    operators = KERR + w * n * occupation, coupling + coupling.dagger()
    if is_infinite:
        operators = map(sf.Chain(cell=2).sum, operators)
    original = sf.block_diagonalize(*operators, 2)
    sf.save(original, tmp_path / "result.json")
    assert sf.load(tmp_path / "result.json").hamiltonian == original.hamiltonian
