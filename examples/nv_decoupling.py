"""Decoupling an NV centre from a nuclear spin with imperfect Gaussian pulses: CPMG against XY8."""

import sympy

import symfloq as sf
from symfloq import Sx, Sy, Sz

detuning, A, larmor, tau, epsilon = sympy.symbols("Delta A omega_n tau epsilon")
# Site 0 is the electron's two-level subspace, and site 1 is a carbon-13 nucleus.
H = detuning * Sz(0) + A * Sz(0) * Sx(1) + larmor * Sz(1)
options = {
    "width": tau / 10,
    "shape": "gaussian",
    "amplitude_error": epsilon,
    "controls": (Sx(0), Sy(0)),
}
values = {detuning: 1, A: 0.5, larmor: 2, tau: 0.02, epsilon: 0.01}

for create_sequence in (sf.sequences.cpmg, sf.sequences.xy8):
    drive = create_sequence(H, tau, **options)
    series = sf.expand(drive, order=0)
    print(f"{create_sequence.__name__}: {series.hamiltonian}")
    print(series.compare_exact(values))

print(series.compute_toggling_table(Sz(0)))
sf.plot(drive, values).savefig("nv_decoupling.png")
