"""The proof of a Schrieffer-Wolff transformation, from exact commutators alone.

The terms are unique: [H0, K_n] must cancel the coupling of the blocks at order n, which determines
K_n up to a block-diagonal part, and that part is zero. No check divides by an energy.
"""

from math import factorial

from flint import fmpq

from symfloq.algebra import terms
from symfloq.algebra.coefficients.packing import PolynomialPacking
from symfloq.algebra.terms import Terms
from symfloq.discovery.blocks.calculus import BlockCalculus
from symfloq.discovery.certificate import Certificate

GAUGE = "block_off_diagonal"


class BlockCertificate(Certificate):
    """What was proved about a generator and a Hamiltonian, through the order `claimed` in V."""

    @property
    def statements(self) -> list[str]:
        """The proved statements, which hold wherever no denominator is zero."""
        return [
            "K is Hermitian, and has no block-diagonal part",
            f"exp(iK) H exp(-iK) equals the effective Hamiltonian through order {self.order} in V",
            "the effective Hamiltonian is block diagonal",
        ] * (self.order > 0)


def certify_blocks(
    calculus: BlockCalculus, generators: list[Terms], effective: list[Terms]
) -> BlockCertificate:
    """Check the terms of orders 1, 2, … of the generator and of the Hamiltonian."""
    claimed, bracket = len(generators), calculus.compute_bracket

    def are_equal(left: Terms, right: Terms) -> bool:
        return not calculus.to_operator(terms.add_terms([left, terms.scale_terms(right, -1)]))

    dressed = _compute_dressed_terms(calculus, generators)
    for n, (generator, term) in enumerate(zip(generators, effective, strict=True), 1):
        if not calculus.to_operator(generator).is_hermitian:
            failure = f"K{n} is not Hermitian"
        # A commutator with the labels has no block-diagonal part, however its operand was found.
        elif not are_equal(
            bracket(calculus.labels, calculus.compute_preimage(generator)), generator
        ):
            failure = f"K{n} has a block-diagonal part"
        elif not are_equal(bracket(calculus.labels, term), {}):
            failure = f"H{n} couples different blocks"
        elif not are_equal(dressed[n], term):
            failure = (
                f"exp(iK) H exp(-iK) differs from H{n} at order {n}, because the formula is wrong "
                "or two coupled blocks have the same energy"
            )
        else:
            continue
        return BlockCertificate(GAUGE, claimed, n - 1, failure)
    return BlockCertificate(GAUGE, claimed, claimed)


def _compute_dressed_terms(calculus: BlockCalculus, generators: list[Terms]) -> list[Terms]:
    """The orders 0, 1, … of Σ_k ad^k(H0 + V)/k!, with ad = i[K, ·], summed by Horner's rule."""
    parts, order = [calculus.unperturbed, calculus.hamiltonian, *generators], len(generators)
    packing = PolynomialPacking.from_scalars(scalar for part in parts for scalar in part.values())
    packed = [terms.map_coefficients(part, packing.pack) for part in parts]
    model, kicks = [*packed[:2], *[{}] * order], packed[2:]
    partial_sum: list[Terms] = []
    for k in range(order, -1, -1):
        partial_sum = [
            terms.add_terms(
                [
                    terms.scale_terms(model[m], fmpq(1, factorial(k))),
                    *map(calculus.compute_bracket, kicks, reversed(partial_sum[:m]), strict=False),
                ]
            )
            for m in range(order - k + 1)
        ]
    return [packing.unpack(term) for term in partial_sum]
