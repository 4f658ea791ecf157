"""The errors that symfloq raises."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class SymfloqError(Exception):
    """The base of every error that symfloq raises."""


class InputError(SymfloqError, ValueError):
    """The input cannot be used as given."""


class TooLargeError(InputError):
    """The input is past a stated limit, or would not fit in memory."""


class IncommensurateError(InputError):
    """The frequencies of a drive share no period."""


class ConvergenceError(SymfloqError):
    """A numerical method did not reach its tolerance."""


class PartialResultError(ConvergenceError):
    """A search did not succeed. `reason` is the cause, and `best` is its partial result."""

    def __init__(self, reason: str, best: Any = None) -> None:
        super().__init__(reason)
        self.reason, self.best = reason, best

    def __str__(self) -> str:
        return f"{self.reason}. The partial result is in this error's .best."


def suggest_close_match(word: str, options: Iterable[str]) -> str:
    """Return " Did you mean X?" for the option closest to `word`, or "" if none is close."""
    by_lowercase = {option.lower(): option for option in options}
    matches = get_close_matches(word.lower(), by_lowercase, n=1)
    return f" Did you mean {by_lowercase[matches[0]]}?" if matches else ""
