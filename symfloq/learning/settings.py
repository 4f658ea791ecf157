"""The validated options of a training run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import torch

from symfloq.arguments import validate_device, validate_integer, validate_seed
from symfloq.errors import InputError
from symfloq.evolution.frame import validate_gauge
from symfloq.learning.objectives import BlockDiagonal, ObjectiveFunction

DEFAULT_TOLERANCE = 1e-8  # well above the rounding error that the recurrence accumulates
POLISHED_TOLERANCE = 1e-12  # a few digits above the rounding error of the samples
PAPER_TOLERANCE = 0.1  # separates the paper's converged runs, at about 0.04, from its failed ones
MAX_WIDTH = 4096  # the default width of the largest grid


@dataclass(frozen=True)
class TrainingSettings:
    """The keywords of `learn`, with every default filled in."""

    seed: int
    gauge: str
    recipe: str
    objective: ObjectiveFunction | BlockDiagonal | None
    tolerance: float
    polish: bool
    reach: int | None
    width: int | None
    steps: int
    restarts: int
    time_limit: float
    device: torch.device

    @property
    def network_tolerance(self) -> float:
        """The residual that the network must reach before any polishing."""
        return max(self.tolerance, DEFAULT_TOLERANCE) if self.polish else self.tolerance


def validate_settings(options: Mapping[str, Any], is_infinite: bool = False) -> TrainingSettings:
    """Validate the arguments of `learn`, given by name, for a finite H or an infinite sum."""

    def validate_count(name: str, minimum: int, maximum: float = math.inf) -> int | None:
        return (
            None
            if options[name] is None
            else validate_integer(name, options[name], minimum, maximum)
        )

    def validate_positive(name: str, default: float) -> float:
        value = default if options[name] is None else options[name]
        if not (isinstance(value, Real) and float(value) > 0):
            raise InputError(f"{name} must be a positive number; got {value!r}.")
        return float(value)

    recipe, objective, polish = options["recipe"], options["objective"], bool(options["polish"])
    if recipe not in ("default", "paper"):
        raise InputError(f'the recipe must be "default" or "paper"; got {recipe!r}.')
    if not (objective is None or callable(objective) or isinstance(objective, BlockDiagonal)):
        raise InputError(f"the objective must be a function; got {objective!r}.")
    default_gauge = "van_vleck" if is_infinite else "magnus"
    gauge = validate_gauge(default_gauge if options["gauge"] is None else options["gauge"])
    if is_infinite:
        _validate_local_options(options)
    if objective is not None and gauge != "magnus":
        raise InputError(f"gauge={gauge!r} cannot be used with an objective: leave the gauge out.")
    tolerance = POLISHED_TOLERANCE if polish else DEFAULT_TOLERANCE
    if recipe == "paper":
        tolerance = PAPER_TOLERANCE
        invalid = [name for name in ("objective", "reach", "start") if options[name] is not None]
        invalid += ["polish"] * polish + ["gauge"] * (gauge != "magnus")
        if invalid:
            raise InputError(f"the paper's recipe has no option {invalid[0]}.")
    tolerance = validate_positive("tolerance", tolerance)
    if tolerance >= 1:
        raise InputError(f"tolerance must be below 1, the residual at K = 0; got {tolerance:g}.")
    return TrainingSettings(
        seed=validate_seed(options["seed"]),
        gauge=gauge,
        recipe=recipe,
        objective=objective,
        tolerance=tolerance,
        polish=polish,
        reach=validate_count("reach", 0),
        width=validate_count("width", 1, MAX_WIDTH),
        steps=validate_count("steps", 1) or (8000 if recipe == "paper" or is_infinite else 1000),
        restarts=validate_integer("restarts", options["restarts"]),
        time_limit=validate_positive("time_limit", math.inf),
        device=validate_device(options["device"]),
    )


def _validate_local_options(options: Mapping[str, Any]) -> None:
    if options["reach"] is None:
        raise InputError(
            "an infinite sum has no exact frame. Give a reach, as in reach=3, for the best local "
            "frame; or put it on a finite lattice, as in H.on(Chain(8)), or on the command line "
            "with --sites 8."
        )
    invalid = [name for name in ("objective", "width", "sites") if options[name] is not None]
    invalid += ["polish"] * bool(options["polish"]) + ["recipe"] * (options["recipe"] != "default")
    invalid += ["device"] * (str(options["device"] or "cpu") != "cpu")
    if invalid:
        raise InputError(
            f"the local frame of an infinite sum has no option {invalid[0]}. For a finite system, "
            "give a lattice, as in sites=Chain(8)."
        )
