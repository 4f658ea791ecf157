import numpy as np
import pytest
import sympy
from dense_oracle import Omega, a, b, create_random_drive, phi
from sympy import I, Rational, cos, sin

import symfloq as sf
from symfloq import Chain, Square, Sx, Sy, Sz, X, Y, Z, commutator, t
from symfloq.algebra import terms
from symfloq.expansion import series
from symfloq.expansion.dressing import compute_dressed_terms

NV_CENTER = (
    Sz(0, spin=1) ** 2
    + Sz(0, spin=1) * Sz(1) / 3
    + Sx(1) / 2
    + cos(Omega * t) * Sx(0, spin=1)
    + sin(Omega * t) * Sz(0, spin=1)
    + sin(2 * Omega * t + 1) * (Sy(0, spin=1) + Sy(1))
)


@pytest.mark.parametrize("gauge", ["magnus", "van_vleck"])
@pytest.mark.parametrize(
    "H",
    [create_random_drive(10), create_random_drive(11, sites=3), NV_CENTER],
    ids=["2", "3", "NV"],
)
def test_error_scales_with_truncation_order(H, gauge):
    frequencies, errors = (60, 120), []
    for frequency in frequencies:
        exact, time = sf.floquet(H, {Omega: frequency}, gauge), 2.2 / frequency
        errors.append([])
        for order in range(6):
            expansion = sf.expand(H, order, gauge)
            sites = exact.drive.register
            kick = expansion.kick.matrix({Omega: frequency, t: time}, sites) - exact.kick([time])[0]
            static = expansion.hamiltonian.matrix({Omega: frequency}, sites) - exact.hamiltonian
            errors[-1].append([np.linalg.norm(kick), np.linalg.norm(static)])
    slopes = np.log2(np.divide(*errors))
    np.testing.assert_allclose(slopes, np.repeat(np.arange(1, 7)[:, None], 2, 1), atol=0.25)


@pytest.mark.parametrize("options", [{}, {"gauge": "van_vleck"}, {"t0": phi / Omega}])
def test_kick_removes_drive_exactly(options):
    H = a * X(0) * Z(1) + Y(1) / (a - b) + b * cos(Omega * t + 1) * Z(0) + sin(2 * Omega * t) * X(1)
    expansion = sf.expand(H, 3, **options)
    dressed = compute_dressed_terms(H, [expansion.kick_term(n) for n in (1, 2, 3)], 3)
    assert dressed[:3] == [expansion.hamiltonian_term(n) for n in range(3)]
    assert dressed[3] == expansion.hamiltonian_term(3) + expansion.residual
    assert expansion.residual.average() == 0 != expansion.residual
    gauge = (
        expansion.kick.average() if "gauge" in options else expansion.kick.subs({t: expansion.t0})
    )
    assert gauge == 0


def test_sine_drive_matches_closed_form():
    H0, V, theta = sf.abstract("H0"), sf.abstract("V"), Omega * t
    C = commutator(V, H0)
    D = commutator(V, C)
    expansion = sf.expand(H0 + V * sin(theta), 3)
    third = commutator(C, H0) * (1 - cos(theta)) + D * (sin(theta) / 2 + sin(2 * theta) / 8)
    assert (
        expansion.kick
        == V * (1 - cos(theta)) / Omega - I * C * sin(theta) / Omega**2 + third / Omega**3
    )
    assert expansion.to_order(2).hamiltonian == H0 + I * C / Omega - Rational(3, 4) * D / Omega**2


def test_van_vleck_terms_match_fourier_formulas():
    harmonics = [m for m in range(-3, 4) if m]

    def build_nested_commutator(first, *others):
        total = sf.abstract("H", first)
        for m in others:
            total = commutator(total, sf.abstract("H", m)) if abs(m) <= 3 else 0
        return total

    expansion = sf.expand(sf.fourier(3), 2, "van_vleck")
    assert expansion.hamiltonian_term(1) == sum(
        build_nested_commutator(-m, m) / (2 * m * Omega) for m in harmonics
    )
    pairs = [(m, n) for m in harmonics for n in harmonics if n != m and abs(m - n) <= 3]
    second = sum(build_nested_commutator(-m, 0, m) / (2 * m**2) for m in harmonics)
    second += sum(build_nested_commutator(-m, m - n, n) / (3 * m * n) for m, n in pairs)
    assert expansion.hamiltonian_term(2) == second / Omega**2
    assert repr(sf.expand(sf.fourier(1), 1, "van_vleck").hamiltonian) == "H_0 + 1/Omega*[H_-1, H_1]"


def test_jacobi_identities_cancel_and_formulas_apply_to_models():
    A, B, C = map(sf.abstract, "ABC")
    jacobi = commutator(A, commutator(B, C)) + commutator(B, commutator(C, A))
    assert len(jacobi.terms()) <= 2
    assert jacobi + commutator(C, commutator(A, B)) == 0
    static, drive = Chain().sum(a * Z(0) * Z(1) + Y(0) * X(2)), Chain().sum(b * X(0))
    formula = sf.expand(A + B * cos(Omega * t), 4).hamiltonian
    assert (
        formula.subs({"A": static, B: drive})
        == sf.expand(static + drive * cos(Omega * t), 4).hamiltonian
    )


