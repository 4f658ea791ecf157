"""The Hilbert space of finitely many sites, and their order in the Kronecker product."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from numbers import Integral
from typing import Any, Self

from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.sites import QUBIT, SiteAlgebra, Spin
from symfloq.algebra.spaces import FiniteSpace
from symfloq.algebra.spaces.words import Word, decode_site, encode_site, format_site
from symfloq.algebra.terms import summarize_words
from symfloq.errors import InputError, TooLargeError

MAX_SITES = 100_000


@dataclass(frozen=True)
class Register:
    """FiniteSpace in Kronecker order: site i is at position i, and site (x, y) at x·ny + y."""

    shape: tuple[int, ...]
    dims: tuple[int, ...]
    """The number of states at each position."""
    algebras: tuple[SiteAlgebra, ...] = ()
    """The algebra at each position. The default is the spin with that many states."""

    def __post_init__(self) -> None:
        if not self.algebras:
            spins = tuple(QUBIT if dim == 2 else Spin(dim - 1) for dim in self.dims)
            object.__setattr__(self, "algebras", spins)

    def __hash__(self) -> int:
        return hash(self.dims)  # Registers are cache keys, and hashing the algebras is slow.

    @classmethod
    def from_operators(
        cls, *operators: LinearCombination, sites: Any = None, boson_levels: Any = None
    ) -> Self:
        """Return the register that contains the operators.

        Args:
            operators: Finite operators.
            sites: A count, a finite lattice or a register. By default the sites run from 0 to
                the last one that an operator acts on or declares.
            boson_levels: As for `truncate_bosons`. By default, what the operators carry.

        Raises:
            InputError: If an operator is infinite, abstract or outside `sites`, or a boson has no
                number of levels.
            TooLargeError: If there are more than `MAX_SITES` sites.
        """
        if any(operator.is_infinite and operator for operator in operators):
            raise InputError(
                "an infinite sum has no matrix. Put it on a finite lattice, as in H.on(Chain(8)), "
                "or on the command line with --sites 8."
            )
        space, parts, metadata = LinearCombination.align_operators(operators)
        summaries = [word for words in parts for word in summarize_words(words)]
        active_sites = {site for word in summaries for site, _ in word}
        if active_sites and not space.has_sites:
            raise InputError("an abstract operator has no matrix. Replace it with .subs first.")
        dimension = space.dimension or 1
        if boson_levels is not None:
            metadata = metadata.truncate_bosons(boson_levels, dimension)
        points = [
            decode_site(site, dimension)
            for site in active_sites.union(metadata.site_algebras, metadata.sites)
        ]
        if negative := [point for point in points if min(point) < 0]:
            label = format_site(encode_site(negative[0]), dimension)
            raise InputError(f"site {label} has no position in a matrix, whose sites start at 0.")
        extent = tuple(max(axis) + 1 for axis in zip(*points, strict=True)) or (0,)
        shape = _resolve_shape(sites, extent)
        outside = [
            site
            for site in active_sites
            if dimension != len(shape)
            or any(i >= n for i, n in zip(decode_site(site, dimension), shape, strict=True))
        ]
        if outside:
            label, size = format_site(max(outside), dimension), " by ".join(map(str, shape))
            raise InputError(f"the operator acts on site {label}, which is not among {size} sites.")
        if prod(shape) > MAX_SITES:
            raise TooLargeError(f"{prod(shape)} sites are past the limit of {MAX_SITES}.")
        if isinstance(sites, cls):
            algebras = {sites.get_site(k): algebra for k, algebra in enumerate(sites.algebras)}
            OperatorMetadata.merge(
                [metadata, expected := OperatorMetadata(site_algebras=algebras)], dimension
            )
            expected.validate_letters(space, summaries)
            return sites
        if not metadata.site_algebras:
            return cls(shape, (QUBIT.dimension,) * prod(shape), (QUBIT,) * prod(shape))
        site_indices = list(map(cls(shape, ()).get_site, range(prod(shape))))
        idle_algebra = _infer_idle_algebra(metadata, active_sites)
        site_algebras = tuple(metadata.site_algebras.get(i, idle_algebra) for i in site_indices)
        for site, algebra in zip(site_indices, site_algebras, strict=True):
            if algebra.dimension is None:
                raise InputError(
                    f"site {format_site(site, len(shape))} is a boson, with infinitely many "
                    "states. Give boson_levels, such as 4 for the Fock states 0 to 3."
                )
        return cls(shape, tuple(algebra.dimension or 0 for algebra in site_algebras), site_algebras)

    @cached_property
    def description(self) -> str:
        """The size for messages, such as "8 spins"."""
        noun = "spins" if all(isinstance(algebra, Spin) for algebra in self.algebras) else "sites"
        return f"{len(self.dims)} {noun[:-1] if len(self.dims) == 1 else noun}"

    @cached_property
    def is_pauli(self) -> bool:
        """Whether every site is a qubit."""
        return self.algebras.count(QUBIT) == len(self.algebras)

    @cached_property
    def fermion_positions(self) -> list[int]:
        """The positions whose algebras have odd letters."""
        return [k for k, algebra in enumerate(self.algebras) if algebra.get_parities() is not None]

    @cached_property
    def dimension(self) -> int:
        """The number of states."""
        return prod(self.dims)

    def get_site(self, position: int) -> int:
        """The site at a position."""
        return position if len(self.shape) == 1 else encode_site(divmod(position, self.shape[1]))

    def get_position(self, site: int) -> int:
        """The position of a site."""
        if len(self.shape) == 1:
            return site
        x, y = decode_site(site, 2)
        return x * self.shape[1] + y

    def get_factors(self, word: Word) -> list[tuple[int, int]]:
        """A word as pairs (position, letter)."""
        return [(self.get_position(site), letter) for site, letter in word]

    def map_to_positions(self, weights: Mapping[Word, complex]) -> dict[Word, complex]:
        """Words with their non-zero weights, by position."""
        return {tuple(sorted(self.get_factors(word))): c for word, c in weights.items() if c}

    def create_word(self, factors: Iterable[tuple[int, int]]) -> Word:
        """The inverse of `get_factors`. Identity letters are left out."""
        return tuple(
            sorted((self.get_site(position), letter) for position, letter in factors if letter)
        )

    @property
    def space(self) -> FiniteSpace:
        """The space of this register's operators, for `Operator(space, words, metadata)`."""
        return FiniteSpace(len(self.shape))

    @property
    def metadata(self) -> OperatorMetadata:
        """The metadata of this register's operators."""
        pairs = enumerate(self.algebras)
        return OperatorMetadata(site_algebras={self.get_site(k): a for k, a in pairs if a != QUBIT})


