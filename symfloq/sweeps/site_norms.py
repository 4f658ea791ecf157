"""Norms of operators site by site, over many parameter points."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from symfloq.algebra import Operator, Register, commutator
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.evaluation import VectorizedCoefficients, group_proportional
from symfloq.algebra.sites import BosonMode
from symfloq.algebra.spaces.words import Word
from symfloq.drives.sequences import get_operators
from symfloq.ground_states.exact.levels import compute_norm_bound

_NULL_SPACE_TOLERANCE = 1e-12
"""Eigenvalues of the normalized constraints below this fraction of the largest are rounding."""


class SiteNorms:
    """Norms at [point, site] on the sites of `model`, or those of its unit cell if it is infinite.

    The squared norm of a word is divided equally among its sites, so a constant has none.
    `points` has each swept parameter's value at each point, and `fixed` the other parameters.
    A boson's letter has the norm of its matrix on `boson_dimension` states.
    """

    def __init__(
        self,
        model: Any,
        fixed: Mapping[str, float],
        points: Mapping[str, np.ndarray],
        boson_dimension: int,
    ) -> None:
        self._single_site_register = Register(
            (1,), (boson_dimension,), (BosonMode(boson_dimension),)
        )
        self._fixed, self._points = fixed, points
        space, parts, metadata = Operator.align_operators(get_operators(model))
        self._map_to_unit_cell = space.map_to_unit_cell
        self._words = list({word: None for part in parts for word in part if word})
        sites = {self._map_to_unit_cell(site) for word in self._words for site, _ in word}
        self._site_indices = {site: index for index, site in enumerate(sorted(sites))}
        self.shape = len(next(iter(points.values()))), len(sites)
        operators = [Operator(space, part, metadata) for part in parts]
        self._conserved_basis = _find_conserved_basis(operators, self._words, fixed)
        driven_words = {w: 1 for part in parts for w, c in part.items() if not scalars.is_static(c)}
        self.is_driven = self._compute_squared_norms(driven_words) > 0
        """Whether a time-dependent term acts on each site."""

    def compute_norms(self, operator: Operator, remove_conserved: bool = False) -> np.ndarray:
        """Return the norms of a static operator, optionally without its conserved part."""
        terms = {word: scalar for word, scalar in operator.words.items() if word}
        squares = np.zeros(self.shape)
        if remove_conserved and self._words:
            weights = self._evaluate_coefficients([terms.pop(word, {}) for word in self._words])
            weights = weights - weights @ self._conserved_basis @ self._conserved_basis.conj().T
            word_squares = [self._compute_squared_norms({word: 1}) for word in self._words]
            squares += abs(weights) ** 2 @ word_squares
        if groups := group_proportional(terms):
            weights = self._evaluate_coefficients([scalar for scalar, _ in groups])
            squares += abs(weights) ** 2 @ [self._compute_squared_norms(part) for _, part in groups]
        return np.sqrt(squares)

    def _evaluate_coefficients(self, coefficients: Sequence[scalars.Scalar]) -> np.ndarray:
        evaluate = VectorizedCoefficients(coefficients, list(self._points), self._fixed)
        return evaluate(*self._points.values())

    def _compute_squared_norms(self, terms: Mapping[Word, float]) -> np.ndarray:
        """Return the squared norm, on each site, of a sum with numerical coefficients."""
        squares = np.zeros(self.shape[1])
        for word, weight in terms.items():
            letters = tuple((0, letter) for _, letter in word)
            square = compute_norm_bound({letters: weight}, self._single_site_register) ** 2
            for site, _ in word:
                squares[self._site_indices[self._map_to_unit_cell(site)]] += square / len(word)
        return squares


def _find_conserved_basis(
    operators: Collection[Operator], words: Sequence[Word], fixed: Mapping[str, float]
) -> np.ndarray:
    """Return orthonormal columns of weights of `words` whose sums commute with `operators`.

    They commute at every time, and at every value of the parameters that are not `fixed`.
    """
    parts = [
        part.substitute_values(fixed)
        for operator in operators
        for _, part in operator.split_components(operator.names - fixed.keys())
    ]
    row_indices: dict[tuple[int, Word], int] = {}
    rows, columns, entries = [], [], []
    for part_index, part in enumerate(parts):
        for column, word in enumerate(words):
            bracket = commutator(Operator(part.space, {word: scalars.ONE}, part.metadata), part)
            for result_word, weight in bracket.evaluate_coefficients().items():
                rows.append(row_indices.setdefault((part_index, result_word), len(row_indices)))
                columns.append(column)
                entries.append(weight)
    if not entries:
        return np.eye(len(words))
    # Each row is one constraint. Normalizing it makes the null space independent of the scales.
    row_norms = np.sqrt(np.bincount(rows, np.abs(entries) ** 2))
    normalized = np.array(entries) / np.where(row_norms > 0, row_norms, 1)[rows]
    constraints = coo_array((normalized, (rows, columns)), (len(row_indices), len(words))).tocsr()
    eigenvalues, vectors = np.linalg.eigh((constraints.conj().T @ constraints).toarray())
    return vectors[:, eigenvalues <= _NULL_SPACE_TOLERANCE * eigenvalues[-1]]
