"""The argument `state` of `evolve_state`: basis states as text, vectors, and lists of them."""

from typing import Any

import numpy as np

from symfloq.algebra import Register
from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError
from symfloq.evolution.states.space import Amplitudes

_FORMS = 'state must be a vector, or basis indices such as "0110" or "0,12,3"'


def list_states(state: Any) -> list[Any] | None:
    """Return the entries of a list of states, or None if `state` is a single one."""
    if isinstance(state, list | tuple) and any(np.ndim(x) or _is_object(x) for x in state[:1]):
        is_column = all(np.shape(entry) == (1,) for entry in state)
        return None if is_column else list(state)
    return None


def _is_object(state: Any) -> bool:
    return isinstance(state, str) or hasattr(state, "full")


def parse_state(state: Any, register: Register) -> Amplitudes:
    """Return the amplitudes of `state`, not normalized, and without a copy of a complex vector.

    Raises:
        InputError: If `state` does not fit `register`, is zero, or is not finite.
    """
    if isinstance(state, str):
        return _parse_basis_state(state, register)
    require_no_gradient("state", state)
    try:
        vector = np.asarray(state.full() if hasattr(state, "full") else state, complex)
    except TypeError, ValueError:
        raise InputError(f"{_FORMS}; got a {type(state).__name__}.") from None
    if vector.ndim == 2 and 1 in vector.shape:
        vector = vector.ravel()
    if vector.ndim != 1:
        raise InputError(
            f"{_FORMS}; got an array of shape {vector.shape}. Pass several states as a list."
        )
    if len(vector) != register.dimension:
        raise InputError(
            f"state has {len(vector)} amplitudes, but {register.description} have "
            f"{register.dimension} states. Pass sites= if the state has more sites."
        )
    norm = np.linalg.norm(vector)
    if not 0 < norm < np.inf:
        raise InputError(f"state has the norm {norm}, and cannot be normalized.")
    return Amplitudes(None, np.ascontiguousarray(vector))


def split_basis_indices(text: str, register: Register) -> list[str]:
    """Split "0110" or "0,12,3" by site. For one site of over ten states, "12" is one index."""
    entries = text.replace(",", " ").split()
    if len(entries) == 1 and (len(register.dims) > 1 or register.dimension <= 10):
        return list(entries[0])
    return entries


def _parse_basis_state(text: str, register: Register) -> Amplitudes:
    entries = split_basis_indices(text, register)
    if not entries or not all(entry.isdecimal() and len(entry) < 10 for entry in entries):
        raise InputError(f"{_FORMS}; got {text[:80]!r}.")
    if len(entries) != len(register.dims):
        raise InputError(
            f"state has {len(entries)} basis indices, but the Hamiltonian has "
            f"{register.description}. Pass sites= if the state has more sites."
        )
    index = 0
    for position, (digit, dim) in enumerate(zip(map(int, entries), register.dims, strict=True)):
        if digit >= dim:
            raise InputError(
                f"state has the index {digit} at position {position}, whose site has the states "
                f"0 to {dim - 1}."
            )
        index = index * dim + digit
    return Amplitudes(np.array([index]), np.ones(1, complex))
