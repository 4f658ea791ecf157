"""`expand`, and the high-frequency expansion that it returns."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakValueDictionary

from symfloq.algebra import Lattice, Operator, Values, supports
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import resolve_values, validate_values
from symfloq.algebra.text import latex_layout
from symfloq.arguments import validate_integer
from symfloq.drives.finite_lattices import is_all_to_all, select_graph
from symfloq.drives.lindbladian import Lindbladian
from symfloq.drives.sequences import PulseStep, Sequence, get_operators, to_model, validate_constant
from symfloq.errors import InputError
from symfloq.evolution.frame import validate_gauge
from symfloq.expansion import checking, display
from symfloq.expansion.comparison import Comparison, compare_hamiltonians
from symfloq.expansion.float_series import FloatSeries, substitute_series
from symfloq.expansion.open_systems import LindbladianExpansion, to_generator_model
from symfloq.expansion.orders import ExpansionSeries, TruncatedSeries, validate_order
from symfloq.expansion.propagator_check import compute_errors
from symfloq.expansion.toggling import TogglingFrame
from symfloq.expansion.toggling_table import TogglingTable, tabulate_frame
from symfloq.progress import show_progress
from symfloq.threads import use_single_blas_thread

_MIN_FLOAT_ORDER = 4
"""Lower orders take no longer with symbols."""


@dataclass(frozen=True, eq=False, repr=False)
class Expansion(TruncatedSeries):
    """The effective Hamiltonian and the kick of a driven model, through 1/Ω**order.

    For a sequence the small parameter is the period, and the kick is a `Sequence` of steps.
    """

    def to_order(self, order: int, progress: bool | None = None) -> Expansion:
        """Return the expansion through another order, reusing the computed orders.

        Args:
            order: The highest power of 1/Ω.
            progress: Whether to show a progress bar. None shows it in interactive use.

        Returns:
            A new expansion.

        Raises:
            InputError: If `order` is not a non-negative integer.
            TooLargeError: If `order` exceeds 40, or the terms do not fit in memory.
        """
        order, current_order = validate_order(order), -1
        try:
            with show_progress("Expanding", order + 1, progress) as advance:
                # Computing a kick term also caches the Hamiltonian's term of the previous order.
                for current_order in range(order):
                    self.series.recursion.compute_kick(current_order + 1)
                    advance(description=f"Expanding, order {current_order + 1}")
                self.series.recursion.compute_hamiltonian(order)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The orders below {current_order} are cached: expand again.")
            raise
        return replace(self, order=order)

    def check(
        self, values: Values = None, lattice: Lattice | int | None = None, boson_levels: Any = None
    ) -> checking.Check:
        """Compare each order with the exact numerical solution.

        Args:
            values: A number for each parameter.
            lattice: The finite lattice or the site count for an infinite model. The default is a
                small ring or torus.
            boson_levels: The errors are those of initial states with fewer quanta than this: one
                integer, or one by site. The evolution uses as many more Fock states as it needs.

        Returns:
            The errors, one per order, and the best order.

        Raises:
            InputError: If a value is missing, there is no drive, or a finite model has a `lattice`.
            TooLargeError: If the exact solution does not fit in memory.
            ConvergenceError: If the errors do not converge in the number of Fock states.
        """
        model = self.model.truncate_bosons(boson_levels)
        finite, values, sites = self._restrict_to_lattice(model, values, lattice)
        with use_single_blas_thread():
            return compute_errors(finite, values, sites, model)

    def compare_exact(
        self, values: Values = None, lattice: Lattice | int | None = None, boson_levels: Any = None
    ) -> Comparison:
        """Compute the exact effective Hamiltonian over the same `cycles` periods as the series.

        Args:
            values: A number for each parameter.
            lattice: The finite lattice or the site count for an infinite model. The default is a
                small ring or torus.
            boson_levels: The number of Fock states of each boson, as for `floquet`.

        Returns:
            Both Hamiltonians as matrices, their eigenvalues, and the norm of their difference.

        Raises:
            InputError: If a value is missing, H has no period, or a finite model has a `lattice`.
            TooLargeError: If the exact solution does not fit in memory.
        """
        model = self.model.truncate_bosons(boson_levels)
        finite, values, sites = self._restrict_to_lattice(model, values, lattice)
        return compare_hamiltonians(finite, values, sites, boson_levels)

    def _restrict_to_lattice(
        self, truncated_model: Operator | Sequence, values: Values, lattice: Any
    ) -> tuple[Expansion, Values, Lattice | None]:
        """Return a finite expansion for a comparison at `values`, its values, and its lattice."""
        if is_graph := is_all_to_all(operators := get_operators(truncated_model)):
            lattice, values = select_graph(operators, values, lattice)
        if (lattice := checking.select_lattice(truncated_model, lattice)) is None:
            return self, values, None
        if is_graph:
            return self.on(lattice), values, lattice
        names = self.model.parameters | self.series.t0.parameters
        numbers = validate_values(values, names, self.hamiltonian_term(0).metadata.symbols)
        return self.fix_parameters(numbers).on(lattice), values, lattice

    def compute_toggling_table(self, operator: Any = None) -> TogglingTable:
        """Tabulate an operator in the toggling frame, averaged over each step.

        Args:
            operator: A finite operator such as `Z(0)`, or a sum over the model's lattice. By
                default it is each step's Hamiltonian without its ideal part.

        Returns:
            The `.durations` and `.operators` of the steps of `cycles` periods, and the `.average`.

        Raises:
            InputError: If the model is no sequence, or `operator` has other sites or another cell.
        """
        return tabulate_frame(self.series.toggling_frame, operator)

    def on(self, lattice: Lattice) -> Expansion:
        """Expand the same infinite model on a finite lattice, including its boundary terms.

        Args:
            lattice: A finite lattice of the model's dimension.

        Returns:
            A new expansion of the same order.

        Raises:
            InputError: If the model cannot be placed on `lattice`.
        """
        series = self.series
        finite = type(series)(
            series.model.on(lattice), series.gauge, series.t0, *series.drive_options
        )
        return Expansion(finite, 0).to_order(self.order)

    def fix_parameters(self, numbers: Mapping[str, float]) -> Expansion:
        """Return an expansion that agrees with this one at `numbers`, in floats where it is faster.

        Its terms are computed on demand. It is for callers that need numbers and no formula.
        """
        if self.order < _MIN_FLOAT_ORDER or not numbers.keys() & self.model.parameters:
            return self
        return Expansion(substitute_series(self.series, numbers), self.order)

    def truncate_harmonics(self, harmonics: int) -> Expansion:
        """Return the expansion without the Bessel functions of order above `harmonics`."""
        series = self.series
        if self.harmonics is None or self.harmonics <= harmonics:
            return self
        truncated = type(series)(
            series.model, series.gauge, series.t0, series.drive_options[0], harmonics
        )
        return Expansion(truncated, self.order)

    def latex(self, kick: bool = True) -> str:
        """Format all terms, order by order, as LaTeX.

        Args:
            kick: Whether to include the terms of the kick.

        Returns:
            An `align*` environment of amsmath with the terms of H_F first, in lines that fit an
            article's page. Notes on the frame precede it as comments.
        """
        return display.format_latex(self, kick)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the terms, so that they are not derived again, but not the recursion's cache."""
        for order in range(self.order + 1):
            self.hamiltonian_term(order)
            self.kick_term(order)
        return Expansion, (self.series, self.order)

    def __repr__(self) -> str:
        return display.format_text(self, kick=not display.has_steps(self))

    def _latex(self, printer: Any = None) -> str:
        return latex_layout.format_aligned(display.format_latex_rows(self, None))

    def _repr_latex_(self) -> str:
        return display.format_notebook(self)


