"""The Schrieffer-Wolff formula from frames, against `block_diagonalize` and closed forms."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import parse
from symfloq.discovery.blocks.calculus import GAP

H0 = parse("a*Z0 + b*Z1 + c*Z0*Z1")
V = parse("g*X0*X1 + k*X0*Y1 + h*(exp(I*phi)*Sp0 + exp(-I*phi)*Sm0) + m*Z0")
VALUES = {"a": 1, "b": 0.37, "c": 0.21, "g": 0.02, "k": 0.01, "h": 0.03, "m": 0.01, "phi": 0.4}


@pytest.fixture(scope="module")
def discovery():
    return sf.discover(H0 + V, VALUES, objective=sf.BlockDiagonal(H0))


def test_fourth_order_equals_block_diagonalize(discovery):
    expected = sf.block_diagonalize(H0, V, 4)
    assert discovery.certified_order == 4 and discovery.formula.response == 1 / GAP
    assert discovery.hamiltonian == expected.hamiltonian
    assert discovery.generator == expected.generator
    a, b, c = sympy.symbols("a b c")
    assert set(discovery.denominators) == {a - b, a + b, a - c, a + c, b - c, b + c}


def test_result_approaches_exact_levels_and_held_out_frame(discovery):
    exact, effective = (
        np.linalg.eigvalsh(x.matrix(VALUES)) for x in (H0 + V, discovery.hamiltonian)
    )
    assert np.abs(exact - effective).max() < 1e-7
    assert discovery.remainders["kick"][-1] < 1e-5 and discovery.model_responses.size


@pytest.mark.parametrize(
    ("unperturbed", "perturbation", "order"),
    [
        ("w*bdag(0)*b(0) + q*Z1/2", "g*(bdag(0) + b(0))*X1", 4),
        ("sum(h*Z0)", "sum(J*X0*X1 + D*X0*Y1)", 3),
        ("D*Sz(0, spin=1)**2 + B*Sz(0, spin=1)", "x*Sx(0, spin=1) + y*Sy(0, spin=1)", 4),
    ],
)
def test_formula_holds_on_other_kinds_of_site(discovery, unperturbed, perturbation, order):
    unperturbed, perturbation = parse(unperturbed), parse(perturbation)
    result = discovery.formula.to_order(order).apply(unperturbed + perturbation, unperturbed)
    expected = sf.block_diagonalize(unperturbed, perturbation, order)
    assert (result.hamiltonian, result.generator) == (expected.hamiltonian, expected.generator)


def test_labels_select_the_commuting_part_as_unperturbed(discovery):
    unperturbed, perturbation = parse("a*Z0 + b*Z1"), parse("g*X0*X1 + h*X0*Z1")
    result = discovery.formula.apply(unperturbed + perturbation, sf.Z(0))
    expected = sf.block_diagonalize(unperturbed, perturbation, 4, conserved=[sf.Z(0)])
    assert result.problem.unperturbed == unperturbed
    assert result.hamiltonian == expected.hamiltonian


def test_hopping_within_a_charge_sector_stays_in_the_perturbation(discovery):
    repulsion, charge = parse("U/4*(Z0*Z2 + Z1*Z3)"), parse("Z0*Z2 + Z1*Z3")
    hopping = parse("-hop/2*(X0*X1 + Y0*Y1 + X2*X3 + Y2*Y3)")
    result = discovery.formula.apply(repulsion + hopping, charge)
    assert result.problem.unperturbed == repulsion
    lowest = np.linalg.eigvalsh(result.hamiltonian.matrix({"U": 20, "hop": 1}))[0]
    assert lowest == pytest.approx(-10 - 4 / 20 + 16 / 20**3)


def test_noncommuting_terms_within_the_blocks_move_to_the_perturbation(discovery):
    model = parse("a*Z0 + J*X1*X2 + h*Z1 + g*X0*X1")
    assert discovery.formula.to_order(3).apply(model, sf.Z(0)).problem.unperturbed == parse("a*Z0")


def test_unperturbed_part_need_not_be_diagonal(discovery):
    result = discovery.formula.apply(parse("a*X0 + g*Y0"), parse("a*X0"))
    assert result.hamiltonian == parse("(a + g**2/(2*a) - g**4/(8*a**3))*X0")


def test_wrong_denominator_or_weight_is_refused(discovery):
    formula, model = discovery.formula.to_order(3), parse("a*Z0 + g*X0 + m*Z0")
    with pytest.raises(sf.NotCertifiedError) as caught:
        replace(formula, response=2 / GAP).apply(model, parse("a*Z0"))
    assert caught.value.best.certified_order == 0
    for index, weights in enumerate(formula.weights):
        wrong = {bracket: weight * Fraction(3, 2) for bracket, weight in weights.items()}
        changed = (*formula.weights[:index], wrong, *formula.weights[index + 1 :])
        with pytest.raises(sf.NotCertifiedError):
            replace(formula, weights=changed).apply(model, parse("a*Z0"))


def test_coupled_blocks_of_equal_energy_are_refused(discovery):
    with pytest.raises(sf.NotCertifiedError, match="same energy"):
        discovery.formula.apply(parse("a*(Z0 + Z1) + g*X0*X1"), sf.Z(0))


def test_resonant_values_keep_the_formula_and_have_no_frame():
    unperturbed = parse("a*Z0 + b*Z1")
    model, values = unperturbed + parse("g*X0*X1"), {"a": 1, "b": 1, "g": 0.1}
    result = sf.discover(model, values, 1, objective=sf.BlockDiagonal(unperturbed))
    assert result.certified_order == 1 and result.frame is None and not result.remainders


@pytest.mark.parametrize(
    ("model", "blocks", "options", "cause"),
    [
        ("Z0 + cos(t)*X0", "Z0", {}, "static"),
        ("X0 + Y0", "Z0", {}, "no energy gap"),
        ("Z0 + X0/9", "Z0", {"gauge": "magnus"}, "gauge cannot be used"),
        ("Z0*Z1 + X0 + Y1/9", "Z0*Z1 + X0", {}, "must commute"),
        ("bdag(0)**2*b(0)**2 + b(0) + bdag(0)", "bdag(0)**2*b(0)**2", {}, "Transition"),
        ("a*Z0 + X0", "a*Z0", {}, "a"),
    ],
)
def test_invalid_input_raises_with_cause(model, blocks, options, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.discover(parse(model), objective=sf.BlockDiagonal(parse(blocks)), **options)


def test_saved_result_is_certified_again(discovery, tmp_path):
    sf.save(discovery, tmp_path / "blocks.json")
    loaded = sf.load(tmp_path / "blocks.json")
    assert loaded.formula == discovery.formula and loaded.generator == discovery.generator
    assert loaded.readings == discovery.readings and loaded.remainders == discovery.remainders
