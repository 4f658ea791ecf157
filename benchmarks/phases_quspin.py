"""QuSpin's side of the phase benchmarks: the best sector, chosen by hand."""

import warnings

import numpy as np
from quspin.basis import spin_basis_general
from quspin.operators import hamiltonian
from scipy.linalg import eigh
from scipy.sparse import diags_array, vstack
from scipy.sparse.linalg import eigsh

MAX_DENSE_DIMENSION = 150
"""Below this many states, a dense solver is faster than ARPACK."""
UNCHECKED = {"check_symm": False, "check_herm": False, "check_pcon": False}


class Ring:
    """A ring with zero momentum and even parities, where both models have their ground state."""

    def __init__(self, n, **blocks):
        sites = np.arange(n)
        maps = {"kblock": (sites + 1) % n, "pblock": sites[::-1], "zblock": -(sites + 1)}
        blocks |= {name: (image, 0) for name, image in maps.items()}
        with warnings.catch_warnings():  # Translation and reflection do commute at zero momentum.
            warnings.simplefilter("ignore")
            self.n, self.basis = n, spin_basis_general(n, **blocks)
        self.distances = range(1, n // 2 + 1)
        # ZZ is diagonal, so the bits of the basis states give it.
        states = self.basis.states.astype(np.uint64)
        translated = ((states << r | states >> n - r) & 2**n - 1 for r in self.distances)
        self.zz = np.array([1 - 2 / n * np.bitwise_count(states ^ other) for other in translated])

    def sum_strings(self, names, distance=None):
        """The sum over the ring of some Pauli strings, as a CSR matrix."""
        sites = range(self.n)
        terms = [[1.0, i, *([(i + distance) % self.n] if distance else [])] for i in sites]
        static = [[name, terms] for name in names]
        return hamiltonian(static, [], basis=self.basis, dtype=np.float64, **UNCHECKED).tocsr()

    def solve(self, matrix, start=None):
        """The ground state, to the accuracy that correlations of 1e-6 need."""
        if self.basis.Ns < MAX_DENSE_DIMENSION:
            energies, vectors = eigh(matrix.toarray(), subset_by_index=[0, 0], check_finite=False)
        else:
            energies, vectors = eigsh(matrix, k=1, which="SA", v0=start, tol=1e-9)
        return energies[0], vectors[:, 0]


class Annni(Ring):
    def __init__(self, n):
        super().__init__(n)
        self.field = self.sum_strings(["x"])
        self.bonds = [diags_array(n * self.zz[r], format="csr") for r in (0, 1)]

    def build_matrix(self, kappa, g):
        return kappa * self.bonds[1] - self.bonds[0] - g * self.field

    def compute_correlations(self, state):
        """XX, YY and ZZ by distance. For one state the full basis is cheaper than operators."""
        full, values = self.basis.project_from(state, sparse=False), []
        for r in self.distances:
            pair = full.reshape(2, 2 ** (r - 1), 2, -1)
            parallel, antiparallel = (
                2 * np.einsum("ij,ij", pair[0, :, a], pair[1, :, 1 - a]) for a in (0, 1)
            )
            values.append((antiparallel + parallel, antiparallel - parallel))
        return np.array([*np.transpose(values), self.zz @ state**2])

    def build_correlator(self):
        """For many states: a function for the correlations, and the fraction that it computes.

        On 24 spins building all the operators would take many minutes.
        """
        distances = self.distances[:2] if self.n >= 24 else self.distances
        stack = vstack(
            [self.sum_strings([name], r) for name in ("xx", "yy") for r in distances], "csr"
        )

        def correlations(state):
            transverse = (stack @ state).reshape(2, len(distances), -1) @ state / self.n
            return np.array([*transverse, self.zz[: len(distances)] @ state**2])

        return correlations, len(distances) / len(self.distances)


class J1J2(Ring):
    """For n a multiple of 4. Past J2 = 1/2 the ground state is at times in another sector."""

    def __init__(self, n):
        super().__init__(n, Nup=n // 2)
        longitudinal = (diags_array(n * self.zz[r]) for r in (0, 1))
        self.bonds = [
            self.sum_strings(["+-", "-+"], r) / 2 + zz for r, zz in enumerate(longitudinal, 1)
        ]

    def build_matrix(self, J2):
        return self.bonds[0] + J2 * self.bonds[1]

    def compute_correlations(self, state):
        """XX, YY and ZZ by distance, which are equal in a singlet."""
        return np.array([self.zz @ state**2] * 3)

    def build_correlator(self):
        return self.compute_correlations, 1
