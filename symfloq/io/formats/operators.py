"""The formats of operators, scalars, sequences and registers."""

from math import prod
from typing import Any

import sympy

from symfloq.algebra import Operator, Register
from symfloq.algebra.lattices import LATTICE_TYPES, Lattice
from symfloq.algebra.parsing.serialization import decode_operator, encode_operator
from symfloq.algebra.sites import QUBIT
from symfloq.drives.sequences import Pulse, PulseStep, Sequence, Step
from symfloq.io.codec import (
    Document,
    converter,
    register_codec,
    register_dataclass,
)

FORMATS: dict[type, str] = {Operator: "operator", Sequence: "sequence"}
FORMATS |= {cls: f"{name} lattice" for name, cls in LATTICE_TYPES.items()}


def _register_union(union: Any, types_by_key: dict[str, type], default: type) -> None:
    """An entry is of the type of the first key that it has."""

    def decode(entry: Document, _: object) -> Any:
        types = (cls for key, cls in types_by_key.items() if key in entry)
        return converter.structure(entry, next(types, default))

    converter.register_structure_hook(union, decode)


converter.register_unstructure_hook(Operator, encode_operator)
converter.register_structure_hook(Operator, lambda entry, _: decode_operator(entry))
converter.register_unstructure_hook(sympy.Expr, encode_operator)
converter.register_structure_hook(
    sympy.Expr, lambda entry, _: decode_operator(entry).coefficient(1)
)
converter.register_unstructure_hook_func(
    lambda cls: cls in LATTICE_TYPES.values(), lambda lattice: {"arguments": lattice.arguments}
)
converter.register_structure_hook(Lattice, lambda entry, cls: cls(**entry["arguments"]))
register_dataclass(Step, "operator", "duration")
register_dataclass(PulseStep, "operator", "duration", "ideal")
register_dataclass(Pulse, "pulse", "ideal")
register_dataclass(Sequence, "steps")
_register_union(Step | Pulse, {"pulse": Pulse, "ideal": PulseStep}, Step)
_register_union(Operator | Sequence, {"steps": Sequence}, Operator)


def _encode_register(register: Register) -> Document:
    document: Document = {"shape": register.shape, "dims": register.dims}
    if (metadata := register.metadata).has_particles:
        qubits = {register.get_site(k) for k, a in enumerate(register.algebras) if a == QUBIT}
        document["site_kinds"] = Operator(register.space, {}, metadata.declare_sites(qubits))
    return document


@register_codec(_encode_register)
def _decode_register(
    shape: tuple[int, ...], dims: tuple[int, ...], site_kinds: Operator | None = None
) -> Register:
    """`site_kinds` is a zero operator whose metadata has the algebras. Spins need none."""
    if min(dims, default=2) < 2 or prod(shape) != len(dims):
        raise ValueError(f"its shape {shape} does not match its dims {dims}")
    register = Register(shape, dims)
    if site_kinds is None:
        return register
    sites = map(register.get_site, range(len(dims)))
    algebras = tuple(map(site_kinds.metadata.get_site_algebra, sites))
    if tuple(algebra.dimension for algebra in algebras) != dims:
        raise ValueError(f"its site_kinds do not match its dims {dims}")
    return Register(shape, dims, algebras)
