"""The calls in an operator's text: functions, operators on sites, and sums over a lattice."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import sympy

from symfloq.algebra import constructors, index_sums
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.exponential import exp
from symfloq.algebra.lattices import Chain, CompleteGraph, Lattice, Square
from symfloq.algebra.operator import Operator
from symfloq.algebra.parsing.derived_operators import (
    DERIVED_OPERATORS,
    VECTOR_COMPONENTS,
    Vector,
    compute_cross_product,
    compute_dot_product,
)
from symfloq.algebra.parsing.tokens import TokenCursor
from symfloq.algebra.parsing.typos import PARTICLE_HINT, PARTICLE_NAME
from symfloq.algebra.particles import Boson, Fermion, Transition
from symfloq.algebra.sites.couplings import SIGN
from symfloq.algebra.text.reserved_names import (
    FUNCTIONS,
    SPECIAL_FORMS,
    SPIN_OPERATORS,
    is_plain_name,
)
from symfloq.errors import InputError, TooLargeError, suggest_close_match

MAX_EXPONENT = 1000

_ANGLE_FUNCTIONS = ("sin", "cos", "tan", "exp")
PARTICLE_OPERATORS: dict[str, tuple[Callable[..., Operator], tuple[str, ...]]] = {
    **dict.fromkeys(("Boson", "b", "bdag"), (Boson, ())),
    **dict.fromkeys(("Fermion", "c", "cdag"), (Fermion, ("flavor",))),
    "Transition": (Transition, ("ket", "bra", "levels", "spin")),
    **DERIVED_OPERATORS,
}
"""The constructor and the keywords of each name. Without a call, these names are parameters."""
_INDEXED_SUMS = ("sum_sites", "sum_bonds")


def require_scalar(value: Operator) -> sympy.Expr:
    if not value.is_scalar:
        raise InputError(f"expected a number or a parameter here, not the operator {value!r}.")
    return value.coefficient(1)


def _apply_function(function: Any, arguments: list[sympy.Expr]) -> Operator:
    is_bessel = function.__name__.startswith("bessel")
    for argument in arguments:
        has_implicit_power = is_bessel or argument.has(sympy.log, sympy.exp, sympy.E)
        if has_implicit_power and any(
            abs(n) > MAX_EXPONENT for n in argument.atoms(sympy.Rational)
        ):
            raise TooLargeError(f"this argument is past the limit of {MAX_EXPONENT}.")
    try:
        return Operator.from_value(function(*arguments))
    except (ValueError, TypeError) as error:
        raise InputError(str(error)) from None


def _name_components(prefix: str, vector: tuple[Any, ...]) -> dict[str, Any]:
    """Name the components as in dx, dy and dz. Those past the vector's dimension are 0."""
    return {f"{prefix}{axis}": value for axis, value in zip_longest("xyz", vector, fillvalue=0)}


