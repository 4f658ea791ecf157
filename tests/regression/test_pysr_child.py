"""The PySR child process and the processing of its Pareto front, with a stub for PySR."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
import pytest
import sympy

import symfloq as sf
from symfloq.regression.pysr import worker

A, B = np.random.default_rng(0).uniform(0.5, 2, (2, 40))
TABLE = {"a": A, "b": B}
MATRICES = np.hypot(A, 2 * B)[:, None, None] * sf.Y(0).matrix()

PYSR_STUB = """
import pandas, sympy
class PySRRegressor:
    def __init__(self, parallelism=None, **keywords):
        assert parallelism == "serial" and keywords["precision"] == 64
    def fit(self, x, y, variable_names):
        a, b = sympy.symbols(variable_names)
        front = [2.1 * b, 1.3 * a + sympy.zoo, 0.5 * a + 1.8 * b, FORM]
        self.equations_ = pandas.DataFrame({"complexity": [3, 5, 7, 11], "sympy_format": front})
"""


@pytest.fixture(autouse=True)
def check_no_files_remain(tmp_path, monkeypatch):
    temp_directory = tmp_path / "temp_directory"
    temp_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temp_directory))
    monkeypatch.chdir(temp_directory)
    monkeypatch.delenv("SYMFLOQ_PYSR_COMMAND", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    yield
    assert not os.listdir(temp_directory)


def test_pareto_front_is_refitted_rounded_and_validated(tmp_path):
    form = "0.7 * sympy.sqrt(2.04 * a**2 + 8.2 * b**2)"
    (tmp_path / "pysr.py").write_text(PYSR_STUB.replace("FORM", form))
    fit = sf.fit_operator(TABLE, MATRICES, engine="pysr")
    assert fit.exact
    assert fit.operator == sf.parse("sqrt(a**2 + 4*b**2)*Y0")
    front = fit.terms[0].law.front
    assert [point.complexity for point in front] == [3, 7, 11]
    assert front[0].error > front[1].error > 1e-3 > 1e-12 > front[2].error
    assert "complexity" in [axes.get_xlabel() for axes in sf.plot(fit).axes]


def test_front_without_true_expression_raises(tmp_path):
    (tmp_path / "pysr.py").write_text(PYSR_STUB.replace("FORM", "0.4*a + 1.9*b + 0.1*a**2/b"))
    with pytest.raises(sf.NoLawError, match="more iterations") as caught:
        sf.fit_operator(TABLE, MATRICES, engine="pysr")
    assert caught.value.best.terms[0].law.expression.has(sympy.Symbol("a") ** 2)


def test_front_is_checked_for_ambiguous_powers_and_interpolation(tmp_path):
    def fit_with_stub(form, a, values):
        (tmp_path / "pysr.py").write_text(PYSR_STUB.replace("FORM", form))
        return sf.fit_operator({"a": a, "b": B}, values[:, None, None] * np.eye(2), engine="pysr")

    narrow, two_levels = 1 + 1e-7 * A, np.resize([8.0, 12.0], 40)
    noise = 1e-5 * np.random.default_rng(1).normal(size=40)
    assert not fit_with_stub("1.1 * b**2", narrow, B**2 / narrow + noise).exact
    with pytest.raises(sf.NoLawError):
        fit_with_stub("b**2 * (0.8 - 0.04 * a)", two_levels, 4 * B**2 / two_levels)


def test_unevaluated_expressions_of_newer_pysr_are_decoded(tmp_path):
    form = "sympy.sympify('sqrt(x0*x0 - (x1*-3.9)*x1) / (1.02 / 1.0)', evaluate=False)"
    (tmp_path / "pysr.py").write_text(PYSR_STUB.replace("FORM", form))
    formula = sf.fit_boundary(TABLE | {"g": np.hypot(A, 2 * B)}, engine="pysr")
    assert formula.exact and formula.expression == sympy.sympify("sqrt(a**2 + 4*b**2)")


def test_discover_accepts_pysr_engine(tmp_path):
    stub = PYSR_STUB.replace("FORM", "0.9 * a").replace("2.1 * b", "2.1 * a * b")
    (tmp_path / "pysr.py").write_text(stub)
    model = sf.parse("h*Z0 + a*sin(w*t)*X0")
    discovery = sf.discover(model, {"h": 1, "a": 0.5, "w": 20}, order=1, engine="pysr")
    assert all(term.fit.law.front for term in discovery.terms)
    assert sum(
        term.operator for term in discovery.terms
    ) == discovery.kick + discovery.hamiltonian_term(1)


def test_missing_julia_raises_with_install_hint(tmp_path):
    (tmp_path / "pysr.py").write_text("raise RuntimeError('could not download Julia')")
    with pytest.raises(sf.PySRError, match=r"(?s)could not download Julia.*micromamba create"):
        sf.fit_operator(TABLE, MATRICES, engine="pysr")
    with pytest.raises(sf.PySRError, match=r"(?s)no-such-python.*micromamba create"):
        sf.fit_operator(TABLE, MATRICES, engine=sf.PySR(command="no-such-python -u"))


@pytest.mark.parametrize(
    ("last_statement", "cause"),
    [("time.sleep(60)", "exceeded its time limit"), ("sys.exit('out of memory')", "status 1")],
)
def test_child_timeout_or_crash_leaves_no_processes_or_files(tmp_path, last_statement, cause):
    script = f"""
