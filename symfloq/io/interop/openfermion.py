"""OpenFermion's `QubitOperator`, `FermionOperator` and `BosonOperator`."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from symfloq.algebra import Boson, Fermion, Operator, Values, validate_values
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.sites import BosonMode, FermionSite
from symfloq.algebra.terms import disable_gc
from symfloq.errors import InputError
from symfloq.io.interop import modes
from symfloq.io.interop.libraries import import_library
from symfloq.io.interop.qubits import from_pauli_strings, to_pauli_strings


@disable_gc
def to_openfermion(
    operator: Any, values: Values = None, sites: Any = None, *, flavors: Sequence[Any] | None = None
) -> Any:
    """Convert an operator to OpenFermion. Modes and qubits are numbered by site, then by flavor.

    Args:
        operator: An operator on fermions, on bosons, or on spins 1/2 with or without fermions.
        values: A number for each parameter, and for t if the operator depends on it.
        sites: A site count or a finite lattice. By default, all sites up to the last one in use.
        flavors: The k flavors of each site: flavor j of site i is then mode k·i + j. By default
            each site has its own flavors, sorted by name, as in `matrix`.

    Returns:
        A `FermionOperator`, a `BosonOperator` or, with spins, a `QubitOperator` in which fermions
        are Jordan-Wigner strings. OpenFermion counts modes from the terms, so an idle last one gets
        a term of weight 0.

    Raises:
        InputError: If a value is missing, `flavors` lacks one, or the sites are of other kinds.
    """
    library, operator = import_library("openfermion"), Operator.from_value(operator)
    register = modes.create_layout(operator, sites)
    indices = {mode: index for index, mode in enumerate(modes.list_modes(register, flavors))}
    last = len(indices) - 1
    is_bosonic = modes.has_only(register, BosonMode)
    terms: dict[Any, complex] = {}
    if is_bosonic or modes.has_only(register, FermionSite):
        result = library.BosonOperator() if is_bosonic else library.FermionOperator()
        optional_names = {*operator.metadata.symbols, TIME}
        evaluate = PointEvaluator(validate_values(values, operator.names, optional_names))
        for product, scalar in modes.to_ladder_products(operator, register).items():
            factors = [(indices[mode], action) for mode, action in product]
            if is_bosonic:
                factors.sort(key=lambda factor: factor[0])
            terms[tuple(factors)] = evaluate(scalar)
        idle_term: Any = (last, 1), (last, 0)
    else:
        result, idle_term = library.QubitOperator(), ((last, "Z"),)
        terms = {tuple(s): weight for s, weight in to_pauli_strings(operator, values, sites)[0]}
    if indices and not any(index == last for term in terms for index, _ in term):
        terms[idle_term] = 0.0
    # Adding term by term would drop weights below 1e-8.
    result.terms = terms
    return result


def from_openfermion(operator: Any, *, flavors: Sequence[Any] | None = None) -> Operator:
    """Convert an operator from OpenFermion. Qubit or mode i is site i.

    Args:
        operator: A `QubitOperator`, `FermionOperator` or `BosonOperator`, whose coefficients may be
            SymPy expressions. A term of weight 0 still declares its sites.
        flavors: For fermions, k names: mode k·i + j is then flavor j of site i. OpenFermion's own
            spinful models have `["up", "down"]`.

    Returns:
        The exact operator.

    Raises:
        InputError: If `operator` or a coefficient has another type, or `flavors` does not apply.
    """
    library = import_library("openfermion")
    is_fermionic = isinstance(operator, library.FermionOperator)
    if not (is_fermionic or isinstance(operator, library.QubitOperator | library.BosonOperator)):
        raise InputError(
            "expected a QubitOperator, a FermionOperator or a BosonOperator; "
            f"got a {type(operator).__name__}."
        )
    if flavors is not None and not is_fermionic:
        raise InputError(f"flavors applies to fermions; got a {type(operator).__name__}.")
    if isinstance(operator, library.QubitOperator):
        last_qubit = max((qubit for term in operator.terms for qubit, _ in term), default=-1)
        return from_pauli_strings(operator.terms.items(), int(last_qubit) + 1)
    names = None if flavors is None else modes.validate_flavors(flavors)

    @cache
    def create_factor(index: int, action: int) -> Operator:
        if names:
            mode = modes.create_fermion(index // len(names), names[index % len(names)], names)
        else:
            mode = Fermion(index) if is_fermionic else Boson(index)
        return mode.dagger() if action else mode

    return modes.sum_products(
        ([create_factor(*factor) for factor in term], c) for term, c in operator.terms.items()
    )
