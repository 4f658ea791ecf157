"""The operators that models are built from."""

from dataclasses import replace
from functools import lru_cache
from numbers import Integral, Real
from operator import index as as_integer
from typing import Any

import sympy

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.periodicity import MAX_HARMONIC
from symfloq.algebra.metadata import EMPTY_METADATA, OperatorMetadata
from symfloq.algebra.operator import Operator
from symfloq.algebra.sites import QUBIT, get_site_algebra, spin_letters
from symfloq.algebra.spaces import AbstractSpace, FiniteSpace
from symfloq.algebra.spaces.words import MAX_COORDINATE, encode_site
from symfloq.algebra.style import DisplayStyle
from symfloq.arguments import validate_integer
from symfloq.errors import InputError, TooLargeError

t = sympy.Symbol(TIME)
"""The time. Any symbol named t is the time."""

_REAL_TYPES = (float, int, Real, sympy.Number)
_LADDER_METADATA = OperatorMetadata(style=DisplayStyle(frozenset(["ladder"])))
_SPIN_METADATA = OperatorMetadata(style=DisplayStyle(frozenset(["spin"])))


def infer_basis(operator: Operator, basis: str) -> Operator:
    """Return `operator` marked as written in `basis`, in which results derived from it print."""
    metadata = replace(operator.metadata, style=DisplayStyle(frozenset([basis])))
    return Operator(operator.space, operator.words, metadata, operator.supports)


def create_site_operator(site: tuple[Any, ...], letter: int, is_halved: bool = False) -> Operator:
    """Return the operator of one letter on one site, times 1/2 if `is_halved`."""
    return _create_cached_operator(validate_site(site), letter, is_halved)


def validate_site(site: tuple[Any, ...]) -> tuple[int, ...]:
    """Return the one or two integer coordinates of `site`."""
    try:
        coordinates = tuple(map(as_integer, site))
    except TypeError:
        coordinates = ()
    if len(coordinates) not in (1, 2):
        raise InputError(f"a site is one integer, or two on a plane; got {site}.")
    if max(map(abs, coordinates)) >= MAX_COORDINATE:
        raise TooLargeError(f"the site {site} is past the limit of {MAX_COORDINATE}.")
    return coordinates


@lru_cache(maxsize=2**12)
def _create_cached_operator(coordinates: tuple[int, ...], letter: int, is_halved: bool) -> Operator:
    site, algebra = encode_site(coordinates), get_site_algebra(letter)
    metadata = (
        EMPTY_METADATA if algebra == QUBIT else OperatorMetadata(site_algebras={site: algebra})
    )
    weight = scalars.from_rational(1, 2 if is_halved else 1)
    metadata = _SPIN_METADATA if is_halved else metadata
    return Operator(FiniteSpace(len(coordinates)), {((site, letter),): weight}, metadata)


def X(*site: int) -> Operator:
    """Create the Pauli matrix σx.

    Args:
        site: One integer on a chain, or two on a plane.

    Returns:
        The operator on that site.

    Raises:
        InputError: If `site` is not one or two integers.
    """
    return create_site_operator(site, spin_letters.X)


def Y(*site: int) -> Operator:
    """Create the Pauli matrix σy.

    Args:
        site: One integer on a chain, or two on a plane.

    Returns:
        The operator on that site.

    Raises:
        InputError: If `site` is not one or two integers.
    """
    return create_site_operator(site, spin_letters.Y)


def Z(*site: int) -> Operator:
    """Create the Pauli matrix σz.

    Args:
        site: One integer on a chain, or two on a plane.

    Returns:
        The operator on that site.

    Raises:
        InputError: If `site` is not one or two integers.
    """
    return create_site_operator(site, spin_letters.Z)


def _validate_spin(spin: Any) -> int:
    """Return twice the `spin`."""
    twice_spin = 2 * float(spin) if isinstance(spin, _REAL_TYPES) else 0.0
    if not twice_spin.is_integer() or twice_spin < 1:
        raise InputError(f"the spin must be 1/2, 1, 3/2, ...; got {spin!r}.")
    if twice_spin > spin_letters.MAX_TWICE_SPIN:
        raise TooLargeError(f"spin {spin} is past the limit of {spin_letters.MAX_TWICE_SPIN // 2}.")
    return int(twice_spin)


@lru_cache(maxsize=2**12)
def _create_ladder_operator(site: tuple[int, ...], twice_spin: int, sign: int) -> Operator:
    x, y = Sx(*site, spin=twice_spin / 2), Sy(*site, spin=twice_spin / 2)
    phase = scalars.scale(scalars.IMAGINARY_UNIT, sign)
    words = x.words | {word: scalars.multiply(phase, weight) for word, weight in y.words.items()}
    metadata = replace(x.metadata, style=_LADDER_METADATA.style) if twice_spin > 1 else None
    return Operator(x.space, words, metadata or _LADDER_METADATA)


