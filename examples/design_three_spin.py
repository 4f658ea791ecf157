"""A pure three-spin term, Z X Z, from two-spin couplings and drives of the middle spin."""

import sympy

import symfloq as sf
from symfloq import X, Y, Z

amplitudes = sympy.symarray("u", (8, 2))
couplings = Z(0) * Z(1) + 0.8 * Z(1) * Z(2)
H = sf.sequence([(couplings + x * X(1) + y * Y(1), 0.25) for x, y in amplitudes])
print(sf.design_drive(H, 0.2 * Z(0) * X(1) * Z(2), dict.fromkeys(amplitudes.flat, (-8, 8))))
