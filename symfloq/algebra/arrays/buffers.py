"""Output arrays of the kernels, which grow when a kernel reports that one is full."""

import numpy as np

from symfloq.algebra.arrays.storage import Sequences
from symfloq.errors import TooLargeError
from symfloq.kernels.interning import rehash_slots
from symfloq.limits import require_memory

MAX_INITIAL_CAPACITY = 2**22
_MAX_CAPACITY = 2**31 - 1
"""The kernels index words, contributions and rows with 32 bits."""


def round_to_power_of_two(count: int) -> int:
    """Return the least power of two above `count`."""
    return 1 << int(count).bit_length()


def enlarge_array(array: np.ndarray, used_count: int) -> np.ndarray:
    """Return an array of twice the length that begins with the first `used_count` rows."""
    if 2 * len(array) > _MAX_CAPACITY:
        raise TooLargeError(f"this operation is past the limit of {_MAX_CAPACITY:,} array entries.")
    require_memory(2 * array.nbytes, "the terms of this operation")
    enlarged = np.empty((2 * len(array), *array.shape[1:]), array.dtype)
    enlarged[:used_count] = array[:used_count]
    return enlarged


class SequenceTable:
    """The arrays of a table of `kernels.interning`, for sequences of up to `max_length` entries."""

    def __init__(self, capacity: int, max_length: int, mean_length: float) -> None:
        capacity, self._max_length = round_to_power_of_two(capacity + 1), max_length
        self._entries = np.empty(int(capacity * mean_length) + max_length + 1, np.int64)
        self._offsets = np.empty(capacity, np.int64)
        self._slots, self._count = np.zeros(2 * capacity, np.int64), np.zeros(1, np.int64)
        self._offsets[0] = 0

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The argument of the kernels."""
        return self._entries, self._offsets, self._slots, self._count

    @property
    def capacity(self) -> int:
        """A bound on the indices of the sequences."""
        return len(self._offsets)

    @property
    def sequences(self) -> Sequences:
        """A view of the stored sequences."""
        offsets = self._offsets[: self._count[0] + 1]
        return Sequences(self._entries[: offsets[-1]], offsets)

    def enlarge_if_full(self) -> bool:
        """Enlarge the arrays that cannot take another sequence, and return whether one was."""
        count = int(self._count[0])
        if self._offsets[count] + self._max_length > len(self._entries):
            self._entries = enlarge_array(self._entries, self._offsets[count])
        elif count + 1 >= len(self._offsets):
            self._offsets = enlarge_array(self._offsets, count + 1)
            previous, self._slots = self._slots, np.zeros(2 * len(self._offsets), np.int64)
            rehash_slots(previous, self._slots)
        else:
            return False
        return True
