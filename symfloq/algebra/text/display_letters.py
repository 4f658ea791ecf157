"""The operators of one site in the bases of `rewrite`: σ±, S, n and |i⟩⟨j|."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from hashlib import blake2b
from itertools import combinations
from typing import Any

import sympy
from flint import fmpq, fmpz

from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.scalars import ONE, Scalar
from symfloq.algebra.coefficients.to_sympy import to_rational
from symfloq.algebra.normal_order import list_monomials
from symfloq.algebra.sites import (
    IDENTITY,
    ODD_BIT,
    QUBIT,
    BosonMode,
    FermionSite,
    Qudit,
    SiteAlgebra,
    Spin,
    fermion,
    get_site_algebra,
    spin_letters,
    spin_units,
)
from symfloq.algebra.sites.site_algebra import DisplayLetter

SITE = "@0"
"""The placeholder of the site in the templates of a `DisplayLetter`."""
SPIN_FLAVORS = ("down", "up")
"""A fermion site with these flavors has a spin."""

Combination = list[tuple[int, Scalar]]
"""Pairs (monomial or display letter, weight)."""

_HALF = fmpq(1, 2)
_SITE_COORDINATES: Any = (SITE,)


def create_letter(
    rank: int,
    text: str,
    latex: str,
    is_odd: bool = False,
    other_sites: tuple[int, ...] = (),
    **attributes: Any,
) -> DisplayLetter:
    """Return the letter with these templates. Letters of lower `rank` print first."""
    digest = int.from_bytes(
        blake2b(f"{text} {latex} {other_sites}".encode(), digest_size=8).digest()
    )
    letter = DisplayLetter((rank + 1 << 64 | digest) << 32 | ODD_BIT * is_odd)
    vars(letter).update(text=text, latex=latex, other_sites=other_sites, **attributes)
    return letter


def _create_product(rank: int, factors: Sequence[tuple[str, str]], is_odd: bool = False) -> int:
    """Return the letter of pairs (text, LaTeX), or the identity if all are empty."""
    if not (factors := [factor for factor in factors if factor[0]]):
        return IDENTITY
    texts, latexes = zip(*factors, strict=True)
    return create_letter(rank, "*".join(texts), " ".join(latexes), is_odd)


def _format_power(text: str, latex: str, power: int) -> tuple[str, str]:
    if power < 2:
        return (text, latex) if power else ("", "")
    return f"{text}**{power}", (f"({latex})" if "^" in latex else latex) + f"^{{{power}}}"


def _create_weight(weight: Any, phase: int = 0) -> Scalar:
    return scalars.multiply_by_phase(scalars.scale(ONE, weight), phase)


def _format_spin_option(spin: Spin) -> str:
    return "" if spin == QUBIT else f", spin={Fraction(spin.twice_spin, 2)}"


def _create_component(axis: int, vector: str) -> DisplayLetter:
    """Return a component of the vector with the text `vector`, such as "S(@0)"."""
    name = "xyz"[axis]
    return create_letter(
        axis, f"S{name}{vector[1:]}", f"S^{name}_{{{SITE}}}", axis=axis, vector=vector
    )


def replace_axis(component: DisplayLetter, axis: int) -> DisplayLetter:
    """Return another component of the same spin."""
    return _create_component(axis, component.vector)


@lru_cache(maxsize=2**14)
def convert_letter(bases: frozenset[str], algebra: SiteAlgebra, letter: int) -> Combination:
    """Return a letter of a site with `algebra` in `bases`, or else as its own monomials."""
    has_spin = bool(bases & {"spin", "exchange"})
    if not isinstance(algebra, FermionSite):  # Only a fermion's letter omits part of its site.
        algebra = get_site_algebra(letter)
    if isinstance(algebra, Spin):
        if "transition" in bases:
            return _convert_spin_to_transitions(algebra, letter)
        if algebra == QUBIT:
            return _convert_pauli(bases - {"ladder"} if "exchange" in bases else bases, letter)
        if "exchange" in bases and sum(powers := spin_letters.get_powers(letter)) == 1:
            vector = f"S({SITE}{_format_spin_option(algebra)})"
            return [(_create_component(powers.index(1), vector), ONE)]
        return _convert_spin_to_ladder(algebra, letter) if "ladder" in bases else [(letter, ONE)]
    parts: dict[int, list[Scalar]] = {}
    for monomial, weight in list_monomials(letter):
        images = [(monomial, ONE)]
        if isinstance(algebra, Qudit) and monomial:
            images = [(get_transition(algebra, *algebra.get_indices(monomial)), ONE)]
        elif isinstance(algebra, BosonMode) and "number" in bases:
            images = _convert_boson_to_numbers(algebra, monomial)
        elif isinstance(algebra, FermionSite) and has_spin and algebra.flavors == SPIN_FLAVORS:
            images = _convert_fermion_to_spin(monomial)
        elif isinstance(algebra, FermionSite) and bases & {"number", "exchange"}:
            images = _convert_fermion_to_numbers(monomial)
        for image, factor in images:
            parts.setdefault(image, []).append(scalars.multiply(weight, factor))
    return [(image, total) for image, weights in parts.items() if (total := scalars.add(weights))]


def _convert_pauli(bases: frozenset[str], letter: int) -> Combination:
    has_spin = bool(bases & {"spin", "exchange"})
    if letter == spin_letters.Z and "number" in bases:
        number = create_letter(2, f"ns({SITE})", f"n_{{{SITE}}}")
        return [(number, _create_weight(2)), (IDENTITY, _create_weight(-1))]
    if letter != spin_letters.Z and "ladder" in bases:
        symbol, phase = "S" if has_spin else "\\sigma", 3 * (letter == spin_letters.Y)
        return [
            (create_letter(k, f"S{name}({SITE})", f"{symbol}^{sign}_{{{SITE}}}"), weight)
            for k, name, sign, weight in [
                (0, "p", "+", _create_weight(1, phase)),
                (1, "m", "-", _create_weight(1, -phase)),
            ]
        ]
    return (
        [(_create_component(letter - 1, f"S({SITE})"), _create_weight(2))]
        if has_spin
        else [(letter, ONE)]
    )


def _convert_spin_to_ladder(spin: Spin, letter: int) -> Combination:
    def format_factor(name: str, superscript: str, power: int) -> tuple[str, str]:
        text = f"S{name}({SITE}{_format_spin_option(spin)})"
        return _format_power(text, f"S^{superscript}_{{{SITE}}}", power)

    combination, phase = [], spin_letters.get_powers(letter)[1]
    for step, power, weight in spin_units.convert_letter_to_ladder(letter):
        factors = [
            format_factor("p", "+", max(step, 0)),
            format_factor("z", "z", power),
            format_factor("m", "-", max(-step, 0)),
        ]
        rank = (2 * abs(step) + (step < 0) << 8) + power
        combination.append((_create_product(rank, factors), _create_weight(weight, phase)))
    return combination


def get_transition(algebra: SiteAlgebra, ket: int, bra: int) -> DisplayLetter:
    """Return the letter |ket⟩⟨bra| of a qudit or a spin."""
    levels = algebra.dimension or 0
    size = f"levels={levels}" if isinstance(algebra, Qudit) else f"spin={Fraction(levels - 1, 2)}"
    return create_letter(
        ket * levels + bra,
        f"Transition({SITE}, ket={ket}, bra={bra}, {size})",
        f"|{ket}\\rangle\\langle {bra}|_{{{SITE}}}",
        projected_algebra=algebra if ket == bra else None,
    )


def _convert_spin_to_transitions(spin: Spin, letter: int) -> Combination:
    """As for a qudit, the identity replaces |0⟩⟨0|."""
    matrix = spin_letters.compute_rational_matrix(spin.twice_spin, letter)
    phase = spin_letters.get_powers(letter)[1]
    combination = [(IDENTITY, _create_weight(matrix[0, 0], phase))] if matrix[0, 0] else []
    for index, entry in enumerate(matrix.entries()):
        ket, bra = divmod(index, spin.dimension)
        if weight := entry - matrix[0, 0] * int(ket == bra):
            square = to_rational(spin_units.get_squared_unit_norm(spin.twice_spin, ket, bra))
            factor = scalars.multiply(
                from_sympy.from_real(sympy.sqrt(square)), _create_weight(weight, phase)
            )
            combination.append((get_transition(spin, ket, bra), factor))
    return combination


def _convert_boson_to_numbers(boson: BosonMode, monomial: int) -> Combination:
    """b†^k b^k is n(n - 1)...(n - k + 1), whose weights are Stirling numbers."""
    pair_count = min(powers := boson.get_indices(monomial))
    if not pair_count:
        return [(monomial, ONE)]
    creator_count, annihilator_count = (power - pair_count for power in powers)
    creators, annihilators = (
        (boson.format_text(m, _SITE_COORDINATES), boson.format_latex(m, SITE)) if m else ("", "")
        for m in (boson.encode(creator_count, 0), boson.encode(0, annihilator_count))
    )
    return [
        (
            _create_product(
                power,
                [creators, _format_power(f"nb({SITE})", f"n_{{{SITE}}}", power), annihilators],
            ),
            _create_weight(fmpz.stirling_s1(pair_count, power)),
        )
        for power in range(1, pair_count + 1)
    ]


def _convert_fermion_to_numbers(monomial: int) -> Combination:
    factors = fermion.list_ladder_factors(monomial)
    counted = [f for f, bit in factors if bit == fermion.CREATOR and (f, 1 - bit) in factors]
    if not counted:
        return [(monomial, ONE)]
    others = [factor for factor in factors if factor[0] not in counted]
    paired = [(f, bit) for f in counted for bit in (fermion.CREATOR, fermion.ANNIHILATOR)]
    swap_count = sum(a > b for a, b in combinations(map(factors.index, paired + others), 2))
    parts = [
        (f"nc({SITE}{f', flavor={f}' * bool(f)})", f"n_{{{SITE}{fermion.typeset_flavor(f)}}}")
        for f in counted
    ]
    if others:
        algebra = get_site_algebra(rest := fermion.encode_factors(sorted(others)))
        parts.append(
            (algebra.format_text(rest, _SITE_COORDINATES), algebra.format_latex(rest, SITE))
        )
    letter = _create_product(3 + len(factors), parts, is_odd=len(others) % 2 == 1)
    return [(letter, _create_weight(1, 2 * swap_count))]


def _convert_fermion_to_spin(monomial: int) -> Combination:
    """c†_a c_b is a sum of the components of S = c† σ c/2 and of N = n↑ + n↓."""
    match fermion.list_ladder_factors(monomial):
        case [(created, fermion.CREATOR), (removed, fermion.ANNIHILATOR)]:
            x, y, z = (_create_component(axis, f"Sc({SITE})") for axis in range(3))
            sign = 1 if created == "up" else -1
            if created != removed:
                return [(x, ONE), (y, _create_weight(sign, 1))]
            total = create_letter(3, f"Nc({SITE})", f"n_{{{SITE}}}")
            return [(total, _create_weight(_HALF)), (z, _create_weight(sign))]
    return _convert_fermion_to_numbers(monomial)
