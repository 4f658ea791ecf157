"""The automatic number of phases, and their descriptions, for bosons and fermions."""

import numpy as np
import pytest

import symfloq as sf


@pytest.mark.parametrize(("name", "max_coupling"), [("rabi", 0.1), ("transmon-resonator", 0.3)])
def test_weakly_dressed_vacuum_is_one_phase(name, max_coupling):
    model = sf.load_model(name)
    values = {key: value for key, value in model.values.items() if key != "g"}
    data = sf.sweep(model.hamiltonian, {"g": np.linspace(0, max_coupling, 9)}, values)
    assert sf.phase_diagram(data).n_phases == 1


def test_kitaev_diagram_has_two_boundaries_and_no_negative_zero():
    grid = {"mu": np.linspace(-4, 4, 41)}
    data = sf.sweep(sf.models.kitaev_chain(6), grid, {"J": 1, "Delta": 1})
    data["structure_factor"] -= 1e-12
    diagram = sf.phase_diagram(data)
    positions = np.ravel([boundary["mu"] for boundary in diagram.boundaries])
    np.testing.assert_allclose(positions, [-2, 2], atol=0.2)
    assert diagram.phases[2].description.endswith("against at most 0 elsewhere")
