"""The maps between the matrices of one site and the coefficients of its monomials."""

from functools import cache
from math import factorial, sqrt

import numpy as np
from scipy import sparse

from symfloq.algebra.sites import IDENTITY, BosonMode, SiteAlgebra, Spin
from symfloq.algebra.word_transform import SiteBasis


@cache
def create_monomial_basis(algebra: SiteAlgebra, dimension: int) -> SiteBasis:
    """Return the basis of the monomials whose codes are `algebra.get_basis(dimension)`."""

    def compute_entries(monomial: int) -> np.ndarray:
        if monomial == IDENTITY:
            return np.eye(dimension, dtype=complex).ravel()
        parts = (
            float(weight)
            * 1j ** (phase % 4)
            * (algebra.get_matrix(letter, dimension) if letter else np.eye(dimension)).ravel()
            for letter, weight, phase in algebra.to_letters(monomial)
        )
        return np.sum(list(parts), axis=0)

    rows = map(compute_entries, algebra.get_basis(dimension))
    if isinstance(algebra, Spin):
        dense = np.array(list(rows))
        return SiteBasis(dimension, np.linalg.inv(dense).T, dense.T)
    from scipy.sparse.linalg import inv

    synthesis = sparse.vstack([sparse.csr_array(row[None]) for row in rows]).T
    is_boson = isinstance(algebra, BosonMode)
    analysis = _create_boson_analysis(dimension) if is_boson else inv(synthesis)
    return SiteBasis(dimension, analysis, synthesis)


@cache
def list_adjoint_indices(algebra: SiteAlgebra, dimension: int) -> np.ndarray:
    """Return, for each monomial of `create_monomial_basis`, the index of its adjoint."""

    def get_letters(monomial: int, sign: int) -> frozenset[tuple[int, complex]]:
        parts = algebra.to_letters(monomial) if monomial else []
        return frozenset((letter, float(w) * 1j ** (sign * k % 4)) for letter, w, k in parts)

    monomials = algebra.get_basis(dimension)
    indices = {get_letters(monomial, 1): index for index, monomial in enumerate(monomials)}
    return np.array([indices[get_letters(monomial, -1)] for monomial in monomials])


def _create_boson_analysis(levels: int) -> sparse.coo_array:
    """Return the map of |m⟩⟨n| = Σ_k (-1)^k b†^(m+k) b^(n+k) / (k! √(m! n!)).

    A numerical inverse would lose all digits: the monomials have entries up to (levels-1)!.
    """
    triples = [(m, n, k) for m, n in np.ndindex(levels, levels) for k in range(levels - max(m, n))]
    entries = [
        (-1) ** k / (factorial(k) * sqrt(factorial(m) * factorial(n))) for m, n, k in triples
    ]
    kets, bras, shifts = np.transpose(triples)
    columns = kets * levels + bras
    return sparse.coo_array((entries, (columns + shifts * (levels + 1), columns)), dtype=complex)
