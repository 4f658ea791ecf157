"""`rotate` and large pulses for bosons, fermions and qudits, against dense matrices."""

import numpy as np
import pytest
import sympy
from particle_oracle import create_random_operator, list_generators
from scipy.linalg import expm
from sympy import I, besselj, conjugate, cos, exp, pi, sin

import symfloq as sf
from symfloq import Boson, Chain, Fermion, Transition, X, Z, t

A, J, U, omega, tau = sympy.symbols("A J U omega tau")
b = Boson(0)


def get_number(mode):
    return mode.dagger() * mode


def add_adjoint(operator):
    return operator + operator.dagger()


def get_projector(site, level):
    return Transition(site, ket=level, bra=level)


def assert_matches_dense_rotation(hamiltonian, generator, boson_levels, kept_levels):
    """Compare with U H U† + i (dU/dt) U† on the lowest Fock states of the boson at site 0."""
    generator, time, step = generator + 0 * hamiltonian, 0.37, 1e-5

    def evaluate(operator, time):
        return operator.matrix({"t": time}, boson_levels=boson_levels)

    before, unitary, after = (expm(1j * evaluate(generator, time + k * step)) for k in (-1, 0, 1))
    rate = 1j * (after - before) / (2 * step)
    expected = (unitary @ evaluate(hamiltonian, time) + rate) @ unitary.conj().T
    kept = slice(len(expected) // boson_levels * kept_levels)
    actual = evaluate(sf.rotate(hamiltonian, generator), time)
    np.testing.assert_allclose(actual[kept, kept], expected[kept, kept], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_diagonal_generators_match_dense_rotation(seed):
    generators = list_generators(["boson", ("down", "up"), "qudit", (None,)], 2)
    operator, _ = create_random_operator(np.random.default_rng(seed), generators, 6, 4)
    down, up = (get_number(Fermion(1, flavor=flavor)) for flavor in ("down", "up"))
    generator = (
        (2 * t + sin(3 * t)) * get_number(b)
        + cos(t) * down
        + t * down * up
        + t**2 * get_projector(2, 0)
        + get_projector(2, 2) * get_number(Fermion(3)) / 3
    )
    assert_matches_dense_rotation(add_adjoint(operator), generator, 4, 4)


@pytest.mark.parametrize(
    "generator",
    [
        add_adjoint(((1 + 2 * I) * exp(3 * I * t) + t**2) * b) / 5,
        add_adjoint(exp(I * sin(t)) * b) * Z(1) / 3 + cos(t) * add_adjoint(b) / 2 + t * Z(1),
        t * get_number(b) * Z(1) + sin(t) * get_number(b),
        add_adjoint(b) * get_projector(2, 1) * sin(t),
    ],
    ids=["displacement", "conditional", "dispersive", "polaron"],
)
def test_boson_generators_match_dense_rotation(generator):
    hamiltonian = add_adjoint((1 + I) * b.dagger() * b**2 + cos(t) * b * Z(1)) + get_number(
        b
    ) ** 2 * get_projector(2, 1)
    assert_matches_dense_rotation(hamiltonian, generator, 24, 3)


def test_displacement_solves_driven_oscillator():
    force, frequency = sympy.symbols("f nu")
    alpha = force / (frequency - omega) * exp(-I * frequency * t)
    hamiltonian = omega * get_number(b) + add_adjoint(force * exp(I * frequency * t) * b)
    displaced = sf.rotate(hamiltonian, add_adjoint(I * alpha * b.dagger()))
    assert displaced == omega * get_number(b) + force**2 / (frequency - omega)


def test_displacement_takes_complex_symbol():
    alpha = sympy.Symbol("alpha", complex=True)
    generator = I * (alpha * b.dagger() - conjugate(alpha) * b)
    assert sf.rotate(b.dagger() ** 2 * b, generator) == (b + alpha).dagger() ** 2 * (b + alpha)


@pytest.mark.parametrize("mode", [Boson, Fermion])
def test_electric_field_gives_peierls_phases(mode):
    hops = [mode(i).dagger() * mode(i + 1) for i in range(4)]
    dipole = sum(i * get_number(mode(i)) for i in range(5))
    potential = A * sin(omega * t)
    rotated = sf.rotate(
        J * add_adjoint(sum(hops)) - potential.diff(t) * dipole, -potential * dipole
    )
    assert rotated == J * add_adjoint(exp(I * potential) * sum(hops))
    assert rotated.average() == J * besselj(0, A) * add_adjoint(sum(hops))


@pytest.mark.parametrize("lattice", [Chain(4), Chain(5, periodic=False)], ids=repr)
@pytest.mark.parametrize(
    ("mode", "generator"),
    [
        (Fermion, sin(t) * get_number(Fermion(0)) + t * get_number(Fermion(1))),
        (Boson, sin(t) * get_number(Boson(0)) + t * get_number(Boson(1))),
        (Boson, add_adjoint(exp(I * t) * Boson(0) + I * t * Boson(1))),
    ],
    ids=["fermion phase", "boson phase", "displacement"],
)
def test_rotation_commutes_with_placement(mode, generator, lattice):
    bond = add_adjoint((1 + I) * mode(0).dagger() * mode(1))
    hamiltonian = Chain().sum(bond + U * get_number(mode(0)) * get_number(mode(1)))
    generator = Chain(cell=2).sum(generator)
    expected = sf.rotate(hamiltonian.on(lattice), generator.on(lattice))
    assert sf.rotate(hamiltonian, generator).on(lattice) == expected


@pytest.mark.parametrize(
    ("hamiltonian", "generator", "message"),
    [
        (add_adjoint(b), t * get_number(b) ** 2, r"term bdag\(0\)\*\*2\*b\(0\)\*\*2\. "),
        (X(1), t * get_number(b) * Z(1), "no closed form for X1"),
        (X(1), add_adjoint(b) * Z(1), "no closed form for X1"),
        (add_adjoint(b), t * add_adjoint(b**3), r"no closed form for b\(0\) \+ bdag\(0\) in"),
        (add_adjoint(b), t * get_number(b) + add_adjoint(b), "do not commute"),
        (get_number(Fermion(0)), t * add_adjoint(Fermion(0)), "odd number of fermion"),
    ],
)
def test_unsupported_generator_raises(hamiltonian, generator, message):
    with pytest.raises(sf.InputError, match=message):
        sf.rotate(hamiltonian, generator)


def test_parity_pulse_removes_odd_boson_terms():
    even = U * get_number(b) + J * add_adjoint(b**2)
    steps = [(even + A * add_adjoint(b) ** 3, tau), sf.pulse(pi * get_number(b))]
    expansion = sf.expand(sf.sequence(steps), 0)
    assert (expansion.cycles, expansion.hamiltonian) == (2, even)


FERMION_MODEL = add_adjoint((1 + I) * Fermion(0).dagger() * Fermion(1) + Fermion(1) * Fermion(2))
QUDIT_MODEL = add_adjoint(I * Transition(0) + Transition(0, ket=1, bra=2) * X(1))
BOSON_MODEL = add_adjoint(I * b + b.dagger() * b**2 / 5) + get_number(b)
DISPLACEMENT = add_adjoint((0.6 + 0.3j) * b)


@pytest.mark.parametrize(
    ("model", "pulses", "cycles"),
    [
        (FERMION_MODEL, [(pi + tau) * get_number(Fermion(1))], 2),
        (FERMION_MODEL, [pi / 2 * add_adjoint(Fermion(0).dagger() * Fermion(2))], 4),
        (QUDIT_MODEL, [pi / 2 * add_adjoint(exp(I * pi / 3) * Transition(0))], 4),
        (QUDIT_MODEL, [2 * pi / 3 * (get_projector(0, 1) + 2 * get_projector(0, 2))], 3),
        (BOSON_MODEL, [2 * pi / 3 * get_number(b)], 3),
        (BOSON_MODEL, [DISPLACEMENT, -DISPLACEMENT], 1),
        (BOSON_MODEL, [tau * add_adjoint(b)], 1),
    ],
    ids=["phase", "swap", "transition", "clock", "rotation", "displacement", "small"],
)
@pytest.mark.parametrize("is_instant", [True, False])
def test_toggling_frame_errors_have_expected_slopes(model, pulses, cycles, is_instant):
    kicks = [sf.pulse(g) if is_instant else (model + g / tau, tau) for g in pulses]
    expansion = sf.expand(sf.sequence([s for kick in kicks for s in ((model, tau), kick)]), 1)
    coarse, fine = (expansion.check({"tau": x}, boson_levels=2) for x in (2e-3, 1e-3))
    assert expansion.cycles == cycles
    for order in (0, 1):
        assert fine.errors[order] < max(1.1 * coarse.errors[order] / 2 ** (order + 1), 1e-10)
