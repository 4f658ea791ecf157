"""Conjugation by exp(iK) where the series of nested commutators ends, as for a displacement."""

from collections.abc import Iterable
from math import factorial

from flint import fmpq

from symfloq.algebra import Operator, supports, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.metadata import EMPTY_METADATA
from symfloq.algebra.sites import BosonMode, get_site_algebra
from symfloq.algebra.spaces import Space
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.terms import Terms
from symfloq.errors import InputError


def list_boson_powers(word: Word) -> list[tuple[int, int]]:
    """Return the powers (m, n) of each letter b†^m b^n + h.c. in `word`."""
    algebras = ((get_site_algebra(letter), letter) for _, letter in word)
    return [a.get_indices(letter) for a, letter in algebras if isinstance(a, BosonMode)]


def changes_boson_number(word: Word) -> bool:
    """Return whether `word` has a boson letter that is not diagonal in the Fock states."""
    return any(m != n for m, n in list_boson_powers(word))


def get_boson_degree(words: Iterable[Word]) -> int:
    """Return the largest number of boson ladder operators in one of `words`."""
    return max((sum(map(sum, list_boson_powers(word))) for word in words), default=0)


def format_words(space: Space, words: Terms) -> str:
    """Return the text of finite `words`, for an error message."""
    algebras = ((site, get_site_algebra(letter)) for word in words for site, letter in word)
    return repr(Operator(space, words, EMPTY_METADATA.replace_sites(algebras, space.dimension)))


def create_no_closed_form_error(space: Space, generator: Terms, words: Terms) -> InputError:
    """Return the error for `words` whose nested commutators with `generator` do not close."""
    term, operand = (format_words(space, {next(iter(x)): scalars.ONE}) for x in (generator, words))
    return InputError(
        f"found no closed form for {operand} in the frame of the generator's term {term}. Bosons "
        "are transformed exactly by number operators and by displacements, and each may be "
        "multiplied by an operator that commutes with the Hamiltonian."
    )


def sum_commutator_series(space: Space, generator: Terms, words: Terms, offset: int = 0) -> Terms:
    """Return Σ_k ad^k(words)/(k + offset)!, with ad = i[generator, ·].

    The offset 0 gives U·words·U† for U = exp(i·generator). For `words` = d(generator)/dt, the
    offset 1 gives -i (dU/dt) U†, which includes the scalar term of a displacement.

    Args:
        space: The space of `generator`, which may be infinite.
        generator: Terms whose commutators each remove one boson operator.
        words: A finite operator.
        offset: 0 or 1.

    Raises:
        InputError: If the series does not end once all boson operators could have been removed.
    """
    parts, nested = [], words
    for k in range(get_boson_degree(words) + 1):
        parts.append(terms.scale_terms(nested, fmpq(1, factorial(k + offset))))
        sites = supports.get_sites(nested)
        summands = {
            summand: scalar
            for word, scalar in generator.items()
            for summand in space.find_overlapping(word, sites)
            if not sites.isdisjoint(dict(summand))
        }
        if not (nested := terms.compute_bracket(space.local_space, summands, nested)):
            return terms.add_terms(parts)
    raise create_no_closed_form_error(space.local_space, summands, words)
