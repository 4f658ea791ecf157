"""The printed form of momenta and other quantum numbers."""

from fractions import Fraction

import numpy as np


def format_quantum_number(name: str, number: float) -> str:
    """Format a momentum in multiples of π, and any other quantum number as a fraction."""
    return format_momentum((number,)) if name.startswith("momentum") else str(Fraction(number))


def format_momentum(components: tuple[float, ...]) -> str:
    """Format a momentum in multiples of π, such as "2π/3", "(π, 0)" or "(1.15π, 0)"."""
    parts = []
    for component in components:
        numerator, denominator = (
            Fraction(component / np.pi).limit_denominator(1000).as_integer_ratio()
        )
        multiple = {0: "0", 1: "π", -1: "-π"}.get(numerator, f"{numerator}π")
        text = multiple if denominator == 1 else f"{multiple}/{denominator}"
        is_rational = abs(numerator / denominator - component / np.pi) < 1e-10
        parts.append(text if is_rational else f"{component / np.pi:.3g}π")
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
