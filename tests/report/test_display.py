from pathlib import Path

import pytest
from IPython.core.formatters import DisplayFormatter

import symfloq as sf

SAMPLES = sorted(
    path for path in (Path(__file__).parents[1] / "samples").iterdir() if path.is_file()
)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_stored_result_has_notebook_representation(sample, capsys):
    formats, _ = DisplayFormatter().format(sf.load(sample))
    assert capsys.readouterr() == ("", "")  # IPython prints a formatter's error
    assert " object at 0x" not in formats["text/plain"]
    assert 0 < len(formats["text/plain"]) < 5000
    if sample.name.startswith(("operator", "sequence", "expansion", "formula", "discovery", "fit")):
        assert formats["text/latex"].count("{") == formats["text/latex"].count("}") > 0


def test_figure_has_png_representation():
    formats, _ = DisplayFormatter().format(sf.plot(sf.expand(sf.models.two_spin(), 2)))
    assert formats["image/png"]
