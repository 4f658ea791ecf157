"""Expansions and local frames as effective models on a finite register."""

from typing import Any

from symfloq.algebra import Lattice, Operator, Register, Values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import validate_values
from symfloq.algebra.sites.couplings import reject_open_size
from symfloq.drives.finite_lattices import is_all_to_all, resolve_sites
from symfloq.drives.sequences import Sequence, get_operators, to_model
from symfloq.evolution.frame import Frame
from symfloq.evolution.states.effective import EffectiveModel
from symfloq.expansion.effective_model import evaluate_expansion
from symfloq.expansion.series import Expansion


def is_effective_source(source: Any) -> bool:
    """Return whether `source` is an expansion or a local frame, without loading the learner."""
    return isinstance(source, Expansion) or (
        hasattr(source, "kick_operator") and not isinstance(source, Frame)
    )


def restrict_graph_sum(source: Any, sites: Any) -> Any:
    """Put an operator, a sequence or an expansion on `CompleteGraph()` on `sites`.

    That turns its couplings into parameters, and N into a number. Any other source is unchanged.
    """
    model = source.model if isinstance(source, Expansion) else source
    if not isinstance(model, Operator | Sequence) or not is_all_to_all(get_operators(model)):
        return source
    if not isinstance(graph := resolve_sites(get_operators(model), sites), Lattice):
        reject_open_size()
    return source.on(graph)


def create_effective_model(
    source: Any, values: Values = None, sites: Any = None, boson_levels: Any = None
) -> EffectiveModel:
    """Evaluate an expansion or a local frame at `values`, on `sites`.

    Raises:
        InputError: If a value is missing, or an infinite sum has no finite lattice.
    """
    if not isinstance(source, Expansion):
        validate_values(values, set(), source.values.keys())
        hamiltonian, kick = (
            to_model(part, sites, boson_levels)
            for part in (source.hamiltonian, source.kick_operator)
        )
        assert isinstance(hamiltonian, Operator)
        register = Register.from_operators(hamiltonian, *get_operators(kick), sites=sites)
        return EffectiveModel(register, hamiltonian, kick, source.frequency and source.period)
    sites = resolve_sites(get_operators(source.model), sites)
    model = to_model(source.model, sites, boson_levels)
    register = Register.from_operators(*get_operators(model), sites=sites)
    names = source.model.parameters | source.series.t0.parameters
    known = source.hamiltonian_term(0).metadata.symbols.keys() - {TIME}
    numbers = validate_values(values, names, known)
    expansion = source.fix_parameters(numbers)
    if source.model.is_infinite and isinstance(sites, Lattice):
        expansion = expansion.on(sites)
    return evaluate_expansion(expansion, numbers, register)
