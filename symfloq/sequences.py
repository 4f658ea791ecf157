"""Named pulse sequences of NMR and of dynamical decoupling.

Each function returns one period as a `Sequence`. A pulse of angle θ and phase φ is
exp(-iθ(Ix cos φ + Iy sin φ)), where Ix and Iy are summed over all spins of the Hamiltonian. The
nominal rotations are the ideal parts, so `expand` treats every error as a perturbation.
"""

from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

import numpy as np
import sympy
from sympy import pi

from symfloq.algebra import Operator, Sx, Sy, terms
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.sites import Spin
from symfloq.drives.sequences import Sequence, pulse, sequence, validate_constant
from symfloq.errors import InputError

__all__ = ["bb1", "c7", "cpmg", "hahn", "mrev8", "wahuha", "xy4", "xy8"]

_HALF = sympy.S.Half


class PulseOptions(TypedDict, total=False):
    """The keywords of every named sequence."""

    shape: Any
    """The envelope of a pulse of finite width, as for `pulse`."""
    amplitude_error: Any
    """Every angle is multiplied by 1 + amplitude_error."""
    phase_error: Any
    """The excess of the angle from the x to the y axis over π/2, or a list of one phase offset
    for each pulse."""
    controls: tuple[Operator, Operator]
    """The operators (Ix, Iy). By default they are summed over all spins of the Hamiltonian."""


def hahn(
    hamiltonian: Any, delay: Any, *, width: Any = 0, **options: Unpack[PulseOptions]
) -> Sequence:
    """Create the Hahn echo τ - π_x - τ.

    Args:
        hamiltonian: The internal Hamiltonian, finite or infinite. It also acts during the pulses.
        delay: The free evolution time τ, which excludes the pulses.
        width: The duration of each pulse, or 0 for instant pulses.
        **options: `shape`, `amplitude_error`, `phase_error` and `controls`: see `PulseOptions`.

    Returns:
        One period of the sequence.

    Raises:
        InputError: If the Hamiltonian has no spin, a time is negative, or an option is invalid.
    """
    return _build_train(hamiltonian, pi, [0], [1, 1], delay, width, options)


def cpmg(
    hamiltonian: Any, delay: Any, *, width: Any = 0, **options: Unpack[PulseOptions]
) -> Sequence:
    """Create the CPMG cycle τ/2 - π_y - τ - π_y - τ/2. The arguments are those of `hahn`."""
    return _build_train(hamiltonian, pi, [1, 1], [_HALF, 1, _HALF], delay, width, options)


def xy4(
    hamiltonian: Any, delay: Any, *, width: Any = 0, **options: Unpack[PulseOptions]
) -> Sequence:
    """Create XY4: π pulses x y x y, τ apart, with τ/2 at each end. See `hahn` for the arguments."""
    delays = [_HALF, 1, 1, 1, _HALF]
    return _build_train(hamiltonian, pi, [0, 1, 0, 1], delays, delay, width, options)


def xy8(
    hamiltonian: Any, delay: Any, *, width: Any = 0, **options: Unpack[PulseOptions]
) -> Sequence:
    """Create XY8: XY4 and then its mirror image y x y x. The arguments are those of `hahn`."""
    axes, delays = [0, 1, 0, 1, 1, 0, 1, 0], [_HALF, *[1] * 7, _HALF]
    return _build_train(hamiltonian, pi, axes, delays, delay, width, options)


def wahuha(
    hamiltonian: Any, delay: Any, *, width: Any = 0, **options: Unpack[PulseOptions]
) -> Sequence:
    """Create WAHUHA: τ x τ -y 2τ y τ -x τ, with π/2 pulses. The arguments are those of `hahn`."""
    return _build_train(hamiltonian, pi / 2, [0, 3, 1, 2], [1, 1, 2, 1, 1], delay, width, options)


def mrev8(
    hamiltonian: Any, delay: Any, *, width: Any = 0, **options: Unpack[PulseOptions]
) -> Sequence:
    """Create MREV-8: WAHUHA, and then the same with x and -x exchanged. See `hahn`."""
    axes, delays = [0, 3, 1, 2, 2, 3, 1, 0], [1, 1, 2, 1, 2, 1, 2, 1, 1]
    return _build_train(hamiltonian, pi / 2, axes, delays, delay, width, options)


def bb1(
    hamiltonian: Any,
    delay: Any = 0,
    *,
    angle: Any = pi,
    width: Any = 0,
    **options: Unpack[PulseOptions],
) -> Sequence:
    """Create the composite pulse BB1: τ/2 - π_φ 2π_3φ π_φ θ_x - τ/2, with cos φ = -θ/(4π).

    Args:
        hamiltonian: The internal Hamiltonian, finite or infinite. It also acts during the pulses.
        delay: The free evolution time τ.
        angle: The net rotation θ about x, a number with 0 < θ ≤ 4π.
        width: The duration of a rotation by π, or 0 for instant pulses. The amplitude is fixed.
        **options: As for `hahn`.

    Returns:
        One period of the sequence.

    Raises:
        InputError: If `angle` is out of range, `delay` and `width` are both 0, or as for `hahn`.
    """
    half_turns = _validate_scalar("angle", angle) / pi
    if not half_turns.is_comparable or not 0 < half_turns <= 4:
        raise InputError(f"angle must be a number with 0 < angle <= 4*pi; got {angle!r}.")
    if not half_turns.is_Rational:
        half_turns = sympy.nsimplify(float(half_turns), rational=True, tolerance=1e-14)
    phase, width = sympy.acos(-half_turns / 4), _validate_scalar("width", width)
    rotations = [(1, phase), (2, 3 * phase), (1, phase), (half_turns, 0)]
    pulses = [(pi * size, axis, width * size) for size, axis in rotations]
    end = _validate_scalar("delay", delay) / 2
    return _build_sequence(hamiltonian, pulses, [end, 0, 0, 0, end], options)


