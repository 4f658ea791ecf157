"""SymPT's side of the expansion benchmark. SymPT pins its own SymPy, so it runs in a child."""

import json
import sys
from importlib.metadata import version

import numpy as np
import sympy
from sympt import Block, EffectiveFrame, RDSymbol

from benchmarks.measure import measure

job = json.load(sys.stdin)
symbols = [RDSymbol(name, order=1, real=True) for name in job["values"]]
inside = np.array(job["blocks"]) == 0
rows = np.flatnonzero(inside).tolist()
mask = sympy.Matrix((inside[:, None] != inside[None, :]).astype(int))
matrix = RDSymbol("Omega", order=0, real=True) * sympy.Matrix(job["photon_energies"])
for symbol, part in zip(symbols, job["parts"], strict=True):
    matrix += symbol * sympy.Matrix(part)


def solve():
    frame = EffectiveFrame(matrix, verbose=False)
    frame.solve(max_order=job["order"] + 1, method="ACE", mask=Block(fin=mask))
    return frame.get_H(return_form="matrix").extract(rows, rows).expand()


run = measure(solve, budget=0, timeout=job["timeout"])
if not run.stopped:
    point = {symbol: job["values"].get(symbol.name, 1) for symbol in run.result.free_symbols}
    spectrum = np.linalg.eigvalsh(np.array(run.result.xreplace(point), complex))
    run = run._replace(result=spectrum.tolist())
print(json.dumps({"run": run, "version": version("sympt")}))
