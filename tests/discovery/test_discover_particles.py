import pytest
import sympy

import symfloq as sf

g, U, w = sympy.symbols("g U w")
COSINE = sympy.cos(w * sf.t)
b, c, d = sf.Boson(0), sf.Fermion(0), sf.Fermion(1)
KERR = U * b.dagger() ** 2 * b**2 + g * COSINE * (b * sf.Sp(1) + b.dagger() * sf.Sm(1))
HOPPING = g * sympy.I * (c.dagger() * d - d.dagger() * c) + U * COSINE * c.dagger() * c
VALUES = {"g": 0.5, "U": 1, "w": 20}


@pytest.fixture(scope="module")
def discovery():
    return sf.discover(HOPPING, VALUES, order=2)


def test_fermion_frames_give_certified_normal_ordered_terms(discovery, tmp_path):
    expansion = sf.expand(HOPPING, 2)
    assert discovery.certified_order == 2 and discovery.hamiltonian == expansion.hamiltonian
    assert all(term.agrees for term in discovery.terms)
    assert sum(term.operator for term in discovery.terms if term.part == "kick") == expansion.kick
    sf.save(discovery, tmp_path / "discovery.json")
    assert sf.load(tmp_path / "discovery.json").kick == expansion.kick
    assert r"$c_{0}^{\dagger}\,c_{0}$" in sf.plot(discovery).axes[0].get_legend_handles_labels()[1]


@pytest.mark.parametrize(
    "model",
    [
        KERR,
        sf.Chain().sum(HOPPING + U * (c * d + d.dagger() * c.dagger())),
        U * sf.Transition(0, ket=2, bra=2)
        + COSINE * sf.X(1) * (x := sf.Transition(0, bra=2))
        + COSINE * sf.X(1) * x.dagger(),
    ],
)
def test_applied_formula_equals_expansion(discovery, model):
    result, expansion = discovery.formula.apply(model), sf.expand(model, 2)
    assert result.certified_order == 2
    assert result.hamiltonian == expansion.hamiltonian and result.kick == expansion.kick


def test_boson_model_is_certified_without_truncation():
    result = sf.discover(KERR, VALUES, order=1)
    assert result.frame is None and result.hamiltonian == sf.expand(KERR, 1).hamiltonian
