"""Operators from SymPy expressions, including those that `Operator.to_sympy` returns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import mul
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.physics.paulialgebra import Pauli
from sympy.physics.quantum import (
    AntiCommutator,
    Commutator,
    Dagger,
    TensorProduct,
    hbar,
    pauli,
)
from sympy.physics.quantum.boson import BosonOp
from sympy.physics.quantum.fermion import FermionOp
from sympy.physics.quantum.spin import J2Op, JminusOp, JplusOp, JxOp, JyOp, JzOp

from symfloq.algebra import constructors, index_sums
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.from_sympy import is_scalar
from symfloq.algebra.lattices import Chain, Square
from symfloq.algebra.operator import Operator, anticommutator, commutator
from symfloq.algebra.particles import Boson, Fermion, Transition
from symfloq.algebra.register import declare_sites
from symfloq.algebra.spaces import FiniteSpace
from symfloq.errors import InputError

_FROM_PAULI = {
    pauli.SigmaX: constructors.X,
    pauli.SigmaY: constructors.Y,
    pauli.SigmaZ: constructors.Z,
    pauli.SigmaPlus: constructors.Sp,
    pauli.SigmaMinus: constructors.Sm,
}
_FROM_SPIN = {
    JxOp: constructors.Sx,
    JyOp: constructors.Sy,
    JzOp: constructors.Sz,
    JplusOp: constructors.Sp,
    JminusOp: constructors.Sm,
}
_MODE_NAME = re.compile(r"[^\d^]*?(?P<site>-?[0-9]+(_-?[0-9]+)?)?(\^(?P<flavor>.+))?")
"""Matches `a`, `a3`, `b_3`, `b_1_2` and `c_3^up`, once the braces of LaTeX are removed."""


@dataclass
class _ModeReader:
    """Reads `BosonOp` and `FermionOp`, and records their names so that no two share a mode."""

    modes: Mapping[str, Any]
    names: dict[Operator, str] = field(default_factory=dict)

    def read_operator(self, expr: BosonOp | FermionOp, default_site: int) -> Operator:
        name = str(expr.name)
        advice = f"Assign it one, as in modes={{{name!r}: {type(expr).__name__[:-2]}(1)}}."
        if name in self.modes:
            mode = Operator.from_value(self.modes[name])
        else:
            match = _MODE_NAME.fullmatch(re.sub("[{}]", "", name))
            if not match or (match["flavor"] and isinstance(expr, BosonOp)):
                raise InputError(f"the name {name!r} identifies no mode. {advice}")
            site = tuple(map(int, match["site"].split("_"))) if match["site"] else (default_site,)
            is_boson = isinstance(expr, BosonOp)
            mode = Boson(*site) if is_boson else Fermion(*site, flavor=match["flavor"])
        if (other := self.names.setdefault(mode, name)) != name:
            raise InputError(f"{name!r} would be the same mode as {other!r}, {mode}. {advice}")
        return mode if expr.is_annihilation else mode.dagger()


def from_sympy(expr: Any, spin: Any = 0.5, *, modes: Mapping[str, Any] | None = None) -> Operator:
    """Convert a SymPy expression, such as one returned by `to_sympy`, to an operator.

    Args:
        expr: An expression in `SigmaX(i)`, `Pauli(1)`, `Jx` and their kin. An integer label is
            the site, and the default label is site 0. In a `TensorProduct`, factor i is on site i.
            The name of a `BosonOp` or `FermionOp` ends in its site and flavor, as `a3` or `c_3^up`.
        spin: The spin of `Jx`, `Jy`, `Jz`, `Jplus`, `Jminus` and `J2`, for which ħ = 1.
        modes: The annihilation operator for other such names, as in `{"a": Boson(1)}`.

    Returns:
        The operator.

    Raises:
        InputError: If `expr` has another kind of operator, a label that names no site, or two
            names for one mode.
    """
    if isinstance(expr, sympy.Expr) and expr.has(*_FROM_SPIN, J2Op):
        expr = expr.xreplace({hbar: sympy.S.One})
    return _convert_expression(expr, spin, _ModeReader(modes or {}), 0)


def _read_site(label: Any, default_label: str, default_site: int) -> tuple[Any, ...]:
    if isinstance(label, sympy.Tuple):
        return tuple(label)
    if str(label) == default_label:
        return (default_site,)
    if not str(label).removeprefix("-").isdecimal():
        raise InputError(f"the label {label} names no site. Label the operator with an integer.")
    return (int(str(label)),)


def _convert_expression(expr: Any, spin: Any, reader: _ModeReader, default_site: int) -> Operator:
    convert = partial(_convert_expression, spin=spin, reader=reader, default_site=default_site)
    if is_scalar(expr) or not isinstance(expr, sympy.Expr):
        return Operator.from_value(expr)
    if type(expr) in _FROM_PAULI:
        label = expr.name if expr.use_name else ""
        return _FROM_PAULI[type(expr)](*_read_site(label, "", default_site))
    if isinstance(expr, Pauli):
        return constructors.create_site_operator(
            _read_site(expr.label, "sigma", default_site), int(expr.i)
        )
    if type(expr) in _FROM_SPIN:
        return _FROM_SPIN[type(expr)](*_read_site(expr.name, "J", default_site), spin=spin)
    if isinstance(expr, BosonOp | FermionOp):
        return reader.read_operator(expr, default_site)
    if isinstance(expr, J2Op):
        return Operator.sum_operators(convert(axis(expr.name)) ** 2 for axis in (JxOp, JyOp, JzOp))
    if isinstance(expr, TensorProduct):
        if any(factor.has(TensorProduct) for factor in expr.args):
            raise InputError(f"{expr} is nested. Write one TensorProduct with a factor per site.")
        identity = Operator(FiniteSpace(1), {(): scalars.ONE}, declare_sites(len(expr.args)))
        factors = (convert(factor, default_site=site) for site, factor in enumerate(expr.args))
        return reduce(mul, factors, identity)
    if isinstance(expr, AppliedUndef):
        head, *rest = expr.args
        if expr.name in ("Sx", "Sy", "Sz"):
            return getattr(constructors, expr.name)(*expr.args[:-1], spin=expr.args[-1])
        if expr.name == "Id":
            return constructors.Sz(*expr.args[:-1], spin=expr.args[-1]) ** 0
        if expr.name == "BosonId":
            return Boson(*expr.args) ** 0
        if expr.name == "FermionId":
            return Fermion(*expr.args[:-1], flavor=str(expr.args[-1]) or None) ** 0
        if expr.name == "QuditId":
            return Transition(*expr.args[:-1], levels=expr.args[-1]) ** 0
        if expr.name == "Transition" and len(expr.args) > 3:
            *site, ket, bra, levels = expr.args
            return Transition(*site, ket=ket, bra=bra, levels=levels)
        if expr.name == "op":
            return constructors.abstract(head.name, *rest)
        if expr.name == "DistinctSum":
            return index_sums.sum_distinct(convert(head), range(int(rest[0])))
        if expr.name == "LatticeSum":
            return (Chain() if len(rest) == 1 else Square()).replace_cell(rest).sum(convert(head))
    if expr.is_Pow:
        return convert(expr.base) ** expr.exp
    rules: dict[Any, Any] = {
        sympy.Add: lambda *parts: Operator.sum_operators(parts),
        sympy.Mul: lambda *factors: reduce(mul, factors),
        Commutator: commutator,
        AntiCommutator: anticommutator,
        Dagger: Operator.dagger,
        sympy.adjoint: Operator.dagger,
    }
    if expr.func not in rules:
        raise InputError(
            f"{expr} is not made of SymPy's spin operators, such as SigmaX(0) or Jx, or of BosonOp "
            "and FermionOp."
        )
    return rules[expr.func](*map(convert, expr.args))
