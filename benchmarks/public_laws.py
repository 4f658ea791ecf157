"""Published formulas, each with the ranges of its variables, for the regression benchmark.

`FEYNMAN` is the Feynman Symbolic Regression Database of S.-M. Udrescu and M. Tegmark, "AI Feynman",
Science Advances 6, eaay2631 (2020): 100 equations of the Feynman Lectures on Physics. Variables
are renamed to single letters. `PERTURBATION_THEORY` has standard results of circuit QED, the
Hubbard model and driven systems, and the ANNNI lines of Canabarro et al., arXiv:1904.01486.
"""

from typing import NamedTuple

import symfloq as sf


class Law(NamedTuple):
    """`text` is in the letters a to m. `ranges` is "low:high" for each in order, and
    its last entry holds for the remaining letters."""

    name: str
    text: str
    ranges: str = "1:5"

    def parse_formula(self):
        """The symbols, the expression, and the lower and the upper bounds of the symbols."""
        expression = sf.parse(self.text).coefficient(1)
        symbols = sorted(expression.free_symbols, key=str)
        bounds = [tuple(map(float, pair.split(":"))) for pair in self.ranges.split()]
        bounds += bounds[-1:] * (len(symbols) - len(bounds))
        return symbols, expression, *zip(*bounds, strict=True)


