"""How an operator was written, which decides how it and the results derived from it print."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from symfloq.errors import InputError, suggest_close_match

BASES = ("pauli", "spin", "ladder", "number", "exchange", "transition")
_COMBINABLE_BASES = frozenset(["spin", "ladder", "number"])


class DisplayStyle(NamedTuple):
    """The part of an operator's metadata that only printing reads."""

    bases: frozenset[str] = frozenset()
    """Some of `BASES`. Without any, spins show as their letters and particles normal-ordered."""
    is_requested: bool = False
    """Whether `rewrite` chose the bases. Otherwise they are those of constructors such as `Sp`."""
    has_floats: bool = False
    """Whether a number was written as a float, so that fractions may show as decimals."""
    angles: frozenset[frozenset[Any]] = frozenset()
    """The arguments of the sines and cosines that were written, as the items of scalars."""

    def join(self, other: DisplayStyle) -> DisplayStyle:
        """Return the style of a result of both. Requested bases replace inferred ones."""
        if other is self or other is DEFAULT_STYLE or other == self:
            return self
        if self is DEFAULT_STYLE:
            return other
        has_all = self.bases >= other.bases and self.angles >= other.angles
        if (
            has_all
            and self.is_requested == other.is_requested
            and self.has_floats >= other.has_floats
        ):
            return self
        bases = self.bases | other.bases
        if self.is_requested != other.is_requested:
            bases = self.bases if self.is_requested else other.bases
        return DisplayStyle(
            bases,
            self.is_requested or other.is_requested,
            self.has_floats or other.has_floats,
            self.angles | other.angles,
        )

    def request_bases(self, names: Iterable[Any]) -> DisplayStyle:
        """Return a copy with the bases `names`.

        Raises:
            InputError: If a name is not in `BASES`, or the bases exclude each other.
        """
        names = list(names)
        for name in names or [None]:
            if not isinstance(name, str) or name not in BASES:
                hint = suggest_close_match(str(name), BASES)
                raise InputError(f"a basis is one of {', '.join(BASES)}; got {name!r}.{hint}")
        if len(bases := frozenset(names)) > 1 and not bases <= _COMBINABLE_BASES:
            raise InputError(f"only the bases spin, ladder and number combine; got {names}.")
        return self._replace(bases=bases, is_requested=True)


DEFAULT_STYLE = DisplayStyle()
FLOAT_STYLE = DisplayStyle(has_floats=True)
