"""The coefficient of each word of a result, summed from products of the operands' coefficients.

The coefficient of word k is the rows offsets[k] to offsets[k + 1]. A row has a basis element, which
multiplies through a table; a monomial, a sorted sequence of variable << 32 | (exponent + 2^31); and
a value. A value is either an integer in two's complement, as little-endian limbs of 64 bits, or the
bits of one float. Integers are computed modulo 2^(64·limbs), so a sum is exact if it fits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from symfloq.kernels.interning import (
    compile_inline,
    compile_without_allocation,
    has_capacity,
    hash_entry,
    intern_tail,
)
from symfloq.kernels.simd import intrinsic

_EXPONENT_BIAS = 2**31
_LOW_MASK = 2**32 - 1
_ROUNDING_RATIO = 1e-13
"""A sum of floats below this fraction of its terms' magnitudes is rounding error."""
_MAX_PRODUCTS_PER_CALL = 2**24


def _define_multiply_add(is_signed: bool) -> Any:
    """Define (low, high) = limb·factor + addend + carry. `is_signed` is for factor and carry."""

    @intrinsic
    def multiply_add(typing: Any, limb: Any, factor: Any, addend: Any, carry: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            wide, narrow = ir.IntType(128), ir.IntType(64)
            extend = builder.sext if is_signed else builder.zext
            total = builder.add(
                builder.mul(builder.zext(args[0], wide), extend(args[1], wide)),
                builder.add(builder.zext(args[2], wide), extend(args[3], wide)),
            )
            halves = [builder.trunc(x, narrow) for x in (total, builder.lshr(total, wide(64)))]
            return context.make_tuple(builder, signature.return_type, halves)

        return types.UniTuple(types.int64, 2)(*[types.int64] * 4), emit

    return multiply_add


_multiply_add, _multiply_add_signed = _define_multiply_add(False), _define_multiply_add(True)


@compile_inline
def _to_float(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@compile_inline
def _to_bits(value: float) -> Any:
    return np.float64(value).view(np.int64)


@compile_inline
def _get_limb(values: np.ndarray, row: Any, k: int) -> int:
    last = values.shape[1] - 1
    return values[row, np.uintp(k)] if k <= last else values[row, np.uintp(last)] >> 63


@compile_inline
def _multiply_monomials(left: Any, a: int, right: Any, b: int, table: Any) -> int:
    """Return the index in `table` of the product of two monomials, or -1 if it is full."""
    i, i_end, j, j_end = left[1][a], left[1][a + 1], right[1][b], right[1][b + 1]
    if not has_capacity(table, i_end - i + j_end - j):
        return -1
    end = tail = table[1][table[3][0]]
    state = 0
    while i < i_end or j < j_end:
        first = left[0][i] if i < i_end else 2**63 - 1
        second = right[0][j] if j < j_end else 2**63 - 1
        power = min(first, second)
        if first >> 32 == second >> 32:
            power = first + (second & _LOW_MASK) - _EXPONENT_BIAS
        i, j = i + (first >> 32 == power >> 32), j + (second >> 32 == power >> 32)
        if power & _LOW_MASK != _EXPONENT_BIAS:
            table[0][end] = power
            end, state = end + 1, state + hash_entry(power)
    return intern_tail(table, end - tail, state)


@compile_without_allocation
def sum_coefficients(
    start: int,
    contributions: Any,
    left: Any,
    right: Any,
    basis_table: Any,
    is_float: bool,
    scratch: Any,
    monomial_table: Any,
    output: Any,
) -> tuple[int, bool]:
    """Write the coefficients of the words from `start` on, without the rows that cancel.

    Args:
        start: The first word.
        contributions: The heads, indices and weights of `link_contributions`.
        left: The offsets, basis indices, monomial indices and values of the left rows, and the
            pair (powers, offsets) of their monomials.
        right: The same for the right rows.
        basis_table: Offsets by (is imaginary, left element, right element); the rows (element,
            integer weight) of the products; and the counts of left, right and product elements.
        is_float: Whether values are floats. An output value then also holds Σ|term|.
        scratch: A direct-mapped cache of monomial products; zeros, one for each pair of a product
            monomial and element; and the limbs of one product.
        monomial_table: The table of product monomials.
        output: The offsets, basis indices, monomial indices and values of the result.

    Returns:
        The next word, and whether an output array is full.
    """
    heads, indices, weights = contributions
    table_offsets, table_rows, (left_size, right_size, basis_size) = basis_table
    cache, row_by_key, product = scratch
    offsets, elements, monomials, values = output
    limb_count, right_monomial_count, product_count = values.shape[1], len(right[4][1]), 0
    for word in range(start, len(heads)):
        if product_count > _MAX_PRODUCTS_PER_CALL:
            return word, False
        end, k = offsets[word], heads[word]
        while k >= 0:
            a, b, word_weight = indices[k, 1], indices[k, 2], weights[k] >> 1
            first_entry, k = (weights[k] & 1) * left_size, indices[k, 0]
            for i in range(np.uintp(left[0][a]), np.uintp(left[0][a + 1])):
                for j in range(np.uintp(right[0][b]), np.uintp(right[0][b + 1])):
                    entry = np.uintp((first_entry + left[1][i]) * right_size + right[1][j])
                    first_row, end_row = table_offsets[entry], table_offsets[entry + np.uintp(1)]
                    if first_row == end_row:
                        continue
                    product_count += 1
                    tag = left[2][i] * right_monomial_count + right[2][j] + 1
                    line = np.uintp(tag & (len(cache) - 1))
                    if cache[line, 0] != tag:
                        cache[line, 0], cache[line, 1] = (
                            tag,
                            _multiply_monomials(
                                left[4], left[2][i], right[4], right[2][j], monomial_table
                            ),
                        )
                    monomial = cache[line, 1]
                    if monomial < 0 or end + end_row - first_row > len(elements):
                        return word, True
                    real = 0.0
                    if is_float:
                        real = _to_float(left[3][i, 0]) * _to_float(right[3][j, 0])
                    else:
                        for p in range(limb_count):
                            product[p] = 0
                        for p in range(limb_count):
                            limb, carry = _get_limb(left[3], i, p), 0
                            if limb:
                                for q in range(limb_count - p):
                                    target = np.uintp(p + q)
                                    product[target], carry = _multiply_add(
                                        limb, _get_limb(right[3], j, q), product[target], carry
                                    )
                    for table_row in range(np.uintp(first_row), np.uintp(end_row)):
                        element = table_rows[table_row, 0]
                        weight = table_rows[table_row, 1] * word_weight
                        key = np.uintp(monomial * basis_size + element)
                        if not row_by_key[key]:
                            elements[np.uintp(end)], monomials[np.uintp(end)] = element, monomial
                            for p in range(limb_count):
                                values[np.uintp(end), p] = 0
                            row_by_key[key] = end = end + 1
                        row = np.uintp(row_by_key[key] - 1)
                        if is_float:
                            term = real * weight
                            values[row, 0] = _to_bits(_to_float(values[row, 0]) + term)
                            values[row, 1] = _to_bits(_to_float(values[row, 1]) + abs(term))
                        else:
                            carry = 0
                            for p in range(limb_count):
                                values[row, p], carry = _multiply_add_signed(
                                    product[p], weight, values[row, p], carry
                                )
        offsets[word + 1] = _drop_zero_rows(
            offsets[word], end, output, is_float, row_by_key, basis_size
        )
    return len(heads), False


@compile_inline
def _drop_zero_rows(
    start: int, end: int, output: Any, is_float: bool, row_by_key: np.ndarray, basis_size: int
) -> int:
    """Compact the rows from `start` to `end`, clear their keys, and return their new end."""
    _, elements, monomials, values = output
    target = np.uintp(start)
    for row in range(np.uintp(start), np.uintp(end)):
        row_by_key[np.uintp(monomials[row] * basis_size + elements[row])] = 0
        elements[target], monomials[target], bits = elements[row], monomials[row], 0
        for p in range(values.shape[1]):
            bits |= values[row, p]
            values[target, p] = values[row, p]
        if is_float:
            bits = abs(_to_float(values[row, 0])) > _ROUNDING_RATIO * _to_float(values[row, 1])
        target += np.uintp(bits != 0)
    return np.int64(target)  # type: ignore[return-value]


@compile_inline
def _negate_row(values: np.ndarray, row: int) -> None:
    carry = 0
    for p in range(values.shape[1]):
        values[row, p], carry = _multiply_add_signed(values[row, p], -1, 0, carry)


@compile_inline
def _divide_row(values: np.ndarray, row: int, divisor: int, stores_quotient: bool) -> int:
    """Return |integer| modulo `divisor`, which is below 2^31."""
    remainder, is_negative = 0, values[row, -1] < 0
    if is_negative:
        _negate_row(values, row)
    for p in range(values.shape[1] - 1, -1, -1):
        high, remainder = divmod(remainder << 32 | (values[row, p] >> 32 & _LOW_MASK), divisor)
        low, remainder = divmod(remainder << 32 | (values[row, p] & _LOW_MASK), divisor)
        if stores_quotient:
            values[row, p] = high << 32 | low
    if is_negative:
        _negate_row(values, row)
    return remainder


@compile_without_allocation
def remove_common_divisor(values: np.ndarray, divisor: int) -> int:
    """Divide the integers by their gcd with `divisor`, which is below 2^31, and return that gcd."""
    for stores_quotient in (False, True):
        for row in range(len(values)):
            if divisor == 1:
                return 1
            remainder = _divide_row(values, row, divisor, stores_quotient)
            while remainder:
                divisor, remainder = remainder, divisor % remainder
    return divisor


@compile_without_allocation
def count_bits(values: np.ndarray) -> int:
    """Return the least n such that -2^n <= integer < 2^n for all the integers."""
    for p in range(values.shape[1] - 1, -1, -1):
        bits = 0
        for row in range(len(values)):
            bits |= values[row, p] ^ (values[row, -1] >> 63)
        for k in range(63, -1, -1):
            if bits >> k & 1:
                return 64 * p + k + 1
    return 0
