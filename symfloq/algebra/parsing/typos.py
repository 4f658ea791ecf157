"""Names in a model's text that are more likely a mistyped operator or time than a parameter."""

import re
from collections.abc import Collection, Iterable

from sympy.core.alphabets import greeks

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.operator import Operator
from symfloq.algebra.text.reserved_names import SPIN_ON_SITE

_SITE = r"_?(?:\d+(?:_\d+)?|[i-n]{1,2}(?:[pm]?\d)?)"
_SPIN = r"(?:[sS]|[sS]igma|[pP]auli)_?(?:[xyzpmXYZ]|plus|minus)"
_OPERATOR = re.compile(
    rf"""[A-Za-z]?(?:[xyz]_?\d+)+                # z0, z0z1, hz0
    |(?:[xyzXYZ]{_SITE})+                        # Z_i, ZiZj
    |\w*(?:[XYZ]_?[ij]|sigma_?[xyz]\w*)          # hZ_i, hσz
    |[A-Za-z]?(?:{_SPIN}(?:{_SITE})?_?)+         # sz0, Sz_i, sigma_x
    |[XYZI]{{2,}}(?:{_SITE})*                    # ZZ, XX01
    |\w*{SPIN_ON_SITE.pattern}\w*                # hZ0, Z0h""",
    re.VERBOSE,
)
_DAGGER = r"_?(?:dagger|dag)"
_FLAVOR = r"(?:_?(?:up|down|dn))?"
PARTICLE_NAME = re.compile(rf"[abcfn](?:{_DAGGER})?{_FLAVOR}{_SITE}{_FLAVOR}(?:{_DAGGER})?")
"""Such as n0, c_i, bdag0 and c0_up, which are parameters."""
PARTICLE_HINT = (
    "Bosons are written b(0) and bdag(0), fermions c(0) and cdag(0), and a number as bdag(0)*b(0)"
)
_GREEK = "|".join([*greeks, *map(str.capitalize, greeks)])
_PHASE = (
    rf"(?!dt$)(?:pi)?(?:(?:{_GREEK})[A-Za-z]?|[A-Za-z])\d*(?:_[A-Za-z0-9]*)?t"
    r"|t_?(?:[oO]mega|w)\d*|time"
)
_OMEGA_T = r"[oO]mega\d*t"
_MAX_NAME_LENGTH = 32
"""Longer names are not matched, which bounds the patterns' backtracking."""


def find_typo(
    operator: Operator, names: Iterable[str], static_angles: Collection[str]
) -> tuple[str, str] | None:
    """The first of `names` that leaves a term with no operator or no time, and a message for it.

    Args:
        operator: The parsed text.
        names: The parameter names to check.
        static_angles: The names in those arguments of sin, cos, tan and exp that have no time.
    """
    for name in names:
        if len(name) > _MAX_NAME_LENGTH:
            continue
        if _lacks_time(operator, name, name in static_angles):
            cause = "so its term has no time. A '*' is never implied: write as in cos(Omega*t)"
        elif _OPERATOR.fullmatch(name) and _lacks_operator(operator, name):
            cause = f"so its term has no operator. {_suggest_operator(name)}"
        elif PARTICLE_NAME.fullmatch(name) and _is_mistyped_particle(operator, name):
            cause = f"not as an operator. {PARTICLE_HINT}"
        else:
            continue
        return name, (
            f"{name} would be read as one parameter, {cause}. "
            f"For a parameter of this name, write `{name}` in backquotes."
        )
    return None


def _is_mistyped_particle(operator: Operator, name: str) -> bool:
    """Two of three signs suffice, so that c0 stays a constant beside spins, and a0 a coupling."""
    signs = "dag" in name, operator.metadata.has_particles, _lacks_operator(operator, name)
    return sum(signs) >= 2


def _lacks_time(operator: Operator, name: str, is_static_angle: bool) -> bool:
    if is_static_angle and re.fullmatch(_PHASE, name):
        return True
    if re.fullmatch(rf"(?:sin|cos)_?(?:t|{_PHASE})", name):
        return True
    return bool(re.fullmatch(_OMEGA_T, name)) and operator.is_static


def _lacks_operator(operator: Operator, name: str) -> bool:
    """Whether the parameter `name` occurs in the identity's coefficient, and in no other."""

    def contains_name(scalar: scalars.Scalar) -> bool:
        return any(name in generator.names for generator in scalars.collect_indeterminates(scalar))

    return contains_name(operator.words.get((), {})) and not any(
        contains_name(scalar) for word, scalar in operator.words.items() if word
    )


def _suggest_operator(name: str) -> str:
    if re.fullmatch(r"(?:[xyz]_?\d+)+", name):
        name = name.upper()
    if re.search(r"[xyzXYZ]_?[ij]$", name):
        return "Write a sum as sum(Z0*Z1), sum_sites(Z(i)) or sum_bonds(Z(i)*Z(j))"
    if SPIN_ON_SITE.search(name):
        factors = re.sub(SPIN_ON_SITE, r" \g<0> ", name).split()
        return "Write " + "*".join(filter(None, (factor.strip("_") for factor in factors)))
    return "Operators are written as X0, Z1 or Sz0, and a sum over sites as sum(Z0*Z1)"
