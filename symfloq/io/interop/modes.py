"""Operators as products of ladder operators of numbered modes, as other libraries write them."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import mul
from typing import Any

from symfloq.algebra import Fermion, Operator, Register
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.normal_order import list_ordered_factors, to_normal_order
from symfloq.algebra.sites import BosonMode, FermionSite, get_site_algebra
from symfloq.algebra.sites.fermion import CREATOR, list_ladder_factors
from symfloq.errors import InputError

type Mode = tuple[int, str]
"""A position in the register, and a flavor, which is "" except for fermions that have one."""
type LadderProduct = tuple[tuple[Mode, int], ...]
"""Pairs (mode, action) in normal order. An action is 1 (create), 0 (annihilate) or a letter."""


def create_layout(operator: Operator, sites: Any) -> Register:
    """Return the register of a conversion that builds no matrix, and needs no `boson_levels`."""
    return Register.from_operators(operator, sites=sites, boson_levels=2)


def has_only(register: Register, kind: type) -> bool:
    """Return whether there are sites, and all have an algebra of class `kind`."""
    return {type(algebra) for algebra in register.algebras} == {kind}


def list_modes(register: Register, flavors: Sequence[Any] | None = None) -> list[Mode]:
    """Return the modes by site, and then in the order of `flavors` or of each site's own names."""
    declared_modes = [
        (position, flavor)
        for position, algebra in enumerate(register.algebras)
        for flavor in (algebra.flavors if isinstance(algebra, FermionSite) else [""])
    ]
    if flavors is None:
        return declared_modes
    names = validate_flavors(flavors)
    if missing := {flavor for _, flavor in declared_modes} - set(names):
        raise InputError(
            f"flavors={flavors!r} must name every flavor of the operator, which has "
            f"{repr(min(missing)) if min(missing) else 'a site without flavors'}."
        )
    return [(position, name) for position in range(len(register.dims)) for name in names]


def validate_flavors(flavors: Any) -> list[str]:
    """Return the names in `flavors`, checked to be valid and distinct."""
    names = list(map(str, flavors)) if isinstance(flavors, list | tuple) else []
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"flavors must list distinct names, as in ['up', 'down']; got {flavors!r}."
        )
    for flavor in flavors:
        Fermion(0, flavor=flavor)
    return names


def to_ladder_products(operator: Operator, register: Register) -> dict[LadderProduct, Scalar]:
    """Return the coefficient of each normal-ordered product of bosons, fermions and spins."""

    def expand_monomial(site: int, monomial: int) -> list[tuple[Mode, int]]:
        algebra, position = get_site_algebra(monomial), register.get_position(site)
        if isinstance(algebra, FermionSite):
            factors = list_ladder_factors(monomial)
            return [((position, flavor), int(bit == CREATOR)) for flavor, bit in factors]
        if isinstance(algebra, BosonMode):
            creators, annihilators = algebra.get_indices(monomial)
            return [((position, ""), action) for action in [1] * creators + [0] * annihilators]
        return [((position, ""), monomial)]

    return {
        tuple(f for pair in list_ordered_factors(word) for f in expand_monomial(*pair)): scalar
        for word, scalar in to_normal_order(operator.space, operator.words).items()
    }


def sum_products(terms: Iterable[tuple[Iterable[Operator], Any]]) -> Operator:
    """Return the sum of pairs (factors, coefficient)."""
    identity = Operator.from_value(1)
    return Operator.from_terms(
        (reduce(mul, factors, identity), validate_coefficient(c)) for factors, c in terms
    )


def validate_coefficient(coefficient: Any) -> Any:
    """Return `coefficient`, checked to be a number or an expression."""
    if not from_sympy.is_scalar(coefficient):
        raise InputError(f"the coefficient {coefficient!r} is neither a number nor an expression.")
    return coefficient


def create_fermion(site: int, flavor: str, flavors: Sequence[str]) -> Operator:
    """Return an annihilation operator whose site has all `flavors`, the idle ones too."""
    return sum((0 * Fermion(site, flavor=name) for name in flavors), Fermion(site, flavor=flavor))
