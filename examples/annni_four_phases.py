"""The four phases of the ANNNI chain, with error bars on their boundaries.

Each floating phase takes minutes of DMRG, so the results are kept in examples/data. Delete a file
there, or add a value of kappa below, and it is computed.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import symfloq as sf

annni, floating_phases = sf.models.annni(), []
for kappa, sites in ((0.6, 120), (0.75, 120), (0.9, 96)):
    path = Path(__file__).parent / "data" / f"annni-floating-{kappa}.json"
    if not path.exists():
        sf.save(sf.floating_phase(annni, "g", (0.05, 0.85), {"kappa": kappa}, sites=sites), path)
    floating_phases.append(sf.load(path))
    print(floating_phases[-1])
ising = sf.critical_line(
    annni, "g", (0.05, 1.3), {"kappa": np.linspace(0, 0.4, 7)}, sizes=(8, 10, 12, 14)
)
print("Ising line:", sf.fit_boundary(ising))

# All three lines end at the classical point kappa = 1/2, g = 0.
end = 0.5, 0, 0
lines = {
    "Ising": [*zip(ising["kappa"], ising["g"], ising.errors, strict=True), end],
    "BKT": [
        end,
        *((phase.values["kappa"], phase.bkt, phase.bkt_error) for phase in floating_phases),
    ],
    "CIC": [
        end,
        *((phase.values["kappa"], phase.cic, phase.cic_error) for phase in floating_phases),
    ],
}
figure = Figure(figsize=(6.4, 4.6), layout="constrained")
axes = figure.subplots()
for k, (name, points) in enumerate(lines.items()):
    kappa, g, error = np.transpose(points)
    axes.fill_between(kappa, g, color=("#c6dbef", "#fdd0a2", "#c7e9c0")[k])
    axes.errorbar(kappa, g, error, fmt="o-", color=f"C{k}", markersize=3, capsize=3, label=name)
label_positions = {"ferromagnet": (0.15, 0.3), "paramagnet": (0.52, 0.7), "antiphase": (0.8, 0.12)}
for name, position in (label_positions | {"floating": (0.82, 0.41)}).items():
    axes.text(*position, name, ha="center")
axes.set(xlabel="κ", ylabel="g", xlim=(0, 0.92), ylim=(0, 1.05))
axes.legend(frameon=False)
figure.savefig("annni_four_phases.png", dpi=150)
