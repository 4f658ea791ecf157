"""An operator in the toggling frame of a sequence, step by step."""

from dataclasses import dataclass
from typing import Any

import sympy

from symfloq.algebra import Operator, terms
from symfloq.algebra.text import printing
from symfloq.errors import InputError
from symfloq.expansion.toggling import TogglingFrame, to_local_time


@dataclass(frozen=True, repr=False)
class TogglingTable:
    """The mean of U†AU over each step of nonzero duration, where U(t) is the ideal evolution."""

    durations: tuple[sympy.Expr, ...]
    operators: tuple[Operator, ...]

    @property
    def average(self) -> Operator:
        """The mean over all steps, weighted by their durations."""
        parts = (a * time for a, time in zip(self.operators, self.durations, strict=True))
        return Operator.sum_operators(parts) / sympy.Add(*self.durations)

    def _list_rows(self) -> list[tuple[Any, sympy.Expr, Operator]]:
        rows = enumerate(zip(self.durations, self.operators, strict=True), 1)
        mean = "mean", sympy.Add(*self.durations), self.average
        return [*((number, *row) for number, row in rows), mean]

    def __repr__(self) -> str:
        rows = [("step", "duration", "operator")]
        rows += [(str(label), str(time), repr(a)) for label, time, a in self._list_rows()]
        width = max(len(row[1]) for row in rows)
        return "\n".join(f"{label:>4}  {time:<{width}}  {a}" for label, time, a in rows)

    def _repr_latex_(self) -> str:
        budget = printing.MAX_DISPLAY_SIZE // 4
        rows = (
            f"\\text{{{label}}} & {printing.typeset_scalar(time)} & "
            + printing.format_latex(operator, budget)
            for label, time, operator in self._list_rows()
        )
        return "$\\begin{array}{rll}" + " \\\\\n".join(rows) + "\\end{array}$"


def tabulate_frame(frame: TogglingFrame | None, operator: Any) -> TogglingTable:
    """Build the table of `operator` or, for None, of each step's non-ideal Hamiltonian."""
    if frame is None:
        raise InputError("only the expansion of a sequence has a toggling frame.")
    steps, space, metadata = frame.model.steps, frame.space, frame.metadata
    if operator is None:
        images = frame.list_perturbations()
    else:
        operator = Operator.from_value(operator)
        if is_local := space.is_infinite and not operator.is_infinite:
            space, metadata = space.local_space, metadata.without_sites
        operator += Operator(space, {}, metadata)
        if operator.space is not space:
            raise InputError("operator must have the sites and the unit cell of the sequence.")
        parts, start, metadata = [], sympy.S.Zero, operator.metadata
        for step in steps:
            parts.append((to_local_time(operator, start, step.duration) * step.duration).words)
            start += step.duration
        images = list(frame.transform_steps(parts, is_local))
    means = (
        Operator(
            space,
            terms.map_coefficients(words, frame.quadrature.compute_mean),
            metadata.unsimplified,
        )
        / step.duration
        for words, step in zip(images, steps, strict=True)
        if step.duration
    )
    return TogglingTable(tuple(step.duration for step in steps if step.duration), tuple(means))
