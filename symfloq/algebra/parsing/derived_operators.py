"""The operators that `rewrite` prints and that have no constructor: n, a fermion's spin and S·S."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import sympy

from symfloq.algebra import constructors
from symfloq.algebra.operator import Operator
from symfloq.algebra.particles import Boson, Fermion

Vector = Sequence[Operator]


def _create_qubit_number(*site: int) -> Operator:
    return constructors.infer_basis((1 + constructors.Z(*site)) / 2, "number")


def _create_number(create: Callable[..., Operator], *site: int, **options: Any) -> Operator:
    annihilator = create(*site, **options)
    return constructors.infer_basis(annihilator.dagger() * annihilator, "number")


def _create_fermion_bilinear(index: int, *site: int) -> Operator:
    """Return Sx, Sy, Sz or the total number of the flavors up and down."""
    up, down = Fermion(*site, flavor="up"), Fermion(*site, flavor="down")
    flip, up_count, down_count = up.dagger() * down, up.dagger() * up, down.dagger() * down
    doubled = [
        flip + flip.dagger(),
        sympy.I * (flip.dagger() - flip),
        up_count - down_count,
        2 * (up_count + down_count),
    ]
    return constructors.infer_basis(doubled[index] / 2, "spin")


DERIVED_OPERATORS: dict[str, tuple[Callable[..., Operator], tuple[str, ...]]] = {
    "ns": (_create_qubit_number, ()),
    "nb": (partial(_create_number, Boson), ()),
    "nc": (partial(_create_number, Fermion), ("flavor",)),
    **{
        name: (partial(_create_fermion_bilinear, index), ())
        for index, name in enumerate(["Sxc", "Syc", "Szc", "Nc"])
    },
}
"""The constructor and the keywords of each name."""

VECTOR_COMPONENTS = {"S": ("Sx", "Sy", "Sz"), "Sc": ("Sxc", "Syc", "Szc")}


def compute_dot_product(left: Vector, right: Vector) -> Operator:
    """Return Σ left_a right_a."""
    total = Operator.sum_operators(a * b for a, b in zip(left, right, strict=True))
    return constructors.infer_basis(total, "exchange")


def compute_cross_product(left: Vector, right: Vector) -> Vector:
    """Return the components Σ ε_abc left_b right_c."""
    return [left[a - 2] * right[a - 1] - left[a - 1] * right[a - 2] for a in range(3)]
