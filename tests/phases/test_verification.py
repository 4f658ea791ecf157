"""The number of phases and the kinds of boundary, against exact solutions."""

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import Chain, X, Y, Z
from symfloq.phases import grid_cuts
from symfloq.phases.cuts import CutClassification, Transition

g, h = sympy.symbols("g h")


def create_exchange(i, j):
    return (X(i) * X(j) + Y(i) * Y(j) + Z(i) * Z(j)) / 4


def list_transitions(diagram):
    return [boundary for boundary in diagram.boundaries if boundary.kind != "crossover"]


def get_legend_texts(diagram):
    return [text.get_text() for text in sf.plot(diagram).legends[0].get_texts()]


def test_free_spins_are_one_phase_with_a_crossover():
    data = sf.sweep(Chain(8).sum(-Z(0) - g * X(0)), {g: np.linspace(0, 3, 31)})
    diagram = sf.phase_diagram(data)
    assert str(diagram).startswith("1 phase over g")
    assert [(b.phases, b.kind) for b in diagram.boundaries] == [((0, 0), "crossover")]
    assert "crossover" in get_legend_texts(diagram)
    assert str(sf.phase_diagram(data, max_dimension=0)).startswith("2 clusters over g")


def test_dimerisation_does_not_split_the_neel_phase():
    first, second = (X(i) * X(i + 1) + Y(i) * Y(i + 1) + 4 * Z(i) * Z(i + 1) for i in (0, 1))
    ring = Chain(8, cell=2).sum((1 + g) * first + (1 - g) * second)
    diagram = sf.phase_diagram(sf.sweep(ring, {g: np.linspace(-0.8, 0.8, 17)}))
    left, right = (boundary["g"][0] for boundary in list_transitions(diagram))
    assert diagram.n_phases == 3
    assert -left == pytest.approx(right) and right > 0.2


def test_antiferromagnet_in_a_tilted_field_has_two_phases(tmp_path):
    grid = {h: np.linspace(0, 3, 16), g: np.linspace(1.5, 0.05, 15)}
    data = sf.sweep(Chain(12).sum(Z(0) * Z(1) - g * X(0) - h * Z(0)), grid)
    sf.save(sf.phase_diagram(data), tmp_path / "diagram.nc")
    diagram = sf.load(tmp_path / "diagram.nc")
    (boundary,) = list_transitions(diagram)
    assert (diagram.n_phases, boundary.kind) == (2, "continuous")
    assert diagram.labels[0, [0, -1]].values.tolist() == [0, 1]
    # The line runs from the Ising point g = 1 to h = 2 - 0.76 g near the classical point.
    assert (boundary["g"][0], boundary["h"][-1]) == pytest.approx((1, 1.96), abs=0.08)
    assert len(boundary.evidence) > 1


@pytest.mark.parametrize(
    ("term", "name"),
    [(-Z(0) * Z(1) - 0.3 * X(0) - h * Z(0), "z0"), (h * (X(0) * Y(1) - Y(0) * X(1)), "x0 y1")],
)
def test_reversal_of_a_moment_is_a_first_order_transition(term, name):
    data = sf.sweep(Chain(8).sum(term), {h: np.linspace(-0.5, 0.5, 20)})
    diagram = sf.phase_diagram(data)
    (boundary,) = diagram.boundaries
    assert (boundary.kind, boundary["h"][0]) == ("first_order", pytest.approx(0, abs=1e-3))
    assert all(name in phase.signature for phase in diagram.phases)
    np.testing.assert_array_equal(sf.phase_diagram(data, 2).labels, data.h > 0)


def test_ladder_boundaries_move_to_the_gap_and_the_saturation_field():
    term = sum(create_exchange(*bond) for bond in [(0, 1), (0, 2), (1, 3)]) - h * (Z(0) + Z(1)) / 2
    diagram = sf.phase_diagram(sf.sweep(Chain(16, cell=2).sum(term), {h: np.linspace(0, 4, 41)}))
    assert diagram.n_phases == 3
    assert [b["h"][0] for b in list_transitions(diagram)] == pytest.approx([0.5025, 3], abs=0.03)
    assert diagram.phases[0].momentum == (np.pi, np.pi)


def test_dimer_phases_have_different_legend_entries():
    term = (1 + g) * create_exchange(0, 1) + (1 - g) * create_exchange(1, 2)
    data = sf.sweep(Chain(8, cell=2).sum(term), {g: np.linspace(-0.8, 0.8, 10)})
    first, second = get_legend_texts(sf.phase_diagram(data, 2))
    assert "⟨x1 x2⟩" in first and "⟨x0 x1⟩" in second


@pytest.mark.parametrize("size", [4, 6])
def test_short_kitaev_ring_has_exact_boundaries(size):
    grid = {"mu": np.linspace(-4, 4, 21)}
    data = sf.sweep(sf.models.kitaev_chain(size), grid, {"J": 1, "Delta": 0.5})
    boundaries = list_transitions(sf.phase_diagram(data))
    assert [boundary["mu"][0] for boundary in boundaries] == pytest.approx([-2, 2], abs=0.03)
    assert {boundary.kind for boundary in boundaries} == {"continuous"}


def test_slice_of_a_sweep_from_an_earlier_release_is_resized():
    data = sf.sweep(sf.models.annni(6), {"kappa": [0, 0.3], "g": np.linspace(0.2, 2, 10)})
    del data.attrs["bulk"]
    for line in (data.sel(kappa=0), data.sel(kappa=[0])):
        (boundary,) = list_transitions(sf.phase_diagram(line))
        assert boundary["g"][0] == pytest.approx(1, abs=0.01)


def test_rescaled_coordinate_is_not_read_as_the_parameter():
    data = sf.sweep(sf.models.transverse_ising(6), {g: np.linspace(0.2, 2, 10)})
    assert not sf.phase_diagram(data.assign_coords(g=3 * data.g)).has_phases


def test_first_order_line_continues_as_a_crossover(monkeypatch):
    def classify_cut(hamiltonian, along, between, values, **options):
        if along == "h" and values["g"] < 1:
            return CutClassification(
                "transition", (Transition(0, 1e-6, "first_order", "", (), ()),)
            )
        return CutClassification("crossover")

    monkeypatch.setattr(grid_cuts, "classify_cut", classify_cut)
    grid = {h: np.linspace(-0.5, 0.5, 12), g: np.linspace(0.1, 2, 12)}
    diagram = sf.phase_diagram(sf.sweep(Chain(6).sum(-Z(0) * Z(1) - g * X(0) - h * Z(0)), grid))
    kinds = {b.kind: b["g"].mean() for b in diagram.boundaries if b.phases == (0, 1)}
    assert kinds["first_order"] < 1 < kinds["crossover"]
