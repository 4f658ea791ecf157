"""The highest order that the infinite chain and plane reach in ten minutes (--quick: 4 s)."""

from functools import partial
from itertools import product

import sympy

import symfloq as sf
from benchmarks import section
from benchmarks.cases import load_array_kernels
from benchmarks.measure import measure
from symfloq import X, Z

SYMBOLS = hz, Jx, Jz, xi, Omega = sympy.symbols("hz Jx Jz xi Omega", real=True)
NUMBERS = {"hz": 0.6, "Jx": 0.77, "Jz": 1, "xi": 1.3, "Omega": 8}
MAX_MIB = 6 * 1024


def _build_model(lattice, origin, neighbours):
    bonds = sum(Jx * X(*origin) * X(*site) + Jz * Z(*origin) * Z(*site) for site in neighbours)
    return -lattice.sum(hz * Z(*origin) + xi * sympy.cos(Omega * sf.t) * X(*origin) + bonds)


def build_chain(sites=None):
    """The paper's couplings with a cosine drive, on an open or the infinite chain."""
    return _build_model(sf.Chain(sites, periodic=False), (0,), [(1,)])


def build_plane():
    return _build_model(sf.Square(), (0, 0), [(1, 0), (0, 1)])


def expand_van_vleck(hamiltonian, order):
    """The van Vleck Hamiltonian, and its terms with SymPy coefficients."""
    effective = sf.expand(hamiltonian, order, "van_vleck", progress=False).hamiltonian
    return effective, effective.terms()


def count_terms(hamiltonian, order, values):
    """Expand, and return the number of words of the van Vleck Hamiltonian."""
    return len(sf.expand(hamiltonian, order, "van_vleck", values=values).hamiltonian.words)


def time_orders(quick):
    """Each order from empty caches, in symbols and in floats, without conversion to SymPy. A scan
    ends where the growth so far predicts more than five minutes or 6 GiB."""
    timeout = 4 if quick else 600
    for model, values in product((build_chain, build_plane), (None, NUMBERS)):
        case = {
            "lattice": model.__name__.removeprefix("build_"),
            "weights": "floats" if values else "symbols",
        }
        previous_seconds = previous_count = float("inf")
        for order in range(4, 41, 2):
            run = measure(partial(count_terms, model(), order, values), timeout=timeout)
            yield case | {"order": order, "terms": run.result or "", "symfloq": run}
            if run.stopped:
                break
            seconds = run.seconds**2 / previous_seconds
            mib = (run.mib or 0) * run.result / previous_count
            if seconds > timeout / 2 or mib > (256 if quick else MAX_MIB):
                note = f"not run: about {seconds:,.0f} s and {mib / 1024:.1f} GiB predicted"
                yield case | {"order": order + 2, "terms": "", "symfloq": note}
                break
            previous_seconds, previous_count = run.seconds, run.result


if __name__ == "__main__":
    load_array_kernels()
    section.main([time_orders], ["sympy", "python-flint"])
