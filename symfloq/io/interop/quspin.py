"""QuSpin's lists of couplings.

QuSpin checks symmetries, hermiticity and particle conservation string by string, with exact
comparisons. So each site has a basis of strings that the adjoint and the spin flip map to itself:
x, y and z for spin 1/2, and for higher spins, where QuSpin has no x or y, {S±^m, Sz^k}/2.
Bosons and fermions have normal-ordered strings.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import combinations, groupby, product
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Register, Values
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.sites import BosonMode, FermionSite, Spin, spin_letters
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import Sequence as PulseSequence, get_operators, to_model
from symfloq.errors import InputError
from symfloq.io.interop.amplitudes import (
    AmplitudeCallback,
    create_callbacks,
    create_sequence_callbacks,
    substitute_values,
)
from symfloq.io.interop.modes import Mode, has_only, list_modes, to_ladder_products

type _OperatorString = tuple[tuple[int, str], ...]
"""The pairs (site index, QuSpin operators on that site) of one product."""

_MIN_COUPLING = 1e-13
"""QuSpin drops static couplings below 2e-15, and dynamic matrices below 2e-14."""


def to_quspin(
    operator: Any, values: Values = None, sites: Any = None, *, flavors: Sequence[Any] | None = None
) -> tuple[list[Any], list[Any]]:
    """Convert an operator or a sequence to QuSpin's coupling lists. Site i is QuSpin's site i.

    Args:
        operator: An operator on bosons, on fermions, or with the same spin on all sites, or a
            sequence of such operators without instant pulses.
        values: A number for each parameter. With a value for t, the result is static.
        sites: A site count or a finite lattice. By default, all sites up to the last one in use.
        flavors: The order of the fermion flavors. By default "up" precedes "down", and other names
            are sorted. Two flavors are the left and the right of `|` in a spinful basis. With
            k > 2, flavor j of site i is site k·i + j of a spinless basis.

    Returns:
        The `static` and the `dynamic` list for `quspin.operators.hamiltonian`. Spins are in spin
        operators, so build their basis with `pauli=0`. Couplings that QuSpin would drop as too
        small are dynamic, with their scale in the function.

    Raises:
        InputError: If a value is missing, or the sites are qudits or of several kinds.
    """
    model = to_model(operator, sites if isinstance(operator, PulseSequence) else None)
    register = Register.from_operators(*get_operators(model), sites=sites, boson_levels=2)
    modes, is_spinful = list_modes(register, flavors), False
    if has_only(register, FermionSite):
        names = list(dict.fromkeys(flavor for _, flavor in modes))
        if flavors is None:
            names = ["up", "down"] if {"up", "down"}.issuperset(names) else sorted(names)
        modes = list(product(range(len(register.dims)), names))
        if is_spinful := len(names) == 2:
            modes = modes[::2] + modes[1::2]
    if has_only(register, FermionSite) or has_only(register, BosonMode):
        expand = partial(_expand_particles, register=register, modes=modes)
    elif len(set(register.algebras)) <= 1 and all(isinstance(a, Spin) for a in register.algebras):
        expand = partial(_expand_in_strings, register=register)
    else:
        kinds = sorted(
            {"a boson" if isinstance(a, BosonMode) else str(a) for a in register.algebras}
        )
        raise InputError(
            "QuSpin's bases have bosons, fermions or one spin on all sites; this operator has "
            f"{'several: ' * (len(kinds) > 1)}{' and '.join(kinds)}. Use to_qutip or .sparse."
        )
    if isinstance(model, Operator):
        static_part, driven_parts = create_callbacks(expand(substitute_values(model, values)))
    else:
        drive = Drive.from_model(model, values, sites=register)
        weights = (create_callbacks(expand(term))[0] for term in drive.operators[1:])
        static_part = {}
        driven_parts = list(zip(weights, create_sequence_callbacks(drive), strict=True))
    constant = AmplitudeCallback(_get_unit_amplitude, 0)
    static: list[Any] = []
    dynamic: list[Any] = []
    for part, amplitude in [(static_part, constant), *driven_parts]:
        for scale, couplings in _group_couplings(part, max(len(modes), 1), is_spinful).items():
            if amplitude is constant and scale == 1:
                static += map(list, couplings.items())
            else:
                function = replace(amplitude, scale=scale)
                dynamic += ([string, rows, function, ()] for string, rows in couplings.items())
    return static, dynamic


def _get_unit_amplitude(time: float) -> tuple[float]:
    return (1.0,)


def _group_couplings(
    weights: dict[_OperatorString, complex], mode_count: int, is_spinful: bool
) -> dict[float, dict[str, list[Any]]]:
    """Return the rows [coupling / scale, *site indices], by scale and by string."""
    groups: dict[float, dict[str, list[Any]]] = {}
    for string, total in weights.items():
        # A constant on one site would fail the checks of translation and parity.
        copies = [string] if string else [((k, "I"),) for k in range(mode_count)]
        if not (weight := total / len(copies)):
            continue
        exponent = 0 if abs(weight) >= _MIN_COUPLING else math.frexp(abs(weight))[1] // 32 * 32
        scale = 2.0 ** max(exponent, -1022)
        coupling = (weight if weight.imag else weight.real) / scale
        for copy in copies:
            text, indices = "".join(s for _, s in copy), [k for k, s in copy for _ in s]
            if is_spinful:
                up_count = sum(k < mode_count // 2 for k in indices)
                text = f"{text[:up_count]}|{text[up_count:]}"
                indices = [k % (mode_count // 2) for k in indices]
            groups.setdefault(scale, {}).setdefault(text, []).append([coupling, *indices])
    return groups


def _expand_particles(
    operator: Operator, register: Register, modes: Sequence[Mode]
) -> dict[_OperatorString, Scalar]:
    """Return the coefficient of each string of bosons or fermions, with ascending `modes`."""
    indices, totals = {mode: index for index, mode in enumerate(modes)}, {}
    for factors, scalar in to_ladder_products(operator, register).items():
        symbols = [(indices[mode], "-+"[action]) for mode, action in factors]
        swap_count = sum(left > right for (left, _), (right, _) in combinations(symbols, 2))
        groups = groupby(sorted(symbols, key=lambda pair: pair[0]), key=lambda pair: pair[0])
        texts = ((index, "".join(symbol for _, symbol in group)) for index, group in groups)
        string = tuple((index, "n" if text == "+-" else text) for index, text in texts)
        is_negative = swap_count % 2 and register.fermion_positions
        totals[string] = scalars.scale(scalar, -1) if is_negative else scalar
    return totals


def _expand_in_strings(operator: Operator, register: Register) -> dict[_OperatorString, Scalar]:
    """Return the coefficient of each string. The sums are exact, so that cancelled terms vanish."""
    totals: dict[_OperatorString, Scalar] = {}
    for word, scalar in operator.words.items():
        factors = register.get_factors(word)
        for choice in product(*(_expand_letter(letter) for _, letter in factors)):
            string = tuple((k, s) for (k, _), (s, _) in zip(factors, choice, strict=True) if s)
            weight = reduce(scalars.multiply, (factor for _, factor in choice), scalar)
            scalars.accumulate(totals.setdefault(string, {}), weight)
    return totals


@cache
def _expand_letter(letter: int) -> list[tuple[str, Scalar]]:
    """Return a letter as exactly weighted strings on its site. The identity is the empty string."""
    if letter <= spin_letters.Z:
        return [("Ixyz"[letter], scalars.from_rational(2))]
    size = Spin.from_letter(letter).dimension
    # In a rescaled basis in which all entries are rational.
    steps = np.array([sympy.Integer(k * (size - k)) for k in range(1, size)])
    raising, lowering = np.diag(steps / steps, 1), np.diag(steps, -1)
    levels = np.array([sympy.Rational(size - 1 - 2 * k, 2) for k in range(size)])
    half, (x_power, y_power, z_power) = sympy.S.Half, spin_letters.get_powers(letter)
    factors = [half * (raising + lowering)] * x_power + [half * (lowering - raising)] * y_power
    factors += [np.diag(levels)] * z_power
    matrix = half * (reduce(np.dot, factors) + reduce(np.dot, factors[::-1]))
    expansion = []
    for offset in range(-x_power - y_power, x_power + y_power + 1, 2):
        m = abs(offset)
        ladder = np.linalg.matrix_power(raising if offset > 0 else lowering, m).diagonal(offset)
        count = len(factors) - m + 1
        columns = [
            half * ladder * (levels[: size - m] ** k + levels[m:] ** k) for k in range(count)
        ]
        system = sympy.Matrix(np.transpose(columns)[:count])
        weights = system.solve(sympy.Matrix(matrix.diagonal(offset)[:count]))
        for k, weight in enumerate(weights):
            string = ("+" if offset > 0 else "-") * m + "z" * k
            orders = dict.fromkeys([string, string[::-1]])
            scalar = from_sympy.from_value(sympy.I**y_power * weight / len(orders))[0]
            expansion += [(order, scalar) for order in orders if weight]
    return expansion