class CallParser(TokenCursor, ABC):
    """The grammar of calls. A subclass parses the expressions in their arguments."""

    def __init__(self, text: str, lattice: Lattice | None) -> None:
        super().__init__(text)
        self.lattice, self.is_inside_sum = lattice, False
        self.parameters: dict[str, tuple[Scalar, Any]] = {}
        """The scalar and the symbols of each lexeme that is a parameter."""
        self.static_angles: set[str] = set()
        self.variables: dict[str, Any] = {}
        """Inside sum_sites and sum_bonds, the site (a tuple) or the number of each name."""
        self.indices: dict[str, tuple[int]] = {}
        """Inside sum(..., i<j), the site of each index. Only a site or a coupling can use one."""

    @abstractmethod
    def parse_sum(self) -> Operator:
        """Parse terms that are joined by + and -."""

    @abstractmethod
    def parse_signed(self) -> Operator:
        """Parse one factor, with its sign and its exponent."""

    def validate_sites(self, operator: Operator) -> Operator:
        """Refuse a site outside a finite lattice, unless it is summed over."""
        lattice = self.lattice
        if (
            lattice is not None
            and lattice.shape
            and not self.is_inside_sum
            and not operator.is_scalar
        ):
            lattice.require_sites(operator)
        return operator

    def parse_call(self, index: int) -> Operator:
        """The call whose name is the token at `index`."""
        (kind, name), self.error_index = self.get_token(index), index
        if kind == "quoted":
            if not name.isidentifier():
                raise InputError(f"{name!r} cannot name a function.")
            return Operator.from_value(
                sympy.Function(name)(*map(require_scalar, self.parse_arguments(index)[0]))
            )
        if name == "op":
            label = self.advance().text
            harmonic = require_scalar(self.parse_signed()) if self.accept(",") else None
            self.expect(")", index + 1)
            self.error_index = index
            return constructors.abstract(label, harmonic)
        if name == "sum":
            return self.parse_lattice_sum(index)
        if name == "dot":
            return compute_dot_product(*self.parse_vector_pair(index, allows_cross=True))
        if name in _INDEXED_SUMS:
            return self.parse_indexed_sum(name, index)
        if name in PARTICLE_OPERATORS or name in SPIN_OPERATORS:
            return self.parse_site_operator(name, index)
        if name not in FUNCTIONS and name not in ("herm", "dagger"):
            hint = suggest_close_match(
                name,
                [
                    *FUNCTIONS,
                    *SPIN_OPERATORS,
                    *SPECIAL_FORMS,
                    *_INDEXED_SUMS,
                    "Boson",
                    "Fermion",
                    "Transition",
                    "dagger",
                ],
            )
            hint = f" {PARTICLE_HINT}." if PARTICLE_NAME.fullmatch(f"{name}0") else hint
            raise InputError(f"{name} is no known function.{hint} A product is {name}*(...).")
        function, counts = FUNCTIONS.get(name, (None, (1,)))
        arguments, _ = self.parse_arguments(index)
        if len(arguments) not in counts:
            raise InputError(f"{name} takes {counts[0]} argument(s); got {len(arguments)}.")
        if function is None:
            adjoint = arguments[0].dagger()
            return adjoint if name == "dagger" else (arguments[0] + adjoint) / 2
        if name in _ANGLE_FUNCTIONS and TIME not in arguments[0].metadata.symbols:
            self.static_angles.update(arguments[0].metadata.symbols)
        if name == "exp" and not arguments[0].is_scalar:
            for _, coefficient in arguments[0].terms():
                _apply_function(function, [coefficient])  # checks the limit of exponents
            return exp(arguments[0])
        return _apply_function(function, list(map(require_scalar, arguments)))

    def parse_site_operator(self, name: str, name_index: int) -> Operator:
        """The call of the operator `name` on a site, after its opening parenthesis."""
        if name in PARTICLE_OPERATORS:
            return self.parse_particle(name, name_index)
        sites, options = self.parse_arguments(name_index, "spin" if name[0] == "S" else "")
        spin = {"spin": options[0]} if options else {}
        return self.validate_sites(getattr(constructors, name)(*map(require_scalar, sites), **spin))

    def parse_vector_pair(self, name_index: int, allows_cross: bool) -> tuple[Vector, Vector]:
        """The two arguments of dot or cross, after the opening parenthesis."""
        first = self.parse_vector(allows_cross)
        self.expect(",", name_index + 1)
        second = self.parse_vector(allows_cross)
        self.expect(")", name_index + 1)
        return first, second

    def parse_vector(self, allows_cross: bool) -> Vector:
        """A spin such as S(0) or Sc(0), or the cross product of two."""
        self.error_index = index = self.index
        name = self.advance().text
        if not (name in VECTOR_COMPONENTS or (name == "cross" and allows_cross)) or not self.accept(
            "("
        ):
            raise InputError(
                "expected a spin, as in dot(S(0), S(1)) or dot(S(0), cross(S(1), S(2)))."
            )
        if name == "cross":
            return compute_cross_product(*self.parse_vector_pair(index, allows_cross=False))
        components = []
        for component in VECTOR_COMPONENTS[name]:
            self.index = index + 2
            components.append(self.parse_site_operator(component, index))
        return components

    def parse_particle(self, name: str, name_index: int) -> Operator:
        """The call of a boson's, fermion's or qudit's operator, after its opening parenthesis."""
        constructor, keywords = PARTICLE_OPERATORS[name]
        site: list[Any] = []
        options: dict[str, Any] = {}
        while not site or self.accept(","):
            if self.next_token.kind == "name" and self.next_token.text in keywords:
                keyword = self.advance().text
                self.expect("=", name_index + 1)
                is_name = keyword == "flavor"
                options[keyword] = (
                    self.advance().text if is_name else require_scalar(self.parse_sum())
                )
            else:
                site += map(require_scalar, self.parse_argument(name_index))
        self.expect(")", name_index + 1)
        self.error_index = name_index
        if not all(coordinate.is_Integer for coordinate in site):
            hint = " A flavor is written flavor=up." * ("flavor" in keywords)
            raise InputError(f"{name}(...) takes a site. A product is {name}*(...).{hint}")
        operator = self.validate_sites(constructor(*site, **options))
        return operator.dagger() if name.endswith("dag") else operator

    def parse_coupling(self, name_index: int) -> Operator:
        """An indexed symbol such as J[0, 1] or J[i, j], after its opening bracket."""
        indices = self.parse_argument(name_index)
        while self.accept(","):
            indices += self.parse_argument(name_index)
        self.expect("]", name_index + 1)
        self.error_index, (kind, name) = name_index, self.get_token(name_index)
        is_reserved = kind == "name" and name != SIGN and not is_plain_name(name)
        if is_reserved or not all(i.is_scalar and i.coefficient(1).is_Integer for i in indices):
            raise InputError(
                f"{name}[...] must be a coupling with sites as indices, such as J[0, 1]. A product "
                f"is {name}*[...], and an operator's site is in parentheses."
            )
        return Operator.from_value(sympy.IndexedBase(name)[*map(require_scalar, indices)])

    def parse_argument(self, name_index: int) -> list[Operator]:
        """One argument of a call or, for an operator on a site variable, its coordinates."""
        name, lexeme = self.get_token(name_index).text, self.lexemes[self.index]
        takes_sites = (
            name in SPIN_OPERATORS
            or name in PARTICLE_OPERATORS
            or name in VECTOR_COMPONENTS
            or self.lexemes[name_index + 1] == "["
        )
        is_site_name = lexeme in ("i", "j") or lexeme in self.indices
        if takes_sites and is_site_name and self.lexemes[self.index + 1] in (",", ")", "]"):
            self.error_index, sites = self.index, self.indices or self.variables
            if lexeme not in sites:
                raise InputError(
                    f"{lexeme} is not a site here. The site i is defined inside sum_sites(...), "
                    "and i and j inside sum_bonds(...)."
                )
            self.advance()
            return list(map(Operator.from_value, sites[lexeme]))
        return [self.parse_sum()]

    def parse_arguments(
        self, name_index: int, keyword: str = ""
    ) -> tuple[list[Operator], list[Any]]:
        """The arguments up to the closing parenthesis, and the value or values of `keyword`."""
        opening_index, arguments = self.index - 1, self.parse_argument(name_index)
        options: list[Operator] = []
        while not options and self.accept(","):
            if keyword and self.next_token == ("name", keyword):
                self.advance()
                self.expect("=", opening_index)
                is_tuple = keyword == "cell" and self.accept("(")
                options = self.parse_arguments(name_index)[0] if is_tuple else [self.parse_sum()]
            else:
                arguments += self.parse_argument(name_index)
        self.expect(")", opening_index)
        self.error_index = name_index
        return arguments, list(map(require_scalar, options))

    def parse_indexed_sum(self, name: str, name_index: int) -> Operator:
        """The call of sum_sites or sum_bonds. Its term is parsed once for each site or bond."""
        if self.variables or self.is_inside_sum:
            raise InputError(f"{name}(...) cannot stand inside another sum.")
        lattice, start, end = self.lattice or Chain(), self.index, self.find_argument_end()
        self.index, order = end, 1
        if name == "sum_bonds" and not self.is_decimal_comma(end) and self.accept(","):
            if self.advance() != ("name", "neighbor_order") or not self.accept("="):
                raise InputError("sum_bonds takes one term, and perhaps neighbor_order=2.")
            order = require_scalar(self.parse_sum())
        self.expect(")", name_index + 1)
        following, parameters = self.index, self.parameters

        def parse_term(**variables: Any) -> Operator:
            site = variables["i"]
            position = _name_components("r", lattice.get_position(site))
            self.variables = variables | position | {"sublattice": lattice.get_sublattice(site)}
            self.index = start
            term = self.parse_sum()
            if self.index != end:
                raise self.create_syntax_error()
            self.error_index = name_index
            return term

        self.error_index, self.parameters = name_index, {}  # A variable may hide a parameter.
        if name == "sum_sites":
            total = lattice.sum_sites(lambda i: parse_term(i=i))
        elif isinstance(lattice, CompleteGraph) and not lattice.shape:
            total = lattice.sum_bonds(lambda i, j: parse_term(i=i, j=j), order)
        else:
            total = lattice.sum_bonds(
                lambda i, j, d: parse_term(i=i, j=j, **_name_components("d", d)), order
            )
        if not self.variables:
            raise InputError(f"{lattice!r} has no bonds with neighbor_order={order}.")
        self.index, self.parameters, self.variables = following, parameters, {}
        return total

    def parse_index_sum(self, name_index: int, end: int) -> Operator:
        """The call sum(term, i<j) or sum(term, i!=j), whose term ends at the token `end`."""
        start, self.index = self.index, end + 1
        names, relations = [self.advance()], set()
        while relation := self.accept("<", "!="):
            names.append(self.advance())
            relations.add(relation)
        self.expect(")", name_index + 1)
        indices = {name: (site,) for site, (kind, name) in enumerate(names) if kind == "name"}
        if len(indices) < len(names) or len(relations) > 1 or self.is_inside_sum:
            self.error_index = end + 1
            raise InputError(
                "a sum takes distinct indices, as in i<j<k or i!=j!=k, and no inner sum."
            )
        following, self.index, self.indices, self.is_inside_sum = self.index, start, indices, True
        summand = self.parse_sum()
        if self.index != end:
            raise self.create_syntax_error()
        self.index, self.indices, self.is_inside_sum = following, {}, False
        self.error_index = name_index
        sum_over = index_sums.sum_distinct if "!=" in relations else index_sums.sum_ascending
        return sum_over(summand, range(len(names))).on(self.lattice or CompleteGraph())

    def parse_lattice_sum(self, name_index: int) -> Operator:
        if self.variables or self.indices:
            raise InputError("sum(...) cannot stand inside another sum.")
        if self.lexemes[end := self.find_argument_end()] == ",":
            kind, name = self.get_token(end + 1)
            if kind == "name" and name != "cell" and self.lexemes[end + 2] in ("<", "!=", "≠", ")"):
                return self.parse_index_sum(name_index, end)
        outer, self.is_inside_sum = self.is_inside_sum, True
        arguments, cell = self.parse_arguments(name_index, "cell")
        self.is_inside_sum = outer
        if len(arguments) != 1 or len(cell) > 2:
            raise InputError("sum takes one term and perhaps a cell, as in sum(Z0 - Z1, cell=2).")
        is_planar = len(cell) == 2 or arguments[0].space.dimension == 2
        lattice = self.lattice or (Square() if is_planar else Chain())
        return (lattice.replace_cell(cell) if cell else lattice).sum(arguments[0])
