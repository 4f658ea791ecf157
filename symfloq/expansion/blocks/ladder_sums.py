"""Sums of ladder words with their ring, space and metadata, and the conversions between rings."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mpoly_ctx

from symfloq.algebra import Operator, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import TIME, Indeterminate
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.substitution import Substitution
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.spaces import Space
from symfloq.algebra.spaces.words import Terms, decode_site, encode_site
from symfloq.errors import InputError
from symfloq.expansion.blocks import ladders
from symfloq.expansion.blocks.fraction_sums import (
    FractionSum,
    absorb_variables,
    list_denominator_parameters,
)
from symfloq.expansion.blocks.ring import (
    Denominator,
    FactorKind,
    FractionRing,
    create_ring,
    get_value,
    list_variables,
)

EncodedPolynomial = list[tuple[list[int], str]]
"""Pairs (exponents of the variables and then of the slots, rational weight)."""
EncodedFactor = tuple[str, EncodedPolynomial]
"""The value of a `FactorKind`, and a polynomial."""
EncodedTerm = tuple[
    Operator, list[tuple[tuple[int, ...], int]], list[tuple[EncodedPolynomial, list[int]]]
]
"""A factor with no boson, pairs (site, shift), and pairs (numerator, indices of its factors)."""


class LadderRecord(NamedTuple):
    """A `LadderSum` with no FLINT polynomial in it."""

    template: Operator
    variables: list[Operator]
    slot_count: int
    factors: list[EncodedFactor]
    terms: list[EncodedTerm]


class LadderSum(NamedTuple):
    """An operator in ladder words, which `ladders` describes."""

    ring: FractionRing
    space: Space
    words: Terms
    metadata: OperatorMetadata

    @classmethod
    def from_operator(cls, operator: Operator) -> LadderSum:
        """Return `operator` over the ring of the parameters in its denominators."""
        if not operator.space.has_sites:
            raise InputError("an abstract operator has no levels. Replace it with .subs first.")
        variables = list_denominator_parameters(operator.words.values())
        ring = create_ring(variables, ladders.count_slots(operator.words))
        words = ladders.from_plain_terms(ring, operator.words)
        return cls(ring, operator.space, words, operator.metadata)

    @property
    def weights(self) -> Iterable[FractionSum]:
        """The weights of all coefficients."""
        return (weight for scalar in self.words.values() for weight in scalar.values())

    @property
    def template(self) -> Operator:
        """An `Operator` on the same sites, for the functions that depend only on those."""
        number = ladders.BOSON.encode(1, 1)
        words = {
            tuple((site, number if ladders.is_boson(x) else x) for site, x in word): scalars.ONE
            for word in self.words
        }
        return Operator(self.space, words, self.metadata)

    def collect_names(self) -> frozenset[str]:
        """Return the names of the symbols in the coefficients, that of the time included."""
        keys = {key for scalar in self.words.values() for key in scalar}
        used = scalars.collect_indeterminates(keys)
        indices = {i for weight in self.weights for d in weight.fractions for i in d}
        polynomials = [self.ring.factors[index].polynomial for index in indices]
        polynomials += [n for weight in self.weights for n in weight.fractions.values()]
        for degrees in {polynomial.degrees() for polynomial in polynomials}:
            used.update(v for v, k in zip(self.ring.variables, degrees, strict=False) if k > 0)
        is_static = all(basis is CONSTANT_FUNCTION for basis, _ in keys)
        return frozenset([] if is_static else [TIME]).union(*(base.names for base in used))

    def to_record(self) -> LadderRecord:
        """Return the sum as plain operators, numbers and text, for files and for pickling."""
        local_space, symbols = self.space.local_space, self.metadata.without_sites
        indices = sorted({i for weight in self.weights for d in weight.fractions for i in d})
        positions = {index: position for position, index in enumerate(indices)}

        def encode_polynomial(polynomial: Any) -> EncodedPolynomial:
            return [(list(map(int, degrees)), str(c)) for degrees, c in polynomial.terms()]

        records = []
        for word, scalar in self.words.items():
            finite, shifts = ladders.split_word(word)
            bosons = [(decode_site(site, self.space.dimension), k) for site, k in shifts]
            for key, weight in scalar.items():
                fractions = [
                    (encode_polynomial(numerator), [positions[index] for index in denominator])
                    for denominator, numerator in weight.fractions.items()
                ]
                # The text of a fermion or qudit word depends on the metadata's site algebras.
                factor = Operator(local_space, {finite: {key: fmpq(1)}}, self.metadata)
                records.append((factor, bosons, fractions))
        factors = (self.ring.factors[index] for index in indices)
        return LadderRecord(
            self.template,
            [Operator(words={(): get_value(v)}, metadata=symbols) for v in self.ring.variables],
            self.ring.slot_count,
            [(factor.kind.value, encode_polynomial(factor.polynomial)) for factor in factors],
            records,
        )

    @classmethod
    def from_record(cls, record: LadderRecord) -> LadderSum:
        """Return the sum that `to_record` has converted."""
        values = [variable.words[()] for variable in record.variables]
        ring = create_ring(list_variables(values), record.slot_count)
        images = [*map(ring.from_scalar, values), *ring.numbers]
        context = fmpq_mpoly_ctx.get(("x", len(images)), "lex")

        def decode_polynomial(encoded: EncodedPolynomial) -> Any:
            polynomial = context.from_dict({tuple(degrees): fmpq(c) for degrees, c in encoded})
            return polynomial.compose(*images, ctx=ring.context)

        factors = [
            FractionSum.from_function(ring, decode_polynomial(encoded), FactorKind(kind))
            for kind, encoded in record.factors
        ]
        pairs = []
        for factor, bosons, fractions in record.terms:
            shifts = tuple((encode_site(tuple(site)), shift) for site, shift in bosons)
            parts = (
                prod(
                    (factors[k] for k in indices),
                    start=FractionSum(ring, {(): decode_polynomial(n)}),
                )
                for n, indices in fractions
            )
            weight = FractionSum.from_fractions(
                ring, (f for p in parts for f in p.fractions.items())
            )
            for finite, scalar in factor.words.items():
                pairs.append((ladders.join_word(finite, shifts), scalars.scale(scalar, weight)))
        return cls(
            ring, record.template.space, terms.collect_terms(pairs), record.template.metadata
        )

    def convert(self, ring: FractionRing) -> LadderSum:
        """Return the same sum over a ring with at least the same variables and enough slots."""
        if ring is self.ring:
            return self
        images = [ring.generators[variable] for variable in self.ring.variables]
        convert_weight = _create_weight_map(self.ring, ring, images)
        words = terms.map_coefficients(
            ladders.map_all_weights(self.words, convert_weight), partial(absorb_variables, ring)
        )
        return self._replace(ring=ring, words=words)

    def substitute(self, replacements: Mapping[str, Scalar]) -> LadderSum:
        """Return the sum after replacing parameters, or the time, by real scalars.

        Raises:
            InputError: If a denominator becomes zero on all states, or depends on time.
        """
        substitution = Substitution(replacements)
        values = [substitution(get_value(variable)) for variable in self.ring.variables]
        if not all(map(scalars.is_static, values)):
            raise InputError("a parameter of an energy denominator cannot depend on time.")
        ring = create_ring(list_variables(values), self.ring.slot_count)
        convert_weight = _create_weight_map(self.ring, ring, list(map(ring.from_scalar, values)))

        def substitute_scalar(scalar: Scalar) -> Scalar:
            parts = (
                scalars.scale(substitution({key: fmpq(1)}), convert_weight(weight))
                for key, weight in scalar.items()
            )
            return absorb_variables(ring, scalars.add(parts))

        return self._replace(ring=ring, words=terms.map_coefficients(self.words, substitute_scalar))


def _create_weight_map(
    source: FractionRing, target: FractionRing, images: list[Any]
) -> Callable[[FractionSum], FractionSum]:
    """Return the map of weights that replaces the variables of `source` by `images`."""
    padding = [target.one * 0] * source.slot_count
    numbers = [*target.numbers, *padding][: source.slot_count]
    is_renaming = len(set(map(str, images))) == len(images) and all(
        image in target.generators.values() for image in images
    )

    def map_polynomial(polynomial: Any) -> Any:
        return polynomial.compose(*images, *numbers, ctx=target.context)

    @cache
    def map_factor(index: int) -> tuple[Any, Denominator] | None:
        factor = source.factors[index]
        # A factor that vanishes only after a substitution has no resonant term to make up for it.
        has_variables = any(k > 0 for k in factor.polynomial.degrees()[: len(images)])
        kind = FactorKind.POLE if has_variables and not is_renaming else factor.kind
        return target.factorize(map_polynomial(factor.polynomial), kind)

    return lambda weight: weight.transform(target, map_polynomial, map_factor)


def join_rings(sums: Iterable[LadderSum], slot_count: int) -> FractionRing:
    """Return the ring with the variables of all `sums`, and at least `slot_count` slots."""
    rings = [ladder_sum.ring for ladder_sum in sums]
    variables: set[Indeterminate] = set().union(*(ring.variables for ring in rings))
    return create_ring(variables, max(slot_count, *(ring.slot_count for ring in rings)))


def align_sums(sums: list[LadderSum], slot_count: int = 0) -> list[LadderSum]:
    """Return `sums` over one ring and in one space, with their joint metadata."""
    space, _, metadata = Operator.align_operators(part.template for part in sums)
    ring = join_rings(sums, slot_count)
    return [
        LadderSum(
            ring, space, terms.embed_terms(part.convert(ring).words, part.space, space), metadata
        )
        for part in sums
    ]


def add_sums(sums: list[LadderSum]) -> LadderSum:
    """Return the sum of one or more `sums`."""
    aligned = align_sums(sums)
    return aligned[0]._replace(words=terms.add_terms(part.words for part in aligned))
