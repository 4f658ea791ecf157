"""The harness of the benchmarks. No test here compares two times."""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import sympy

import symfloq as sf
from benchmarks import __main__ as runner, figures, page, section, summaries
from benchmarks.measure import Run, compare, measure, measure_command
from benchmarks.pysr_worker import has_form

PAGE = (section.ROOT / "docs/benchmarks.md").read_text("utf-8")
FAST, SLOW = Run(0.002, 3.0, None), Run(4.0, 1500.0, None)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset peak memory")


@linux_only
def test_peak_memory_excludes_earlier_calls():
    large, small = (
        measure(lambda mib=mib: np.ones(mib * 2**17).sum(), budget=0).mib for mib in (120, 40)
    )
    assert (large, small) == pytest.approx((120, 40), abs=10)


@linux_only
def test_freed_objects_do_not_hide_memory():
    def allocate_blocks():
        return [bytes(400) for _ in range(100_000)]

    retained = allocate_blocks()[::1000]  # These prevent Python from releasing the arenas.
    assert retained and measure(allocate_blocks, budget=0).mib > 25


def test_measure_command_isolates_peak_memory_and_raises_on_failure():
    allocation = np.ones(200 * 2**17)
    run = measure_command([sys.executable, "-S", "-c", "print(len(b'x' * 60 * 2**20))"])
    assert int(run.result) == 60 * 2**20 and 60 < run.mib < 120 < allocation.nbytes / 2**20
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        measure_command([sys.executable, "-S", "-c", "1/0"])


def test_cold_measurement_clears_expansion_cache():
    H = sf.models.two_spin()
    cached = sf.expand(H, 2).hamiltonian_term(2)

    def compute_term(cold):
        return measure(lambda: sf.expand(H, 2).hamiltonian_term(2), cold=cold, budget=0).result

    assert compute_term(cold=False) is cached
    assert (recomputed := compute_term(cold=True)) == cached and recomputed is not cached


def test_compare_gives_bound_on_timeout_and_no_ratio_on_mismatch():
    stopped = measure(lambda: time.sleep(60), timeout=0.05)
    assert stopped.stopped and compare(FAST, "peer", stopped, False)["ratio"] == "over 25"
    assert compare(FAST, "peer", SLOW, True)["ratio"] == 2000
    assert compare(FAST, "peer", SLOW, False).keys() & {"ratio", "failed"} == {"failed"}


def generate_failing_rows(quick):
    """Breaks."""
    yield {"spins": np.int64(2)} | compare(SLOW, "peer", FAST, True)
    raise MemoryError


def generate_rows(quick):
    """Works."""
    yield {"spins": 3} | compare(FAST, "peer", SLOW, True)
    yield {"spins": 4} | section.compute_growth([FAST, SLOW], 10)


def test_table_error_preserves_other_rows_and_unfavorable_rows_are_bold(tmp_path):
    path = tmp_path / "record.json"
    assert section.run_tables([generate_rows], [], path, quick=True)
    assert not section.run_tables(
        [generate_failing_rows, generate_rows], ["sympy"], path, quick=True
    )
    text = page.format_section(json.loads(path.read_text()))
    assert "| **2** | **4 s, 1,500 MiB** | **peer** | **2 ms, 3 MiB** | **5.0e-4** |" in text
    assert "failed with MemoryError" in text and f"sympy {sympy.__version__}" in text
    assert "| 3 | 2 ms, 3 MiB | peer | 4 s, 1,500 MiB | 2,000 |" in text
    assert "| **4** |" in text


