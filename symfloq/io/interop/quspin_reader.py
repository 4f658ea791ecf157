"""Operators from QuSpin's lists of couplings."""

from collections.abc import Callable, Iterator
from functools import cache
from numbers import Integral
from typing import Any

import sympy

from symfloq.algebra import Boson, Fermion, Operator, Sm, Sx, Sy, Sz
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.register import declare_sites
from symfloq.algebra.spaces import FiniteSpace
from symfloq.arguments import validate_real
from symfloq.errors import InputError
from symfloq.io.interop.harmonics import fit_function
from symfloq.io.interop.libraries import import_library
from symfloq.io.interop.modes import create_fermion, sum_products

_FLAVORS = "up", "down"


def from_quspin(
    static: Any, dynamic: Any = (), *, basis: Any, frequency: float | None = None
) -> Operator:
    """Convert QuSpin's coupling lists to an operator. QuSpin's site i is site i.

    Args:
        static: Entries `[string, [[coupling, *sites], ...]]`. Couplings may be SymPy expressions.
        dynamic: Entries `[string, couplings, function, arguments]`. The function may be a SymPy
            expression in t instead.
        basis: A spin, boson or fermion basis, which gives the strings their meaning and the number
            of sites. Its symmetries are ignored. Spinful fermions get the flavors "up" and "down".
        frequency: The angular frequency of the functions, whose harmonics are read from samples.

    Returns:
        The exact operator. Bosons are not truncated, so "-+" is n + 1 on the highest level too.

    Raises:
        InputError: If an entry does not fit `basis`, or a function is no sum of harmonics.
    """
    reader = _ListReader(basis)
    parts = [reader.create_zero(), reader.read_entries(static)]
    groups: list[tuple[Any, list[Any]]] = []
    for entry in dynamic:
        if not isinstance(entry, list | tuple) or len(entry) != 4:
            raise InputError(
                f"a dynamic entry is [string, couplings, function, arguments]; got {entry!r}."
            )
        if not groups or any(a is not b for a, b in zip(groups[-1][0], entry[2:], strict=True)):
            groups.append((entry[2:], []))
        groups[-1][1].append(entry[:2])
    for (function, arguments), entries in groups:
        parts.append(reader.read_entries(entries) * _read_function(function, arguments, frequency))
    return Operator.sum_operators(parts)


def _read_function(function: Any, arguments: Any, frequency: float | None) -> Any:
    if from_sympy.is_scalar(function):
        return function
    if not callable(function):
        raise InputError(f"expected a function or a SymPy expression of t; got {function!r}.")
    if frequency is None or not (number := validate_real("frequency", frequency)):
        raise InputError(
            "a Python function has no exact formula. Give its angular frequency=, or replace it "
            "with a SymPy expression of t."
        )
    return fit_function(lambda time: function(time, *arguments), abs(number))


class _ListReader:
    """The meaning of operator strings in one basis. Spinful modes are all up, then all down."""

    def __init__(self, basis: Any) -> None:
        library = import_library("quspin.basis")
        for kind in ("spinful_fermion", "spinless_fermion", "boson", "spin"):
            classes = tuple(getattr(library, f"{kind}_basis_{s}") for s in ("1d", "general"))
            if isinstance(basis, classes):
                break
        else:
            raise InputError(
                "basis must be a spin, boson or fermion basis of QuSpin; "
                f"got a {type(basis).__name__}."
            )
        self._basis, self._kind, self._is_spinful = basis, kind, kind == "spinful_fermion"
        self._site_count = int(basis.N) // (1 + self._is_spinful)
        self._get_symbols: Callable[[int], dict[str, Operator]] = cache(self._create_symbols)

    def create_zero(self) -> Operator:
        """Return the zero operator that declares all sites of the basis."""
        zero = Operator(FiniteSpace(1), {}, declare_sites(self._site_count))
        modes = (0 * self._get_symbols(site)["+"] for site in range(self._site_count))
        return Operator.sum_operators([zero, *modes])

    def read_entries(self, entries: Any) -> Operator:
        """Return the sum of entries [string, couplings]."""
        return sum_products(term for entry in entries for term in self._read_entry(entry))

    def _read_entry(self, entry: Any) -> Iterator[tuple[list[Operator], Any]]:
        if not (isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], str)):
            raise InputError(f"a static entry is [string, couplings]; got {entry!r}.")
        string, rows = entry
        left, separator, right = string.partition("|") if self._is_spinful else (string, "", "")
        if unknown := set(left + right) - self._get_symbols(0).keys():
            raise InputError(
                f"{min(unknown)!r} in {string!r} is not supported in a {self._kind} basis."
            )
        offsets = [0] * len(left) + [self._site_count] * len(right)
        limit = self._site_count * (2 if self._is_spinful and not separator else 1)
        for row in rows:
            if (
                not isinstance(row, list | tuple)
                or len(row) != len(offsets) + 1
                or not all(isinstance(i, Integral) and 0 <= int(i) < limit for i in row[1:])
            ):
                raise InputError(
                    f"a coupling of {string!r} is a weight and {len(offsets)} sites from 0 to "
                    f"{limit - 1}; got {row!r}."
                )
            factors = zip(left + right, row[1:], offsets, strict=True)
            yield [self._get_symbols(int(i) + k)[symbol] for symbol, i, k in factors], row[0]

    def _create_symbols(self, mode: int) -> dict[str, Operator]:
        species, site = divmod(mode, self._site_count)
        half = sympy.Rational(self._basis.sps - 1 if self._kind in ("spin", "boson") else 1, 2)
        if self._kind == "spin":
            # QuSpin has no public attribute for its `pauli` argument.
            pauli = self._basis._pauli if half < 1 else 0
            axes = zip("xyz", (Sx, Sy, Sz), strict=True)
            symbols = {name: (2 if pauli else 1) * f(site, spin=half) for name, f in axes}
            lowering = (2 if pauli == 1 else 1) * Sm(site, spin=half)
        else:
            if self._is_spinful:
                lowering = create_fermion(site, _FLAVORS[species], _FLAVORS)
            else:
                lowering = Boson(site) if self._kind == "boson" else Fermion(site)
            raising = lowering.dagger()
            symbols = {"n": raising * lowering}
            # In QuSpin 1.0 the "z" of boson_basis_general is not the n - (sps - 1)/2 it documents.
            if not isinstance(self._basis, import_library("quspin.basis").boson_basis_general):
                symbols["z"] = symbols["n"] - half
            if self._kind != "boson":
                symbols |= {"x": raising + lowering, "y": sympy.I * (raising - lowering)}
        return symbols | {"I": Operator.from_value(1), "+": lowering.dagger(), "-": lowering}
