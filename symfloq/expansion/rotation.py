"""Exact changes of frame, exp(iK) A exp(-iK), for K made of commuting terms."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import combinations, product as cartesian
from math import prod
from typing import Any, NamedTuple

import sympy
from flint import fmpq, fmpq_mat

from symfloq.algebra import Operator, supports, terms
from symfloq.algebra.coefficients import calculus, from_sympy, scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.simplification import simplify_coefficient
from symfloq.algebra.coefficients.time_basis import FREQUENCY_DIGITS, add_frequencies
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.sites import BosonMode, Spin, get_site_algebra, spin_letters
from symfloq.algebra.sites.two_index import TwoIndexAlgebra
from symfloq.algebra.spaces import Space
from symfloq.algebra.spaces.words import Word, shift_word
from symfloq.algebra.terms import Terms
from symfloq.drives.sequences import require_even_parity
from symfloq.errors import InputError, TooLargeError
from symfloq.expansion.displacement import (
    changes_boson_number,
    create_no_closed_form_error,
    format_words,
    get_boson_degree,
    list_boson_powers,
    sum_commutator_series,
)

MAX_IMAGE_TERMS = 100_000
"""The maximum number of terms in the conjugate of one word, which can grow exponentially."""


class RotationTerm(NamedTuple):
    """The term angle·axis of a generator. `gaps` are the differences of the axis's eigenvalues."""

    angle: Scalar
    axis: Terms
    gaps: tuple[Any, ...]

    @property
    def sites(self) -> list[int]:
        return sorted({site for word in self.axis for site, _ in word})

    @property
    def is_displacement(self) -> bool:
        return changes_boson_number(next(iter(self.axis)))


def rotate(hamiltonian: Any, generator: Any) -> Operator:
    """Transform a Hamiltonian exactly to the frame U = exp(iK): U H U† + i (dU/dt) U†.

    `K = omega*t*Z(0)/2` gives the rotating frame. The integral of a strong drive gives factors such
    as cos(z sin Ωt), which `.average()` and `expand` convert to Bessel functions. Number operators
    give Peierls phases, and K = i(α b† - α* b) replaces b by b + α.

    Args:
        hamiltonian: The operator H.
        generator: The Hermitian operator K. Its words must commute with each other, except for
            the components of one spin, one transition or one displacement. Their coefficients may
            be any functions of time.

    Returns:
        The Hamiltonian in the new frame.

    Raises:
        InputError: If `generator` is not Hermitian, is abstract, has odd fermion terms or
            non-commuting words, or takes a term of H to no polynomial in the boson operators.
        TooLargeError: If one word of H transforms into more than 100,000 terms.
    """
    model, generator = Operator.from_value(hamiltonian), Operator.from_value(generator)
    generator.require_hermitian("the frame's generator")
    require_even_parity(generator, "the frame's generator")
    space, (_, kick), metadata = Operator.align_operators([model, generator])
    rotation_terms = _list_rotation_terms(space, kick)
    conjugation, rate = Conjugation(space, rotation_terms), generator.diff()
    if conjugation.displacement:
        sum_series = partial(sum_commutator_series, space, conjugation.displacement, offset=1)
        rate = _transform_operator(rate, space, metadata, sum_series)
    for term in rotation_terms:
        if correction := conjugation.compute_axis_correction(term):
            rate += Operator(space, space.canonicalize_terms(correction), metadata.unsimplified)
    return _transform_operator(model, space, metadata, conjugation.conjugate_terms) - rate


def create_conjugation(space: Space, generator: Terms) -> Conjugation:
    """Return the map from A to exp(iK) A exp(-iK), for the terms `generator` of K."""
    return Conjugation(space, _list_rotation_terms(space, generator))


def _list_rotation_terms(space: Space, generator: Terms) -> list[RotationTerm]:
    groups = group_components(space, generator)
    return [term for group in groups for term in _create_rotation_terms(space, group)]


def group_components(space: Space, words: Terms) -> list[Terms]:
    """Group the components of each spin, transition and displacement. Constants are dropped."""
    groups: dict[Hashable, Terms] = {}
    for word, scalar in words.items():
        if word:
            groups.setdefault(_get_vector_key(word) if space.has_sites else word, {})[word] = scalar
    return list(groups.values())


def _get_vector_key(word: Word) -> Hashable:
    if len(word) == 1:
        site, letter = word[0]
        algebra = get_site_algebra(letter)
        if isinstance(algebra, TwoIndexAlgebra):
            return site, frozenset(algebra.get_indices(letter))
        if isinstance(algebra, Spin) and sum(spin_letters.get_powers(letter)) == 1:
            return site
    return word


