"""Find the Bessel renormalisation of a strongly driven Ising pair, from learned frames alone.

The drive is as large as its frequency, so the series at a fixed amplitude is of no use. Order 0 is
J (1 + J0(4A/Ω))/2 Z0 Z1 + J (1 - J0(4A/Ω))/2 Y0 Y1, and order 1 sums over the sidebands.
"""

import symfloq as sf

ising_pair = sf.parse("J*Z0*Z1 + A*cos(Omega*t)*(X0 + X1)")

discovery = sf.discover(ising_pair, {"J": 0.3, "A": 8, "Omega": 10})
for order in (0, 1):
    print(f"H{order} = {discovery.hamiltonian_term(order)!r}")
print(discovery.certificate)
