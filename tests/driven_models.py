"""Models for the learner's tests, and their exact evolution from QuTiP."""

import numpy as np
import qutip
import sympy

import symfloq as sf
from symfloq import X, Y, Z, t

TWO_SPIN = sf.models.two_spin()
PAPER = {"xi": 0.2, "Jz": 1, "Jx": 0.7, "hz": 0.5, "Omega": 20}
Omega = sympy.Symbol("Omega")
BONDS = Z(0) * Z(1) + Y(0) / 3 - X(0) * Y(1) / 5
KICKED = sf.sequence([(BONDS, 0.3), sf.pulse((X(0) + Y(1)) / 5), (BONDS + X(1), 0.2)])


def create_ring(sites):
    term = -Z(0) * Z(1) - 0.7 * X(0) * X(1) - Z(0) / 2 - sympy.sin(Omega * t) * X(0) / 5
    return sf.Chain(sites).sum(term)


def get_off_grid_times(frame, count=17):
    return frame.period * (np.arange(count) + 0.37) / count


def compute_kick_error(frame, exact):
    times = get_off_grid_times(frame)
    return np.abs(frame.kick(times) - exact.kick(times)).max() / np.abs(exact.kick(times)).max()


def compute_evolution_error(frame, hamiltonian, values=None):
    """Return the largest error of the frame's evolution under a smooth drive."""
    matrix = hamiltonian.subs(values or {}).lambdify([t])
    times = [0, *get_off_grid_times(frame, 5)]
    options = {"method": "dop853", "atol": 1e-11, "rtol": 1e-11, "nsteps": 10**6}
    exact = qutip.propagator(lambda time: qutip.Qobj(matrix(time)), times, options=options)
    return np.abs(frame.evolution(times) - [step.full() for step in exact]).max()
