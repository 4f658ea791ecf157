"""The floating phase of the ANNNI chain at kappa = 0.75, beside the published values."""

from functools import partial

import symfloq as sf
from benchmarks import section
from benchmarks.measure import measure


def locate_boundaries(quick):
    """`floating_phase` for ANNNI at κ = 0.75. The known values are DMRG by Beccaria, Campostrini
    and Feo (2007), quoted second-hand; they serve for scoring only."""
    sites = 48 if quick else 120
    arguments = sf.models.annni(), "g", (0.05, 0.85), {"kappa": 0.75}
    run = measure(partial(sf.floating_phase, *arguments, sites=sites, progress=False))
    phase = run.result
    for name, value, error, reference, target in (
        ("CIC", phase.cic, phase.cic_error, 0.257, 0.01),
        ("BKT", phase.bkt, phase.bkt_error, 0.424, 0.04),
    ):
        row = {"transition": name, "spins": [sites // 2, sites], "known": reference}
        row |= {"estimate": f"{value:.4f} ± {error:.4f}", "symfloq, for both": run}
        yield row | {"target": f"within {target}", "met": abs(value - reference) <= target}


if __name__ == "__main__":
    section.main([locate_boundaries], ["physics-tenpy"])
