"""DMRG of the spin-1 Heisenberg chain against one plain TeNPy run, which is told to conserve Sz."""

import logging
import warnings
from functools import partial

from tenpy.algorithms import dmrg
from tenpy.models.spins import SpinChain
from tenpy.networks.mps import MPS

import symfloq as sf
from benchmarks import section
from benchmarks.measure import compare, measure

TARGET_RATIO = 1 / 1.5
BOND = sum(axis(0, spin=1) * axis(1, spin=1) for axis in (sf.Sx, sf.Sy, sf.Sz))


def solve_symfloq(spins, bond_dimension):
    hamiltonian = sf.Chain(spins, periodic=False).sum(BOND)
    return sf.ground_state(hamiltonian, solver=sf.DMRG(bond_dimension)).energy


def solve_tenpy(spins, bond_dimension):
    boundary = "finite" if spins else "infinite"
    model = SpinChain({"L": spins or 2, "S": 1, "bc_MPS": boundary, "conserve": "Sz"})
    state = MPS.from_lat_product_state(model.lat, [["up"], ["down"]])
    options = {"trunc_params": {"chi_max": bond_dimension, "svd_min": 1e-10}, "mixer": True}
    logging.getLogger("tenpy").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        return dmrg.run(state, model, options)["E"]


def time_haldane_chain(quick):
    """The energy of an open chain, and per site of the infinite one. symfloq is told no charge,
    unit cell or initial state. Its energy may exceed TeNPy's by at most 1e-7 of it."""
    solve_symfloq(4, 16)
    for spins, bond_dimension in [(12, 64)] if quick else [(30, 128), (100, 64), (None, 64)]:
        measurement, peer_measurement = (
            measure(partial(solve, spins, bond_dimension), budget=0)
            for solve in (solve_symfloq, solve_tenpy)
        )
        excess = (measurement.result - peer_measurement.result) / abs(peer_measurement.result)
        row = {"spins": spins or "infinite", "bond dimension": bond_dimension}
        row |= compare(measurement, "TeNPy", peer_measurement, -1e-4 < excess < 1e-7)
        yield row | {"target": TARGET_RATIO, "met": row.get("ratio", 0) >= TARGET_RATIO}


if __name__ == "__main__":
    section.main([time_haldane_chain], ["physics-tenpy", "scipy"])
