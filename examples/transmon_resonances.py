"""The multiphoton resonances at which a strong off-resonant drive ionizes a transmon.

The transmon is 4 E_C (n - n_g)² - E_J cos φ, in its 20 lowest eigenstates, and the drive couples to
its charge n. Energies are in GHz.
"""

import numpy as np
import sympy

import symfloq as sf

CHARGING_ENERGY, JOSEPHSON_ENERGY, OFFSET_CHARGE, LEVELS = 0.22, 24.2, 0.2, 20

charges = np.arange(-30, 31)
tunneling = np.eye(len(charges), k=1) + np.eye(len(charges), k=-1)
circuit = np.diag(4 * CHARGING_ENERGY * (charges - OFFSET_CHARGE) ** 2)
energies, states = np.linalg.eigh(circuit - JOSEPHSON_ENERGY / 2 * tunneling)
energies, states = energies[:LEVELS] - energies[0], states[:, :LEVELS]
charge_matrix = states.T * charges @ states


def to_operator(matrix):
    """Return a real symmetric matrix as an operator on one qudit."""
    return sum(
        round((matrix[i, j] + matrix[j, i]) / 2, 9) * sf.Transition(0, ket=i, bra=j, levels=LEVELS)
        for i, j in np.argwhere(np.abs(matrix) > 1e-9).tolist()
    )


A, omega = sympy.symbols("A omega")
H = to_operator(np.diag(energies)) + A * sympy.cos(omega * sf.t) * to_operator(charge_matrix)
data = sf.sweep_quasienergies(H, {A: np.linspace(0, 3, 300)}, {omega: 7.5})

print(f"qubit frequency {energies[1]:.3f} GHz, drive at 7.5 GHz")
for index in np.flatnonzero(data.resonance_first_mode <= 1):
    row = data.isel(resonance=index)
    print(
        f"A = {row.resonance_A:.3f} GHz: modes {row.resonance_first_mode.item()} and "
        f"{row.resonance_second_mode.item()}, {row.resonance_photons.item()} photons, "
        f"gap {1000 * row.resonance_gap:.1f} MHz"
    )
sf.plot(data, modes=[0, 1]).savefig("transmon_resonances.png", dpi=150)
