"""Which models are small enough for discovery to learn their own frames."""

from symfloq.algebra import Operator, Register, Values, validate_values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.sites import BosonMode
from symfloq.algebra.spaces import AbstractSpace
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import Sequence, get_operators

MAX_DIMENSION, MAX_HARMONIC = 16, 6
"""A model past these limits is too slow to scan. Its formula is fitted on the probes alone."""


def has_bosons(model: Operator | Sequence) -> bool:
    """The frames of truncated bosons contain terms that the exact algebra does not have."""
    return any(isinstance(a, BosonMode) for a in model.metadata.site_algebras.values())


def build_drive(
    model: Operator | Sequence, values: Values
) -> tuple[Drive | None, dict[str, float]]:
    """The numerical drive, or None if `model` cannot be learned, and the validated `values`."""
    operators, names = get_operators(model), model.metadata.symbols.keys() - {TIME}
    is_abstract = any(isinstance(operator.space, AbstractSpace) for operator in operators)
    if (
        model.is_infinite
        or is_abstract
        or has_bosons(model)
        or Register.from_operators(*operators).dimension > MAX_DIMENSION
    ):
        return None, validate_values(values, (), names)
    return Drive.from_model(model, values), validate_values(values, model.parameters, names)