def c7(hamiltonian: Any, rotor_period: Any, **options: Unpack[PulseOptions]) -> Sequence:
    """Create C7: the elements 2π_φ 2π_(φ+π) with φ = 2πk/7, in two rotor periods, without delays.

    Args:
        hamiltonian: The internal Hamiltonian, with the sample's rotation as its dependence on t.
        rotor_period: The period of that rotation.
        **options: As for `hahn`.

    Returns:
        One period of the sequence, which is two rotor periods.

    Raises:
        InputError: As for `hahn`.
    """
    width = _validate_scalar("rotor_period", rotor_period) / 7
    pulses = [(2 * pi, 2 * pi * k / 7 + shift, width) for k in range(7) for shift in (0, pi)]
    return _build_sequence(hamiltonian, pulses, [0] * 15, options)


def _validate_scalar(name: str, value: Any) -> sympy.Expr:
    validate_constant(name, value)
    return from_sympy.to_exact(value)


def _build_train(
    hamiltonian: Any,
    angle: sympy.Expr,
    axes: Iterable[int],
    delay_factors: Iterable[Any],
    delay: Any,
    width: Any,
    options: PulseOptions,
) -> Sequence:
    """Build equal pulses about `axes`, which count quarter turns from x."""
    delay, width = _validate_scalar("delay", delay), _validate_scalar("width", width)
    pulses = [(angle, axis * pi / 2, width) for axis in axes]
    return _build_sequence(hamiltonian, pulses, [k * delay for k in delay_factors], options)


def _build_sequence(
    hamiltonian: Any, pulses: list[tuple[Any, Any, Any]], delays: list[Any], options: PulseOptions
) -> Sequence:
    """Interleave `delays` with `pulses`, which are triples (angle, phase, duration)."""
    if unknown := options.keys() - PulseOptions.__optional_keys__:
        names = ", ".join(sorted(PulseOptions.__optional_keys__))
        raise InputError(f"unknown option {min(unknown)!r}. The pulse options are {names}.")
    hamiltonian = Operator.from_value(hamiltonian)
    x, y = _resolve_controls(hamiltonian, options.get("controls"))
    gain = 1 + _validate_scalar("amplitude_error", options.get("amplitude_error", 0))
    offsets, skewed_y = options.get("phase_error", 0), y
    if not isinstance(offsets, list | tuple | np.ndarray):
        skewed_y = _combine_axes(y, -x, _validate_scalar("phase_error", offsets))
        offsets = [0] * len(pulses)
    elif len(offsets) != len(pulses):
        raise InputError(f"phase_error has {len(offsets)} entries for {len(pulses)} pulses.")
    entries: list[Any] = [(hamiltonian, delays[0])] if delays[0] else []
    for (angle, phase, duration), offset, delay in zip(pulses, offsets, delays[1:], strict=True):
        axis = _combine_axes(x, skewed_y, phase + _validate_scalar("phase_error", offset))
        entries.append(
            pulse(
                gain * angle * axis,
                angle * _combine_axes(x, y, phase),
                duration=duration,
                shape=options.get("shape", "rectangular"),
                background=hamiltonian,
            )
        )
        entries += [(hamiltonian, delay)] if delay else []
    return sequence(entries)


def _combine_axes(x: Operator, y: Operator, phase: sympy.Expr) -> Operator:
    return sympy.cos(phase) * x + sympy.sin(phase) * y


def _resolve_controls(hamiltonian: Operator, controls: Any) -> list[Operator]:
    """Return `controls`, validated, or else the total Sx and Sy in the Hamiltonian's space."""
    if controls is not None:
        is_pair = isinstance(controls, tuple | list) and len(controls) == 2
        if not is_pair or not all(isinstance(axis, Operator) for axis in controls):
            raise InputError(f"controls must be a pair of operators (Ix, Iy); got {controls!r}.")
        return list(controls)
    space, metadata = hamiltonian.space, hamiltonian.metadata
    words = terms.summarize_words(hamiltonian.words) if space.has_sites else ()
    sites = {
        space.map_to_unit_cell(site)
        for word in words
        for site, _ in word
        if site >= 0 or not space.has_couplings(word)
    }
    algebras = {
        site: metadata.get_site_algebra(site)
        for site in sorted(sites.union(metadata.sites, metadata.site_algebras))
    }
    spins = {site: a.twice_spin / 2 for site, a in algebras.items() if isinstance(a, Spin)}
    if not spins:
        raise InputError(
            "the Hamiltonian acts on no spin, so the pulses have no target. Give the operators "
            "that they rotate about, as in controls=(Sx(0), Sy(0))."
        )
    return [
        Operator(
            space,
            {
                space.canonicalize(((site, letter),)): scalar
                for site, spin in spins.items()
                for ((_, letter),), scalar in component(0, spin=spin).words.items()
            },
            metadata,
        )
        for component in (Sx, Sy)
    ]
