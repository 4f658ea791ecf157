"""The toggling frame, which removes large pulses exactly and leaves a small Hamiltonian."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, reduce
from itertools import accumulate
from typing import NamedTuple

import sympy

from symfloq.algebra import Operator, t, terms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.quadrature import Quadrature
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.simplification import get_generic_point
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.sites import get_site_algebra
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.terms import Terms
from symfloq.drives.sequences import (
    Pulse,
    Sequence,
    Step,
    delay_steps,
    map_step,
    require_even_parity,
)
from symfloq.errors import InputError
from symfloq.expansion.piecewise import DriveSegment
from symfloq.expansion.pulses import PulseSplit, split_pulse
from symfloq.expansion.rotation import Conjugation

MAX_CYCLES = 64
"""The expansion parameter is the total duration, so more periods give a useless series."""
_TOLERANCE = 1e-12
"""The rounding error that accumulates over `MAX_CYCLES` periods."""
_MAX_WORDS, _MAX_SITES = 500, 24
"""An image with more words or sites is assumed to spread forever."""


class _StepFrame(NamedTuple):
    """The conjugations by the ideal part of one step: up to its local time t, and by all of it."""

    partial: Conjugation
    total: Conjugation


class TogglingFrame:
    """The frame of a sequence's ideal pulses, over the periods after which they cancel.

    Args:
        sequence: The steps and pulses.
        detect_pulses: If false, every step is treated as small.
    """

    def __init__(self, sequence: Sequence, detect_pulses: bool) -> None:
        self.quadrature = Quadrature()
        explicit = [step.ideal for step in sequence.steps if step.ideal]
        for ideal in explicit:
            require_even_parity(ideal, "the ideal part of a pulse")
            ideal.require_hermitian("the ideal part of a pulse")
        self.space, _, origin = Operator.align_operators([*sequence.operators, *explicit])
        self.metadata = OperatorMetadata.merge([origin, sequence.metadata.without_sites])
        durations = [step.duration for step in sequence.steps]
        starts = list(accumulate(durations, initial=sympy.S.Zero))
        self._steps = list(map(self._to_local_step, sequence.steps, starts, strict=False))
        self._splits = [PulseSplit([], [], Operator(), s.operator.words) for s in self._steps]
        self._frames: list[_StepFrame | None] = [None] * len(self._steps)
        self.cycles = self._detect_pulses() if detect_pulses else 1
        self.model = _repeat_sequence(sequence, self.cycles)
        """The sequence itself, repeated `cycles` times."""
        self.ideal: Sequence | None = None
        """The ideal pulses alone, repeated `cycles` times, or None if there are none."""
        if any(self._frames):
            ideals = (
                Step(split.ideal.subs({t: (t - start) / duration}) / duration, duration)
                if duration
                else Pulse(split.ideal)
                for split, start, duration in zip(self._splits, starts, durations, strict=False)
            )
            self.ideal = _repeat_sequence(Sequence(tuple(ideals)), self.cycles)

    def _to_local_step(self, step: Step | Pulse, start: sympy.Expr) -> Step | Pulse:
        """Return `step` with generators in place of Hamiltonians, in the local time 0 ≤ t ≤ 1."""

        def convert(operator: Operator) -> Operator:
            words = terms.embed_terms(operator.words, operator.space, self.space)
            operator = Operator(self.space, words, self.metadata)
            if isinstance(step, Pulse):
                return operator
            return to_local_time(operator, start, step.duration) * step.duration

        return map_step(step, convert)

    def _detect_pulses(self) -> int:
        """Split each step into its ideal part and the rest, and return the number of cycles.

        Symbolic phases stay in the ideal parts, unless the pulses then never cancel. In that case
        as few of them as possible are phase errors, whose ideal value is 0.
        """
        if cycles := self._split_steps(()):
            return cycles
        errors = {name for split in self._splits for name in split.ideal.parameters}
        if errors and self._split_steps(errors):
            for name in sorted(errors):
                errors -= {name} if self._split_steps(errors - {name}) else set()
            return self._split_steps(errors)
        raise InputError(
            f"the large pulses do not return to the identity within {MAX_CYCLES} periods, so there "
            "is no toggling frame to expand in. Choose their ideal parts with pulse(G, ideal=...)."
        )

    def _split_steps(self, phase_errors: Collection[str]) -> int:
        """Return the number of cycles with these phase errors, or 0 if the pulses never cancel."""
        self._splits = [split_pulse(step, self.quadrature, phase_errors) for step in self._steps]
        self._frames = [
            _StepFrame(
                Conjugation(self.space, split.partial_rotations),
                Conjugation(self.space, split.rotations),
            )
            if split.rotations
            else None
            for split in self._splits
        ]
        conjugations = [
            frame.total for frame in self._frames if frame and not frame.total.is_identity
        ]
        return _count_cycles(conjugations, [split.ideal for split in self._splits])

    def transform_steps(self, parts: list[Terms], is_local: bool = False) -> Iterator[Terms]:
        """Yield the terms of each step of `model`, in local time, in the toggling frame.

        With `is_local` they are finite operators, even on an infinite lattice.
        """
        history: list[Conjugation] = []
        for words, frame in zip(parts, self._frames * self.cycles, strict=True):
            for conjugation in reversed([*history, frame.partial] if frame else history):
                words = conjugation.conjugate_terms(words) if is_local else conjugation(words)
            yield words
            history += [frame.total] if frame and not frame.total.is_identity else []

    def list_perturbations(self) -> list[Terms]:
        """Return the generator of each step of `model` without its ideal part, in this frame."""
        return list(self.transform_steps([split.rest for split in self._splits] * self.cycles))

    def list_segments(self) -> list[DriveSegment]:
        """Return the input of the expansion. Instant pulses that are ideal have no segment."""
        return [
            DriveSegment(Operator(self.space, words, self.metadata.unsimplified), step.duration)
            for words, step in zip(self.list_perturbations(), self.model.steps, strict=True)
            if words or step.duration
        ]


def to_local_time(operator: Operator, start: sympy.Expr, duration: sympy.Expr) -> Operator:
    """Return `operator` with t as the elapsed fraction of a step."""
    if operator.is_static:
        return operator
    return operator.subs({t: start + duration * t}).map_coefficients(_cancel_arguments)


def _cancel_arguments(scalar: Scalar) -> Scalar:
    """Cancel the start and the duration within functions of time, such as a Gaussian."""
    total: Scalar = {}
    for (basis, monomial), weight in scalar.items():
        varying = [p for p in monomial if t.name in p[0].names and len(p[0].names) > 1]
        term = {(basis, tuple(power for power in monomial if power not in varying)): weight}
        for base, exponent in varying:
            expr = base.raise_to_power(exponent).replace(
                lambda node: node.is_Function, lambda f: f.func(*map(sympy.factor, f.args))
            )
            term = scalars.multiply(term, from_sympy.from_real(expr))
        scalars.accumulate(total, term)
    return total


def _repeat_sequence(sequence: Sequence, count: int) -> Sequence:
    if count == 1:
        return sequence
    copies = (delay_steps(sequence.steps, k * sequence.period) for k in range(count))
    return Sequence(tuple(step for steps in copies for step in steps))


def _count_cycles(conjugations: list[Conjugation], ideals: list[Operator]) -> int:
    """Return the number of periods after which the ideal pulses act as the identity, or 0."""
    factors = {factor for ideal in ideals for word in ideal.words for factor in word}
    algebras = {(site, get_site_algebra(letter)) for site, letter in factors}
    # A unitary that leaves the generators of each site's algebra unchanged is a phase.
    probes: list[dict[Word, complex]] = [
        {((site, letter),): 1} for site, algebra in algebras for letter in algebra.list_generators()
    ]
    # Numerical, because pulses that are written in floats cancel only up to rounding.
    evaluate = PointEvaluator(get_generic_point(name for ideal in ideals for name in ideal.names))

    @cache
    def evaluate_image(conjugation: Conjugation, word: Word) -> dict[Word, complex]:
        return {image: evaluate(c) for image, c in conjugation.conjugate_word(word).items()}

    def conjugate(weights: dict[Word, complex], conjugation: Conjugation) -> dict[Word, complex]:
        total: dict[Word, complex] = defaultdict(complex)
        for word, weight in weights.items():
            for image, factor in evaluate_image(conjugation, word).items():
                total[image] += weight * factor
        return {word: weight for word, weight in total.items() if abs(weight) > _TOLERANCE}

    images = probes
    for cycles in range(1, MAX_CYCLES + 1):
        images = [reduce(conjugate, reversed(conjugations), image) for image in images]
        if all(
            image.keys() == probe.keys() and abs(sum(image.values()) - 1) < _TOLERANCE
            for image, probe in zip(images, probes, strict=True)
        ):
            return cycles
        if any(len(image) > _MAX_WORDS or max(map(len, image)) > _MAX_SITES for image in images):
            break
    return 0
