"""The LaTeX and the HTML report of `symfloq derive`, in pdflatex and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
import sympy

import symfloq as sf
from symfloq.algebra.text import latex_layout
from symfloq.cli import main
from symfloq.report.mathml import typeset_rows

NAME = "<script>document.title='run'</script>"
DIPOLAR = "d*(2*Z0*Z1 - X0*X1 - Y0*Y1) + h0*Z0 + h1*Z1"
WAHUHA_STEPS = [
    ("0", "tau"),
    ("X0 + X1", "w"),
    ("0", "tau"),
    ("-Y0 - Y1", "w"),
    ("0", "2*tau"),
    ("Y0 + Y1", "w"),
    ("0", "tau"),
    ("-X0 - X1", "w"),
    ("0", "tau"),
]
MODELS = {
    "wahuha": "".join(
        f'[[sequence]]\nhamiltonian = "{DIPOLAR} + pi/(4*w)*({pulse})"\nduration = "{duration}"\n'
        for pulse, duration in WAHUHA_STEPS
    ),
    "chain": 'hamiltonian = "sum(J*Z0*Z1 + Delta*Y0*Z2 + (g + A*sin(Omega*t + phi))*X0)"',
    "transmon": 'hamiltonian = "Delta*bdag(0)*b(0) + alpha/2*bdag(0)**2*b(0)**2 + omega*Z1"\n'
    'perturbation = "Omega/2*(b(0) + bdag(0)) + J*(b(0) + bdag(0))*X1"\nsubspace = {0 = [0, 1]}',
    "open": 'hamiltonian = "J*Z0*Z1 + A*cos(omega*t)*X0 + B*sin(omega*t)*Y0"\n'
    'jumps = ["sqrt(kappa)*Sm0"]',
    "names": f'hamiltonian = "Z0 + `{NAME}`*cos(t)*X0 + `a&b%`*Y0"\n'
    f'[values]\n"{NAME}" = 1\n"a&b%" = 1',
}


def find_program(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None and not os.environ.get("CI"):
        pytest.skip(f"needs {names[0]}")
    return program


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    for name, text in MODELS.items():
        (path := directory / f"{name}.toml").write_text(text)
        order = "1" if name == "names" else "2"
        with pytest.raises(SystemExit, match="0"):
            main(["derive", str(path), "--order", order, "--out", str(directory / name)])
    return directory


def test_latex_compiles_without_overfull_line_or_page(runs):
    parts = [(runs / name / "expansion.tex").read_text() for name in MODELS]
    assert parts[0].startswith("% In the toggling frame")
    assert r"\text" not in parts[0] and len(parts[0]) < 20_000
    series = sf.expand(sf.load_model(runs / "wahuha.toml").hamiltonian, 1)
    (runs / "all.tex").write_text(
        "\\documentclass{article}\\usepackage{amsmath}\\begin{document}\n"
        + "\n\n".join(f"{{{part}\n}}" for part in [*parts, series.latex()])
        + "\\end{document}"
    )
    command = [find_program("pdflatex"), "-halt-on-error", "-draftmode", "all.tex"]
    process = subprocess.run(
        command, cwd=runs, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 0, process.stdout
    assert "Overfull" not in process.stdout


def test_report_opens_offline_and_fits_the_window(runs):
    pages = [(runs / name / "report.html").read_text() for name in MODELS]
    for page in pages:
        assert "<script" not in page
        assert not re.search(r"(src|href)=\"(?!data:)", page)
        assert sf.__version__ in page
    probe = """onload = () => { document.title = JSON.stringify([...Array(frames.length).keys()]
        .map(k => frames[k].document).map(page => ({
            overflow: Math.max(...[...page.querySelectorAll('html, .formulas, pre')]
                .map(box => box.scrollWidth - box.clientWidth)),
            fractions: [...page.querySelectorAll('mfrac')].filter(x => x.clientHeight > 0).length,
            images: [...page.images].map(image => image.naturalWidth > 0),
            text: [...page.querySelectorAll('math')].map(x => x.textContent).join(''),
        }))) }"""
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>'
        for width in (1000, 420)
        for page in pages
    )
    (runs / "probe.html").write_text(f'<meta charset="utf-8">{frames}<script>{probe}</script>')
    flags = "headless dump-dom disable-gpu disable-quic no-first-run disable-sync"
    flags += " disable-background-networking disable-component-update"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [find_program("chromium", "google-chrome"), *(f"--{x}" for x in flags.split())]
    command += [f"--user-data-dir={runs / 'profile'}", (runs / "probe.html").as_uri()]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    results = json.loads(html.unescape(re.search("<title>(.*?)</title>", output)[1]))
    assert [result["overflow"] for result in results] == [0] * 2 * len(MODELS)
    assert all(result["fractions"] for result in results[:4])
    assert not any("\\" in result["text"] for result in results)
    assert results[4]["images"] == [True]
    assert "<" in results[4]["text"] and "&" in results[4]["text"]


def test_report_shows_jumps_in_model_section(runs):
    section = (runs / "open/report.html").read_text().partition("<h2>Result")[0]
    assert "κ" in section and "ρ" in section


def test_report_breaks_a_line_that_a_command_left_long():
    row = r"K_{4} &= \mathcal{I}(" + " + ".join([r"\frac{1}{2}[K_{1}, [K_{2}, V]]"] * 12) + ")"
    rows = list(typeset_rows([row]))
    assert [row.is_first for row in rows] == [True, False, False]
    assert sum(row.right.count("<mfrac>") for row in rows) == 12


def evaluate_latex(latex):
    """Evaluate the LaTeX of a rational function of one-letter symbols, independently of symfloq."""
    text = re.sub(r"\\left|\\right|\\Big[lr]|\\times|\\,", " ", latex)
    text = re.sub(r"\^\{([-0-9/]+)\}", r"**(\1)", text)
    text = text.replace(r"\frac{", "((").replace("}{", ")/(").replace("}", "))")
    return sympy.parse_expr(text.replace(r"\sqrt{", "sqrt(("), transformations="all")


@pytest.mark.parametrize("width", [9, 14, 27])
@pytest.mark.parametrize(
    "text",
    [
        "-(a + 2*b - c)**3/(7*x*(a + y))",
        "a - x**2*(a - b)*(a**2 + 3*b*c - x*y + 5*a*c - 11*y**3)**2/3",
        "(a - b)/(a**3 + 2*a*b*c + 13*x*y*c - 5*y**4 + 17*b**2*x + 1)",
        "x*sqrt(a**3 + 2*a*b*c + 13*x*y*c + 5*y**4 + 17*b**2*x + 1)/(a + b)",
    ],
)
def test_broken_lines_fit_and_keep_the_value(text, width):
    expr = sympy.parse_expr(text)
    lines = latex_layout.break_lines([sympy.latex(expr), " + " + sympy.latex(expr.expand())], width)
    assert len(lines) > 1
    assert max(map(latex_layout.estimate_width, lines)) < width + 1.5
    point = {symbol: sympy.prime(k + 1) for k, symbol in enumerate(sympy.symbols("a b c x y"))}
    assert evaluate_latex(" ".join(lines)).subs(point) == 2 * expr.subs(point)
