"""Matrices on spins above 9/2, as polynomials of low degree in the spin's components."""

from functools import cache
from math import prod
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register, terms
from symfloq.algebra.matrix_sites import MAX_SPIN_STATES
from symfloq.algebra.projection import project, read_matrices
from symfloq.algebra.sites import QUBIT, SiteAlgebra, Spin, spin_letters
from symfloq.errors import TooLargeError

MAX_DEGREE = MAX_SPIN_STATES - 1
"""Higher powers of a spin cannot be distinguished in double precision."""
_ROUNDOFF = 1e-14
"""The error of an entry, relative to the largest."""


def is_high_spin(algebra: SiteAlgebra) -> bool:
    """Return whether `algebra` is a spin whose complete basis of letters is ill-conditioned."""
    return isinstance(algebra, Spin) and algebra.dimension > MAX_SPIN_STATES


def project_matrix(matrix: Any, register: Register, tolerance: float | None = None) -> Operator:
    """As `project`, with each high spin expanded in letters of the lowest degree that fits."""
    position = next((k for k, a in enumerate(register.algebras) if is_high_spin(a)), None)
    if position is None:
        return project(matrix, None, tolerance, sites=register)
    array, dims, algebras = read_matrices(matrix, "the matrix")[0], register.dims, register.algebras
    before, size, after = prod(dims[:position]), dims[position], prod(dims[position + 1 :])
    if size - 1 > spin_letters.MAX_TWICE_SPIN:
        raise TooLargeError(
            f"spin {(size - 1) / 2:g} is past the limit of {spin_letters.MAX_TWICE_SPIN // 2}."
        )
    tensor = array.reshape((before, size, after) * 2).transpose(1, 4, 0, 2, 3, 5)
    entries = tensor.reshape(size**2, -1)
    error = max(_ROUNDOFF * np.abs(array).max(), tolerance or 0)
    for degree in range(MAX_DEGREE + 1):
        letters, synthesis, analysis = _create_basis(size, degree)
        blocks = analysis @ entries
        blocks += analysis @ (entries - synthesis @ blocks)
        if np.abs(synthesis @ blocks - entries).max() <= 10 * error:
            break
    else:
        raise TooLargeError(
            f"site {position} has {size} states, and the matrix is no polynomial of degree up to "
            f"{MAX_DEGREE} in that spin. Declare it a qudit or a boson, as in "
            f"sites=[Transition({position}, 0, 0, levels={size})]."
        )
    # An idle qubit replaces the spin, so that the other sites keep their indices.
    reduced = Register(
        register.shape,
        (*dims[:position], 2, *dims[position + 1 :]),
        (*algebras[:position], QUBIT, *algebras[position + 1 :]),
    )
    parts, site = [], register.get_site(position)
    for letter, block, gain in zip(letters, blocks, np.abs(analysis).sum(axis=1), strict=True):
        if np.abs(block).max() > error * gain:
            padded = np.einsum("abcd,ij->aibcjd", block.reshape((before, after) * 2), np.eye(2))
            part = project_matrix(padded.reshape(reduced.dimension, -1), reduced, error * gain)
            factor = ((site, letter),) if letter else ()
            parts.append({tuple(sorted(word + factor)): c for word, c in part.words.items()})
    declared = frozenset(map(register.get_site, range(len(dims))))
    return Operator(
        register.space, terms.add_terms(parts), register.metadata.declare_sites(declared)
    )


@cache
def _create_basis(size: int, degree: int) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Return the letters up to `degree`, their flattened matrices as columns, and the inverse."""
    letters, spin = spin_letters.list_letters(size - 1, degree), Spin(size - 1)
    synthesis = np.column_stack([spin.get_matrix(letter, size).ravel() for letter in letters])
    norms = np.linalg.norm(synthesis, axis=0)
    return letters, synthesis, np.linalg.pinv(synthesis / norms) / norms[:, None]
