import contextlib
import re

import pytest
import sympy
from dense_oracle import Omega, a, b, draw_operators
from hypothesis import given, settings, strategies as st
from sympy import I, Rational, cos, sin
from sympy.physics.quantum import Commutator
from sympy.physics.quantum.pauli import SigmaMinus, SigmaX, SigmaY

import symfloq as sf
from symfloq import Chain, Square, Sx, Sz, X, Y, Z, t


@given(draw_operators((0.5, 1.5, 0.5)), st.sampled_from([None, Chain(cell=3)]))
def test_text_and_sympy_round_trip(pair, lattice):
    A = lattice.sum(pair[0]) if lattice else pair[0]
    assert sf.parse(str(A)) == A
    assert sf.parse(str(A.evalf())) == A.evalf()
    assert sf.from_sympy(A.to_sympy()) == A


@pytest.mark.parametrize(
    "A",
    [
        sf.Operator(),
        X(0) * X(0) * a - b,
        -(a + b) * X(-2) - (a + b) * Y(3) / 7,
        Square(cell=(2, 1)).sum(Z(0, 0) * Sx(1, -1, spin=1)),
        Square().sum(1),
        0.1234567890123456789 * X(0) - 1e-30 * a * Y(0) + 1e25 * Z(0),
        sum(
            sympy.Symbol(name) * X(k)
            for k, name in enumerate(["X0", "I", "J_{1}", "Ω", "sin", "E"])
        ),
        sympy.E * sympy.Function("f")(t) * X(0) + sympy.sign(cos(Omega * t)) * Z(0) / a**2,
        sf.fourier(2) * sf.abstract("V") + sf.commutator(sf.abstract("V"), sf.abstract("W")),
    ],
    ids=str,
)
def test_unusual_operators_round_trip(A):
    assert sf.parse(str(A)) == A
    assert sf.from_sympy(A.to_sympy()) == A


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["+", "-", " - ", "+\n", "- -", "*", "/2+", "**2-"]),
            st.sampled_from(["", "0*", "3*", "0.25*", "1.5e-3*", "2.*", "2j*", "1/3*"]),
            st.sampled_from(["", "J*", "t*", "pi*", "I*", "Sx1*", "X_1*", "X1b*", "e2*"]),
            st.lists(st.sampled_from(["X0", "Y0", "Z1", "Y2", "X10"]), min_size=1, max_size=3),
        ),
        min_size=1,
        max_size=6,
    )
)
@settings(max_examples=300)
def test_whitespace_in_products_is_ignored(terms):
    """Parentheses around each factor send it through `Operator` arithmetic."""
    text = "Z0" + "".join(sign + number + name + "*".join(w) for sign, number, name, w in terms)
    compact, spaced = sf.parse(text), sf.parse(text.replace("*", " * ").replace("*  *", "**"))
    bracketed = sf.parse(re.sub(r"(?<![\w.])[A-Za-z]\w*", r"(\g<0>+0)", text))
    assert compact == spaced == bracketed
    assert compact.metadata.symbols == spaced.metadata.symbols


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_float_is_printed_at_full_precision(number):
    A = number * X(0) * Y(1) - number * Z(2) + number / 3 * X(1) + number
    assert sf.parse(str(A)) == A
    assert sf.parse(str(A)).evaluate_coefficients()[((0, 1), (1, 2))] == number if number else not A


def test_like_terms_are_grouped_by_order_and_factored():
    A = (a * b - a) * (X(0) - X(1)) / Omega + a * Z(0) * Z(1) + X(0)
    assert str(A) == "X0 + a*Z0*Z1 - a*(1 - b)/Omega*(X0 - X1)"
    assert sympy.latex(sf.parse("Jx*hz^2*X0")) == r"J_{x} h_{z}^{2}\,X_{0}"
    assert sympy.latex(Chain().sum(a * Z(0) * Z(1))) == r"\sum_{j} a\,Z_{j}\,Z_{j+1}"


