"""`load` restores everything that `save` accepts."""

import json
from dataclasses import replace

import numpy as np
import pytest
import sympy
from hypothesis import given, settings, strategies

import symfloq as sf
from symfloq import Chain, Operator, Sx, Sz, X, Y, Z, t

a, b, n = sympy.symbols("a b n")
FUNCTIONS = [
    sympy.sech,
    sympy.acot,
    sympy.gamma,
    sympy.zeta,
    sympy.airyai,
    sympy.LambertW,
    sympy.sin,
    sympy.exp,
    sympy.sqrt,
    sympy.Function("f"),
    sympy.Function("g", real=True),
    lambda x: sympy.Mod(x, 3),
    lambda x: sympy.legendre(n, x),
    lambda x: sympy.hyper([1, b], [3], x),
    lambda x: sympy.Piecewise((x, (b > 0) & (b <= 1)), (2, True)),
    lambda x: sympy.Max(x, b, n, t, 1),
    lambda x: sympy.EulerGamma * x + 1,
]
WORDS = [X(0) * Y(2), Sx(0, spin=1) * Sz(0, spin=1), Chain().sum(Z(0) * X(1) + 1), X(0, 1) + 1]


def save_and_load(result, path):
    sf.save(result, path)
    return sf.load(path)


@settings(max_examples=40)
@given(
    outer=strategies.sampled_from(FUNCTIONS),
    inner=strategies.sampled_from([sympy.cos, sympy.Si, sympy.sech, lambda x: x / 3]),
    argument=strategies.sampled_from([a, a * t, a + sympy.Rational(1, 7)]),
    word=strategies.sampled_from(WORDS),
)
def test_nested_function_coefficient_round_trips(tmp_path, outer, inner, argument, word):
    operator = outer(inner(argument)) * word
    loaded = save_and_load(operator, tmp_path / "operator.json")
    assert loaded == operator and loaded.free_symbols == operator.free_symbols


def test_all_sympy_functions_round_trip(tmp_path):
    arguments = sympy.symbols("a b c d e f")
    for name in sympy.functions.__all__:
        function = getattr(sympy, name, None)
        # These four take no symbols as arguments.
        if name in ("hyper", "motzkin", "chebyshevt_root", "chebyshevu_root"):
            continue
        if isinstance(function, sympy.FunctionClass) and function.nargs.is_FiniteSet:
            operator = function(*arguments[: min(function.nargs)]) * X(0)
            assert save_and_load(operator, tmp_path / "operator.json") == operator


@pytest.mark.parametrize(
    "coefficient",
    [
        a**2000,
        sympy.Integer(7) ** 4000,
        sympy.Rational(1, 10**1200),
        sympy.Symbol("a`b\nc"),
        sympy.cos(sympy.zeta(3) * t),
        sympy.Function("f")(t).diff(t),
        sympy.Integral(sympy.exp(-(b**4)), (b, 0, a)),
        sympy.Sum(a**n / n**2, (n, 1, 50)),
    ],
    ids=range(8),
)
def test_coefficient_outside_text_syntax_round_trips(tmp_path, coefficient):
    operator = coefficient * X(0) + Z(1)
    assert save_and_load(operator, tmp_path / "operator.json") == operator


@pytest.mark.parametrize(
    "tree",
    [
        ["sympify", ["Symbol", "a", {}]],
        ["sin", "1 + 1"],
        ["factorial", ["Rational", hex(10**9), "0x1"]],
        ["Pow", ["Rational", "0x9", "0x1"], ["Rational", hex(10**12), "0x1"]],
    ],
)
def test_invalid_expression_tree_is_refused(tmp_path, tree):
    document = {"format": "symfloq operator", "version": 1, "symbols": {}, "spins": []}
    (tmp_path / "operator.json").write_text(json.dumps(document | {"text": [["X0", tree]]}))
    with pytest.raises(sf.InputError, match=r"not an expression|past the limit"):
        sf.load(tmp_path / "operator.json")


