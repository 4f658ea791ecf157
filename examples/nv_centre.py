"""An NV centre (spin 1) beside a nuclear spin 1/2, driven near its zero-field splitting."""

import sympy

import symfloq as sf
from symfloq import Sx, Sz, t

D, B, A, gamma, b, omega = sympy.symbols("D B A gamma b omega")
sz, sx = Sz(0, spin=1), Sx(0, spin=1)
H = D * sz**2 + B * sz + A * sz * Sz(1) + gamma * Sx(1) + 2 * b * sympy.cos(omega * t) * sx

rotating = sf.rotate(H, omega * t * sz**2)
series = sf.expand(rotating, order=2, gauge="van_vleck")
print("Rotating-wave approximation:", series.hamiltonian_term(0))
print("Bloch-Siegert shift:", series.hamiltonian_term(1))

check = series.check({"D": 2870, "omega": 2870, "B": 30, "A": 3, "gamma": 0.5, "b": 50})
print(check)
sf.plot(check).savefig("nv_centre.png")
