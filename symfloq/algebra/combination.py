"""The arithmetic of operators as users write it: sums, products and commutators."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial, reduce
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import sympy

from symfloq.algebra import alignment, sizes, supports, terms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.monomials import Indeterminate
from symfloq.algebra.coefficients.scalars import CONSTANT, Scalar, TermKey
from symfloq.algebra.coefficients.simplification import (
    requires_simplification,
    simplify_coefficient,
)
from symfloq.algebra.coefficients.symbols import join_complex_parts
from symfloq.algebra.coefficients.time_basis import TimeBasisFunction
from symfloq.algebra.coefficients.to_sympy import SympyConverter
from symfloq.algebra.metadata import EMPTY_METADATA, OperatorMetadata
from symfloq.algebra.normal_order import from_normal_order, to_normal_order
from symfloq.algebra.spaces import SCALARS
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.supports import NO_SUPPORTS, Support, Supports
from symfloq.algebra.terms import Space, Terms
from symfloq.errors import InputError
from symfloq.limits import require_memory

_MAX_EAGER_SUM_WORDS = 16
"""Sums with longer operators are deferred until used, so that `sum()` takes linear time."""
_MAX_EAGER_PRODUCT_SIZE = 1024
"""Longer products of independent factors are deferred, so that one past the limit fails early."""
_set_attribute = object.__setattr__


class _DeferredProduct(NamedTuple):
    """Factors that share no variable, and the size of their product."""

    factors: tuple[Any, ...]
    factor_size: sizes.FactorSize


class LinearCombination:
    """An immutable sum of words with exact coefficients. `Operator` adds the user interface."""

    __slots__ = ("_content", "space")
    # These make NumPy and SymPy delegate a product to `__rmul__`.
    __array_ufunc__ = None
    _op_priority = 11.0

    space: Space
    _content: tuple[Any, Any, Any]
    """(terms, metadata, supports), a deferred sum (left, right, None) or (product, None, None)."""

    def __init__(
        self,
        space: Space = SCALARS,
        words: Terms | None = None,
        metadata: OperatorMetadata = EMPTY_METADATA,
        supports: Supports = NO_SUPPORTS,
    ) -> None:
        words = words or {}
        if metadata.needs_simplification:
            if is_required := requires_simplification(terms.list_keys(words)):
                words = terms.map_coefficients(words, simplify_coefficient)
                is_required = requires_simplification(terms.list_keys(words))
            metadata = replace(metadata, needs_simplification=is_required)
        _set_attribute(self, "space", space)
        _set_attribute(self, "_content", (words, metadata, supports))

    def _set_content(self, space: Space, content: tuple[Any, Any, Any]) -> None:
        _set_attribute(self, "space", space)
        _set_attribute(self, "_content", content)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("operators are immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.space, *self._get_content())

    @classmethod
    def from_value(cls, value: Any) -> Self:
        """Return an operator unchanged, or a scalar as a multiple of the identity."""
        if isinstance(value, cls):
            return value
        if not from_sympy.is_scalar(value):
            hint = " Read text with symfloq.parse." if isinstance(value, str) else ""
            hint = " Pass its .hamiltonian." if hasattr(type(value), "hamiltonian") else hint
            if type(value).__name__ == "NumberOperator":  # The algebra cannot import the expansion.
                hint = " Project it on some boson levels with symfloq.restrict_operator."
            raise InputError(f"expected an operator; got the type {type(value).__name__}.{hint}")
        return cls._from_scalar_value(value)

    @classmethod
    def _from_scalar_value(cls, value: Any) -> Self:
        scalar, metadata = OperatorMetadata.read_scalar(value)
        return cls(SCALARS, {(): scalar} if scalar else {}, metadata)

    @property
    def words(self) -> Terms:
        """The coefficient of each word, in the internal form. It must not be mutated."""
        return self._get_content()[0]

    @property
    def metadata(self) -> OperatorMetadata:
        """The symbols and sites of the operators that this one was built from."""
        return self._get_content()[1]

    @property
    def supports(self) -> Supports:
        """The products that an open lattice translates whole, by the sites of each."""
        return self._get_content()[2]

    @property
    def factors(self) -> tuple[Self, ...]:
        """The factors of a product that is not yet multiplied out, or else the operator alone."""
        product = self._content[0]
        return product.factors if isinstance(product, _DeferredProduct) else (self,)

    @cached_property
    def _support_sites(self) -> Support:
        words, _, products = self._get_content()
        return supports.get_sites(terms.summarize_words(words), products)

    @cached_property
    def _keys(self) -> dict[TermKey, None]:
        return dict.fromkeys(terms.list_keys(self.words))

    @cached_property
    def time_basis_functions(self) -> tuple[TimeBasisFunction, ...]:
        """The distinct functions t^k cos ωt and t^k sin ωt in the coefficients."""
        return tuple({function: None for function, _ in self._keys})

    @cached_property
    def indeterminates(self) -> frozenset[Indeterminate]:
        """The indeterminates of the coefficients and of the frequencies."""
        return frozenset(scalars.collect_indeterminates(self._keys))

    def create_sympy_converter(self) -> Callable[[Scalar], sympy.Expr]:
        """Return a function that converts coefficients to expressions in the user's symbols."""
        write = SympyConverter(self.metadata.symbols, self.metadata.digits)
        if any(isinstance(entry, sympy.re) for entry in self.metadata.symbols.values()):
            return lambda scalar: join_complex_parts(write(scalar))
        return write

    def get_basis_terms(self) -> Terms:
        """Return the coefficients in display order, by normal-ordered word or by commutator."""
        words = self.words
        if self.metadata.has_particles:
            words = to_normal_order(self.space, words)
        words = self.space.convert_to_basis(words)
        if words is not self.words:
            words = type(self)(self.space, words, self.metadata).words
        return {word: words[word] for word in sorted(sorted(words), key=len)}

    def expand_basis_element(self, label: Word) -> Terms:
        """Return the words of the element that `get_basis_terms` lists under `label`."""
        words = self.space.expand_basis_element(label)
        return from_normal_order(self.space, words) if self.metadata.has_particles else words

    def truncate_bosons(self, boson_levels: Any) -> Self:
        """Return the same operator, with the number of Fock states that its matrices keep.

        Args:
            boson_levels: One integer for all bosons, or a mapping from sites to integers. In an
                infinite sum the sites are those of the first cell. None changes nothing.

        Raises:
            InputError: If a count is below 2, or the mapping has a site that is not a boson.
        """
        if boson_levels is None:
            return self
        metadata = self.metadata.truncate_bosons(boson_levels, self.space.dimension)
        return type(self)(self.space, self.words, metadata, self.supports)

    @property
    def is_scalar(self) -> bool:
        """Whether this is a multiple of the identity."""
        words = self._get_content()[0]
        return not words or (len(words) == 1 and () in words and not self.space.is_infinite)

    @property
    def is_infinite(self) -> bool:
        """Whether this is a sum over an infinite lattice."""
        return self.space.is_infinite

    @property
    def _is_deferred_sum(self) -> bool:
        return isinstance(self._content[0], LinearCombination)

    def _get_content(self) -> tuple[Terms, OperatorMetadata, Supports]:
        if (content := self._content)[2] is not None:
            return content
        if isinstance(content[0], _DeferredProduct):
            self._set_content(
                self.space, reduce(LinearCombination._multiply, content[0].factors)._content
            )
        else:
            parts, head = [], self
            while isinstance((content := head._content)[0], LinearCombination):
                head = content[0]
                parts.append(content[1])
            self._set_content(self.space, self.sum_operators([head, *reversed(parts)])._content)
        return self._content

    align_operators = staticmethod(alignment.align_operators)

    @classmethod
    @terms.disable_gc
    def sum_operators(cls, operators: Iterable[LinearCombination]) -> Self:
        """Return the sum of `operators`."""
        operators = list(operators)
        space, parts, metadata = cls.align_operators(operators)
        words = terms.add_terms(parts)
        if not (recorded := [operator for operator in operators if operator._content[2]]):
            return cls(space, words, metadata)
        pairs = [
            p
            for operator in recorded
            for p in supports.embed_supports(operator.supports, operator.space, space)
        ]
        if len(pairs) == len(parts) and all(
            support == pairs[0][0] and part is part_words
            for (support, part), part_words in zip(pairs, parts, strict=True)
        ):
            pairs = [(pairs[0][0], words)]  # as in A*B + B*A, which is then added only once
        return cls(space, words, metadata, supports.collect_supports(pairs))

    def _map_terms[T](
        self, function: Callable[[Terms, T], Terms], argument: T, metadata: OperatorMetadata
    ) -> Self:
        """The operator after a linear `function` that keeps the sites of each word."""
        words, _, products = self._get_content()
        image = function(words, argument)
        if products:
            products = supports.transform_supports(
                products, lambda part: function(part, argument), words, image
            )
        return type(self)(self.space, image, metadata, products)

    @terms.disable_gc
    def map_coefficients(
        self, function: Callable[[Scalar], Scalar], *extra_metadata: OperatorMetadata
    ) -> Self:
        """Return the operator with `function` applied to each coefficient."""
        metadata = OperatorMetadata.merge([self.metadata, *extra_metadata]).unsimplified
        return self._map_terms(terms.map_coefficients, function, metadata)

    def _convert_operand(self, other: Any) -> Self | None:
        if isinstance(other, type(self)):
            return other
        if isinstance(other, (np.ndarray, np.bool)) and not other.ndim:
            other = int(other) if other.dtype == bool else other.ravel()[0]
        return self._from_scalar_value(other) if from_sympy.is_scalar(other) else None

    def __add__(self, other: Any) -> Self:
        if type(other) is not type(self) and (other := self._convert_operand(other)) is None:
            return NotImplemented
        longer, shorter = (other, self) if other._is_deferred_sum else (self, other)
        if longer._is_deferred_sum or len(longer.words) > _MAX_EAGER_SUM_WORDS:
            shorter._get_content()
            if longer.space.join(shorter.space) is longer.space:
                deferred = object.__new__(type(self))
                deferred._set_content(longer.space, (longer, shorter, None))
                return deferred
        return self.sum_operators([self, other])

    __radd__ = __add__

    def __neg__(self) -> Self:
        negative = object.__new__(type(self))
        words, metadata, products = self._get_content()
        image = terms.scale_terms(words, -1)
        if products:
            products = supports.transform_supports(
                products, partial(terms.scale_terms, factor=-1), words, image
            )
        negative._set_content(self.space, (image, metadata, products))
        return negative

    def __pos__(self) -> Self:
        return self

    def __sub__(self, other: Any) -> Self:
        return NotImplemented if (other := self._convert_operand(other)) is None else self + -other

    def __rsub__(self, other: Any) -> Self:
        return (-self).__add__(other)

    def __mul__(self, other: Any) -> Self:
        if type(other) is not type(self) and (other := self._convert_operand(other)) is None:
            return NotImplemented
        left, metadata, products = self._content
        right, other_metadata, other_products = other._content
        if products is None or other_products is None or len(left) * len(right) != 1:
            if (
                products is not None
                and other_products is not None
                and (
                    len(left) * len(right) <= _MAX_EAGER_PRODUCT_SIZE
                    and () not in left
                    and () not in right
                )
            ):
                return self._multiply(other)
            deferred = self._defer_product(other)
            return self._multiply(other) if deferred is None else deferred
        space = self.space
        is_pauli = (
            space is other.space
            and not metadata.site_algebras
            and (other_metadata is EMPTY_METADATA or metadata.includes(other_metadata))
        )
        if is_pauli and not (metadata.digits or products or other_products or space.is_infinite):
            ((first, scalar),), ((second, factor),) = left.items(), right.items()
            if first and second and first[-1][0] < second[0][0]:  # as in J*X(0)*X(1)
                product = scalars.multiply(scalar, factor)
                return type(self)(space, {first + second: product} if product else {}, metadata)
        if () in left and () in right and (deferred := self._defer_product(other)) is not None:
            return deferred
        return self._multiply(other)

    def _to_deferred_product(self) -> _DeferredProduct:
        if isinstance(product := self._content[0], _DeferredProduct):
            return product
        return _DeferredProduct((self,), sizes.measure_factor(self.space, self.words))

    def _defer_product(self, other: Self) -> Self | None:
        """The product, not yet multiplied out, if it is long and its size is known."""
        if _DeferredProduct not in (type(self._content[0]), type(other._content[0])):
            counts = _count_terms(self.words), _count_terms(other.words)
            if min(counts) < 2 or counts[0] * counts[1] <= _MAX_EAGER_PRODUCT_SIZE:
                return None
        space = self.space.join(other.space)
        if space is None or space.is_infinite:
            return None
        left, right = self._to_deferred_product(), other._to_deferred_product()
        size = left.factor_size.size * right.factor_size.size
        if left.factor_size.variables & right.factor_size.variables:
            return None
        scalars.check_pair_count(size)
        require_memory(size * terms.BYTES_PER_TERM, "this product")
        factor_size = sizes.FactorSize(
            size, left.factor_size.variables | right.factor_size.variables
        )
        deferred = object.__new__(type(self))
        deferred._set_content(
            space, (_DeferredProduct(left.factors + right.factors, factor_size), None, None)
        )
        return deferred

    def _multiply(self, other: Self) -> Self:
        (left, metadata, _), (right, other_metadata, _) = self._get_content(), other._get_content()
        if len(left) > 1 or len(right) > 1:
            sizes.check_product(left, right)
        space = self.space
        if space is not other.space or space is SCALARS or space.is_infinite:
            for factor, scaled in ((other, self), (self, other)):
                if factor.space is SCALARS or (scaled.space.is_infinite and factor.is_scalar):
                    merged = OperatorMetadata.merge([metadata, other_metadata])
                    scalar = factor._content[0].get((), {})
                    return scaled._map_terms(terms.multiply_by_scalar, scalar, merged)
            if space.is_infinite or other.space.is_infinite:
                (space if space.is_infinite else other.space).multiply_words((), ())  # raises
        if space is not other.space or not metadata.includes(other_metadata):
            space, (left, right), metadata = self.align_operators([self, other])
        words = terms.multiply_terms(space, left, right)
        return type(self)(space, words, metadata, self._record_product(other, space, words))

    def _record_product(self, other: Self, space: Space, words: Terms) -> Supports:
        """The supports of `words`, which are the product or the bracket of the two operators."""
        if space.is_infinite or not space.has_sites:
            return NO_SUPPORTS
        left = self._support_sites if self.space is space else Support()
        right = other._support_sites if other.space is space else Support()
        if left and right:
            is_pauli = not (self._content[1].site_algebras or other._content[1].site_algebras)
            return supports.record_product(words, left | right, is_pauli)
        scaled, factor = (self, other) if left else (other, self)
        scale = partial(terms.multiply_by_scalar, factor=factor.words.get((), {}))
        parts = supports.embed_supports(scaled.supports, scaled.space, space)
        return supports.transform_supports(dict(parts), scale, scaled.words, words)

    def __rmul__(self, other: Any) -> Self:
        return NotImplemented if (other := self._convert_operand(other)) is None else other * self

    __matmul__ = __mul__
    __rmatmul__ = __rmul__

    def __truediv__(self, other: Any) -> Self:
        if (other := self._convert_operand(other)) is None:
            return NotImplemented
        if not other.is_scalar:
            raise InputError("cannot divide by an operator.")
        inverse = from_sympy.invert_scalar(other.words.get((), {}))
        return self * type(self)(other.space, {(): inverse}, other.metadata.unsimplified)

    def __rtruediv__(self, other: Any) -> Self:
        return NotImplemented if (other := self._convert_operand(other)) is None else other / self

    def __pow__(self, exponent: Any) -> Self:
        if not isinstance(exponent, Integral) or exponent < 0:
            raise InputError(f"an operator's power must be 0, 1, 2, ...; got {exponent}.")
        if exponent == 1:
            return self
        if not exponent:
            identity = self.from_value(1) + 0 * self
            is_local = identity.space.has_sites and not identity.space.is_infinite
            sites = self._support_sites if is_local else Support()
            products = supports.record_product(identity.words, sites)
            return type(self)(identity.space, identity.words, identity.metadata, products)
        if int(exponent) > 3:
            sizes.check_power(self.space, self.words, int(exponent))
        half = self ** (int(exponent) // 2)
        return half * half * self if exponent % 2 else half * half

    def compute_bracket(self, other: Any, factor: Scalar | None = None) -> Self:
        """Return factor·i[self, other]. An infinite sum and a finite operator give a finite one."""
        other = self.from_value(other)
        if self.is_scalar or other.is_scalar:
            return 0 * self + 0 * other
        left, right = self, other
        if self.space.is_infinite != other.space.is_infinite:
            left, right = self._restrict_to_overlap(other), other._restrict_to_overlap(self)
        space, (first, metadata, _), (second, other_metadata, _) = (
            left.space,
            left._content,
            right._content,
        )
        if space is not right.space or not metadata.includes(other_metadata):
            space, (first, second), metadata = self.align_operators([left, right])
        sizes.check_bracket(space, first, second)
        if factor is not None and len(first) < len(second):
            first = terms.multiply_by_scalar(first, factor)
        elif factor is not None:
            second = terms.multiply_by_scalar(second, factor)
        words = terms.compute_bracket(space, first, second)
        return type(self)(space, words, metadata, left._record_product(right, space, words))

    def _restrict_to_overlap(self, other: Self) -> Self:
        """Return the summands of an infinite sum that overlap the finite operator `other`."""
        if other.space is not self.space.local_space:
            return self
        return type(self)(other.space, *alignment.find_overlapping_summands(self, other))

    def dagger(self) -> Self:
        """Return the adjoint, with every parameter taken as real unless declared complex."""
        if not self.space.has_sites:
            words = terms.map_coefficients(self.words, from_sympy.conjugate)
            words = {self.space.get_adjoint(word): scalar for word, scalar in words.items()}
            return type(self)(self.space, words, self.metadata)
        parts = (part for part in self.supports.values() if part is not self.words)
        keys = {key for part in parts for scalar in part.values() for key in scalar}
        if all(
            factor.is_real
            for factor in chain(self.indeterminates, scalars.collect_indeterminates(keys))
        ):
            return self
        return self._map_terms(terms.map_coefficients, from_sympy.conjugate, self.metadata)

    @property
    def is_hermitian(self) -> bool:
        """Whether the operator equals its adjoint for all real values of its parameters."""
        return (adjoint := self.dagger()) is self or adjoint == self

    def __bool__(self) -> bool:
        return bool(self.words)

    def __eq__(self, other: object) -> bool:
        try:
            if (operand := self._convert_operand(other)) is None:
                return NotImplemented
            _, (left, right), metadata = self.align_operators([self, operand])
        except InputError:
            return False
        return left == right or (metadata.needs_simplification and not self - operand)

    def __hash__(self) -> int:
        """Equal operators may be written with other coefficients or cells, but not other words."""
        if self.is_scalar:
            scalar = self.words.get((), {})
            weight = scalar.get(CONSTANT, 0) if scalar.keys() <= {CONSTANT} else 0
            return hash(Fraction(int(weight.numerator), int(weight.denominator)))
        return self.space.hash_words(self.words)


def _count_terms(words: Terms) -> int:
    """The words of an operator, or the monomials of a scalar."""
    return len(words[()]) if len(words) == 1 and () in words else len(words)
