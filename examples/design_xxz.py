"""An XXZ chain of chosen anisotropy, from an Ising chain and global π/2 pulses."""

import sympy

import symfloq as sf
from symfloq import X, Y, Z

chain, share = sf.Chain(), sympy.Symbol("share")
ising, period = chain.sum(Z(0) * Z(1)), sympy.Rational(1, 50)
x, y = (chain.sum(sympy.pi / 4 * axis(0)) for axis in (X, Y))
# Between a pulse and its inverse, ZZ acts as YY or XX. The mirror image cancels the first order.
along_y = [sf.pulse(x), (ising, share * period / 2), sf.pulse(-x)]
along_x = [sf.pulse(y), (ising, share * period / 2), sf.pulse(-y)]
H = sf.sequence([*along_x, *along_y, (ising, (1 - 2 * share) * period), *along_y, *along_x])

anisotropy = 0.4
target = chain.sum(X(0) * X(1) + Y(0) * Y(1) + anisotropy * Z(0) * Z(1))
print(sf.design_drive(H, target, {share: (0, 0.5)}, up_to_scale=True))
