"""The cutoff of bosons, and the arguments that particles add to the public calls."""

import numpy as np
import pytest

import symfloq as sf
from symfloq import X, Z

b, c = sf.Boson, sf.Fermion
NUMBER = b(0).dagger() * b(0)


def create_bose_hubbard(lattice, hopping, interaction):
    kinetic = b(0).dagger() * b(1) + b(1).dagger() * b(0)
    return lattice.sum(interaction / 2 * NUMBER * (NUMBER - 1)) - hopping * lattice.sum(kinetic)


@pytest.mark.parametrize("solver", ["exact", "dmrg"])
def test_declared_cutoff_gives_the_constrained_model(solver):
    chain = sf.Chain(8 if solver == "exact" else 4, periodic=False)
    hamiltonian = create_bose_hubbard(chain, 0.1, 4)
    options = {"boson_levels": 3, "sector": {chain.sum(NUMBER): chain.shape[0]}, "solver": solver}
    with pytest.raises(sf.ConvergenceError, match="highest Fock level, 2, of site"):
        sf.ground_state(hamiltonian, **options)
    state = sf.ground_state(hamiltonian, max_truncation=None, **options)
    pairs = [state.expect(b(k).dagger() ** 2 * b(k) ** 2 / 2) for k in range(chain.shape[0])]
    assert state.truncation_weight == pytest.approx(max(pairs))
    assert "truncation_weight=2.5e-03" in repr(state)
    if solver == "exact":  # A case from TeNPy's issue 167.
        expected = [-0.06986259, 3.44284413]
        assert [state.energy, state.energy + state.gap] == pytest.approx(expected, abs=1e-8)


def test_sector_below_cutoff_has_no_truncation(tmp_path):
    ring = sf.Chain(3)
    hamiltonian = create_bose_hubbard(ring, 1, 0)
    for sector in ({ring.sum(NUMBER): 3}, {2 - ring.sum(NUMBER) / 2: 0.5}):
        state = sf.ground_state(hamiltonian, boson_levels=4, sector=sector)
        assert (state.energy, state.truncation_weight) == (pytest.approx(-6), 0)
        with pytest.raises(sf.ConvergenceError, match="truncation"):
            sf.ground_state(hamiltonian, boson_levels=3, sector=sector)
    sf.save(state, tmp_path / "state.json")
    assert sf.load(tmp_path / "state.json").expect(NUMBER) == pytest.approx(1)


def test_squeezed_state_is_refused_although_its_highest_level_is_empty():
    hamiltonian = NUMBER + 0.4 * (b(0) ** 2 + b(0).dagger() ** 2)
    with pytest.raises(sf.ConvergenceError, match="levels, 4 to 5"):
        sf.ground_state(hamiltonian, boson_levels=6)
    assert sf.ground_state(hamiltonian, boson_levels=200).energy == pytest.approx(-0.2)


@pytest.mark.parametrize("solve", [sf.ground_state, sf.compute_spectrum])
@pytest.mark.parametrize(
    "hamiltonian", [-NUMBER, NUMBER - 0.1 * NUMBER**2, NUMBER + b(0) ** 2 + b(0).dagger() ** 2]
)
def test_hamiltonian_that_only_the_cutoff_bounds_is_refused(solve, hamiltonian):
    with pytest.raises(sf.ConvergenceError, match="truncation matters"):
        solve(hamiltonian, boson_levels=8)


def test_each_state_of_a_spectrum_is_checked():
    transmon = 5 * NUMBER - 0.15 * NUMBER * (NUMBER - 1)
    spectrum = sf.compute_spectrum(transmon, count=3, boson_levels=4)
    np.testing.assert_allclose(spectrum.energies, [0, 5, 9.7], atol=1e-12)
    with pytest.raises(sf.ConvergenceError, match="state 3 has the weight 1 "):
        sf.compute_spectrum(transmon, count=4, boson_levels=4)


@pytest.mark.parametrize("solve", [sf.ground_state, sf.compute_spectrum])
@pytest.mark.parametrize(
    ("hamiltonian", "options", "message"),
    [
        (NUMBER, {}, "boson_levels"),
        (NUMBER, {"boson_levels": 3, "max_truncation": -1}, "max_truncation"),
        (c(0) + c(0).dagger(), {}, "odd number of fermion"),
        (X(0) * X(1), {"sector": {Z(0) + Z(1): 0}}, "not conserved"),
        (X(0) * X(1), {"sector": {X(0): 1}}, "not diagonal"),
        (Z(0) * Z(1), {"sector": {Z(0) + Z(1): 1}}, "empty"),
        (Z(0), {"sector": {"N": 1}}, "must be an operator"),
        (Z(0), {"sector": 1}, "must map"),
    ],
)
def test_invalid_problem_names_its_cause(solve, hamiltonian, options, message):
    with pytest.raises(sf.InputError, match=message):
        solve(hamiltonian, **options)
