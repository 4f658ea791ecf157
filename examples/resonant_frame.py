"""Learn a frame at resonance, where the high-frequency series is of no use, and test it."""

import numpy as np

import symfloq as sf

H = sf.models.two_spin()
values = {"xi": 1, "Jz": 1, "Jx": 0.7, "hz": 0.5, "Omega": 2}

frame = sf.learn(H, values)
print(frame)

times = np.linspace(0, 10 * frame.period, 200)
error = np.abs(frame.evolution(times) - sf.floquet(H, values).evolution(times)).max()
print(f"Largest error of its evolution over ten periods: {error:.1e}\n")
print("The series, against the exact solution:")
print(sf.expand(H, order=4).check(values))
