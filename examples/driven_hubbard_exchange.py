"""Superexchange in a shaken Hubbard dimer, which a strong drive can turn ferromagnetic."""

import sympy

import symfloq as sf
from symfloq import Z, t

U, hop, A, omega = sympy.symbols("U hop A omega")
spins = ("up", "down")
c = {(site, spin): sf.Fermion(site, flavor=spin) for site in (0, 1) for spin in spins}
n = {mode: c[mode].dagger() * c[mode] for mode in c}

repulsion = U * sum(n[site, "up"] * n[site, "down"] for site in (0, 1))
forward = sum(c[0, spin].dagger() * c[1, spin] for spin in spins)
tilt = sum(n[0, spin] - n[1, spin] for spin in spins)
V = -hop * (forward + forward.dagger()) + A * omega / 2 * sympy.cos(omega * t) * tilt

# The drive is not small. This frame removes it, and leaves a Bessel series on the hopping.
V = sf.rotate(V, A / 2 * sympy.sin(omega * t) * tilt)
result = sf.block_diagonalize(repulsion, V, order=2, harmonics=4)

exchange = 4 * result.restrict(spins).coefficient(Z(0) * Z(1))
values = {U: 1, hop: 0.04, A: 2, omega: 1.3}
print("J =", exchange)
print(f"J = {float(exchange.subs(values)):.3e} at {values}")
print(result.check(values))
