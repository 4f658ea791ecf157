"""The size and the truncation of a model, in `symfloq models` and in the report."""

import pytest

import symfloq as sf
from symfloq.report.page import render_page


def test_listing_has_sizes_and_boson_levels(run_command):
    status, output, _ = run_command("models")
    entries = {entry.split(":")[0]: entry for entry in output.split("\n\n")}
    assert status == 0
    assert entries["driven-honeycomb"].endswith("2x2 unit cells")
    assert entries["bose-hubbard"].endswith("4 sites, boson_levels = 8")
    assert sf.load_model("driven-honeycomb").hamiltonian == sf.models.driven_honeycomb(2, 2)


@pytest.mark.parametrize(
    ("levels", "expected"), [("3", "3"), ("{ 0 = 2, 1 = 5 }", "2 on site 0; 5 on site 1")]
)
def test_report_has_lattice_and_truncation(tmp_path, levels, expected):
    path = tmp_path / "model.toml"
    path.write_text(
        'hamiltonian = "sum(bdag(0)*b(0))"\nlattice = { sites = 2 }\n'
        f'boson_levels = {levels}\nmax_truncation = "none"\n'
    )
    page = render_page("spectrum", sf.load_model(path), None, [], "", [])
    rows = {"lattice": "Chain(2)", "boson_levels": expected, "max_truncation": "none"}
    for name, value in rows.items():
        assert f"<th>{name}</th><td>{value}</td>" in page