def _create_spin_component(site: tuple[int, ...], spin: Any, axis_letter: int) -> Operator:
    if (twice_spin := _validate_spin(spin)) == 1:
        return create_site_operator(site, axis_letter, is_halved=True)
    return create_site_operator(
        site, spin_letters.encode_powers(twice_spin, *spin_letters.get_powers(axis_letter))
    )


def Sx(*site: int, spin: Any = 0.5) -> Operator:
    """Create the x component of a spin, which is X/2 for spin 1/2.

    Args:
        site: One integer on a chain, or two on a plane.
        spin: 1/2, 1, 3/2, ..., up to 50.

    Returns:
        The operator on that site, with ħ = 1.

    Raises:
        InputError: If `site` or `spin` is invalid.
    """
    return _create_spin_component(site, spin, spin_letters.X)


def Sy(*site: int, spin: Any = 0.5) -> Operator:
    """Create the y component of a spin, which is Y/2 for spin 1/2.

    Args:
        site: One integer on a chain, or two on a plane.
        spin: 1/2, 1, 3/2, ..., up to 50.

    Returns:
        The operator on that site, with ħ = 1.

    Raises:
        InputError: If `site` or `spin` is invalid.
    """
    return _create_spin_component(site, spin, spin_letters.Y)


def Sz(*site: int, spin: Any = 0.5) -> Operator:
    """Create the z component of a spin, which is Z/2 for spin 1/2.

    Args:
        site: One integer on a chain, or two on a plane.
        spin: 1/2, 1, 3/2, ..., up to 50.

    Returns:
        The operator on that site, with ħ = 1.

    Raises:
        InputError: If `site` or `spin` is invalid.
    """
    return _create_spin_component(site, spin, spin_letters.Z)


def Sp(*site: int, spin: Any = 0.5) -> Operator:
    """Create the raising operator Sx + i Sy.

    Args:
        site: One integer on a chain, or two on a plane.
        spin: 1/2, 1, 3/2, ..., up to 50.

    Returns:
        The operator on that site, with ħ = 1.

    Raises:
        InputError: If `site` or `spin` is invalid.
    """
    return _create_ladder_operator(validate_site(site), _validate_spin(spin), 1)


def Sm(*site: int, spin: Any = 0.5) -> Operator:
    """Create the lowering operator Sx - i Sy.

    Args:
        site: One integer on a chain, or two on a plane.
        spin: 1/2, 1, 3/2, ..., up to 50.

    Returns:
        The operator on that site, with ħ = 1.

    Raises:
        InputError: If `site` or `spin` is invalid.
    """
    return _create_ladder_operator(validate_site(site), _validate_spin(spin), -1)


def abstract(name: str, index: int | None = None) -> Operator:
    """Create a model-free operator, which obeys no relation.

    Args:
        name: An identifier, such as "V".
        index: The m of H_m, whose adjoint is H_-m. Without it the operator is Hermitian.

    Returns:
        The abstract operator.

    Raises:
        InputError: If `name` is no identifier, or `index` no integer.
    """
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError(f"an abstract operator needs a name such as H0 or V; got {name!r}.")
    if index is not None and not isinstance(index, Integral):
        raise InputError(f"the index of {name} must be an integer; got {index!r}.")
    return Operator(
        AbstractSpace(), {((name, () if index is None else (int(index),)),): scalars.ONE}
    )


def fourier(harmonics: int, frequency: Any = None, name: str = "H") -> Operator:
    """Create the model-free drive Σ H_m exp(-imΩt).

    Args:
        harmonics: The largest |m|, at most 1,000.
        frequency: Ω. The default is the symbol `Omega`.
        name: The name of the abstract operators H_m.

    Returns:
        The Hermitian, time-dependent operator.

    Raises:
        InputError: If `harmonics` is not an integer from 0 to 1,000.
    """
    harmonics = validate_integer("harmonics", harmonics)
    if harmonics > MAX_HARMONIC:
        raise TooLargeError(f"harmonics = {harmonics} is past the limit of {MAX_HARMONIC}.")
    frequency = sympy.Symbol("Omega") if frequency is None else frequency
    return Operator.sum_operators(
        abstract(name, m) * sympy.exp(-sympy.I * m * frequency * t)
        for m in range(-harmonics, harmonics + 1)
    )
