"""An expansion at numerical values, in the form that evolves states."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register
from symfloq.evolution.states.effective import EffectiveModel
from symfloq.expansion.fock_padding import remove_truncation
from symfloq.expansion.orders import TruncatedSeries


def evaluate_expansion(
    expansion: TruncatedSeries, numbers: Mapping[str, float], register: Register
) -> EffectiveModel:
    """Substitute `numbers` in the expansion of a finite model, whose sites are in `register`."""

    def substitute_numbers(term: Any) -> Any:
        return term and remove_truncation(term).substitute_values(numbers)

    period = None
    if expansion.frequency is not None:
        frequency = Operator.from_value(expansion.frequency).substitute_values(numbers)
        period = 2 * np.pi / abs(complex(frequency.coefficient(1)))
    terms = expansion.hamiltonian, expansion.kick, expansion.ideal_pulses
    hamiltonian, kick, ideal_pulses = map(substitute_numbers, terms)
    return EffectiveModel(register, hamiltonian, kick, period, ideal_pulses)