@pytest.mark.parametrize("quick", [False, True])
def test_crash_replaces_stale_table_and_quick_run_preserves_page(quick, tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    old = page.replace_section(PAGE, "floating", None).replace(
        "begin reach -->", "begin reach -->old"
    )
    (tmp_path / "docs/benchmarks.md").write_text(old, "utf-8")
    for module in (runner, section):
        monkeypatch.setattr(module, "ROOT", tmp_path)
    section.run_tables([generate_rows], [], section.get_record_path("reach", quick), quick=quick)

    def run_fake_section(command, **_):
        if "benchmarks.reach" in command:
            return -9
        return not section.run_tables(
            [generate_rows], [], section.get_record_path("floating", quick), quick=1
        )

    monkeypatch.setattr(runner.subprocess, "call", run_fake_section)
    assert runner.main(["reach", "floating", *["--quick"] * quick]) == "Failed: reach."
    new = (tmp_path / ("build/bench-quick" if quick else "docs") / "benchmarks.md").read_text(
        "utf-8"
    )
    assert "<!-- begin reach -->\n**This section failed" in new and "-->old" not in new
    assert "<!-- begin floating -->\nWorks." in new
    assert ((tmp_path / "docs/benchmarks.md").read_text("utf-8") == old) == quick


def test_summary_shows_largest_and_unfavorable_rows_and_covers_all():
    rows = [
        {"spins": spins, "peer": peer, "ratio": ratio, "met": ratio > 1}
        for spins, peer, ratio in [
            (2, "QuTiP: dense", 0.5),
            (3, "QuTiP: dense", 90.0),
            (4, "QuTiP: csr", 4.0),
            (2, "QuSpin", 3.0),
        ]
    ]
    table = {"caption": "Solves.", "rows": rows}
    text = page.format_table(table, summaries.summarize_peers())
    assert "*4 rows, 3 shown: 3 of 4 targets met; ratio 0.5 to 90.*" in text
    assert re.findall(r"^\| (\S*\d\S*) ", text, re.M) == ["**2**", "4", "2"]
    assert page.format_table(table, summaries.summarize_ranges()).count("\n|") == 3
    assert page.format_table(table, summaries.summarize_peers("spins")) == page.format_table(table)


def test_summaries_name_existing_tables():
    for name, tables in summaries.SUMMARIES.items():
        assert name in runner.SECTIONS
        code = (section.ROOT / f"benchmarks/{name}.py").read_text("utf-8")
        assert [table for table in tables.keys() - {"*"} if f"def {table}(" not in code] == []


def test_no_run_publishes_existing_record(tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/benchmarks.md").write_text(PAGE, "utf-8")
    for module in (runner, section):
        monkeypatch.setattr(module, "ROOT", tmp_path)
    with pytest.raises(SystemExit):
        runner.main(["floating", "--no-run"])
    section.run_tables([generate_rows], [], section.get_record_path("floating", False), quick=True)
    assert runner.main(["floating", "--no-run"]) == 0
    assert "<!-- begin floating -->\nWorks." in (tmp_path / "docs/benchmarks.md").read_text("utf-8")
    record = runner.load_record(tmp_path / "benchmarks/records/floating.json")
    assert [row["spins"] for row in record["tables"]["generate_rows"]["rows"]] == [3, 4]


def test_page_has_block_for_each_section():
    assert sorted(re.findall(r"<!-- begin (\w+) -->", PAGE)) == sorted(runner.SECTIONS)


def test_every_public_function_is_timed():
    code = "".join(path.read_text("utf-8") for path in Path(section.__file__).parent.glob("*.py"))
    functions = [name for name in sf.__all__ if name.islower()]
    assert [name for name in functions if not re.search(rf"sf\.{name}\b", code)] == []


def test_extract_curves_filters_rows():
    run = {"seconds": 1.0}
    rows = [
        {"spins": n, "order": k, "symfloq": run, "peer": "QuTiP: csr", "its cost": run}
        for n, k in [(2, 4), (3, 4), (2, 6)]
    ]
    curves = figures.extract_curves(
        {"tables": {"peers": {"rows": rows}}}, "peers", "order", {"spins": 2}
    )
    assert curves == {"symfloq": {4: run, 6: run}, "QuTiP": {4: run, 6: run}}


def test_has_form_requires_exact_fit_of_constants():
    a, b = symbols = sympy.symbols("a b")
    x = np.random.default_rng(0).uniform(0.4, 2.5, (2, 100))
    values = 3 * x[0] / (x[0] + 2 * x[1])
    assert has_form(1.49 * a / (0.51 * a + b), symbols, x, values)
    assert not has_form(1.1 * a / b - 0.2 * a**2 / b**2, symbols, x, values)
