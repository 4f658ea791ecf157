"""The sites of a user's matrix, from the keywords `spins`, `sites` and `boson_levels`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from symfloq.algebra.constructors import Sz
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.operator import Operator
from symfloq.algebra.parsing.parser import parse
from symfloq.algebra.particles import Boson
from symfloq.algebra.register import Register
from symfloq.algebra.sites import BosonMode, Spin
from symfloq.algebra.spaces.words import decode_site
from symfloq.arguments import validate_integer
from symfloq.errors import InputError, TooLargeError

MAX_SPIN_STATES = 10
"""Past spin 9/2, powers of the spin are too alike to be told apart in double precision."""
MAX_SITE_STATES = 64
"""Of any other site. The coefficient of b†^63 b^63 that matches an entry of 1 is about 1e-87."""

_SITES_EXAMPLE = "sites=[Boson(0), X(1), Fermion(2)]"


def resolve_register(
    size: int, spins: Any = None, sites: Any = None, boson_levels: Any = None
) -> Register:
    """Return the register of a matrix with `size` rows. The keywords are those of `project`.

    Raises:
        InputError: If the keywords are invalid, or describe another number of states.
        TooLargeError: If a site has too many states.
    """
    if spins is not None and (sites is not None or boson_levels is not None):
        raise InputError(
            "spins cannot be combined with sites or boson_levels. Name every site in sites, as in "
            "sites=[Sz(0, spin=1), Boson(1)]."
        )
    if isinstance(sites, Register):
        register = sites
    elif sites is not None:
        register = _create_register(_read_site_operators(sites), boson_levels)
    elif boson_levels is not None:
        register = _create_boson_register(size, boson_levels)
    else:
        register = _create_spin_register(size, spins)
    if register.dimension != size:
        raise InputError(
            f"the sites have {register.dimension} states ({' × '.join(map(str, register.dims))}), "
            f"but the matrix has {size} rows. Name every site, as in {_SITES_EXAMPLE}."
        )
    for algebra, dim in zip(register.algebras, register.dims, strict=True):
        if isinstance(algebra, Spin) and dim > MAX_SPIN_STATES:
            raise TooLargeError(
                f"spin {(dim - 1) / 2:g} is past the limit of {MAX_SPIN_STATES - 1}/2."
            )
        if dim > MAX_SITE_STATES:
            raise TooLargeError(f"a site with {dim} states is past the limit of {MAX_SITE_STATES}.")
    return register


def _create_spin_register(size: int, spins: Any) -> Register:
    if spins is None:
        if size < 2 or size & (size - 1):
            raise InputError(
                f"a {size} by {size} matrix fits no number of spins 1/2: its size must be a "
                f"power of 2. Name other sites, as in spins=[1, 0.5] or {_SITES_EXAMPLE}."
            )
        site_count = size.bit_length() - 1
        return Register((site_count,), (2,) * site_count)
    spins = list(np.atleast_1d(np.asarray(spins, dtype=object)))
    register = Register.from_operators(*(Sz(site, spin=spin) for site, spin in enumerate(spins)))
    if register.dimension != size:
        raise InputError(
            f"the spins {', '.join(map(str, spins))} have {register.dimension} states, "
            f"but the matrix has {size} rows."
        )
    return register


def _create_boson_register(size: int, boson_levels: Any) -> Register:
    """Return a register of bosons only, with as many sites as `size` or `boson_levels` implies."""
    if isinstance(boson_levels, Mapping | list | tuple):
        site_count = len(boson_levels)
    else:
        levels = validate_integer("boson_levels", boson_levels, 2)
        site_count = max(1, round(math.log(max(size, 1), levels)))
    return _create_register(list(map(Boson, range(site_count))), boson_levels)


def _read_site_operators(sites: Any) -> list[Operator]:
    sites = sites.tolist() if isinstance(sites, np.ndarray) else getattr(sites, "operators", sites)
    entries = sites if isinstance(sites, list | tuple) else [sites]
    if not entries or not all(isinstance(entry, Operator | str) for entry in entries):
        raise InputError(
            "sites must be an operator on the sites of the matrix, or a list of operators, as in "
            f"{_SITES_EXAMPLE}; got {sites!r}."
        )
    return [parse(entry) if isinstance(entry, str) else entry for entry in entries]


def _create_register(operators: list[Operator], boson_levels: Any) -> Register:
    if isinstance(boson_levels, list | tuple):
        dimension = max((operator.space.dimension for operator in operators), default=1)
        algebras = OperatorMetadata.merge((a.metadata for a in operators), dimension).site_algebras
        bosons = sorted(site for site in algebras if isinstance(algebras[site], BosonMode))
        if len(bosons) != len(boson_levels):
            raise InputError(
                f"boson_levels has {len(boson_levels)} entries, but there are {len(bosons)} bosons."
            )
        keys = (decode_site(site, dimension) for site in bosons)
        boson_levels = dict(zip(keys, boson_levels, strict=True))
    return Register.from_operators(*operators, boson_levels=boson_levels)
