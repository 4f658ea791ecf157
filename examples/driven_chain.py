"""The effective Hamiltonian of a driven Ising chain, and its truncation error."""

import sympy

import symfloq as sf
from symfloq import X, Z, t

J, h, xi, Omega = sympy.symbols("J h xi Omega")
H = sf.Chain().sum(-J * Z(0) * Z(1) - h * Z(0) - xi * sympy.sin(Omega * t) * X(0))

series = sf.expand(H, order=4, gauge="van_vleck")
print(series)
print("The drive induces the three-spin term", series.hamiltonian.coefficient(Z(0) * Z(1) * Z(2)))

check = series.to_order(8).check({"J": 1, "h": 0.5, "xi": 1, "Omega": 20})
print(check)
sf.plot(check).savefig("driven_chain.png")
