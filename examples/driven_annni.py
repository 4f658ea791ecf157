"""Drive the transverse field of the ANNNI chain, and compute the shift of its phase boundaries.

The drive turns part of each ZZ bond into YY, and the paramagnetic wedge above κ = 1/2 recedes. At
high frequencies the series gives H_F. Where it fails, local frames of the infinite chain do.
"""

import numpy as np
import sympy
from matplotlib.figure import Figure
from scipy.linalg import expm

import symfloq as sf
from symfloq import X, Z, t

A, Omega = sympy.symbols("A Omega")
driven = sf.models.annni() - sf.Chain().sum(A * sympy.cos(Omega * t) * X(0))
series = sf.expand(driven, 4, gauge="van_vleck")
print(sf.expand(driven, 2, gauge="van_vleck").hamiltonian)
figure = Figure(figsize=(14, 4.2), layout="constrained")
left, middle, right = figure.subplots(1, 3)
ring, order = sf.Chain(8), Z(0) * Z(3)

plane = {"kappa": np.linspace(0, 1, 25), "g": np.linspace(0.02, 1.2, 25)}
nodes = [{"kappa": kappa, "g": g} for kappa in (0, 0.5, 1) for g in (0.02, 0.6, 1.2)]
for k, (strength, frequency) in enumerate(((0, 40), (12, 40), (7, 16))):
    drive = {"A": strength, "Omega": frequency}
    data, method = sf.sweep(series, plane, drive, sites=ring), "series"
    if not data["series_holds"].all():
        hamiltonian = sf.interpolate_hamiltonian(sf.learn_family(driven, nodes, drive, reach=1))
        data, method = sf.sweep(hamiltonian, plane, sites=ring), "local frames"
    for line in sf.phase_diagram(data, 3).boundaries:
        left.plot(line["kappa"], line["g"], color=f"C{k}")
    left.plot([], [], color=f"C{k}", label=f"A = {strength}, Ω = {frequency}: {method}")
left.set(xlabel="κ", ylabel="g", title="Boundaries on 8 spins")
left.legend(frameon=False)

values, drives = {"kappa": 0.2, "g": 0.5}, {"A": np.arange(0, 17, 2), "Omega": np.arange(8, 49, 4)}
data = sf.sweep(series, drives, values, sites=ring, observables={"order": order})
from_series = data["order"].where(data["series_holds"])
from_frames, residuals = from_series.copy(), 0 * from_series
failed = data["series_holds"].to_series().loc[lambda holds: ~holds].index
points = [dict(zip(drives, point, strict=True)) for point in failed]
for point, frame in zip(points, sf.learn_family(driven, points, values, reach=1), strict=True):
    from_frames.loc[point] = sf.ground_state(frame.hamiltonian.on(ring)).expect(order)
    residuals.loc[point] = frame.residual
limits = {"vmin": float(from_frames.min()), "vmax": float(from_frames.max())}
middle.pcolormesh(*drives.values(), from_series.T, **limits)
middle.patch.set(hatch="xx", edgecolor="0.6")
middle.set(xlabel="A", ylabel="Ω", title="κ = 0.2, g = 0.5; hatched: the series fails")
mesh = right.pcolormesh(*drives.values(), from_frames.T, **limits)
right.clabel(right.contour(*drives.values(), residuals.T, [0.01, 0.05], colors="red"))
right.set(xlabel="A", ylabel="Ω", title="Filled in by local frames; red: their residual")
figure.colorbar(mesh, label="⟨Z0 Z3⟩")
figure.savefig("driven_annni.png", dpi=150)

print("The overlap of the ground state of H_F with an exact Floquet mode:")
print("   A  Omega   series    local  series holds")
for strength, frequency in ((8, 40), (12, 24), (8, 16), (16, 16)):
    drive = {"A": strength, "Omega": frequency}
    modes, overlaps = sf.floquet(driven.on(ring), values | drive).modes, []
    frame, numbers = sf.learn(driven, values | drive, reach=1), values | drive
    for static, kick in (series.hamiltonian, series.kick), (frame.hamiltonian, frame.kick_operator):
        ground = np.linalg.eigh(static.substitute_values(numbers).on(ring).matrix())[1][:, 0]
        state = expm(-1j * kick.substitute_values(numbers | {"t": 0}).on(ring).matrix()) @ ground
        overlaps.append(abs(state.conj() @ modes).max() ** 2)
    results = (f"{overlap:8.4f}" for overlap in overlaps)
    print(f"{strength:4} {frequency:6}", *results, "", bool(data["series_holds"].sel(drive)))
