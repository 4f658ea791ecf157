"""A hash table that numbers distinct sequences of integers, such as words and monomials.

A table is the tuple (entries, offsets, slots, count). Sequence k is
entries[offsets[k]:offsets[k + 1]], and count[0] sequences are stored. A slot is 0 if it is empty,
and otherwise holds 31 bits of the hash above k + 1.

The kernels of the algebra allocate nothing. One that fills an array returns to its caller, which
enlarges the array, checks the memory and resumes it. Python handles interrupts in between.

numba's cache does not detect edits to this file: delete `__pycache__` after one.
"""

from functools import partial
from typing import Any

import numpy as np

from symfloq.kernels.simd import compile_kernel

compile_without_allocation = partial(compile_kernel, _nrt=False)
"""Without numba's runtime, passing an array to a function does not update a reference count."""
compile_inline = partial(compile_without_allocation, forceinline=True)

HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_INDEX_MASK = 2**32 - 1


@compile_inline
def has_capacity(table: Any, length: int) -> bool:
    """Return whether another sequence of `length` entries fits."""
    entries, offsets, _, count = table
    return count[0] + 1 < len(offsets) and offsets[count[0]] + length <= len(entries)


@compile_inline
def hash_entry(entry: int) -> int:
    """Return an entry's summand of the hash. Sequences are sorted, so order needs no hashing."""
    state = entry * HASH_MULTIPLIER
    state = (state ^ state >> 32) * HASH_MULTIPLIER
    return state ^ state >> 29


@compile_inline
def intern_tail(table: Any, length: int, state: int) -> int:
    """Return the index of the `length` entries after the last sequence, storing them if new.

    `state` is the sum of their `hash_entry`.
    """
    entries, offsets, slots, count = table
    start, tag, mask = offsets[count[0]], state >> 16 & (2**31 - 1), len(slots) - 1
    position = tag & mask
    while slots[np.uintp(position)]:
        slot = slots[np.uintp(position)]
        if slot >> 32 == tag:
            index = (slot & _INDEX_MASK) - 1
            other_start = offsets[index]
            difference = offsets[index + 1] - other_start - length
            if not difference:
                for k in range(length):
                    if entries[np.uintp(start + k)] != entries[np.uintp(other_start + k)]:
                        difference = 1
                        break
                if not difference:
                    return index
        position = (position + 1) & mask
    count[0] += 1
    offsets[count[0]] = start + length
    slots[np.uintp(position)] = tag << 32 | count[0]
    return count[0] - 1


@compile_without_allocation
def rehash_slots(source: np.ndarray, target: np.ndarray) -> None:
    """Insert the slots of `source` into the empty array `target`."""
    mask = len(target) - 1
    for slot in source:
        if slot:
            position = slot >> 32 & mask
            while target[position]:
                position = (position + 1) & mask
            target[position] = slot
