"""The cross-resonance gate: a transmon, driven at the frequency of the qubit that it couples to."""

import sympy

import symfloq as sf
from symfloq import X, Z

Delta, alpha, Omega, J = sympy.symbols("Delta alpha Omega J")
b = sf.Boson(0)
n = b.dagger() * b

# In the frame of the drive, the target qubit has no energy, and the control has the detuning Delta.
H0 = Delta * n + alpha / 2 * b.dagger() ** 2 * b**2
V = Omega / 2 * (b + b.dagger()) + J * (b * sf.Sp(1) + b.dagger() * sf.Sm(1))
result = sf.block_diagonalize(H0, V, order=4, conserved=[n])

for order in (2, 4):
    two_qubits = sf.restrict_operator(result.hamiltonian_term(order), {0: (0, 1)})
    rate = 2 * two_qubits.coefficient(Z(0) * X(1))
    print(f"ZX rate at order {order}, linear in J:", sympy.factor(J * rate.diff(J).subs(J, 0)))

print(result.check({Delta: 0.2, alpha: -0.33, Omega: 0.01, J: 0.004}, boson_levels=3))
