"""Lattices, truncations and sectors in model files."""

import pytest

import symfloq as sf
from symfloq import Z

BOSONS = 'hamiltonian = "sum_bonds(bdag(i)*b(j) + bdag(j)*b(i))"\n'
RING = BOSONS + "lattice = { sites = 3 }\n"


@pytest.fixture
def load_text(tmp_path):
    def load(text, sites=None):
        (tmp_path / "model.toml").write_text(text, encoding="utf-8")
        return sf.load_model(tmp_path / "model.toml", sites)

    return load


@pytest.mark.parametrize(
    ("table", "sites", "expected"),
    [
        ('kind = "Triangular", sites = "3x2"', None, sf.Triangular(3, 2)),
        ('kind = "kagome"', None, sf.Kagome()),
        ('kind = "kagome", periodic = [false, true]', "1x2", sf.Kagome(1, 2, (False, True))),
        ('kind = "honeycomb", sites = [2, 2]', "infinite", sf.Honeycomb()),
        ("edges = [[0, 2], [2, 1]], sites = 4", None, sf.Graph([(0, 2), (2, 1)], site_count=4)),
        (
            "edges = [[0, 1]], positions = [[0, 0], [1, 2]]",
            None,
            sf.Graph([(0, 1)], [(0, 0), (1, 2)]),
        ),
    ],
)
def test_lattice_is_selected_by_name(load_text, table, sites, expected):
    model = load_text(f'hamiltonian = "sum_bonds(Z(i)*Z(j))"\nlattice = {{ {table} }}', sites)
    assert model.lattice == expected
    assert model.hamiltonian == expected.sum_bonds(lambda i, j: Z(*i) * Z(*j))


def test_hamiltonian_carries_boson_levels(load_text):
    assert load_text(RING + "boson_levels = 3").hamiltonian.register.dims == (3, 3, 3)
    text = BOSONS + 'lattice = { sites = [1, 2] }\nboson_levels = { "0, 0" = 2, "(0,1)" = 5 }'
    assert load_text(text).hamiltonian.register.dims == (2, 5)


def test_sector_and_max_truncation_become_solver_options(load_text):
    assert load_text(RING).solver_options == {}
    text = RING + 'max_truncation = "None"\n[sector]\n"sum_sites(bdag(i)*b(i))" = "4/2"'
    number = sum(sf.Boson(k).dagger() * sf.Boson(k) for k in range(4))
    assert load_text(text, 4).solver_options == {"max_truncation": None, "sector": {number: 2}}


def test_sums_of_options_run_over_the_lattice_of_a_built_in_model():
    parsed = sf.load_model("driven-honeycomb", "2x1").parse_operator("sum_sites(sublattice*Z(i))")
    assert parsed == Z(0, 1) + Z(1, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOSONS + 'lattice = { kind = "kagomé" }', "Did you mean kagome"),
        (BOSONS + 'lattice = { kind = "graph" }', "needs edges"),
        (BOSONS + "lattice = { edges = [(0, 1)] }", "square brackets"),
        (BOSONS + "lattice = { edges = [[0, 1]], periodic = true }", "unknown key 'periodic'"),
        (RING + "boson_levels = 1", "boson_levels must be"),
        (RING + "boson_levels = { first = 3 }", "a key of boson_levels is a site"),
        (RING + "boson_levels = { 7 = 3 }", "site 7, which is not a boson"),
        (RING + "[values]\nboson_levels = 3", "Move it to the top"),
        (RING + "max_truncation = None", '"none", in quotes'),
        (RING + "max_truncation = false", "from 0 to 1"),
        (RING + "sector = { N = 2 }", "conserved operator without parameters"),
        (RING + "sector = 2", "sector must be a table"),
    ],
)
def test_invalid_entry_names_its_cause(load_text, text, message):
    with pytest.raises(sf.InputError, match=message):
        load_text(text)


COMPLETE = """
hamiltonian = "sum(J[0,1]*Z0*Z1 + h[0]*Y0)"
lattice.kind = "complete"
values = { J = [[0, 0.5, -0.3], [0, 0, 0.8], [0, 0, 0]], h = 0.4 }
"""


@pytest.mark.parametrize("sites", [None, 3])
def test_complete_graph_takes_an_array_or_one_number_for_a_coupling(load_text, sites):
    model = load_text(COMPLETE, sites)
    assert model.lattice == sf.CompleteGraph(sites)
    expected = {"J_0_1": 0.5, "J_0_2": -0.3, "J_1_2": 0.8, "h_0": 0.4, "h_1": 0.4, "h_2": 0.4}
    assert model.values == expected
    assert model.apply_settings({"h": "1/2"}, {}).values["h_2"] == 0.5
    with pytest.raises(sf.InputError, match="a complete lattice needs sites such as 6"):
        load_text(COMPLETE, "3x3")
