"""Circular light gives the honeycomb lattice an imaginary second-neighbour hopping."""

import sympy

import symfloq as sf
from symfloq import Fermion

H = sf.models.driven_honeycomb()
series = sf.expand(H, order=1, gauge="van_vleck", harmonics=4)

# The site (x, 2y + s) is on sublattice s of the cell (x, y).
nearest = series.hamiltonian.coefficient(Fermion(0, 0).dagger() * Fermion(0, 1))
print("Nearest-neighbour hopping:", nearest)
for sublattice in (0, 1):
    hopping = Fermion(0, sublattice).dagger() * Fermion(1, sublattice)
    amplitude = sympy.factor(series.hamiltonian.coefficient(hopping))
    print(f"Second-neighbour hopping on sublattice {sublattice}:", amplitude)

print(series.check({"J": 1, "A": 0.5, "Omega": 40}, sf.Honeycomb(3, 1)))