@pytest.mark.parametrize(
    ("H", "lattice", "order"),
    [
        (
            Chain().sum(
                a * X(0) * Y(1) + Z(0) + cos(Omega * t) * Z(0) * Z(1) + sin(Omega * t) * X(0)
            ),
            Chain(7),
            4,
        ),
        (
            Chain(cell=2).sum(
                X(0) * X(1) + a * Z(0) * Z(2) + Y(1) * Y(3) + sin(Omega * t) * (X(0) - Z(1))
            ),
            Chain(10),
            3,
        ),
        (
            Chain().sum(
                Sz(0, spin=1) ** 2 + Sx(0, spin=1) * Sy(1, spin=1) + sin(Omega * t) * Sx(0, spin=1)
            ),
            Chain(5),
            3,
        ),
        (
            Square().sum(Z(0, 0) * Z(1, 0) + a * Y(0, 0) * Z(0, 1) + sin(Omega * t) * X(0, 0)),
            Square(4, 4),
            3,
        ),
    ],
    ids=["chain", "ladder", "spin 1", "plane"],
)
def test_infinite_expansion_matches_finite_ring(H, lattice, order):
    infinite, finite = sf.expand(H, order), sf.expand(H.on(lattice), order)
    assert infinite.hamiltonian.on(lattice) == finite.hamiltonian
    assert infinite.kick.on(lattice) == finite.kick


def test_substitution_commutes_with_expansion_for_many_symbols():
    couplings = sympy.symbols("J:60")
    H = sum(J * Z(i) * Z(i + 1) + J * cos(Omega * t) * X(i) for i, J in enumerate(couplings))
    values = {J: Rational(k + 3, 7) for k, J in enumerate(couplings)}
    assert sf.expand(H, 3).hamiltonian.subs(values) == sf.expand(H.subs(values), 3).hamiltonian


def test_static_hamiltonian_has_zero_kick():
    expansion = sf.expand(a * X(0) + Z(0), 3)
    assert (expansion.hamiltonian, expansion.kick, expansion.residual) == (a * X(0) + Z(0), 0, 0)


def test_cache_distinguishes_symbol_assumptions():
    positive = sympy.Symbol("a", positive=True)
    plain, other = (sf.expand(Z(0) + s * sin(t) * X(0), 1) for s in (a, positive))
    assert (plain.hamiltonian.free_symbols, other.hamiltonian.free_symbols) == ({a}, {positive})


def test_orders_are_reused_and_survive_an_interrupt(monkeypatch):
    H, compute_bracket, calls, limit = create_random_drive(12), terms.compute_bracket, [], [np.inf]

    def count_brackets(*arguments):
        calls.append(1)
        if len(calls) > limit[0]:
            raise KeyboardInterrupt
        return compute_bracket(*arguments)

    monkeypatch.setattr(terms, "compute_bracket", count_brackets)
    expected, total_call_count = sf.expand(H, 6).hamiltonian, len(calls)
    series.clear_expansion_cache()
    calls.clear()
    limit[0] = total_call_count // 2
    with pytest.raises(KeyboardInterrupt):
        sf.expand(H, 6)
    assert sf.expand(H, 3).hamiltonian_term(3) != 0  # any further bracket would raise
    limit[0] = np.inf
    assert sf.expand(H, 6).hamiltonian == expected
    assert len(calls) < 1.25 * total_call_count  # without the cache the ratio is 1.5


def test_display_lists_terms_by_order():
    expansion = sf.expand(
        Chain().sum(a * Z(0) * Z(1) + b * X(0) * X(1) + Z(0) + cos(Omega * t) * X(0)), 6
    )
    assert "H(6) = sum(" in repr(expansion)
    assert "more terms" in expansion._repr_latex_()
    assert "more terms" not in expansion.latex()
    assert r"K^{(6)} &= \sum_{j}" in expansion.latex()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((sf.Sp(0) * cos(t), 1), {}, "not Hermitian"),
        ((t * X(0), 1), {}, "not periodic"),
        (
            ((cos(Omega * t) + cos(sympy.sqrt(2) * Omega * t)) * X(0), 1),
            {"frequency": Omega},
            r"Omega and sqrt\(2\)\*Omega, which share no period",
        ),
        ((sympy.tanh(sin(t)) * X(0), 1), {}, "tanh"),
        ((cos(t) * X(0), -1), {}, "order must be"),
        ((cos(t) * X(0), 1.5), {}, "order must be"),
        ((cos(t) * X(0), 1000), {}, "past the limit of 40"),
        ((cos(t) * X(0), 1, "floquet"), {}, "gauge"),
        ((cos(t) * X(0), 1, "van_vleck"), {"t0": 1}, "start time"),
        ((cos(t) * X(0), 1), {"frequency": 2}, "no multiples of 2"),
    ],
)
def test_expand_rejects_invalid_input(arguments, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.expand(*arguments, **options)
