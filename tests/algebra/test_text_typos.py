import pytest
import sympy

import symfloq as sf
from symfloq import Chain, X, Z
from symfloq.algebra.parsing.parser import parse_model

NO_OPERATOR = "J*z0*z1 J*Z_i*Z_j hZ0 Z0h J*z0z1 h*sz0 h*σz h*Sz_i J*ZZ h*S_x0 h*Zᵢ hZ_i sum(h*x0)"
NO_TIME = "cos(Ωt) cos(wt+phi) sin(2*πft) exp(I*omega_t) cos(w*time) cosωt cost sin(ω₀t) cos(tΩ)"


@pytest.mark.parametrize("term", NO_OPERATOR.split())
def test_model_rejects_term_without_operator(term):
    with pytest.raises(sf.InputError, match=r"no operator.*backquotes"):
        parse_model(f"{term} + g*X0".replace("g*X0", "sum(g*X0)" if "sum" in term else "g*X0"))


@pytest.mark.parametrize("factor", NO_TIME.split())
def test_model_rejects_term_without_time(factor):
    with pytest.raises(sf.InputError, match=r"no time.*backquotes"):
        parse_model(f"cos(nu*t)*Z0 + {factor}*X0")


def test_typo_message_gives_position_and_correction():
    with pytest.raises(sf.InputError, match=r"line 2, column 3: hZ0 .* Write h\*Z0\."):
        parse_model("g*X0\n+ hZ0")
    with pytest.raises(sf.InputError, match=r"column 5: Omegat .* no time"):
        sf.parse("cos(Ωt)*X0")


@pytest.mark.parametrize(
    "text",
    [
        "E0 + a0 + b0*c0 + n0 + E_0 + mu + Emax0 + Z0",
        "x0*X0 + hZ0*Z0 + (Z1 - z0)^2",
        "`z0`*`z1` + cos(`wt`)*X0",
        "cos(omega_t*t + phi_t)*X0 + cos(tilt)*Z0 + Jt*Z1 + cos(w*dt)*Y0 + sin(theta)*cos(t0)*Y1",
    ],
)
def test_model_accepts_plausible_parameters(text):
    assert parse_model(text) == sf.parse(text)


def test_printed_text_parses_for_any_parameter_name():
    z0, Omegat, greek, hZ0 = sympy.symbols("z0 Omegat Ωt hZ0")
    operator = z0 + hZ0 + sympy.cos(Omegat) * X(0) + sympy.cos(greek) * Z(0)
    assert sf.parse(str(operator)) == operator


@pytest.mark.parametrize(
    ("text", "factor"), [("½", "1/2"), ("⅔", "2/3"), ("1⁄4", "1/4"), ("3÷4", "3/4"), ("２", "2")]
)
def test_unicode_numbers_are_numbers(text, factor):
    assert sf.parse(f"{text}*X0 - {text}") == sympy.Rational(factor) * (X(0) - 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1½*X0", "missing"),
        ("½J*X0", "missing"),
        ("٢*X0", "unexpected character"),
        ("cdag(0)*c(1) + h.c.", r"Write A \+ A†"),
        ("sum(Sp0*Sm1 + H.c.)", r"Write A \+ A†"),
        ("0,5*X0", "decimal comma"),
        ("[0,5*X0 + Z0]", "decimal comma"),
        ("a/X0*Y0*Z0", "divide by an operator"),
        ("a**X0*Y0*Z0", "not the operator"),
    ],
)
def test_ambiguous_text_is_rejected(text, message):
    with pytest.raises(sf.InputError, match=message):
        sf.parse(text)


def test_pauli_string_is_checked_against_lattice():
    with pytest.raises(sf.InputError, match="site 7 is not on"):
        sf.parse("sum(2*X0*X7) + 2*X0*X7", Chain(4))