def _create_rotation_terms(space: Space, group: Terms) -> list[RotationTerm]:
    """Return the components of one spin or transition as one rotation about a unit axis."""
    gaps = compute_gaps(word := next(iter(group)), space)
    if len(group) == 1 or changes_boson_number(word):
        return [RotationTerm(c, {w: scalars.ONE}, gaps) for w, c in group.items()]
    # A common factor may change its sign, so it stays outside the square root.
    components = [to_real(scalar) for scalar in group.values()]
    common = sympy.gcd_list([part.as_content_primitive()[1] for part in components])
    vector = [from_sympy.from_real(sympy.cancel(part / common)) for part in components]
    square = simplify_coefficient(scalars.add(scalars.multiply(part, part) for part in vector))
    root = sympy.sqrt(sympy.factor(to_real(square)))
    if (number := square.get(scalars.CONSTANT)) and number.q > 10**FREQUENCY_DIGITS:
        # Direction cosines in floats must not detune the frequency of the rotation.
        root = from_sympy.to_exact(root.evalf(FREQUENCY_DIGITS)) if len(square) == 1 else root
    length = from_sympy.from_real(root)
    inverse = from_sympy.invert_scalar(length)
    axis = {w: scalars.multiply(part, inverse) for w, part in zip(group, vector, strict=True)}
    return [RotationTerm(scalars.multiply(from_sympy.from_real(common), length), axis, gaps)]


def _transform_operator(
    operator: Operator, space: Space, metadata: OperatorMetadata, function: Callable[[Terms], Terms]
) -> Operator:
    """Apply a linear `function` of finite terms to `operator`, embedded in `space`."""
    words = terms.embed_terms(operator.words, operator.space, space)
    image = space.canonicalize_terms(function(words))
    products = supports.collect_supports(
        supports.embed_supports(operator.supports, operator.space, space)
    )
    if products or metadata.site_algebras:
        products = supports.map_words(space, words, products, function)
    return Operator(space, image, metadata.unsimplified, products)


def compute_gaps(word: Word, space: Space) -> tuple[Any, ...]:
    """Return the positive differences between the eigenvalues of `word`, in ascending order.

    For a word with a boson, return the differences that one more quantum makes.
    """
    if not space.has_sites:
        raise InputError("an abstract operator has no known spectrum, so it generates no frame.")
    levels = {fmpq(1)}
    for _, letter in word:
        if isinstance(algebra := get_site_algebra(letter), BosonMode):
            continue
        if (eigenvalues := algebra.get_eigenvalues(letter)) is None:
            term = format_words(space.local_space, {word: scalars.ONE})
            cause = "mixes the axes of one spin" if isinstance(algebra, Spin) else "is unbounded"
            raise InputError(f"{term} {cause}, so it generates no exact frame.")
        levels = set(map(prod, cartesian(levels, eigenvalues)))
    if list_boson_powers(word):
        return tuple(sorted({abs(level) for level in levels if level}))
    return tuple(sorted({abs(a - b) for a, b in combinations(levels, 2)}))