@pytest.mark.parametrize(
    ("solver_name", "function"),
    [("floquet", sympy.sech), ("floquet", sympy.Si), ("learn", sympy.sech), ("learn", sympy.Si)],
)
def test_frame_with_special_function_round_trips(tmp_path, solver_name, function):
    frame = getattr(sf, solver_name)(Z(0) + function(sympy.sin(9 * t)) * X(0))
    loaded = save_and_load(frame, tmp_path / "frame.json")
    np.testing.assert_allclose(
        loaded.drive.evaluate_hamiltonian([0.3]),
        frame.drive.evaluate_hamiltonian([0.3]),
        atol=1e-14,
    )
    np.testing.assert_allclose(loaded.kick([0.3]), frame.kick([0.3]), atol=1e-12)


@pytest.mark.parametrize(
    "names",
    [("labels", "labels_"), ("probabilities", "unreliable"), ("unfamiliar", "my field")],
)
def test_parameter_named_like_variable_round_trips(tmp_path, names):
    first, second = map(sympy.Symbol, names)
    hamiltonian = Chain(4).sum(-Z(0) * Z(1) - first * X(0) - second * Y(0))
    data = sf.sweep(hamiltonian, {first: [0.1, 0.3, 2.0, 3.0], second: [0.0, 0.1]})
    for sweep in (data, data.isel({names[1]: 1})):
        assert save_and_load(sweep, tmp_path / "sweep.nc").identical(sweep)
        classified = sf.transfer_phases(sweep, sweep[names[0]] > 1, sweep)
        for diagram in (sf.phase_diagram(sweep, 2), classified):
            loaded = save_and_load(diagram, tmp_path / "diagram.nc")
            assert str(loaded) == str(diagram)
            for name in ("labels", "probabilities", "unfamiliar", "unreliable"):
                actual, expected = getattr(loaded, name), getattr(diagram, name)
                assert actual is None if expected is None else actual.identical(expected)


@pytest.mark.parametrize("function", [lambda x: x, sympy.exp, sympy.airyai], ids=range(3))
@pytest.mark.parametrize(
    "symbol",
    [
        sympy.Symbol("g", complex=True),
        sympy.Symbol("g", imaginary=True),
        sympy.Dummy("g"),
        sympy.Dummy("g", complex=True),
    ],
)
def test_complex_and_dummy_symbols_round_trip(tmp_path, symbol, function):
    operator = function(symbol) * X(0) + sympy.conjugate(symbol) * sympy.Dummy("g") * Y(0)
    loaded = save_and_load(operator, tmp_path / "operator.json")
    assert loaded == operator and loaded.metadata.symbols == operator.metadata.symbols
    assert loaded.coefficient(X(0)) == operator.coefficient(X(0))


@pytest.mark.parametrize("operator", [Z(0), 2 * Z(0) ** 2])
def test_declared_sites_round_trip(tmp_path, operator):
    origin = replace(operator.metadata, sites=frozenset({0, 1, 2}))
    operator = Operator(operator.space, operator.words, origin)
    loaded = save_and_load(operator, tmp_path / "operator.json")
    assert loaded.metadata.sites == {0, 1, 2}
    np.testing.assert_array_equal(loaded.matrix(), operator.matrix())


@pytest.mark.parametrize("coefficient", [a, sympy.zeta(a)])
def test_product_is_translated_whole_after_loading(tmp_path, coefficient):
    lattice, path = Chain(3, periodic=False), tmp_path / "operator.json"
    bonds = [coefficient * (1 + Z(site)) * (1 + Z(site + 1)) for site in range(2)]
    expected = sum(bonds) + X(0) + X(1) + X(2)
    assert lattice.sum(save_and_load(bonds[0] + X(0), path)) == expected
    assert save_and_load(Chain().sum(bonds[0] + X(0)), path).on(lattice) == expected


def test_sweep_over_complex_parameter_round_trips(tmp_path):
    g = sympy.Symbol("g", complex=True)
    hamiltonian = g * sf.Sp(0) + sympy.conjugate(g) * sf.Sm(0)
    with pytest.raises(sf.InputError, match=r"'re\(g\)' and 'im\(g\)'"):
        sf.sweep(hamiltonian, {g: [1j, 2]})
    for _ in range(2):
        data = sf.sweep(hamiltonian, {"re(g)": [0, 3], "im(g)": [4]}, store=tmp_path / "store")
    np.testing.assert_allclose(save_and_load(data, tmp_path / "sweep.nc")["energy"], [[-4], [-5]])
