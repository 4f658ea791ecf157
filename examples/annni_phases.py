"""The ANNNI chain's phases from its correlations, after Canabarro et al. (arXiv:1904.01486)."""

import numpy as np

import symfloq as sf

H = sf.models.annni(12)
data = sf.sweep(H, {"kappa": np.linspace(0, 1, 51), "g": np.linspace(0, 1, 51)})

diagram = sf.phase_diagram(data)
print(diagram)
sf.plot(diagram).savefig("annni_three.png")

# A fourth cluster splits the paramagnet, near the Peschel-Emery line.
sf.plot(sf.phase_diagram(data, 4)).savefig("annni_four.png")

# A classifier that has seen only the Ising chain, kappa = 0.
training_data = sf.sweep(H, {"g": np.linspace(0.5, 1.5, 1001)}, {"kappa": 0})
labels = np.where(training_data.g < 1, "ordered", "paramagnet")
learned = sf.transfer_phases(training_data, labels, data, "random_forest")
print(learned)
sf.plot(learned).savefig("annni_transfer.png")