_SERIES_CACHE: WeakValueDictionary[Any, ExpansionSeries] = WeakValueDictionary()
_LAST_SERIES: deque[ExpansionSeries] = deque(maxlen=1)
"""A strong reference, which keeps the series of the last call in the cache."""


def clear_expansion_cache() -> None:
    """Clear the cache of `expand`, releasing the memory of the last expansion."""
    _SERIES_CACHE.clear()
    _LAST_SERIES.clear()


def _pin_ideal_steps(model: Sequence) -> Sequence:
    """Name the large part of steps such as (π/(2τ)·X, τ), which a number for τ would hide."""
    is_scaled = [
        step.ideal is None
        and bool(step.operator.parameters & Operator.from_value(step.duration).parameters)
        for step in model.steps
    ]
    try:
        ideal = TogglingFrame(model, True).ideal if any(is_scaled) else None
    except InputError:  # The pulses may have a frame only at the values.
        ideal = None
    if ideal is None:
        return model
    steps = (
        PulseStep(step.operator, step.duration, part.operator)
        if is_pinned and part.operator
        else step
        for step, part, is_pinned in zip(model.steps, ideal.steps, is_scaled, strict=False)
    )
    return Sequence(tuple(steps))


def expand(
    hamiltonian: Any,
    order: int,
    gauge: str = "magnus",
    *,
    t0: Any = 0,
    frequency: Any = None,
    harmonics: int | None = None,
    values: Values = None,
    progress: bool | None = None,
) -> Any:
    """Compute the high-frequency expansion of a drive in exact arithmetic.

    The orders of the last call, and of every result that is still referenced, are reused.

    Args:
        hamiltonian: A Hermitian operator with one or several frequencies, a sequence, or a
            `Lindbladian`.
        order: The highest power of 1/Ω, or of the period of a sequence.
        gauge: "magnus" for K(t0) = 0, or "van_vleck" for K of zero average.
        t0: The start time of the Magnus gauge.
        frequency: The fundamental angular frequency. By default it is detected.
        harmonics: The highest order of the Bessel functions J_n that are kept of a strong drive,
            such as cos(z sin Ωt).
        values: A number for each parameter. The model with these values is then expanded in
            floating point, which is faster and needs less memory.
        progress: Whether to show a progress bar. None shows it in interactive use.

    Returns:
        An `Expansion`: the effective Hamiltonian and the kick operator, order by order. A
        Lindbladian gives a `LindbladianExpansion`.

    Raises:
        InputError: If `hamiltonian` is not Hermitian or not periodic, or an argument is invalid.
        TooLargeError: If `order` or the number of harmonics exceeds its limit, or the terms do not
            fit in memory.
    """
    is_open = isinstance(hamiltonian, Lindbladian)
    model = to_generator_model(hamiltonian) if is_open else to_model(hamiltonian)
    order, gauge, start = validate_order(order), validate_gauge(gauge), validate_constant("t0", t0)
    if start and gauge != "magnus":
        raise InputError("only the Magnus gauge has a start time t0.")
    rate = None if frequency is None else validate_constant("the frequency", frequency)
    harmonics = None if harmonics is None else validate_integer("harmonics", harmonics)
    if values is not None:
        parts = [model, start] if rate is None else [model, start, rate]
        names = frozenset().union(*(part.parameters for part in parts))
        numbers = validate_values(values, names, model.metadata.symbols.keys() - {TIME})
        # Exact values, such as π, decide which pulses are large and which frequencies resonate.
        exact = resolve_values(values, numbers)
        model = _pin_ideal_steps(model) if isinstance(model, Sequence) else model
        model, start = model.substitute_values(exact), start.substitute_values(exact)
        rate = None if rate is None else rate.substitute_values(exact)
    series_type = ExpansionSeries if values is None else FloatSeries
    origin = model.metadata
    steps = model.steps if isinstance(model, Sequence) else ()
    ideals = [step.ideal for step in steps if step.ideal]
    # Equality ignores spaces, supports and metadata, but the result depends on them.
    forms = [
        (part.space, supports.freeze_supports(part.supports))
        for part in get_operators(model) + ideals
    ]
    metadata = *(frozenset(m.items()) for m in (origin.symbols, origin.site_algebras)), origin.sites
    key = (model, gauge, t0, frequency, harmonics, metadata, origin.geometries, *forms)
    key += (origin.style, is_open, series_type, start, rate)
    if (series := _SERIES_CACHE.get(key)) is None:
        series = _SERIES_CACHE.setdefault(key, series_type(model, gauge, start, rate, harmonics))
    _LAST_SERIES.append(series)
    expansion = Expansion(series, 0).to_order(order, progress)
    return LindbladianExpansion(expansion) if is_open else expansion