class Conjugation:
    """Conjugation by exp(i Σ angle·axis). On an infinite lattice, each term is translated."""

    def __init__(self, space: Space, rotation_terms: Iterable[RotationTerm]) -> None:
        self._space, self._local_space = space, space.local_space
        self._terms = [term for term in rotation_terms if term.gaps]
        self._site_terms: dict[int, list[tuple[int, int]]] = {}
        for index, term in enumerate(self._terms):
            for site in term.sites:
                self._site_terms.setdefault(space.map_to_unit_cell(site), []).append((index, site))
        self._images: dict[Word, Terms] = {}
        self.displacement = terms.add_terms(
            terms.multiply_by_scalar(term.axis, term.angle)
            for term in self._terms
            if term.is_displacement
        )
        """The terms that change a boson number. They need not commute with each other."""
        for term in (term for term in self._terms if not term.is_displacement):
            for other in self._find_overlapping_terms(term.sites):
                if other.axis != term.axis and terms.compute_bracket(
                    self._local_space, term.axis, other.axis
                ):
                    first, second = (format_words(self._local_space, x.axis) for x in (term, other))
                    raise InputError(
                        f"the terms {first} and {second} of the generator do not commute, "
                        "so its exponential has no closed form here. Rotate by one at a time."
                    )

    @cached_property
    def is_identity(self) -> bool:
        """Whether each term rotates by a whole number of full turns."""
        return not self.displacement and all(
            not list_boson_powers(next(iter(term.axis)))
            and from_sympy.from_phase(scalars.scale(term.angle, gap)) == scalars.ONE
            for term in self._terms
            for gap in term.gaps
        )

    def compute_axis_correction(self, term: RotationTerm) -> Terms:
        """Return -i (dU/dt) U† - dK/dt for U = exp(iK), K = `term`. It is 0 for a fixed axis."""
        if not (velocity := terms.map_coefficients(term.axis, calculus.differentiate)):
            return {}
        parts = [terms.multiply_by_scalar(velocity, scalars.scale(term.angle, -1))]
        for gap, part in self._split_by_gap(term, velocity):
            if gap:  # The velocity of a unit vector has no component along it.
                phase = from_sympy.from_phase(scalars.scale(term.angle, gap))
                change = scalars.add([phase, scalars.from_rational(-1)])
                factor = scalars.scale(scalars.multiply_by_phase(change, 3), 1 / gap)
                parts.append(terms.multiply_by_scalar(part, factor))
        return terms.add_terms(parts)

    def _find_overlapping_terms(self, sites: Iterable[int]) -> Iterator[RotationTerm]:
        translates = {
            (index, site - term_site)
            for site in sites
            for index, term_site in self._site_terms.get(self._space.map_to_unit_cell(site), ())
        }
        for index, shift in sorted(translates):
            term = self._terms[index]
            yield term._replace(axis={shift_word(word, shift): c for word, c in term.axis.items()})

    def __call__(self, words: Terms) -> Terms:
        """Conjugate `words`, which are in this conjugation's space."""
        return self._space.canonicalize_terms(self.conjugate_terms(words))

    def conjugate_terms(self, words: Terms) -> Terms:
        """Conjugate `words` as a finite operator."""
        return terms.add_terms(
            terms.multiply_by_scalar(self.conjugate_word(word), c) for word, c in words.items()
        )

    def conjugate_word(self, word: Word) -> Terms:
        """Return the conjugate of one word, as a finite operator."""
        if word not in self._images:
            # Time-dependent phases are summed first, so that each term has one Bessel function.
            by_phase: dict[frozenset[Any], Terms] = {frozenset(): {word: scalars.ONE}}
            for term in self._find_overlapping_terms(site for site, _ in word):
                if self.displacement and term.is_displacement:
                    continue
                rotated: dict[frozenset[Any], list[Terms]] = {}
                for phase, words in by_phase.items():
                    for gap, part in self._split_by_gap(term, words):
                        angle = scalars.scale(term.angle, gap)
                        if scalars.is_static(angle):
                            part, angle = (
                                terms.multiply_by_scalar(part, from_sympy.from_phase(angle)),
                                {},
                            )
                        rotated.setdefault(_add_phases(phase, angle), []).append(part)
                by_phase = {phase: terms.add_terms(parts) for phase, parts in rotated.items()}
                if sum(map(len, by_phase.values())) > MAX_IMAGE_TERMS:
                    operator = format_words(self._local_space, {word: scalars.ONE})
                    raise TooLargeError(f"the rotated {operator} has over {MAX_IMAGE_TERMS} terms.")
            image = terms.add_terms(
                terms.multiply_by_scalar(words, from_sympy.from_phase(dict(phase)))
                for phase, words in by_phase.items()
            )
            if self.displacement:
                image = sum_commutator_series(self._space, self.displacement, image)
            self._images[word] = image
        return self._images[word]

    def _split_by_gap(self, term: RotationTerm, words: Terms) -> Iterator[tuple[Any, Terms]]:
        """Yield the pairs (g, A_g) with Σ A_g = `words` and [axis, A_g] = g·A_g."""
        axis = terms.multiply_by_scalar(term.axis, scalars.scale(scalars.IMAGINARY_UNIT, -1))

        def commute(inner: Terms) -> Terms:
            return terms.compute_bracket(self._local_space, axis, inner)

        rest, eigenvalues = commute(words), [fmpq(0)]
        gaps, has_bosons = term.gaps, bool(rest and list_boson_powers(next(iter(axis))))
        if has_bosons:
            quanta = range(1, get_boson_degree(words) + 1)
            gaps = tuple(sorted({count * gap for count in quanta for gap in gaps}))
        for gap in gaps:
            if rest:
                rest = terms.add_terms(
                    [commute(commute(rest)), terms.scale_terms(rest, -gap * gap)]
                )
                eigenvalues += [gap, -gap]
        if has_bosons and rest:
            raise create_no_closed_form_error(self._local_space, axis, words)
        powers = [words]
        while len(powers) < len(eigenvalues):
            powers.append(commute(powers[-1]))
        for gap, row in zip(eigenvalues, _compute_lagrange_basis(tuple(eigenvalues)), strict=True):
            if part := terms.add_terms(map(terms.scale_terms, powers, row, strict=False)):
                yield gap, part


def _add_phases(phase: frozenset[Any], angle: Scalar) -> frozenset[Any]:
    total = dict(phase)
    for key, weight in angle.items():
        total[key] = add_frequencies(total.get(key, 0), weight)
    return frozenset((key, weight) for key, weight in total.items() if weight)


@cache
def _compute_lagrange_basis(points: tuple[Any, ...]) -> list[list[Any]]:
    """Return the coefficients of the Lagrange basis polynomial of each of `points`."""
    return list(
        fmpq_mat([[point**k for point in points] for k in range(len(points))]).inv().tolist()
    )