def declare_sites(count: int) -> OperatorMetadata:
    """Return metadata that declares the sites 0 to count - 1."""
    return OperatorMetadata(sites=frozenset(range(min(count, MAX_SITES))))


def _infer_idle_algebra(metadata: OperatorMetadata, active_sites: set[int]) -> SiteAlgebra:
    """Return the kind of the sites that no operator names: a qubit, unless all others are alike."""
    algebras = set(metadata.site_algebras.values())
    if (
        not metadata.has_particles
        or (active_sites | metadata.sites) - metadata.site_algebras.keys()
    ):
        return QUBIT
    joined: SiteAlgebra | None = algebras.pop()
    for algebra in algebras:
        joined = joined and joined.join(algebra)
    return joined or QUBIT


def _resolve_shape(sites: Any, extent: tuple[int, ...]) -> tuple[int, ...]:
    if sites is None:
        return extent
    if isinstance(sites, Integral) and int(sites) >= 0:
        if len(extent) == 1:
            return (int(sites),)
        if prod(extent) == sites:
            return extent
        raise InputError(
            f"{sites} sites do not fix the shape of the plane. Pass sites=Square(nx, ny)."
        )
    shape = getattr(sites, "shape", None)
    if not shape:
        raise InputError(f"sites must be a count or a finite lattice; got {sites!r}.")
    return tuple(map(int, shape))
