"""The spin words that pair correlations along one axis do not determine."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from symfloq.algebra import Register
from symfloq.algebra.sites import Spin, spin_letters
from symfloq.ground_states.correlations import SPIN_AXES
from symfloq.symmetry.detection import Factors, get_spin_letter

_AXIS_LETTERS = dict(zip(SPIN_AXES, (spin_letters.X, spin_letters.Y, spin_letters.Z), strict=True))


@dataclass(frozen=True)
class SpinMoments:
    """One-point words, and the two-point words of a Hamiltonian that mix two axes."""

    positions: list[int]
    """The positions of the spins."""
    mixed_names: list[str]
    """Such as "x0 y1"."""
    words: list[Factors]
    """The one-point words by axis and then by position, followed by the mixed words."""

    @classmethod
    def from_words(cls, register: Register, hamiltonian_words: Iterable[Factors]) -> Self:
        """List the words of the spins of `register`."""
        positions = [k for k, algebra in enumerate(register.algebras) if isinstance(algebra, Spin)]
        axes = {
            (k, get_spin_letter(register.dims[k], letter)): axis
            for axis, letter in _AXIS_LETTERS.items()
            for k in positions
        }
        mixed_words = sorted(
            word
            for word in set(hamiltonian_words)
            if len(word) == 2 and len({axes.get(factor) for factor in word} - {None}) == 2
        )
        names = [" ".join(f"{axes[factor]}{factor[0]}" for factor in word) for word in mixed_words]
        site_words: list[Factors] = [(factor,) for factor in axes]
        return cls(positions, names, site_words + mixed_words)
