"""The settings of DMRG, and the choice of a solver."""

from dataclasses import dataclass
from importlib.util import find_spec
from numbers import Real
from typing import Any

from symfloq.arguments import validate_integer
from symfloq.errors import InputError
from symfloq.limits import require_memory


@dataclass(frozen=True)
class DMRG:
    """Settings for `solver=`; the name "dmrg" selects the defaults.

    Args:
        bond_dimension: The maximum number of Schmidt values on a bond.
        cutoff: The discarded weight below which the bond dimension is not increased.
        max_truncation: A larger discarded weight at any bond raises `ConvergenceError`.
        max_sweeps: The maximum number of sweeps at each intermediate bond dimension. For an
            infinite system, a sweep adds up to about 24 sites.
        seed: The random seed of the initial states.

    Raises:
        InputError: If a setting is outside its range.
    """

    bond_dimension: int = 128
    cutoff: float = 1e-13
    max_truncation: float = 1e-4
    max_sweeps: int = 40
    seed: int = 0

    def __post_init__(self) -> None:
        for name, minimum in (("bond_dimension", 1), ("max_sweeps", 2), ("seed", 0)):
            object.__setattr__(self, name, validate_integer(name, getattr(self, name), minimum))
        for name in ("cutoff", "max_truncation"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 < float(value) < 1:
                raise InputError(f"{name} is a weight between 0 and 1; got {value!r}.")
            object.__setattr__(self, name, float(value))

    def validate_dimensions(self, dims: tuple[int, ...]) -> None:
        """Raise unless a chain with site dimensions `dims` is long enough and fits in memory."""
        if len(dims) < 3:
            raise InputError(f'DMRG needs 3 spins or more; for {len(dims)} use solver="exact".')
        bond = min(self.bond_dimension, max(dims) ** min(len(dims) // 2, 64))
        self._require_memory(dims, bond)

    def validate_cell(self, dims: tuple[int, ...]) -> None:
        """Raise unless the unit cell of an infinite chain fits in memory."""
        self._require_memory(dims, self.bond_dimension)

    def _require_memory(self, dims: tuple[int, ...], bond: int) -> None:
        description = f"{len(dims)} spins at bond dimension {bond}"
        require_memory(
            16 * bond**2 * (len(dims) * (max(dims) + 10) + 30 * max(dims) ** 2), description
        )


def validate_solver(solver: Any) -> DMRG | None:
    """Return the DMRG settings that `solver` selects, or None for exact diagonalisation."""
    if not isinstance(solver, DMRG) and not (isinstance(solver, str) and solver == "dmrg"):
        if isinstance(solver, str) and solver == "exact":
            return None
        raise InputError(f'the solver must be "exact", "dmrg" or DMRG(...); got {solver!r}.')
    if find_spec("tenpy") is None:
        raise InputError('DMRG needs TeNPy. Install it with: pip install ".[dmrg]"')
    return solver if isinstance(solver, DMRG) else DMRG()
