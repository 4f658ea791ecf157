"""SymPy expressions as nested JSON lists, for coefficients that an operator's text cannot express.

A node is [class name, *arguments]. Only the classes in a fixed table are built, and only from other
nodes, so no string of a file reaches `sympify`.
"""

from functools import cache
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.functions.special.hyper import TupleArg

from symfloq.errors import InputError

_MAX_ORDER = 1000
"""Of an integer argument of a special function: SymPy evaluates factorial(10**9) at once."""
_MAX_POWER_BITS = 10**6
"""Of a rational power, which SymPy also evaluates at once."""
_STRUCTURE_NAMES = (
    "Add Mul Pow Max Min Tuple Lambda Derivative Integral Sum Product Subs UnevaluatedExpr "
    "Eq Ne Lt Le Gt Ge And Or Not Xor ITE"
)
_CONSTANT_NAMES = "pi E I EulerGamma Catalan GoldenRatio TribonacciConstant true false"


@cache
def _get_constants() -> dict[str, sympy.Basic]:
    return {name: getattr(sympy, name) for name in _CONSTANT_NAMES.split()}


@cache
def _get_classes() -> dict[str, Any]:
    functions = [getattr(sympy.functions, name) for name in sympy.functions.__all__]
    classes = [cls for cls in functions if isinstance(cls, sympy.FunctionClass)]
    classes += [getattr(sympy, name) for name in _STRUCTURE_NAMES.split()]
    return {cls.__name__: cls for cls in (*classes, sympy.Mod, ExprCondPair, TupleArg)}


def encode_expression(expression: Any) -> list[Any]:
    """The tree of an expression in real symbols.

    Raises:
        InputError: If `expression` contains a class that SymPy does not define.
    """
    if expression.is_Rational:  # hexadecimal, as Python limits the length of decimal integers
        return ["Rational", hex(expression.p), hex(expression.q)]
    if expression.is_Dummy:  # the bound variable of a sum, a product or an integral
        return ["Dummy", expression.name, expression.dummy_index, expression.assumptions0]
    if expression.is_Symbol:
        return ["Symbol", expression.name, expression.assumptions0]
    for name, constant in _get_constants().items():
        if expression is constant:
            return [name]
    name = type(expression).__name__
    is_undefined = isinstance(expression, AppliedUndef)
    if not is_undefined and _get_classes().get(name) is not type(expression):
        raise InputError(f"cannot save {expression}: {name} is not one of SymPy's functions.")
    arguments = list(map(encode_expression, expression.args))
    if is_undefined:
        return ["Function", name, dict(expression.func.default_assumptions), *arguments]
    return [name, *arguments]


def decode_expression(tree: list[Any]) -> Any:
    """The inverse of `encode_expression`."""
    match tree:
        case ["Rational", str(numerator), str(denominator)]:
            return sympy.Rational(int(numerator, 16), int(denominator, 16))
        case ["Symbol", str(name), dict(assumptions)]:
            return sympy.Symbol(name, **_filter_assumptions(assumptions))
        case ["Dummy", str(name), int(index), dict(assumptions)]:
            return sympy.Dummy(name, dummy_index=index, **_filter_assumptions(assumptions))
        case ["Function", str(name), dict(assumptions), *children]:
            function = sympy.Function(name, **_filter_assumptions(assumptions))
            return function(*map(decode_expression, children))
        case [str(name)] if name in _get_constants():
            return _get_constants()[name]
        case [str(name), *children] if name in _get_classes():
            node_class, arguments = _get_classes()[name], list(map(decode_expression, children))
            _require_small_arguments(node_class, arguments)
            return node_class(*arguments)
    raise InputError(f"{str(tree)[:60]} is not an expression.")


def _filter_assumptions(assumptions: dict[str, Any]) -> dict[str, bool]:
    """Other keywords of `sympy.Function` would set attributes of the new class."""
    valid_keys = sympy.Integer(2).assumptions0
    return {
        key: value
        for key, value in assumptions.items()
        if key in valid_keys and isinstance(value, bool)
    }


def _require_small_arguments(node_class: Any, arguments: list[Any]) -> None:
    if node_class is sympy.Pow and arguments[1].is_Rational:
        numbers = arguments[0].atoms(sympy.Rational)
        bit_count = max((max(abs(n.p), n.q).bit_length() for n in numbers), default=0)
        if bit_count * abs(arguments[1]) > _MAX_POWER_BITS:
            raise InputError(f"a power is past the limit of {_MAX_POWER_BITS} bits.")
    is_special = node_class.__module__.startswith(
        ("sympy.functions.special", "sympy.functions.combinatorial")
    )
    if is_special and any(arg.is_Rational and abs(arg) > _MAX_ORDER for arg in arguments):
        raise InputError(f"an argument of {node_class.__name__} is past the limit of {_MAX_ORDER}.")
