"""Find the Hubbard model's exchange and its next correction, from learned frames alone.

The network decouples the states with different numbers of doubly occupied sites. Between the states
with one electron on each site, the result is J (S0·S1 - 1/4) with J = 4 hop²/U - 16 hop⁴/U³.
"""

import sympy

import symfloq as sf

hop, U = sympy.symbols("hop U")
up, down = ([sf.Fermion(i, flavor=spin) for i in (0, 1)] for spin in ("up", "down"))
repulsion = U * sum(a.dagger() * a * b.dagger() * b for a, b in zip(up, down, strict=True))
hopping = -hop * sum(c[0].dagger() * c[1] + c[1].dagger() * c[0] for c in (up, down))

discovery = sf.discover(repulsion + hopping, {hop: 1, U: 20}, objective=sf.BlockDiagonal(repulsion))
spin_flip = up[0].dagger() * down[0] * down[1].dagger() * up[1]
exchange = sympy.expand(2 * discovery.hamiltonian.coefficient(spin_flip))
print(discovery.formula, discovery.certificate, f"J = {exchange}", sep="\n")
