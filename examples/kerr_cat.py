"""A cubic oscillator that is driven at twice its frequency becomes a squeezed Kerr oscillator."""

import sympy

import symfloq as sf
from symfloq import t

omega, delta, g, f = sympy.symbols("omega delta g f")
a = sf.Boson(0)
n, x = a.dagger() * a, a + a.dagger()

H = (omega + delta) * n + g * x**3 + f * sympy.cos(2 * omega * t) * x
series = sf.expand(sf.rotate(H, omega * t * n), order=1, gauge="van_vleck")
print(series.hamiltonian)

kerr = -series.hamiltonian.coefficient(a.dagger() ** 2 * a**2)
squeezing = series.hamiltonian.coefficient(a**2)
print(f"Kerr constant {kerr}, two-photon drive {squeezing}, cat size |α|² = {squeezing / kerr}")

print(series.to_order(3).check({"omega": 1, "delta": 0, "g": 0.001, "f": 0.05}, boson_levels=6))
