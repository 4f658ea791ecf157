"""Ground states of Hubbard and Bose-Hubbard rings against QuSpin in its best sector."""

import warnings
from functools import partial

import numpy as np
from quspin.basis import boson_basis_general, spinful_fermion_basis_general
from quspin.operators import hamiltonian
from scipy.sparse.linalg import eigsh

import symfloq as sf
from benchmarks import section
from benchmarks.measure import compare, measure
from benchmarks.phases_quspin import UNCHECKED

REPULSION, TARGET = 4.0, 2


def count_particles(ladder):
    return ladder.dagger() * ladder


def sum_hopping(modes):
    bonds = sum(modes[i - 1].dagger() * modes[i] for i in range(len(modes)))
    return -bonds - bonds.dagger()


def solve_hubbard(n):
    up, down = ([sf.Fermion(i, flavor=flavor) for i in range(n)] for flavor in ("up", "down"))
    pairs = sum(count_particles(a * b) for a, b in zip(up, down, strict=True))
    sector = {sum(map(count_particles, modes)): n // 2 for modes in (up, down)}
    operator = sum_hopping(up) + sum_hopping(down) + REPULSION * pairs
    return sf.ground_state(operator, sector=sector).energy


def solve_bose_hubbard(n):
    modes = [sf.Boson(i) for i in range(n)]
    operator = sum_hopping(modes) + REPULSION / 2 * sum(count_particles(b * b) for b in modes)
    sector = {sum(map(count_particles, modes)): n}
    return sf.ground_state(operator, sector=sector, boson_levels=n + 1).energy


def solve_quspin(create_basis, bonds, interactions):
    hopping = [[-1.0, *pair] for bond in bonds for pair in (bond, bond[::-1])]
    static = [["+-", hopping], *interactions]
    with warnings.catch_warnings():  # At the momenta 0 and π, the maps commute and H is real.
        warnings.simplefilter("ignore")
        matrix = hamiltonian(
            static, [], basis=create_basis(), dtype=np.float64, **UNCHECKED
        ).tocsr()
    return eigsh(matrix, k=1, which="SA", tol=1e-9)[0][0]


def solve_hubbard_quspin(n):
    """For n a multiple of 4: momentum π, and even under reflection, spin flip and particle-hole."""
    modes = np.arange(2 * n).reshape(2, n)
    translation = np.roll(modes, -1, axis=1).ravel()
    create_basis = partial(
        spinful_fermion_basis_general,
        n,
        Nf=(n // 2, n // 2),
        simple_symm=False,
        kblock=(translation, n // 2),
        pblock=(modes[:, ::-1].ravel(), 0),
        sblock=(modes[::-1].ravel(), 0),
        phblock=(-modes.ravel() - 1, 0),
    )
    pairs = [[REPULSION, i, i + n] for i in range(n)]
    return solve_quspin(create_basis, list(enumerate(translation)), [["nn", pairs]])


def solve_bose_hubbard_quspin(n):
    """Zero momentum, and even under reflection."""
    sites = np.arange(n)
    blocks = {"kblock": ((sites + 1) % n, 0), "pblock": (sites[::-1], 0)}
    interactions = [
        ["nn", [[REPULSION / 2, i, i] for i in sites]],
        ["n", [[-REPULSION / 2, i] for i in sites]],
    ]
    create_basis = partial(boson_basis_general, n, Nb=n, sps=n + 1, **blocks)
    return solve_quspin(create_basis, [(i, (i + 1) % n) for i in sites], interactions)


def time_ground_states(quick):
    """One ground energy at U = 4t and one particle a site, building included."""
    for name, solve, solve_peer in (
        ("Hubbard", solve_hubbard, solve_hubbard_quspin),
        ("Bose-Hubbard", solve_bose_hubbard, solve_bose_hubbard_quspin),
    ):
        solve(10), solve_peer(8)  # Both libraries load compiled kernels on first use.
        sites = 8 if quick else 12
        measurement, peer = (measure(partial(f, sites), budget=1) for f in (solve, solve_peer))
        agree = abs(measurement.result - peer.result) < 1e-8
        row = {"ring": name, "sites": sites, "energy": f"{measurement.result:.9f}"}
        row |= compare(measurement, "QuSpin", peer, agree)
        is_within_memory = (measurement.mib or 0) <= max(2 * (peer.mib or 0), 1024)
        met = row.get("ratio", 0) >= TARGET and is_within_memory
        yield row if quick else row | {"target": TARGET, "met": met}


if __name__ == "__main__":
    section.main([time_ground_states], ["quspin", "numba", "scipy"])
