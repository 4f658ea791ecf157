"""Learn the frame of two driven spins, discover its formula, and use that on an infinite chain."""

import symfloq as sf

H = sf.models.two_spin()
values = {"xi": 0.2, "Jz": 1, "Jx": 0.7, "hz": 0.5, "Omega": 20}

frame = sf.learn(H, values)
print(frame)
sf.plot(frame).savefig("learned_frame.png")

discovery = sf.discover(H, values, order=2)
print(discovery.formula)
sf.plot(discovery).savefig("discovered_kick.png")

chain = sf.parse("sum(-J*Z0*Z1 - h*Z0 - xi*sin(Omega*t)*X0)")
print("On the chain, H_F =", discovery.formula.apply(chain).hamiltonian)