FEYNMAN = [
    Law("I.6.2a", "exp(-a**2/2)/sqrt(2*pi)", "1:3"),
    Law("I.6.2", "exp(-(b/a)**2/2)/(sqrt(2*pi)*a)", "1:3"),
    Law("I.6.2b", "exp(-((b - c)/a)**2/2)/(sqrt(2*pi)*a)", "1:3"),
    Law("I.8.14", "sqrt((b - a)**2 + (d - c)**2)"),
    Law("I.9.18", "f*g*h/((d - a)**2 + (k - b)**2 + (m - c)**2)", "3:4 3:4 3:4 1:2"),
    Law("I.10.7", "a/sqrt(1 - b**2/c**2)", "1:5 1:2 3:10"),
    Law("I.11.19", "a*d + b*f + c*g"),
    Law("I.12.1", "a*b"),
    Law("I.12.2", "a*b/(4*pi*c*d**2)"),
    Law("I.12.4", "a/(4*pi*b*c**2)"),
    Law("I.12.5", "a*b"),
    Law("I.12.11", "a*(b + c*d*sin(f))"),
    Law("I.13.4", "a*(b**2 + c**2 + d**2)/2"),
    Law("I.13.12", "a*b*f*(1/d - 1/c)"),
    Law("I.14.3", "a*b*c"),
    Law("I.14.4", "a*b**2/2"),
    Law("I.15.3x", "(a - b*d)/sqrt(1 - b**2/c**2)", "5:10 1:2 3:20 1:2"),
    Law("I.15.3t", "(d - c*a/b**2)/sqrt(1 - c**2/b**2)", "1:5 3:10 1:2 1:5"),
    Law("I.15.1", "a*b/sqrt(1 - b**2/c**2)", "1:5 1:2 3:10"),
    Law("I.16.6", "(b + c)/(1 + b*c/a**2)"),
    Law("I.18.4", "(a*c + b*d)/(a + b)"),
    Law("I.18.12", "b*c*sin(a)", "0:5 1:5"),
    Law("I.18.14", "a*b*c*sin(d)"),
    Law("I.24.6", "a*(b**2 + c**2)*d**2/4", "1:3"),
    Law("I.25.13", "a/b"),
    Law("I.26.2", "asin(a*sin(b))", "0:1 1:5"),
    Law("I.27.6", "1/(1/a + c/b)"),
    Law("I.29.4", "a/b", "1:10"),
    Law("I.29.16", "sqrt(a**2 + b**2 - 2*a*b*cos(c - d))"),
    Law("I.30.3", "a*sin(b*c/2)**2/sin(b/2)**2"),
    Law("I.30.5", "asin(a/(b*c))", "1:2 2:5 1:5"),
    Law("I.32.5", "a**2*b**2/(6*pi*c*d**3)"),
    Law("I.32.17", "4*pi*b*c*d**2*f**2*g**4/(3*(g**2 - a**2)**2)", "3:5 1:2"),
    Law("I.34.8", "a*b*c/d"),
    Law("I.34.1", "c/(1 - b/a)", "3:10 1:2 1:5"),
    Law("I.34.14", "c*(1 + b/a)/sqrt(1 - b**2/a**2)", "3:10 1:2 1:5"),
    Law("I.34.27", "a*b/(2*pi)"),
    Law("I.37.4", "a + b + 2*sqrt(a*b)*cos(c)"),
    Law("I.38.12", "c**2*d/(pi*a*b**2)"),
    Law("I.39.1", "3*a*b/2"),
    Law("I.39.11", "b*c/(a - 1)", "2:5 1:5"),
    Law("I.39.22", "a*b*d/c"),
    Law("I.40.1", "a*exp(-b*c*f/(d*g))"),
    Law("I.41.16", "c*a**3/(2*pi**3*f**2*(exp(c*a/(2*pi*b*d)) - 1))"),
    Law("I.43.16", "a*b*c/d"),
    Law("I.43.31", "a*b*c"),
    Law("I.43.43", "b*d/(c*(a - 1))", "2:5 1:5"),
    Law("I.44.4", "a*b*c*log(f/d)"),
    Law("I.47.23", "sqrt(a*b/c)"),
    Law("I.48.2", "a*c**2/sqrt(1 - b**2/c**2)", "1:5 1:2 3:10"),
    Law("I.50.26", "a*(cos(b*c) + d*cos(b*c)**2)", "1:3"),
    Law("II.2.42", "a*(c - b)*d/f"),
    Law("II.3.24", "a/(4*pi*b**2)"),
    Law("II.4.23", "a/(4*pi*b*c)"),
    Law("II.6.11", "b*cos(c)/(4*pi*a*d**2)", "1:3"),
    Law("II.6.15a", "3*b*g*sqrt(d**2 + f**2)/(4*pi*a*c**5)", "1:3"),
    Law("II.6.15b", "3*b*cos(c)*sin(c)/(4*pi*a*d**3)", "1:3"),
    Law("II.8.7", "3*a**2/(20*pi*b*c)"),
    Law("II.8.31", "a*b**2/2"),
    Law("II.10.9", "a/(b*(1 + c))"),
    Law("II.11.3", "c*d/(f*(a**2 - b**2))", "3:5 1:2 1:3"),
    Law("II.11.17", "a*(1 + f*g*cos(d)/(b*c))", "1:3"),
    Law("II.11.20", "a*b**2*c/(3*d*f)"),
    Law("II.11.27", "a*b*c*d/(1 - a*b/3)", "0:1 0:1 1:2"),
    Law("II.11.28", "1 + a*b/(1 - a*b/3)", "0:1"),
    Law("II.13.17", "c/(2*pi*a*b**2*d)"),
    Law("II.13.23", "a/sqrt(1 - b**2/c**2)", "1:5 1:2 3:10"),
    Law("II.13.34", "a*b/sqrt(1 - b**2/c**2)", "1:5 1:2 3:10"),
    Law("II.15.4", "-a*b*cos(c)"),
    Law("II.15.5", "-a*b*cos(c)"),
    Law("II.21.32", "c/(4*pi*d*f*(1 - a/b))", "1:2 3:10 1:5"),
    Law("II.24.17", "sqrt(a**2/b**2 - pi**2/c**2)", "4:6 1:2 2:4"),
    Law("II.27.16", "a*b*c**2"),
    Law("II.27.18", "a*b**2"),
    Law("II.34.2a", "a*b/(2*pi*c)"),
    Law("II.34.2", "a*b*c/2"),
    Law("II.34.11", "a*b*c/(2*d)"),
    Law("II.34.29a", "a*b/(4*pi*c)"),
    Law("II.34.29b", "2*pi*a*c*d*f/b"),
    Law("II.35.18", "a/(exp(d*f/(b*c)) + exp(-d*f/(b*c)))", "1:3"),
    Law("II.35.21", "a*b*tanh(b*c/(d*f))"),
    Law("II.36.38", "a*b/(c*d) + a*f*k/(g*h**2*c*d)", "1:3"),
    Law("II.37.1", "a*b*(1 + c)"),
    Law("II.38.3", "a*b*d/c"),
    Law("II.38.14", "a/(2*(1 + b))"),
    Law("III.4.32", "1/(exp(a*b/(2*pi*c*d)) - 1)"),
    Law("III.4.33", "a*b/(2*pi*(exp(a*b/(2*pi*c*d)) - 1))"),
    Law("III.7.38", "4*pi*a*b/c"),
    Law("III.8.54", "sin(2*pi*a*b/c)**2", "1:2 1:2 1:4"),
    Law("III.9.52", "8*pi*c*d*sin((a - b)*f/2)**2/(g*f*(a - b)**2)", "1:5 1:5 1:3"),
    Law("III.10.19", "a*sqrt(b**2 + c**2 + d**2)"),
    Law("III.12.43", "a*b/(2*pi)"),
    Law("III.13.18", "4*pi*a*b**2*c/d"),
    Law("III.14.14", "a*(exp(b*c/(d*f)) - 1)", "1:5 1:2"),
    Law("III.15.12", "2*a*(1 - cos(b*c))"),
    Law("III.15.14", "a**2/(8*pi**2*b*c**2)"),
    Law("III.15.27", "2*pi*a/(b*c)"),
    Law("III.17.37", "a*(1 + b*cos(c))"),
    Law("III.19.51", "-a*b**4/(8*c**2*d**2*f**2)"),
    Law("III.21.20", "-a*b*c/d"),
]

