"""Learn the Schrieffer-Wolff frame of the two-site Hubbard model, and read the exchange off it.

After a Jordan-Wigner transformation, sites 0 and 1 hold the two orbitals of spin up and sites 2
and 3 those of spin down. The network is told only to decouple the states with one electron on each
orbital from the others. What it leaves between them is J (S0·S1 - 1/4), with J = 4 hop²/U + ...
"""

import numpy as np
import sympy

import symfloq as sf
from symfloq import X, Y, Z

hop, U = sympy.symbols("hop U")
charge = Z(0) * Z(2) + Z(1) * Z(3)
hubbard = U / 4 * charge - hop / 2 * sum(X(i) * X(i + 1) + Y(i) * Y(i + 1) for i in (0, 2))

# A binary digit 0 is an occupied orbital.
UP_DOWN, DOWN_UP = 0b0110, 0b1001


def compute_exchange(frame):
    """J: twice the element of H_r that swaps the two spins."""
    return 2 * abs(frame.hamiltonian[UP_DOWN, DOWN_UP])


def main():
    repulsions = np.array([10.0, 20, 40, 80, 160])
    frames = sf.learn_family(
        hubbard, [{U: u} for u in repulsions], {hop: 1}, objective=sf.BlockDiagonal(charge)
    )
    exchanges = np.array([compute_exchange(frame) for frame in frames])
    print("    U   learned J   4 hop²/U   residual")
    for u, value, frame in zip(repulsions, exchanges, frames, strict=True):
        print(f"{u:5g}  {value:10.7f}  {4 / u:9.7f}  {frame.residual:9.1e}")
    series = np.polynomial.polynomial.polyfit(1 / repulsions**2, exchanges * repulsions, 3)
    print(f"\nFitted: J = {series[0]:.4f} hop²/U {series[1]:+.2f} hop⁴/U³ + ...")


if __name__ == "__main__":
    main()
