"""The state of a training run, which remains valid after an interrupt."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from symfloq.learning.settings import TrainingSettings
from symfloq.learning.trainers.problem import Iterate

INTERRUPTED = "it was interrupted"


class BudgetExceededError(Exception):
    """The time limit or the step limit is reached. The message says which."""


@dataclass
class TrainingState:
    """The residual after every step, and the best iterate so far."""

    settings: TrainingSettings
    report_progress: Callable[[float], None]
    start_time: float = field(default_factory=monotonic)
    history: list[float] = field(default_factory=list)
    restarts: int = 0
    best: Iterate | None = None
    unpolished: Iterate | None = None

    def check_budget(self) -> None:
        """Raise if no further step is allowed. Call it before a step, not after the last one."""
        if len(self.history) > self.settings.steps:
            raise BudgetExceededError(f"it used all its {self.settings.steps} steps")
        if monotonic() - self.start_time > (limit := self.settings.time_limit):
            raise BudgetExceededError(f"it reached its time limit of {limit:g} s")

    def update_best(self, iterate: Iterate) -> Iterate:
        """Keep `iterate` if it has the lowest loss at the full drive strength, and return it."""
        if iterate.discretized.strength == 1 and (not self.best or iterate.loss < self.best.loss):
            self.best = iterate
        return iterate

    def record_residual(self, residual: float) -> None:
        self.history.append(residual)
        self.report_progress(residual)

    def record_step(self, iterate: Iterate) -> None:
        self.record_residual(self.update_best(iterate).residual)
