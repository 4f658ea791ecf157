"""Lazy imports of the optional libraries."""

from importlib import import_module
from typing import Any

from symfloq.errors import SymfloqError


def import_library(module: str) -> Any:
    """Import an optional library's module, or raise an error that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        name = module.partition(".")[0]
        raise SymfloqError(
            f"this conversion requires {name}. Install it with: pip install {name}"
        ) from error
