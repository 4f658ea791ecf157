"""The operators of bosons, fermions and qudits."""

from functools import lru_cache
from numbers import Integral
from typing import Any

import sympy

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.to_sympy import to_rational
from symfloq.algebra.constructors import Sz, infer_basis, validate_site
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.normal_order import from_normal_order
from symfloq.algebra.operator import Operator
from symfloq.algebra.sites import (
    BosonMode,
    FermionSite,
    Qudit,
    SiteAlgebra,
    spin_letters,
    spin_units,
)
from symfloq.algebra.sites.fermion import ANNIHILATOR, encode_factors
from symfloq.algebra.sites.qudit import MAX_LEVELS
from symfloq.algebra.spaces import FiniteSpace
from symfloq.algebra.spaces.words import Terms, encode_site
from symfloq.algebra.supports import record_product
from symfloq.arguments import validate_integer
from symfloq.errors import InputError


def Boson(*site: int) -> Operator:
    """Create the annihilation operator b of a bosonic mode, with [b, b†] = 1.

    Args:
        site: One integer on a chain, or two on a plane.

    Returns:
        The operator. Its `.dagger()` creates a boson. The algebra is not truncated.

    Raises:
        InputError: If `site` is not one or two integers.
    """
    return _create_operator(validate_site(site), BosonMode(), ((BosonMode().encode(0, 1), 1),))


def Fermion(*site: int, flavor: str | int | None = None) -> Operator:
    """Create the annihilation operator c of a fermionic mode, with {c, c†} = 1.

    Args:
        site: One integer on a chain, or two on a plane.
        flavor: The name of one of several modes on the site, such as "up". Matrices order the
            modes by site, and then by this name.

    Returns:
        The operator. Its `.dagger()` creates a fermion.

    Raises:
        InputError: If `site` is invalid, or `flavor` has other characters than ASCII letters,
            digits and underscores.
    """
    name = "" if flavor is None else str(flavor)
    is_valid = isinstance(flavor, str | Integral) and name.isascii() and f"_{name}".isidentifier()
    if flavor is not None and not (name and is_valid):
        raise InputError(
            f"flavor must be a name of ASCII letters, digits and underscores, such as 'up'; "
            f"got {flavor!r}."
        )
    monomial = encode_factors([(name, ANNIHILATOR)])
    return _create_operator(validate_site(site), FermionSite((name,)), ((monomial, 1),))


def Transition(
    *site: int, ket: int = 0, bra: int = 1, levels: int = 3, spin: Any = None
) -> Operator:
    """Create the operator |ket⟩⟨bra| of a qudit.

    Args:
        site: One integer on a chain, or two on a plane.
        ket: The level that the operator leads to, from 0 to `levels` - 1.
        bra: The level that it acts on.
        levels: The number of states of the site, from 2 to 1,000.
        spin: If given, the site is this spin and not a qudit, and level 0 is its highest state.

    Returns:
        The operator, whose matrix has the entry 1 at [ket, bra].

    Raises:
        InputError: If an argument is out of range.
    """
    if spin is not None:
        return _create_spin_transition(Sz(*site, spin=spin), ket, bra)
    qudit = Qudit(validate_integer("levels", levels, 2, MAX_LEVELS))
    ket, bra = (validate_integer(*pair, 0, levels - 1) for pair in (("ket", ket), ("bra", bra)))
    return _create_operator(validate_site(site), qudit, tuple(qudit.expand_transition(ket, bra)))


def _create_spin_transition(z_component: Operator, ket: int, bra: int) -> Operator:
    (((site, z_letter),),), space = z_component.words, z_component.space
    twice_spin = spin_letters.get_twice_spin(z_letter)
    ket, bra = (validate_integer(*pair, 0, twice_spin) for pair in (("ket", ket), ("bra", bra)))
    words: Terms = {
        ((site, letter),) if letter else (): scalars.multiply_by_phase(
            {scalars.CONSTANT: weight}, k
        )
        for letter, weight, k in spin_units.convert_unit_to_letters(twice_spin, ket, bra)
    }
    unit = Operator(space, words, z_component.metadata, record_product(words, frozenset([site])))
    norm = sympy.sqrt(to_rational(spin_units.get_squared_unit_norm(twice_spin, ket, bra)))
    return infer_basis(unit / norm, "transition")


@lru_cache(maxsize=2**12)
def _create_operator(
    coordinates: tuple[int, ...], algebra: SiteAlgebra, monomials: tuple[tuple[int, int], ...]
) -> Operator:
    site, space = encode_site(coordinates), FiniteSpace(len(coordinates))
    normal_words: Terms = {
        ((site, m),) if m else (): scalars.from_rational(k) for m, k in monomials
    }
    words = from_normal_order(space, normal_words)
    metadata = OperatorMetadata(site_algebras={site: algebra})
    return Operator(space, words, metadata, record_product(words, frozenset([site])))
