"""QuTiP's `Qobj` and `QobjEvo`, whose sites and states are in the same order as ours."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register, Values, matrices, parse, t
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.matrix_sites import MAX_SPIN_STATES, resolve_register
from symfloq.algebra.sites import BosonMode
from symfloq.arguments import validate_real
from symfloq.drives.drive import Drive
from symfloq.drives.lindbladian import Lindbladian, build_generator_matrix
from symfloq.drives.sequences import Sequence
from symfloq.errors import InputError
from symfloq.io.interop.amplitudes import (
    AmplitudeCallback,
    create_callbacks,
    create_sequence_callbacks,
    substitute_values,
)
from symfloq.io.interop.harmonics import (
    MAX_HARMONIC,
    SAMPLE_COUNT,
    choose_sample_times,
    fit_function,
    fit_harmonics,
    fit_samples,
)
from symfloq.io.interop.high_spins import is_high_spin, project_matrix
from symfloq.io.interop.libraries import import_library
from symfloq.io.interop.qutip_strings import parse_coefficient
from symfloq.limits import require_memory

_MIN_WEIGHT = 1e-11
"""A `QobjEvo` drops terms, and merges them, with an absolute tolerance of 1e-12."""
_MIN_SCALE = 1e-4
"""Below this largest weight, that tolerance is a relative error of more than 1e-8."""
_INTERPOLATION_TOLERANCE = 1e-2
"""A larger relative error between the samples of an array means that the fit is aliased."""


@dataclass(frozen=True, eq=False)
class _UntruncatedSum:
    """A `QobjEvo` as one function of the time, whose small terms QuTiP cannot drop."""

    terms: Any

    def __call__(self, t: float) -> Any:
        with import_library("qutip").CoreOptions(auto_tidyup=False):
            return self.terms(t)


def to_qutip(
    operator: Any, values: Values = None, sites: Any = None, boson_levels: Any = None
) -> Any:
    """Convert an operator or a sequence to QuTiP.

    Coefficients of any size are kept, and QuTiP's ODE solvers do not step over narrow pulses.

    Args:
        operator: An operator, a sequence without instant pulses, or a `Lindbladian`, whose
            superoperator `mesolve` takes in place of H.
        values: A number for each parameter. With a value for t, an operator becomes static.
        sites: A site count or a finite lattice. By default, all sites up to the last one in use.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.

    Returns:
        A `Qobj` with the dims of the sites or, if it depends on time, a `QobjEvo`.

    Raises:
        InputError: If a value or `boson_levels` is missing, or a sequence has an instant pulse.
    """
    qutip = import_library("qutip")
    static: Any
    driven: list[tuple[Any, AmplitudeCallback]]
    if isinstance(operator, Lindbladian):
        if operator.is_infinite and sites is not None:
            operator = operator.on(sites)
        register = operator.create_register(sites, boson_levels)
        fixed = Lindbladian.from_generator(substitute_values(operator.generator, values))
        static, driven = create_callbacks(fixed.coefficients)
    elif isinstance(operator, Sequence):
        drive = Drive.from_model(operator, values, sites=sites, boson_levels=boson_levels)
        callbacks = create_sequence_callbacks(drive)
        register, static = drive.register, {}
        driven = list(zip(drive.weights[1:], callbacks, strict=True))
    else:
        operator = Operator.from_value(operator)
        register = Register.from_operators(operator, sites=sites, boson_levels=boson_levels)
        static, driven = create_callbacks(substitute_values(operator, values).words)
    parts = [static, *(part for part, _ in driven)]
    dims: list[Any] = [list(register.dims or [1])] * 2
    build_matrix: Any = matrices.build_sparse
    if isinstance(operator, Lindbladian):
        dims, build_matrix = [dims, dims], build_generator_matrix
    constant, *others = (qutip.Qobj(build_matrix(register, part), dims=dims) for part in parts)
    if not driven:
        return constant
    terms = [constant, *([m, f] for m, (_, f) in zip(others, driven, strict=True))]
    weights = [abs(weight) for part in parts for weight in part.values() if weight] or [1]
    if max(weights) >= _MIN_SCALE and min(weights) >= _MIN_WEIGHT:
        return qutip.QobjEvo(terms)
    return qutip.QobjEvo(_UntruncatedSum(qutip.QobjEvo(terms, compress=False)))


def from_qutip(
    operator: Any,
    frequency: float | None = None,
    tlist: Any = None,
    *,
    sites: Any = None,
    boson_levels: Any = None,
) -> Operator:
    """Convert a `Qobj`, a `QobjEvo`, or QuTiP's list `[H0, [H1, coefficient], ...]`.

    Args:
        operator: In a list, a coefficient is a SymPy expression, a function, an array, or a
            string such as "A*cos(w*t)", which has QuTiP's meaning and is not executed.
        frequency: The angular frequency of a `QobjEvo`, a function or an array. They keep no
            formula, so their harmonics are read from samples.
        tlist: The times of the array coefficients in a list.
        sites: The kinds of site, as for `project`: an operator on all of them, or a list such as
            `[Boson(0), X(1)]`. By default each entry of the dims is a spin.
        boson_levels: As for `project`. With `sites`, the default is each boson's entry of the dims.

    Returns:
        The exact operator.

    Raises:
        InputError: If the input is no operator, its dims do not fit `sites`, a string cannot be
            parsed, or the samples of a coefficient are no sum of harmonics of `frequency`.
    """
    qutip = import_library("qutip")
    convert = partial(
        from_qutip, frequency=frequency, tlist=tlist, sites=sites, boson_levels=boson_levels
    )
    if isinstance(operator, qutip.Qobj | qutip.QobjEvo):
        if not operator.isoper or operator.dims[0] != operator.dims[1]:
            raise InputError(f"expected an operator; got a Qobj with dims {operator.dims}.")
        register = _resolve_register(operator.dims[0], sites, boson_levels)
        if isinstance(operator, qutip.Qobj):
            return project_matrix(operator, register)
        if operator.isconstant:
            return project_matrix(_UntruncatedSum(operator)(0), register)
        return _convert_qobjevo(operator, frequency, register)
    if not isinstance(operator, list | tuple):
        raise InputError(f"expected a Qobj, a QobjEvo or a list; got a {type(operator).__name__}.")
    if len(operator) != 2 or isinstance(operator[1], qutip.Qobj | qutip.QobjEvo | list | tuple):
        return Operator.sum_operators(map(convert, operator))
    matrix, coefficient = operator
    if isinstance(coefficient, str):
        coefficient = parse_coefficient(coefficient)
    elif not from_sympy.is_scalar(coefficient):
        coefficient = _fit_coefficient(coefficient, _validate_frequency(frequency), tlist)
    return convert(matrix) * coefficient


def _resolve_register(dims: list[int], sites: Any, boson_levels: Any) -> Register:
    """Return the register of a `Qobj`. A site may span several entries of `dims`, as flavors do."""
    if isinstance(sites, Register) and list(sites.dims) == dims:
        return sites
    if sites is None and boson_levels is None:
        if max(dims) > MAX_SPIN_STATES and min(dims) > 1:
            return Register((len(dims),), tuple(dims))
        return resolve_register(prod(dims), [(dim - 1) / 2 for dim in dims])
    entries = sites if isinstance(sites, list | tuple) else [sites]
    if boson_levels is None and all(isinstance(entry, Operator | str) for entry in entries):
        operators = [parse(entry) if isinstance(entry, str) else entry for entry in entries]
        algebras = Register.from_operators(*operators, boson_levels=2).algebras
        if len(algebras) == len(dims):
            boson_levels = [
                n for a, n in zip(algebras, dims, strict=True) if isinstance(a, BosonMode)
            ]
            if any(map(is_high_spin, algebras)):
                levels = {k: dims[k] for k, a in enumerate(algebras) if isinstance(a, BosonMode)}
                register = Register.from_operators(*operators, boson_levels=levels)
                if list(register.dims) == dims:
                    return register
    register = resolve_register(prod(dims), None, sites, boson_levels)
    if len(dims) > 1 and not {*accumulate(register.dims, mul)} <= {*accumulate(dims, mul)}:
        raise InputError(f"the sites have {list(register.dims)} states, but the dims are {dims}.")
    return register


def _validate_frequency(frequency: float | None) -> float:
    if frequency is None or not (number := validate_real("frequency", frequency)):
        raise InputError(
            "a QobjEvo, a Python function or an array has no exact formula. Give its angular "
            "frequency=, or a list with a string such as 'cos(w*t)' or a SymPy expression."
        )
    return abs(number)


def _is_interpolated(coefficient: Any) -> bool:
    return isinstance(coefficient, import_library("qutip.core.cy.coefficient").InterCoefficient)


def _convert_qobjevo(qobjevo: Any, frequency: float | None, register: Register) -> Operator:
    terms, fundamental = qobjevo.to_list(), _validate_frequency(frequency)
    pairs = [term for term in terms if isinstance(term, list)]
    if any(_is_interpolated(coefficient) for _, coefficient in pairs):
        return Operator.sum_operators(
            from_qutip(term, fundamental, sites=register) for term in terms
        )
    require_memory(64 * SAMPLE_COUNT * qobjevo.shape[0] ** 2, "the samples of this QobjEvo")
    times, evaluate = choose_sample_times(fundamental), _UntruncatedSum(qobjevo)
    samples = np.array([evaluate(time).full() for time in times])
    harmonics, rounding = fit_harmonics(times, samples, fundamental, MAX_HARMONIC)
    parts = (
        project_matrix(matrix, register, rounding) * sinusoid for sinusoid, matrix in harmonics
    )
    return Operator.sum_operators([project_matrix(np.zeros(qobjevo.shape), register), *parts])


def _fit_coefficient(coefficient: Any, frequency: float, tlist: Any) -> Operator:
    """Return a function or an array of samples as a sum of harmonics."""
    if isinstance(coefficient, np.ndarray) and tlist is None:
        raise InputError("an array coefficient needs its times. Pass them as tlist=.")
    try:
        function = import_library("qutip").coefficient(coefficient, tlist=tlist)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(
            f"QuTiP cannot evaluate the coefficient {coefficient!r}: {error}"
        ) from None
    if not _is_interpolated(function):
        return fit_function(function, frequency)
    # Only the knots are exact, and the pickled state is the one way to read them.
    times = np.array(function.__reduce__()[1][0])
    degrees = range(min(MAX_HARMONIC, (len(times) - 3) // 2) + 1)
    samples = np.array([function(time) for time in times])
    fit, midpoints = fit_samples(times, samples, frequency, *degrees), (times[:-1] + times[1:]) / 2
    errors = fit.lambdify(t)(midpoints)[:, 0, 0] - [function(time) for time in midpoints]
    if np.abs(errors).max() > _INTERPOLATION_TOLERANCE * np.abs(samples).max():
        raise InputError(
            "between its samples this array coefficient is no sum of harmonics of "
            f"{frequency}. Sample it more finely, or write steps with sequence."
        )
    return fit
