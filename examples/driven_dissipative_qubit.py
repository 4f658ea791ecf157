"""A decaying qubit under a fast circular drive: its effective Lindbladian and its steady state."""

import sympy
from sympy import cos, sin

import symfloq as sf
from symfloq import Sm, X, Y, Z, t

A, gamma, omega = sympy.symbols("A gamma omega")
hamiltonian = Z(0) / 2 + A * (X(0) * cos(omega * t) + Y(0) * sin(omega * t))
model = sf.Lindbladian(hamiltonian, jumps=[(gamma, Sm(0))])
values = {A: 0.8, gamma: 0.3, omega: 20}

series = sf.expand(model, order=2, gauge="van_vleck")
print(series)
print(series.check(values))
print("completely positive:", series.lindbladian.is_completely_positive(values))
print("excited population:", sf.floquet(model, values).steady_state[0, 0].real)
