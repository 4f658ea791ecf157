"""Text and SymPy forms of an infinite sum keep the sites on which each product was written."""

from math import prod

import pytest
import sympy

import symfloq as sf
from symfloq import Chain, Square, Sx, Sy, Sz, X, Y, Z

a = sympy.Symbol("a")
EXCHANGE = sum(S(0, spin=1) * S(1, spin=1) for S in (Sx, Sy, Sz))
OPEN = Chain(5, periodic=False)


@pytest.mark.parametrize(
    "convert",
    [lambda H: sf.parse(str(H)), lambda H: sf.from_sympy(H.to_sympy()), lambda H: H.evalf()],
)
@pytest.mark.parametrize(
    ("H", "lattice"),
    [
        (Chain().sum(a * (1 + Z(0)) * (1 + Z(1)) / 4 - X(0) + 2), OPEN),
        (Chain().sum((Z(0) - Z(1)) * Z(0) ** 0), OPEN),
        (Chain().sum(EXCHANGE + EXCHANGE**2 / 4), OPEN),
        (Chain(cell=2).sum(sf.Sp(1) * (1 - Z(1)) * (a + Sy(2, spin=1) ** 2)), OPEN),
        (Square().sum((1 + Z(0, 0)) * (a + Y(1, -1))), Square(3, periodic=(True, False))),
    ],
)
def test_conversion_keeps_open_edges(convert, H, lattice):
    converted = convert(H)
    assert converted == H
    assert converted.on(lattice) == H.on(lattice)


def test_oversized_products_are_refused():
    with pytest.raises(sf.TooLargeError, match="limit"):
        sf.parse("*".join(f"(X{i} + Z{i})" for i in range(25)))
    with pytest.raises(sf.TooLargeError, match="limit"):
        prod(1 + symbol for symbol in sympy.symbols("a:25")) * X(0)
