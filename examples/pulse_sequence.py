"""Designing a pulse sequence: choose the delays that turn an Ising bond into a Heisenberg bond."""

import sympy
from sympy import pi

import symfloq as sf
from symfloq import X, Y, Z

J, tau, a, b, epsilon = sympy.symbols("J tau a b epsilon")
chain = sf.Chain()
ising = chain.sum(J * Z(0) * Z(1))
x, y = (chain.sum((pi / 4 + epsilon) * axis(0)) for axis in (X, Y))  # quarter turns, with an error
cycle = sf.sequence(
    [
        (ising, tau),
        sf.pulse(x),
        (ising, a),
        sf.pulse(-y),
        (ising, b),
        sf.pulse(y),
        (ising, a),
        sf.pulse(-x),
        (ising, tau),
    ]
)

average = sf.expand(cycle, order=0).hamiltonian
xx, yy, zz = (average.coefficient(axis(0) * axis(1)) for axis in (X, Y, Z))
delays = sympy.solve([xx - zz, yy - zz], [a, b])
print("Average Hamiltonian:", average)
print("It is isotropic for", delays)

designed = sf.expand(cycle.subs(delays), order=2)
print(designed)
sf.plot(designed, {"J": 1, "tau": 0.02, "epsilon": 0.01}).savefig("pulse_sequence.png")
