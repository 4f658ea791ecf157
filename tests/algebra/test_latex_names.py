import shutil
import subprocess

import pytest
import sympy

import symfloq as sf
from symfloq import X

TYPESET = {
    "J_{1}": "J_{1}",
    r"\alpha": r"\alpha",
    r"\tilde{\omega}_\mathrm{eff}^{(2)}": r"\tilde{\omega}_\mathrm{eff}^{(2)}",
    r"J_{\text{max}}": r"J_{\text{max}}",
    "J'": "J'",
    "omega_0": r"\omega_{0}",
    "re(g)": "re(g)",
}
ESCAPED = {
    "a%b": r"\mathrm{a\%b}",
    r"\input{x}": r"\mathrm{\backslash{}input\{x\}}",
    "a$&#": r"\mathrm{a\$\&\#}",
    "J_{1": r"\mathrm{J\_\{1}",
    "J_{1}_{2}": r"\mathrm{J\_\{1\}\_\{2\}}",
    "{^^25}": r"\mathrm{\{{\wedge}{\wedge}25\}}",
    r"\hat": r"\mathrm{\backslash{}hat}",
    "<b>": r"\mathrm{{<}b{>}}",
}


@pytest.mark.parametrize(("name", "expected"), (TYPESET | ESCAPED).items())
def test_name_is_typeset_or_escaped(name, expected):
    operator = sympy.Symbol(name) * X(0)
    assert sympy.latex(operator) == expected + r"\,X_{0}"
    assert expected in operator._repr_latex_()
    assert expected in sf.expand(operator, 0).latex()


def test_function_name_is_escaped():
    assert sympy.latex(sympy.Function("a%b")(sf.t) * X(0)).startswith(ESCAPED["a%b"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_compiles_any_name(tmp_path):
    names = [*TYPESET, *ESCAPED, "Ω", "ω_d", "Δ%", "_a", "a_", "a__b", "a b", "~", "\\", "é", "}{"]
    rows = [sympy.latex(s * X(0) + s**2 * X(1)) for s in map(sympy.Symbol, names)]
    body = "\n".join(rf"\[{row}\]" for row in rows)
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}"
    (tmp_path / "names.tex").write_text(
        rf"{preamble}\begin{{document}}{body}\end{{document}}", encoding="utf-8"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-interaction=nonstopmode", "names.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
    assert result.returncode == 0, result.stdout[-600:]
