"""The validated model of a Schrieffer-Wolff transformation, and its orders, computed on demand."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from math import factorial

from flint import fmpq

from symfloq.algebra import Operator, terms
from symfloq.algebra.coefficients import calculus, periodicity
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.spaces.words import Terms, is_odd
from symfloq.errors import InputError
from symfloq.expansion.blocks import ladders, matrix_units
from symfloq.expansion.blocks.ladder_sums import LadderSum, align_sums, join_rings
from symfloq.expansion.blocks.number_operator import AnyOperator, create_operator, to_ladder_sum
from symfloq.expansion.blocks.ring import create_ring, list_variables
from symfloq.expansion.blocks.scheme import Gap, SchriefferWolffScheme
from symfloq.expansion.harmonic import truncate_modulation
from symfloq.expansion.recursion import Recursion


class BlockSeries:
    """The terms of H0 + V in the frame that `block_diagonalize` describes, through V**`order`.

    Raises:
        InputError: If an operator is not Hermitian, H0 or a conserved operator is not static and
            diagonal, or V is not a sum of harmonics.
    """

    def __init__(
        self,
        unperturbed: Operator,
        perturbation: Operator,
        order: int,
        conserved: Sequence[Operator] | None,
        harmonics: int | None,
    ) -> None:
        self.unperturbed, self.perturbation, self.order = unperturbed, perturbation, order
        self.conserved = None if conserved is None else tuple(conserved)
        perturbation.require_hermitian("V")
        self.expanded_perturbation, self.harmonics = expand_drive(perturbation, harmonics)
        self.space, (self._words, *self._diagonals), self.metadata = Operator.align_operators(
            [self.expanded_perturbation, unperturbed, *(conserved or ())]
        )
        if not self.space.has_sites:
            raise InputError("an abstract operator has no levels. Replace it with .subs first.")
        if self.space.is_infinite and any(map(is_odd, self._words)):
            raise InputError("an infinite V must have even fermion parity.")
        self._require_diagonal(unperturbed, "H0", " Move that term to V.")
        for operator in conserved or ():
            self._require_diagonal(operator, "a conserved operator")
        if not self.space.is_infinite:  # Each term then has a matrix of the same size.
            sites = {
                site for part in (self._words, *self._diagonals) for w in part for site, _ in w
            }
            self.metadata = self.metadata.declare_sites(sites)
        self.terms: dict[tuple[str, int], AnyOperator] = {}
        """The converted terms of the Hamiltonian "H" and of the generator "K", by order."""

    def _require_diagonal(self, operator: Operator, name: str, hint: str = "") -> None:
        operator.require_hermitian(name)
        if not operator.is_static:
            raise InputError(f"{name} must not depend on time.{hint}")
        for word, scalar in operator.words.items():
            finite, shifts = ladders.split_word(word)
            get_algebra, to_cell = self.metadata.get_site_algebra, self.space.map_to_unit_cell
            diagonals = (matrix_units.get_diagonal(get_algebra(to_cell(s)), x) for s, x in finite)
            if any(shift for _, shift in shifts) or None in diagonals:
                term = Operator(operator.space, {word: scalar}, operator.metadata)
                raise InputError(
                    f"{name} must be diagonal in Z, Sz, number operators and levels, but it "
                    f"contains {term!r}.{hint}"
                )

    @cached_property
    def scheme(self) -> SchriefferWolffScheme:
        """The averaging scheme."""
        energies = [scalar for diagonal in self._diagonals for scalar in diagonal.values()]
        energies += periodicity.collect_frequencies([self.expanded_perturbation])
        ring = create_ring(list_variables(energies), self._count_slots())
        return SchriefferWolffScheme(
            ring,
            self.space,
            self.metadata,
            self._words,
            self._diagonals,
            self.conserved is not None,
        )

    def _count_slots(self) -> int:
        """Return a bound on the bosons in a word: those of V's words and of their H0 neighbors."""
        bosons = {
            s for s, a in self.metadata.site_algebras.items() if isinstance(a, ladders.BosonMode)
        }
        neighbors: dict[int, set[int]] = {}
        for word in (word for diagonal in self._diagonals for word in diagonal):
            for site, _ in word:
                offsets = (other - site for other, _ in ladders.split_word(word)[1])
                neighbors.setdefault(self.space.map_to_unit_cell(site), set()).update(offsets)
        reach = 0
        for word in self._words:
            sites = {site for site, _ in ladders.split_word(word)[1]}
            for site, _ in word:
                sites.update(site + k for k in neighbors.get(self.space.map_to_unit_cell(site), ()))
            reach = max(reach, len(sites))
        bound = reach * max(self.order, 1)
        return bound if self.space.is_infinite else min(bound, len(bosons))

    @cached_property
    def _recursion(self) -> Recursion:
        return Recursion(self.scheme, self.scheme.compute_bracket)

    def compute_order(self, order: int) -> None:
        """Compute the Hamiltonian's term of order `order`, which is at least 1."""
        if order < self.order:  # The generator's term is needed next, and includes this work.
            self._recursion.compute_kick(order)
        self.scheme.require_no_resonance(self._recursion.compute_hamiltonian(order - 1), order)

    def get_hamiltonian_term(self, order: int) -> AnyOperator:
        """Return the Hamiltonian's term of order `order` in V."""
        if ("H", order) not in self.terms:
            self.terms["H", order] = (
                self.scheme.to_operator(self._recursion.compute_hamiltonian(order - 1), order)
                if order
                else self.unperturbed + Operator(self.space, {}, self.metadata)
            )
        return self.terms["H", order]

    def get_generator_term(self, order: int) -> AnyOperator:
        """Return the generator's term of order `order` in V."""
        if ("K", order) not in self.terms:
            self.terms["K", order] = self.scheme.to_kick(self._recursion.compute_kick(order), order)
        return self.terms["K", order]

    def list_gaps(self) -> list[Gap]:
        """Return the denominators of those orders of the generator that the Hamiltonian uses."""
        count = max(self.order - 1, min(self.order, 1))
        for order in range(count + 1):
            self._recursion.compute_kick(order)
        return [gap for gaps in self.scheme.gaps[:count] for gap in gaps.values()]

    def transform_operator(self, operator: AnyOperator, order: int) -> AnyOperator:
        """Return exp(iK) `operator` exp(-iK) through V**`order`, by Horner's rule."""
        target = to_ladder_sum(operator)
        kicks = [
            LadderSum(
                self.scheme.ring, self.space, self._recursion.compute_kick(k)[0], self.metadata
            )
            for k in range(order + 1)
        ]
        slot_count = self.scheme.ring.slot_count + ladders.count_slots(target.words)
        is_local = self.space.is_infinite and target.space is self.space.local_space
        if is_local:
            ring = join_rings([target, *kicks], slot_count)
            target, *kicks = (part.convert(ring) for part in (target, *kicks))
        else:
            target, *kicks = align_sums([target, *kicks], slot_count)
        spaces = kicks[0].space, target.space
        partial_sum: list[Terms] = []
        for depth in range(order, -1, -1):
            partial_sum = [terms.scale_terms(target.words, fmpq(1, factorial(depth)))] + [
                terms.add_terms(
                    ladders.compute_bracket(target.ring, spaces, kicks[j].words, partial_sum[m - j])
                    for j in range(1, m + 1)
                )
                for m in range(1, order - depth + 1)
            ]
        result = target._replace(words=terms.add_terms(partial_sum))
        if is_local:
            sites = {site for word in result.words for site, _ in word}
            pairs = (
                (s, self.metadata.site_algebras.get(self.space.map_to_unit_cell(s))) for s in sites
            )
            metadata = self.metadata.replace_sites(
                ((s, a) for s, a in pairs if a), self.space.dimension
            )
            metadata = OperatorMetadata.merge([target.metadata, metadata], self.space.dimension)
            metadata.validate_letters(target.space, target.template.words)
            result = result._replace(metadata=metadata)
        return create_operator(result)


def expand_drive(perturbation: Operator, harmonics: int | None) -> tuple[Operator, int | None]:
    """Return V as a finite sum of harmonics, and the order of its last Bessel function, if any."""
    frequencies, max_harmonic = periodicity.list_frequencies(perturbation), 1
    if harmonics is None and periodicity.collect_modulation_indices(perturbation):
        with suppress(InputError):  # Several tones have no common harmonics.
            max_harmonic = max(map(abs, periodicity.find_fundamental(frequencies)[1]))
    expanded, harmonics = truncate_modulation(
        perturbation, harmonics, max_harmonic * (harmonics is None)
    )
    for scalar in expanded.words.values():
        calculus.require_time_basis(scalar, "block-diagonalize a drive that contains")
    return expanded, harmonics
