"""`sf.design_drive` against the GRAPE of qutip-qtrl, for a CNOT with the same controls."""

from functools import partial
from statistics import median

import numpy as np
import qutip
import sympy
from qutip_qtrl.pulseoptim import optimize_pulse_unitary
from scipy.linalg import expm

import symfloq as sf
from benchmarks import section
from benchmarks.measure import Run, compare, measure
from symfloq import X, Y, Z

INFIDELITY, BOUND = 1e-6, 6
CNOT = np.eye(4)[[0, 1, 3, 2]]
CONTROLS = [X(0), Y(0), X(1), Y(1)]
DRIFTS = {"ZZ": Z(0) * Z(1), "XX + YY + Z": (X(0) * X(1) + Y(0) * Y(1) + Z(0)) / 2}


def run_symfloq(drift, step_count, duration, seed):
    amplitudes = sympy.symarray("u", (step_count, len(CONTROLS)))
    terms = (sum(u * c for u, c in zip(row, CONTROLS, strict=True)) for row in amplitudes)
    H = sf.sequence([(drift + term, duration / step_count) for term in terms])
    free = dict.fromkeys(amplitudes.flat, (-BOUND, BOUND))
    design = sf.design_drive(H, gate=CNOT, free=free, tolerance=INFIDELITY**0.5, seed=seed)
    return np.reshape([design.values[u.name] for u in amplitudes.flat], amplitudes.shape)


def run_grape(drift, controls, step_count, duration, seed):
    np.random.seed(seed)
    identity, gate = (qutip.Qobj(matrix, dims=drift.dims) for matrix in (np.eye(4), CNOT))
    # Its error is 1 - |tr T†U|/d, which is half of the infidelity.
    options = {"amp_lbound": -BOUND, "amp_ubound": BOUND, "fid_err_targ": INFIDELITY / 2}
    options |= {"max_iter": 5000, "phase_option": "PSU", "method_params": {"accuracy_factor": 1}}
    result = optimize_pulse_unitary(
        drift, controls, identity, gate, step_count, duration, **options
    )
    return result.final_amps


def compute_infidelity(drift, amplitudes, duration):
    matrices, total = np.array([a.matrix(None, 2) for a in (drift, *CONTROLS)]), np.eye(4)
    for row in amplitudes:
        total = (
            expm(-1j * duration / len(amplitudes) * np.tensordot([1, *row], matrices, 1)) @ total
        )
    return 1 - abs(np.vdot(CNOT, total) / 4) ** 2


def gates(quick):
    """The median over ten seeds, to an infidelity of 1e-6, with X and Y controls on both qubits.
    symfloq starts from empty caches, and its time includes building the sequence. The target is
    2x."""
    seeds, controls = range(2 if quick else 10), [sf.to_qutip(c, sites=2) for c in CONTROLS]
    for name, step_count, duration in [("ZZ", 10, 2), ("XX + YY + Z", 20, 4), ("ZZ", 50, 2)][
        : 1 if quick else 3
    ]:
        drift = DRIFTS[name]
        solvers = partial(run_symfloq, drift), partial(run_grape, sf.to_qutip(drift), controls)
        medians, counts = [], []
        for solve in solvers:
            runs = [measure(partial(solve, step_count, duration, seed), budget=0) for seed in seeds]
            medians.append(Run(median(run.seconds for run in runs), runs[-1].mib, None))
            counts.append(
                sum(compute_infidelity(drift, run.result, duration) <= INFIDELITY for run in runs)
            )
        row = {"drift": name, "steps": step_count} | compare(medians[0], "GRAPE", medians[1], True)
        yield row | {
            "seeds that reach it": counts,
            "met": row["ratio"] >= 2 and counts[0] >= counts[1],
        }


if __name__ == "__main__":
    section.main([gates], ["qutip", "qutip-qtrl"])
