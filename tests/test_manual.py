"""The code in the manual and the examples runs, and prints what the manual shows."""

import re
import runpy
import tomllib
from pathlib import Path

import pytest

import symfloq as sf

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_code_prints_documented_output(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "manual"}
    for language, code, expected in re.findall(
        r"```(\w+)\n(.*?)```(?:\n\n```text\n(.*?)```)?", text, re.S
    ):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            actual = capsys.readouterr().out
            assert not expected or actual == expected
        elif language == "toml":
            (tmp_path / "model.toml").write_text(code, encoding="utf-8")
            assert sf.load_model("model.toml").hamiltonian.parameters


def list_links(page):
    """Return (path, anchor) of each relative link outside code."""
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    return [
        ((page.parent / target).resolve() if target else page, anchor)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    ]


def list_anchors(page):
    """Return the anchors that GitHub derives from the page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_exist(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in list_links(page)
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]
    assert broken == []


def test_readme_table_lists_every_page():
    table = (ROOT / "README.md").read_text(encoding="utf-8").partition("\n## Manual\n")[2]
    listed = re.findall(r"\]\((\S+\.md)\)", table)
    assert sorted(ROOT / name for name in listed) == sorted(PAGES[1:])


def test_architecture_names_only_existing_files():
    paths = [path.as_posix() for path in ROOT.glob("symfloq/**/*.py")] + ["/docs/conf.py"]
    names = re.findall(r"`(\S+\.py)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert [name for name in names if not any(p.endswith(f"/{name}") for p in paths)] == []


def test_versions_agree():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    releases = re.findall(r"^## (\d\S+)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.M)
    assert project["version"] == sf.__version__ == releases[0]


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in sf.__all__:
        assert getattr(sf, name) is not None
        assert re.search(rf"`{name}\b", reference), name


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda s: s.name)
def test_example_runs_and_prints(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