def test_long_operator_is_truncated_only_in_display():
    A = sum((k + 1) * X(k) for k in range(500))
    assert "more terms" in repr(A)
    assert "more terms" in A._repr_latex_()
    assert len(repr(A)) < 1500
    assert "500\\,X_{499}" in sympy.latex(A)


def test_sympy_pauli_operators_are_converted():
    expr = a * Commutator(SigmaX(0), SigmaY(0)) + SigmaMinus(0) * SigmaMinus(1)
    assert sf.from_sympy(expr) == 2 * I * a * Z(0) + sf.Sm(0) * sf.Sm(1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a*Z0*Z1 - b*sin(Omega*t)*X0", -a * Z(0) * Z(1) - b * sin(Omega * t) * X(0)),
        ("−a^2 · Z_0\r\n  + sin(Ω*t)² × X₁  # drive", -(a**2) * Z(0) + sin(Omega * t) ** 2 * X(1)),
        ("2^3^2*X0 - 2**-1*Y0 + -a^2", 512 * X(0) - Y(0) / 2 - a**2),
        ("1e-3*[X0 + .5*Y0]/a + 2j*Z0", (X(0) + Y(0) / 2) / a / 1000 + 2 * I * Z(0)),
        ("[X0, Y0] + Sz0 + Sz(1, spin=3/2)", 2 * I * Z(0) + Sz(0) + Sz(1, spin=Rational(3, 2))),
        ("gamma*lambda*E*N*S*λ", sympy.prod(sympy.symbols("gamma lambda E N S lambda"))),
        ("a*sum(X0) + sum(Z0, cell=2)", Chain(cell=2).sum(a * X(0) + a * X(1) + Z(0))),
    ],
)
def test_typographic_variants_are_parsed(text, expected):
    assert sf.parse(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*X0 +\n2 Z1", r"line 2, column 3: a '\*' is missing before 'Z1'"),
        ("Z0Z1", r"write Z0\*Z1"),
        ("a(X0 + X1)", r"A product is a\*"),
        ("coss(t)*X0", "Did you mean cos"),
        ("(X0 + X1", "never closed"),
        ("X0 +", "ends too early"),
        ("H = X0", "right-hand side"),
        ("X", "needs a site"),
        ("sin(X0)", "not the operator"),
        (r"\sigma_x", "plain text"),
        ("__import__('os').system('true')", "unexpected character"),
        ("", "empty"),
        ("1/0", "division by zero"),
        ("9^9^9", "past the limits"),
        ("((9^999)^999)^999", "past the limits"),
        ("1e999999999", "past the limit"),
        ("exp(999999999*log(9))", "past the limit"),
        ("(a+b+c+d+e+f+g+h)^1000", "the limit"),
        ("1/(a+b+c+d+e+f+g+h)^-1000", "the limit"),
        ("(" * 1000 + "a" + ")" * 1000, "nested deeper"),
        ("-" * 1000 + "a", "nested deeper"),
    ],
    ids=lambda value: value[:24],
)
def test_parse_error_names_cause(text, message):
    with pytest.raises(sf.InputError, match=message):
        sf.parse(text)


def test_site_outside_lattice_is_rejected():
    with pytest.raises(sf.InputError, match=r"column 12: site 4 is not on Chain\(4\)"):
        sf.parse("sum(X7) + (Z4)", Chain(4))


_LEXEMES = "X0 Z1 Sp2 a t 0 2 0.5 1e3 I pi + - * / ^ ( ) [ ] , = ² `b` spin= cell="
_FUNCTIONS = "sin exp log sqrt sum herm op Sx Z besselj Max atan2"
TOKENS = [*_LEXEMES.split(), "\n", *(f"{name}(" for name in _FUNCTIONS.split())]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(TOKENS), max_size=9).map("".join) | st.text(max_size=8))
def test_arbitrary_text_round_trips_or_is_rejected(text):
    with contextlib.suppress(sf.InputError):
        parsed = sf.parse(text)
        assert sf.parse(str(parsed)) == parsed
