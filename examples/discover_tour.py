"""What learned frames give beyond the exact solution: `make demo` runs this."""

import numpy as np

import symfloq as sf

print("\nOne network for a box of five parameters")
model = sf.models.two_spin()
box = {"xi": (0.1, 1), "Jz": (0.5, 1.5), "Jx": (0.3, 1), "hz": (0.2, 0.8), "Omega": (10, 30)}
network = sf.train_network(model, box)
point, times = {"xi": 0.2, "Jz": 1, "Jx": 0.7, "hz": 0.5, "Omega": 20}, np.linspace(0, 0.3, 16)
exact = sf.floquet(model, point).kick(times)
error = np.linalg.norm(network.predict_kick(point, times) - exact) / np.linalg.norm(exact)
print(f"{network}\nAt a point that it never saw, K is off by {error:.0e}. Its terms:")
for term in sf.discover(model, point, order=1, network=network).terms:
    print(f"  {term.part}, order {term.order}: ({term.law * term.wave}) * ({term.words})")

print("\nA local frame on the infinite chain, at a frequency where the series stalls")
chain = sf.parse("sum(-Z0*Z1 - 0.77*X0*X1 - 0.6*Z0 - A*cos(Omega*t)*X0)")
for reach in (1, 2):
    frame = sf.learn(chain, {"A": 3, "Omega": 8}, reach=reach)
    print(f"  reach {reach}: {frame.residual:.1%} of the drive is left")

print("\nSchrieffer-Wolff through fourth order, from learned frames: two detuned qubits")
qubits = sf.parse("(w0*Z0 + w1*Z1)/2")
values = {"w0": 5, "w1": 4, "g": 0.05}
blocks = sf.discover(qubits + sf.parse("g*X0*X1"), values, objective=sf.BlockDiagonal(qubits))
print(blocks)

print("\nA strong drive, to all orders in its amplitude")
pair = sf.parse("J*Z0*Z1 + A*cos(Omega*t)*(X0 + X1)")
strong = sf.discover(pair, {"J": 0.3, "A": 8, "Omega": 10})
print(f"H0 = {strong.hamiltonian_term(0)!r}\n{strong.certificate}")
