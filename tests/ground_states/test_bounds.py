import numpy as np
import pytest

from symfloq.ground_states.reduced_basis.bounds import UpperHullMesh
from symfloq.kernels.inverse_iteration import refine_eigenvectors


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_barycentric_weights_reconstruct_interior_points(dimension):
    rng = np.random.default_rng(dimension)
    vertices = np.array(list(np.ndindex((4,) * dimension)), float)
    points = np.r_[3 * rng.random((200, dimension)), vertices]
    for heights in (0 * vertices[:, 0], -abs(vertices.sum(axis=1) - 2)):
        simplices, barycentric = UpperHullMesh(vertices, heights).compute_barycentric(points)
        assert barycentric.min() >= 0
        np.testing.assert_allclose(
            np.einsum("pc,pcd->pd", barycentric, vertices[simplices]), points, atol=1e-9
        )


def test_collinear_vertices_use_nearest_vertex():
    vertices = np.outer(np.arange(5.0), [1, 1])
    simplices, barycentric = UpperHullMesh(vertices, np.zeros(5)).compute_barycentric(
        np.array([[2.2, 1.9]])
    )
    assert (simplices.tolist(), barycentric.tolist()) == ([[2]], [[1]])


@pytest.mark.parametrize("size", [1, 17, 20, 161])
@pytest.mark.parametrize("unit", [1, 1j])
def test_inverse_iteration_converges_or_reports_failure(size, unit):
    rng = np.random.default_rng(size)
    random_matrices = rng.normal(size=(2, size, size)) + unit * rng.normal(size=(2, size, size))
    matrices, weights = random_matrices + random_matrices.conj().swapaxes(1, 2), rng.random((11, 2))
    energies, states = np.linalg.eigh(np.tensordot(weights, matrices, 1))
    shifts = np.r_[-1, np.full(10, 0.01)] - energies[:, 0]
    vectors = np.ones((11, size), matrices.dtype)
    converged = refine_eigenvectors(
        np.r_[matrices, np.eye(size)[None]], np.c_[weights, shifts], vectors
    )
    assert converged.tolist() == [False] + 10 * [True]
    assert abs(np.einsum("pi,pi->p", states[..., 0].conj(), vectors)[1:]) == pytest.approx(1)
