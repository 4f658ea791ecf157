"""The phases of eight finite π pulses that cancel a detuning and an amplitude error."""

import sympy
from sympy import cos, pi, sin

import symfloq as sf
from symfloq import X, Y, Z

detuning, error = sympy.symbols("detuning error")
phases, width, delay = sympy.symbols("phi:8"), 0.1, 0.5
free_evolution, steps = detuning * Z(0) / 2, []
for phase in phases:
    drive = pi / (2 * width) * (1 + error) * (cos(phase) * X(0) + sin(phase) * Y(0))
    steps += [(free_evolution, delay), (free_evolution + drive, width), (free_evolution, delay)]
H = sf.sequence(steps)

design = sf.design_drive(H, 0, dict.fromkeys(phases, (-pi, pi)), robust=[detuning, error])
print(design)
for name, values in [("designed", design.values), ("equal phases", dict.fromkeys(phases, 0))]:
    frame = sf.floquet(H, values | {"detuning": 0.05, "error": 0.02})
    print(f"{name}: infidelity {1 - abs(frame.propagator.trace() / 2) ** 2:.1e} with both errors")
