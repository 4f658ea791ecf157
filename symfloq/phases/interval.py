"""An infinite chain with one parameter that varies over an interval."""

from typing import Any, NamedTuple

import numpy as np
import sympy

from symfloq.algebra import Operator, Values, validate_values
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.values import resolve_values
from symfloq.arguments import require_no_gradient, validate_real
from symfloq.errors import InputError


class ChainInterval(NamedTuple):
    """The parameter `along` varies between `ends`; the other parameters are fixed at `values`."""

    chain: Operator
    along: str
    ends: list[float]
    values: dict[str, float]

    def normalize(self) -> ChainInterval:
        """Return the chain without its constant, in a parameter that runs from 0 to 1.

        The substitution is exact, so no digits are lost to the offset of `along` or of the energy.
        """
        low, high = sorted(self.ends)
        name = f"({self.along} - {low!r})/({high!r} - {low!r})"
        start, stop = from_sympy.to_exact(low), from_sympy.to_exact(high)
        words = {word: scalar for word, scalar in self.chain.words.items() if word}
        chain = Operator(self.chain.space, words, self.chain.metadata)
        chain = chain.subs({self.along: start + (stop - start) * sympy.Symbol(name)})
        return ChainInterval(chain, name, [0.0, 1.0], self.values)


def validate_interval(
    hamiltonian: Any, along: Any, between: Any, values: Values, is_spin_chain: bool = True
) -> ChainInterval:
    """Validate the arguments that `critical_point` and `floating_phase` have in common.

    Unless `is_spin_chain`, planes and particles are accepted too.
    """
    chain = Operator.from_value(hamiltonian)
    if not chain.is_infinite or (is_spin_chain and chain.space.dimension != 1):
        raise InputError(
            "hamiltonian must be a sum on the infinite chain, as in Chain().sum(term)"
            + ("." if is_spin_chain else ", or on an infinite plane.")
        )
    if is_spin_chain and chain.metadata.has_particles:
        raise InputError(
            "floating phases are located only in spin chains, and hamiltonian has bosons, fermions "
            "or qudits. Write hard-core bosons or spinless fermions as spins, with n = (1 + Z)/2."
        )
    (name,) = resolve_values({along: None}, chain.metadata.symbols)
    fixed = validate_values(values, chain.parameters - {name}, chain.metadata.symbols)
    if name in fixed:
        raise InputError(f"{name} is varied, so it takes no value in values.")
    require_no_gradient("between", between)
    ends = [validate_real(name, end) for end in np.ravel(between)]
    if len(ends) != 2 or ends[0] == ends[1]:
        raise InputError(f"between takes two different values of {name}; got {between!r}.")
    return ChainInterval(chain, name, ends, fixed)