import subprocess, sys, tempfile, time
grandchild = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
open({str(tmp_path / "pid")!r}, "w").write(str(grandchild.pid))
open("hall_of_fame.csv", "w").close()
tempfile.mkdtemp()
{last_statement}
"""
    engine = sf.PySR(command=[sys.executable, "-c", script], time_limit=2)
    with pytest.raises(sf.PySRError, match=cause):
        sf.fit_operator(TABLE, MATRICES, engine=engine)
    assert wait_until(lambda: has_exited(tmp_path / "pid"))


def test_child_exits_when_parent_is_killed(tmp_path):
    pid = tmp_path / "pid"
    child = f"""
import os, pathlib, time
time.sleep(0.5)
pathlib.Path({str(pid)!r}).write_text(str(os.getpid()))
time.sleep(60)
"""
    command = [sys.executable, "-c", child]
    script = f"import symfloq; symfloq.PySR(command={command!r}).compute_fronts([], 0)"
    with subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | {"TMPDIR": os.getcwd()}
    ) as parent:
        started = wait_until(lambda: pid.exists() and pid.read_text() and os.listdir())
        parent.kill()
    assert started and wait_until(lambda: has_exited(pid) and not os.listdir())


def has_exited(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


def test_worker_uses_legacy_keywords_for_serial_search():
    job = {"functions": ["exp"], "iterations": 1, "max_size": 9, "seed": 0}
    keywords = worker.build_keywords(job, accepted={"procs", "multithreading"})
    assert (keywords["procs"], keywords["multithreading"]) == (0, False)
    assert "parallelism" not in keywords


def test_unsupported_function_raises():
    with pytest.raises(sf.InputError, match="unsupported functions"):
        sf.PySR(functions=["f(x) = 2x"])


def test_auto_starts_pysr_only_for_refused_coefficients(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "pysr.py").write_text(PYSR_STUB.replace("FORM", "sympy.sqrt(a**2 + 4.1*b**2)"))
    polynomial = (A * B)[:, None, None] * sf.Z(0).matrix()
    fit = sf.fit_operator(TABLE, MATRICES + polynomial, engine="auto")
    assert fit.exact and fit.operator == sf.parse("sqrt(a**2 + 4*b**2)*Y0 + a*b*Z0")
    (tmp_path / "pysr.py").write_text("raise SystemExit(1)")
    assert sf.fit_operator(TABLE, polynomial, engine="auto").exact


def test_auto_keeps_the_refusal_if_pysr_is_unusable(monkeypatch):
    monkeypatch.setenv("SYMFLOQ_PYSR_COMMAND", "no-such-python")
    with pytest.warns(RuntimeWarning, match="only the sparse"), pytest.raises(sf.NoLawError):
        sf.fit_operator(TABLE, MATRICES, engine="auto")
