"""The certificate accepts the correct terms and rejects all others."""

from fractions import Fraction

import pytest
import sympy
from dense_oracle import Omega, create_random_drive

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.discovery.brackets import NestedBracket
from symfloq.discovery.certificate import certify_terms
from symfloq.discovery.exact_calculus import ExactCalculus

MODEL = create_random_drive(0)


def certify_perturbed(gauge, kicks=(), effective=(), source_gauge=None):
    """Certify the correct terms through order 3, with the pairs (order, perturbation) added."""
    expansion = sf.expand(MODEL, 3, source_gauge or gauge)
    return certify_terms(
        ExactCalculus(MODEL, gauge),
        [(expansion.kick_term(n) + dict(kicks).get(n, 0),) for n in (1, 2, 3)],
        [expansion.hamiltonian_term(n) + dict(effective).get(n, 0) for n in range(4)],
    )


@pytest.mark.parametrize("gauge", ["magnus", "van_vleck"])
def test_correct_terms_are_certified(gauge):
    assert certify_perturbed(gauge).holds and certify_perturbed(gauge).order == 3


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    ("perturbation", "cause"),
    [
        (sympy.sin(Omega * t) * X(0) / 10**30, "leaves time dependence"),
        (t * Y(1), "period"),
        (sympy.sin(Omega * t / 2) * X(0), "period"),
        (sympy.I * sympy.sin(Omega * t), "not Hermitian"),
        (1, "does not vanish at t = 0"),
    ],
)
def test_perturbed_kick_fails_at_its_order(order, perturbation, cause):
    certificate = certify_perturbed("magnus", kicks=[(order, perturbation)])
    assert (certificate.holds, certificate.order) == (False, order - 1)
    assert cause in certificate.failure and "NOT certified" in str(certificate)


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_perturbed_hamiltonian_fails_at_its_order(order):
    certificate = certify_perturbed("van_vleck", effective=[(order, Z(0) / 10**30)])
    assert certificate.order == order - 1 and f"H{order}" in certificate.failure


def test_terms_of_other_gauge_are_rejected():
    assert "has a mean" in certify_perturbed("van_vleck", source_gauge="magnus").failure
    assert "t = 0" in certify_perturbed("magnus", source_gauge="van_vleck").failure


def test_discontinuous_kick_is_rejected():
    calculus = ExactCalculus(sf.sequence([(X(0), 1), (-X(0), 1)]), "magnus")
    zero = [sf.Operator()] * 2
    assert certify_terms(calculus, [(t * X(0), (2 - t) * X(0))], zero).holds
    assert "continuous" in certify_terms(calculus, [(t * X(0), (3 - t) * X(0))], zero).failure


def test_published_formula_holds_on_its_model_but_not_on_generic_model():
    one = Fraction(1)
    kicks = ({NestedBracket((), "V"): one}, {NestedBracket((1,), "H0"): one})
    second = {
        NestedBracket((2,), "H0"): one,
        NestedBracket((1, 1), "H0"): one / 2,
        NestedBracket((1, 1), "V"): one / 3,
    }
    formula = sf.Formula(
        "magnus",
        kicks,
        ({NestedBracket((1,), "H0"): one, NestedBracket((1,), "V"): one / 2}, second),
    )
    assert formula.apply(sf.models.two_spin()).certified_order == 2
    with pytest.raises(sf.NotCertifiedError, match="refused on this model: K2") as caught:
        formula.apply(MODEL)
    assert caught.value.best.kick == sf.expand(MODEL, 1).kick