_CROSS_RESONANCE = "3:5 1:2 0.1:0.5"  # the detuning, the anharmonicity and the couplings
PERTURBATION_THEORY = [
    Law("Jaynes-Cummings, up", "c**2*(b + 1)/a - c**4*(b + 1)**2/a**3", "1:3 0:4 0.1:0.5"),
    Law("Jaynes-Cummings, down", "-c**2*b/a + c**4*b**2/a**3", "1:3 0:4 0.1:0.5"),
    Law("Rabi", "d**2*((c + 1)/(a - b) + c/(a + b))", "3:5 1:2 0:4 0.1:0.5"),
    Law("dispersive shift", "2*d**2*c*(1/(a*(a + c)) + 1/(b*(b + c)))", "1:3 4:9 0.1:0.5"),
    Law("two transmons", "2*d**2*(b + c)/((a + b)*(a - c))", "1:3 0.1:0.5"),
    Law("cross resonance, ZX", "-c*d*b/(a*(a + b))", _CROSS_RESONANCE),
    Law("cross resonance, IX", "-c*d/(a + b)", _CROSS_RESONANCE),
    Law(
        "cross resonance, third order",
        "c*d**3*b**2*(3*b**3 + 11*b**2*a + 15*b*a**2 + 9*a**3)"
        "/(2*a**3*(a + b)**3*(b + 2*a)*(3*b + 2*a))",
        _CROSS_RESONANCE,
    ),
    Law("Hubbard exchange", "4*b**2/a - 16*b**4/a**3", "4:12 0.3:1"),
    Law("photon-assisted exchange", "4*d**2*besselj(1, c)**2/(a + b)", "1:3 1:3 0.5:3 0.1:0.5"),
    Law("Duffing", "a + 12*b - 288*b**2/c", "0.1:1 0.05:0.3 5:10"),
    Law("Kerr cat", "(-11*b**2 + c**2/6)/a", "5:10 0.1:1"),
    Law("Haldane hopping", "sqrt(3)*b**2*besselj(1, c)**2/a", "5:10 0.5:2 0.2:2"),
    Law("Bloch-Siegert, order 2", "c**2*a/(a**2 - b**2)", "3:5 1:2 0.1:0.5"),
    Law(
        "Bloch-Siegert, order 4", "-c**4*a*(3*a**2 + b**2)/(4*(a**2 - b**2)**3)", "3:5 1:2 0.1:0.5"
    ),
    Law("circular drive", "1/2 - b**2/a", "5:20 0.2:1"),
    Law("ANNNI, Ising line", "(1 - a)/a*(1 - sqrt((1 - 3*a + 4*a**2)/(1 - a)))", "0.02:0.5"),
    Law("ANNNI, commensurate line", "21*(a - 1/2)/20", "0.5:1"),
    Law("ANNNI, BKT line", "21*sqrt((a - 1/2)*(a - 1/10))/20", "0.5:1"),
    Law("ANNNI, Peschel-Emery line", "1/(4*a) - a", "0.1:0.5"),
]
