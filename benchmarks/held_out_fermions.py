"""Random free-fermion chains, and their transitions from an independent Bloch matrix.

With the Majorana operators a = S X and b = S Y, where S is the product of Z over all earlier sites,
Z = -i a b, and a string X Z...Z X is -i b a. The bands are the eigenvalues of i A(k), for
H = (i/2) Σ A_mn γ_m γ_n.
"""

import itertools
from typing import NamedTuple

import numpy as np

MOMENTA = np.linspace(-np.pi, np.pi, 240, endpoint=False)
PARAMETER_VALUES = np.linspace(-2.5, 2.5, 201)
GAP_TOLERANCE = 1e-9
MIN_CLEARANCE = 0.3
"""The least distance from the selected transition to any other."""


class Term(NamedTuple):
    """(constant + slope * x) times the Pauli string `axes`, which starts at `site`."""

    axes: str
    site: int
    constant: float
    slope: float = 0.0


def format_chain(terms, cell):
    products = (
        f"({term.constant:g}{f' + {term.slope:g}*x' if term.slope else ''})*"
        + "*".join(f"{axis}{term.site + offset}" for offset, axis in enumerate(term.axes))
        for term in terms
    )
    return f"sum({' + '.join(products)}, cell={cell})"


def compute_bands(terms, cell, x, momenta):
    """Return the eigenvalues at [momentum, band], in ascending order."""
    matrix = np.zeros((len(momenta), 2 * cell, 2 * cell), complex)
    for axes, site, constant, slope in terms:
        if axes == "Z":
            first, second, sign = 0, 1, -1
        else:
            first, second, sign = (
                int(axes[0] == "X"),
                int(axes[-1] == "Y"),
                1 - 2 * (axes[0] == "X"),
            )
        distance, last_site = divmod(site + len(axes) - 1, cell)
        phases = np.exp(1j * distance * np.asarray(momenta))
        matrix[:, 2 * site + first, 2 * last_site + second] += (
            1j * sign * (constant + slope * x) * phases
        )
    return np.linalg.eigvalsh(matrix + matrix.conj().swapaxes(1, 2))


def minimize_by_refinement(function, lower, upper, steps):
    """Return the position and the value of the minimum of a vectorized, unimodal function."""
    for _ in range(steps):
        points = np.linspace(lower, upper, 9)
        values = function(points)
        index = np.argmin(values)
        lower, upper = points[max(index - 1, 0)], points[min(index + 1, 8)]
    return points[index], values[index]


def compute_signed_gap(terms, cell, x, steps=19):
    """Return the minimum of the lowest upper band, which is negative in a gapless phase."""

    def compute_band(momenta):
        return compute_bands(terms, cell, x, momenta)[:, cell]

    center, spacing = MOMENTA[np.argmin(compute_band(MOMENTA))], MOMENTA[1] - MOMENTA[0]
    return minimize_by_refinement(compute_band, center - spacing, center + spacing, steps)[1]


def select_transition(rng, terms, cell):
    """Return (lower, position, upper) for a random isolated closing of the gap, or None.

    `lower` and `upper` exclude every other near-closing, every change in the number of Fermi
    points, and every zero mode at momentum 0 or π.
    """
    xs = PARAMETER_VALUES
    bands = np.array([compute_bands(terms, cell, x, MOMENTA) for x in xs])
    gaps = bands[:, :, cell].min(axis=1)
    is_negative = bands < -GAP_TOLERANCE
    fermi_counts = (is_negative != np.roll(is_negative, 1, axis=1)).sum(axis=(1, 2))
    events = set(np.flatnonzero(np.diff(fermi_counts)))
    for curve in (np.abs(gaps), np.abs(bands[:, [0, len(MOMENTA) // 2]]).min(axis=(1, 2))):
        is_minimum = (curve[1:-1] <= curve[:-2]) & (curve[1:-1] <= curve[2:]) & (curve[1:-1] < 0.08)
        events |= set(np.flatnonzero(is_minimum) + 1)
    indices = np.array(sorted(events | {0, len(xs) - 1}))
    groups = np.split(indices, np.flatnonzero(np.diff(indices) > 2) + 1)
    for index in 1 + rng.permutation(len(groups) - 2):
        lower, upper = xs[groups[index - 1][-1] + 2], xs[groups[index + 1][0] - 2]
        left, right = groups[index][0] - 1, groups[index][-1] + 2
        position, gap = minimize_by_refinement(
            lambda points: [abs(compute_signed_gap(terms, cell, x)) for x in points],
            xs[left],
            xs[right],
            steps=19,
        )
        is_isolated = min(position - lower, upper - position) > MIN_CLEARANCE
        if gap < GAP_TOLERANCE and is_isolated and max(gaps[left], gaps[right]) > 0:
            return max(lower, position - 0.8), float(position), min(upper, position + 0.8)
    return None


def draw_terms(rng, features, cell):
    """Return an XY chain in a field with the extra `features`. A random coupling is x."""

    def draw(lower, upper):
        return round(rng.uniform(lower, upper) * rng.choice([-1, 1]), 2)

    # Each coupling lists its Pauli strings, their relative signs, and whether they alternate.
    couplings = {
        "XX": ({"XX": 1}, False, draw(0.7, 1.2)),
        "YY": ({"YY": 1}, False, draw(0.1, 0.6)),
        "field": ({"Z": 1}, False, draw(0.2, 1.2)),
        "dimerization": ({"XX": 1, "YY": 1}, True, draw(0.1, 0.5)),
        "staggered field": ({"Z": 1}, True, draw(0.2, 0.7)),
        "DM": ({"XY": 1, "YX": -1}, False, draw(0.1, 0.6)),
        "cluster": ({"XZX": 1}, False, draw(0.2, 0.9)),
    }
    names = ["XX", "YY", "field", *features]
    parameter = rng.choice(names[1:])
    terms = []
    for name, site in itertools.product(names, range(cell)):
        strings, alternates, value = couplings[name]
        for axes, sign in strings.items():
            sign *= (-1) ** (site * alternates)
            terms.append(Term(axes, site, *((0, sign) if name == parameter else (sign * value, 0))))
    return terms


def draw_chain(rng, features):
    """Return the text of a random chain, and (lower, position, upper) for one transition."""
    cell = 2 if {"dimerization", "staggered field"} & set(features) else 1
    while True:
        terms = draw_terms(rng, features, cell)
        if transition := select_transition(rng, terms, cell):
            return format_chain(terms, cell), transition
