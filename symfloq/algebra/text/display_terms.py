"""An operator's terms in the basis in which it prints."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.normal_order import to_normal_order
from symfloq.algebra.sites.site_algebra import DisplayLetter
from symfloq.algebra.sites.spin_letters import X, Y
from symfloq.algebra.spaces.words import Terms, Word
from symfloq.algebra.text.display_letters import (
    SITE,
    convert_letter,
    create_letter,
    get_transition,
    replace_axis,
)

_MAX_LADDER_GROWTH, _MIN_LADDER_LIMIT = 4, 64
"""Unless it was requested, σ± shows only if it has at most 4·n + 64 words for n Pauli words."""

_SCALAR_PRODUCT = {(axis, axis): 1 for axis in range(3)}
_TRIPLE_PRODUCT = {p: 1 if (p[1] - p[0]) % 3 == 1 else -1 for p in permutations(range(3))}
"""The sign of each product of components, by their axes."""


def get_display_terms(operator: LinearCombination) -> Terms:
    """Return the coefficients in display order, by word of monomials and display letters."""
    space, metadata, bases = operator.space, operator.metadata, operator.metadata.style.bases
    if not space.has_sites or not (bases - {"pauli"} or metadata.has_particles):
        return operator.get_basis_terms()

    def convert_factor(site: int, letter: int) -> list[tuple[int, Scalar]]:
        algebra = metadata.get_site_algebra(space.map_to_unit_cell(site))
        return convert_letter(bases, algebra, letter)

    if "ladder" in bases and not metadata.style.is_requested and _is_long_in_ladder(operator.words):
        bases -= {"ladder"}
    words = to_normal_order(space, operator.words, convert_factor)
    words = space.convert_to_basis(words) if space.is_infinite else _restore_projectors(words)
    return sort_terms(type(operator)(space, words, metadata).words)


def _is_long_in_ladder(words: Terms) -> bool:
    """Words that differ only by X or Y on the same k sites have up to 2^k words of σ±."""
    patterns = {tuple((site, X if letter == Y else letter) for site, letter in w) for w in words}
    count = sum(2 ** sum(letter == X for _, letter in pattern) for pattern in patterns)
    return bool(count > _MAX_LADDER_GROWTH * len(words) + _MIN_LADDER_LIMIT)


def sort_terms(words: Terms) -> Terms:
    """Return the terms in display order."""
    return {word: words[word] for word in sorted(sorted(words), key=len)}


def _replace_factors(word: Word, sites: Sequence[int], *factors: tuple[int, int]) -> Word:
    return tuple(sorted([*(factor for factor in word if factor[0] not in sites), *factors]))


def _subtract_terms(words: Terms, signs: dict[Word, int], scalar: Scalar) -> None:
    """Subtract sign·`scalar` from the coefficient of each word of `signs`, in place."""
    for word, sign in signs.items():
        if total := scalars.add([words.get(word, {}), scalars.scale(scalar, -sign)]):
            words[word] = total
        else:
            del words[word]


def _restore_projectors(words: Terms) -> Terms:
    """Write the identity of a site as Σ |k⟩⟨k| wherever that adds no term."""
    algebras = {
        site: letter.projected_algebra
        for word in words
        for site, letter in word
        if type(letter) is DisplayLetter and letter.projected_algebra
    }
    words = dict(words)
    for site, algebra in sorted(algebras.items()):
        projectors = [get_transition(algebra, k, k) for k in range(algebra.dimension or 0)]
        for word in [word for word in words if site not in dict(word)]:
            signs = {_replace_factors(word, (), (site, letter)): -1 for letter in projectors}
            if sum(projected not in words for projected in signs) == 1:
                _subtract_terms(words, signs | {word: 1}, words[word])
    return words


def collect_spin_products(words: Terms) -> Terms:
    """Return equal terms with S·(S×S) and S·S for the products of components that form them."""
    words = dict(words)
    for signs in (_TRIPLE_PRODUCT, _SCALAR_PRODUCT):
        pending = list(words)
        while pending:
            created = []
            for word in pending:
                for components, product in _list_products(word, signs):
                    weights = [scalars.scale(words.get(w, {}), k) for w, k in components.items()]
                    common = max(weights, key=weights.count)
                    if all(weights) and 2 * weights.count(common) > len(weights):
                        _subtract_terms(words, components | {product: -1}, common)
                        created.append(product)
            pending = created
    return sort_terms(words)


def _list_products(word: Word, signs: dict[Any, int]) -> Iterator[tuple[dict[Word, int], Word]]:
    """Yield each product whose first term is `word`: the sign of each of its terms, and itself."""
    components = [f for f in word if type(f[1]) is DisplayLetter and f[1].vector]
    first_axes = next(iter(signs))
    for factors in combinations(components, len(first_axes)):
        if tuple(letter.axis for _, letter in factors) != first_axes:
            continue
        sites, letters = zip(*factors, strict=True)
        terms = {}
        for axes, sign in signs.items():
            images = map(replace_axis, letters, axes, strict=True)
            terms[_replace_factors(word, sites, *zip(sites, images, strict=True))] = sign
        yield terms, _replace_factors(word, sites, (sites[0], _create_product(sites, letters)))


def _create_product(sites: Sequence[int], letters: Sequence[DisplayLetter]) -> DisplayLetter:
    vectors = [letter.vector.replace(SITE, f"@{k}") for k, letter in enumerate(letters)]
    text, latex = vectors[1], "\\mathbf{S}_{@1}"
    if len(sites) == 3:
        text, latex = f"cross({text}, {vectors[2]})", f"({latex} \\times \\mathbf{{S}}_{{@2}})"
    text, latex = f"dot({vectors[0]}, {text})", f"\\mathbf{{S}}_{{@0}} \\cdot {latex}"
    return create_letter(0, text, latex, other_sites=tuple(sites[1:]))
