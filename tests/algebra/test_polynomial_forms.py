"""Coefficients that are printed without SymPy, against SymPy's printers and the parser."""

import random

import pytest
import sympy

import symfloq as sf
from symfloq.algebra.text.formatters import LatexFormatter, TextFormatter
from symfloq.algebra.text.scalar_forms import arrange_expression

FACTORS = "a b c^2 pi I sqrt(2) 1/b cos(t) sin(2*t) cos(a) besselj(0,a) (a-b) (1-c) (b-1)^2 3/2 t"


def generate_scalars(factors):
    generator = random.Random(0)
    for _ in range(60):
        terms = ("*".join(generator.sample(factors, generator.randint(1, 3))) for _ in range(2))
        if scalar := sf.parse(generator.choice("+-").join(terms)):
            yield scalar


@pytest.mark.parametrize("formatter_type", [TextFormatter, LatexFormatter])
def test_output_equals_that_of_sympy(formatter_type):
    for operator in generate_scalars(FACTORS.split()):
        formatter, scalar = formatter_type(operator, None), operator.words[()]
        expr = arrange_expression(formatter.write(scalar), has_floats=False)
        products = formatter.write.list_products(scalar)
        text, is_sum = formatter.polynomial_printer.format_products(products)
        expected = formatter.printer.doprint(expr)
        if expected.startswith("- ("):  # SymPy's brackets do not grow in this one case.
            expected = rf"- \left({expected[3:-1]}\right)"
        assert (text, is_sum) == (expected, expr.is_Add)


def test_text_and_saved_file_are_read_back(tmp_path):
    extra = "1/(a+b) 1/(pi*a-2*c)^2 exp(I*b/(a+c)) exp(-a) 2^(2/3) cos(pi/7) sin(t/b+a/b) sqrt(a)"
    for scalar in generate_scalars([*FACTORS.split()[:6], *extra.split()]):
        operator = scalar * sf.X(0)
        sf.save(operator, tmp_path / "operator.json")
        assert sf.parse(str(operator)) == operator == sf.load(tmp_path / "operator.json")


def test_sum_of_too_many_symbols_to_factor_keeps_its_common_factor():
    operator = sf.parse(" + ".join(f"{2 * k}*g*x{k}/3" for k in range(1, 31))) * sf.X(0)
    assert str(operator).startswith("2*g*(x1 + 10*x10 + ")
    assert sf.parse(str(operator)) == operator


def test_complex_parameter_prints_as_one_symbol():
    g = sympy.Symbol("g", complex=True, real=False)
    operator = g * sf.X(0) + sympy.conjugate(g) * sf.Z(0)
    assert sympy.latex(operator) == r"g\,X_{0} + \overline{g}\,Z_{0}"
    assert repr(operator) == "g*X0 + conjugate(g)*Z0"
