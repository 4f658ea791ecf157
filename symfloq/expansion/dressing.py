"""The Hamiltonian in a given frame, order by order, computed independently of the recursion."""

from collections.abc import Sequence
from math import factorial

from flint import fmpq

from symfloq.algebra import Operator, terms
from symfloq.algebra.coefficients.packing import PolynomialPacking
from symfloq.algebra.terms import Terms


def compute_dressed_terms(
    hamiltonian: Operator, kicks: Sequence[Operator], order: int
) -> list[Operator]:
    """Return the terms of orders 0 to `order` of U H U† + i (dU/dt) U†, for U = exp(i Σ kicks).

    `kicks[0]` is of order 1, and a time derivative lowers the order by one. With ad = i[K, ·],
    this is Σ ad^k (H/k! - (dK/dt)/(k + 1)!), summed by Horner's rule.
    """
    kicks = [*kicks[: order + 1], *[Operator()] * (order + 1 - len(kicks))]
    space, parts, origin = Operator.align_operators(
        [hamiltonian, *kicks, *(k.diff() for k in kicks)]
    )
    packing = PolynomialPacking.from_scalars(scalar for part in parts for scalar in part.values())
    packed_hamiltonian, *rest = (terms.map_coefficients(part, packing.pack) for part in parts)
    generators, rates = rest[: order + 1], rest[order + 1 :]
    partial_sum: list[Terms] = []
    for k in range(order, -1, -1):
        partial_sum = [
            terms.add_terms(
                [
                    terms.scale_terms(packed_hamiltonian, fmpq(int(m == 0), factorial(k))),
                    terms.scale_terms(rates[m], fmpq(-1, factorial(k + 1))),
                    *(
                        terms.compute_bracket(space, generators[j], partial_sum[m - 1 - j])
                        for j in range(m)
                    ),
                ]
            )
            for m in range(order - k + 1)
        ]
    return [Operator(space, packing.unpack(term), origin) for term in partial_sum]
