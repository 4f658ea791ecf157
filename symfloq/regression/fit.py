"""`fit_operator`: from a table of matrices to an operator with symbolic coefficients."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import sympy

from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.matrix_sites import resolve_register
from symfloq.algebra.word_basis import WordBasis
from symfloq.errors import InputError, PartialResultError
from symfloq.progress import show_progress
from symfloq.regression import engines
from symfloq.regression.fitted_expressions import (
    MAX_RELATIVE_NOISE,
    NEGLIGIBLE_MISFIT,
    ROUNDOFF,
    SampleTable,
    TargetColumn,
)
from symfloq.regression.fourier_series import FourierFit, fit_fourier_series
from symfloq.regression.library import LibraryBuilder
from symfloq.regression.noise import STRUCTURE_THRESHOLD, compute_rms, find_outliers
from symfloq.regression.operator_fit import (
    FittedTerm,
    OperatorFit,
    build_terms,
    group_equal_columns,
)
from symfloq.regression.samples import MatrixSamples, validate_samples

_MAX_MISFIT_RATIO = 20
"""A term whose misfit exceeds the noise of the other terms by this factor is not exact."""


class NoLawError(PartialResultError):
    """No expression fits the samples. `best` is the best attempt, of the call's result type."""


def fit_operator(
    parameters: Any,
    matrices: Any,
    engine: engines.RegressionEngine = "sparse",
    *,
    times: Any = None,
    frequency: Any = None,
    spins: Sequence[Any] | None = None,
    sites: Any = None,
    boson_levels: Any = None,
    noise: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> OperatorFit:
    """Find the operator, with symbolic coefficients, that gives these matrices.

    A fifth of the samples is held out of the search and validates its result.

    Args:
        parameters: Each parameter's values, of shape (samples,), as in `{"J": array, "h": array}`.
        matrices: Of shape (samples, d, d), or (samples, T, d, d) with `times`.
        engine: "sparse", "pysr", or `PySR(...)` with custom settings. "auto" tries PySR, if it is
            installed, on the coefficients that the sparse engine refuses.
        times: Of shape (T,) or (samples, T).
        frequency: Of the time dependence, such as "2*pi*f"; by default it is searched for.
        spins: The spin of each site; by default all are 1/2.
        sites: In place of `spins`, sites of any kind, as for `project`.
        boson_levels: The number of Fock states of each boson, as for `project`.
        noise: An error of the coefficients to tolerate, even if it is systematic. Random noise is
            estimated, and need not be given.
        seed: Selects the held-out samples, and seeds PySR.
        progress: Whether to show a progress bar; by default on a terminal or in a notebook.

    Returns:
        The fit, with `.operator`, `.error` and `.exact`.

    Raises:
        InputError: If the shapes disagree, a number is not finite, the samples are too few, or the
            parameters do not vary independently.
        NoLawError: If no expression fits some coefficient to within its noise.
        PySRError: If PySR is missing, fails or exceeds its time limit.
    """
    settings = engines.validate_engine(engine)
    if noise is not None and not (isinstance(noise, Real) and 0 <= float(noise) < np.inf):
        raise InputError(f"the noise must be zero or positive; got {noise!r}.")
    samples = validate_samples(parameters, matrices, times)
    if frequency is not None and samples.times is None:
        raise InputError("a frequency needs matrices of the shape (samples, T, d, d), and times.")
    basis = WordBasis(resolve_register(samples.matrices.shape[-1], spins, sites, boson_levels))
    fits, noise = [], float(noise or 0.0)
    if samples.precision > ROUNDOFF:
        noise = max(noise, samples.precision * np.abs(samples.matrices).max() / 4)
    gain_models = _list_gain_models(basis, samples.matrices)
    for table, series in _generate_representations(samples, basis, frequency, noise, seed):
        fits.append(_fit_amplitudes(table, series, basis, gain_models, noise, settings, progress))
        if fits[-1].found:
            return fits[-1]
    best = min(fits, key=lambda fit: fit.error)
    raise NoLawError(_describe_failure(best, settings), best)


def _list_gain_models(basis: WordBasis, matrices: np.ndarray) -> list[np.ndarray]:
    """Candidates for the noise of each signal, relative to that of the identity's coefficient.

    The entries of a boson's matrix grow with the level, and so does any relative noise in them.
    """
    models = [basis.compute_noise_gains()]
    if basis.boson_positions and matrices.any():
        powers = np.mean(np.abs(matrices) ** 2, axis=tuple(range(matrices.ndim - 2)))
        models += [basis.compute_noise_gains(powers / powers.max() + 0.01**k) for k in range(1, 8)]
    return [np.repeat(gains / gains[0], 2) for gains in models]


def _generate_representations(
    samples: MatrixSamples, basis: WordBasis, frequency: Any, noise: float, seed: int
) -> Iterator[tuple[SampleTable, FourierFit]]:
    """The data as a Fourier series if one fits, and then with the time as one more parameter."""
    signals = basis.compute_real_coefficients(samples.matrices)
    table, times = SampleTable(samples.symbols, samples.x, seed), samples.times
    if times is not None:
        if series := fit_fourier_series(table, times, signals, frequency, noise):
            yield table, series
        x = np.vstack([np.repeat(samples.x, times.shape[1], axis=1), times.ravel()])
        table = SampleTable((*samples.symbols, sympy.Symbol(TIME)), x, seed, times)
    signals = signals.reshape(-1, 1, signals.shape[-1])
    yield table, FourierFit([sympy.S.One], signals, np.ones((len(signals), 1)), 0.0)


def _fit_amplitudes(
    table: SampleTable,
    series: FourierFit,
    basis: WordBasis,
    gain_models: list[np.ndarray],
    stated_noise: float,
    engine: engines.EngineSelection,
    progress: bool | None,
) -> OperatorFit:
    """Estimate the noise, and fit an expression to each amplitude that exceeds it."""
    sample_count, _, signal_count = series.amplitudes.shape
    rms_gains = np.sqrt(np.mean(series.gains**2, axis=0))
    # A stated error is systematic, and is not amplified as random noise is.
    weights = np.ones_like(series.gains) if stated_noise else rms_gains / series.gains
    values = series.amplitudes.reshape(sample_count, -1)
    weighted = (series.amplitudes * weights[..., None]).reshape(sample_count, -1)
    norms = np.sqrt(np.mean(weighted**2, axis=0))
    noise_floor = max(stated_noise, ROUNDOFF * norms.max())
    is_noise = _find_noise_columns(table, weighted, norms)
    is_measured = is_noise & (norms > ROUNDOFF * norms.max())
    gains = min(
        (np.outer(rms_gains, model).ravel() for model in gain_models),
        key=lambda gains: np.log((norms / gains)[is_measured]).std() if is_measured.any() else 0,
    )
    levels = (norms / gains)[is_measured]
    measured_noise = float(np.median(levels)) if len(levels) > 2 else 0.0
    terms: list[FittedTerm] = []
    squared_errors = np.mean(values[table.held_out] ** 2, axis=0)

    def add_terms(mask: np.ndarray, level: float) -> float:
        """Fit the columns in `mask` at a noise `level`; return the largest accepted residual."""
        noise, max_residual = np.maximum(level * gains, noise_floor), 0.0
        groups = group_equal_columns(values, np.flatnonzero(mask).tolist(), noise)
        is_systematic = stated_noise > level
        columns = [
            TargetColumn(
                g.values,
                noise[g.first_index],
                is_systematic,
                None,
                weights[:, g.first_index // signal_count],
            )
            for g in groups
        ]
        with show_progress(
            "Fitting expressions", len(columns), progress if columns else False
        ) as advance:
            fits = engines.fit_columns(table, columns, engine, advance)
        terms.extend(build_terms(groups, fits, series.functions, basis))
        for group, column, fit in zip(groups, columns, fits, strict=True):
            for index, sign in group.members:
                spread = sign * values[:, index] - group.values
                squared_errors[index] = (fit.error * column.rms) ** 2 + np.mean(
                    spread[table.held_out] ** 2
                )
                residual = np.hypot(fit.noise, compute_rms(spread)) / gains[index]
                max_residual = max(max_residual, fit.found * residual)
        return float(max_residual)

    residual_noise = add_terms(~is_noise & (norms > stated_noise), measured_noise)
    # Relative noise follows the size of its entries, which passes the tests for structure.
    terms[:] = [
        term
        for term in terms
        if term.law.expression != 0 or norms[term.column] > 3 * measured_noise * gains[term.column]
    ]
    if all(term.law.found for term in terms):
        # An undersampled term resembles noise too, but true noise is also in the fitted columns.
        measured_noise = min(
            measured_noise, max(2 * residual_noise, NEGLIGIBLE_MISFIT * norms.max())
        )
        threshold = 5 * np.maximum(max(measured_noise, residual_noise) * gains, noise_floor)
        add_terms(is_noise & (norms > threshold), measured_noise)
    error = np.sqrt(squared_errors.sum() / ((values**2).sum() / sample_count or 1))
    max_noise = (norms / gains)[is_noise].max(initial=noise_floor)
    return OperatorFit(
        _flag_excess_misfits(terms, gains, max_noise),
        float(np.hypot(error, series.error)),
        measured_noise or residual_noise,
        table,
    )


def _flag_excess_misfits(
    terms: list[FittedTerm], gains: np.ndarray, noise: float
) -> tuple[FittedTerm, ...]:
    """`terms`, with `exact` cleared where the misfit far exceeds the noise of the other terms.

    Noise, absolute or relative, affects every word. A misfit in one word may be a missing term.
    """
    absolute = np.array([term.law.noise / gains[term.column] for term in terms])
    relative = np.array([term.law.noise / compute_rms(term.amplitudes) for term in terms])
    max_absolute = _MAX_MISFIT_RATIO * max(absolute.min(initial=np.inf), noise)
    max_relative = max(_MAX_MISFIT_RATIO * relative.min(initial=np.inf), NEGLIGIBLE_MISFIT)
    mask = (absolute > max_absolute) & (relative > max_relative)
    return tuple(
        replace(term, law=replace(term.law, exact=False)) if is_excessive else term
        for term, is_excessive in zip(terms, mask, strict=True)
    )


def _find_noise_columns(table: SampleTable, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """A mask of the small columns that fit neither a smooth function nor a single monomial."""
    is_noise = norms <= ROUNDOFF * norms.max()
    small = np.flatnonzero(~is_noise & (norms < MAX_RELATIVE_NOISE * norms.max()))
    if len(small):
        rows = table.noise_test.rows
        builder = LibraryBuilder(table.x[:, rows], np.ones(len(rows)), range(len(table.x)))
        with np.errstate(all="ignore"):
            (block,) = builder.build_monomials()
        for batch in np.array_split(small, 1 + len(small) // 1000):
            columns = values[np.ix_(rows, batch)].T
            explained = (block.compute_overlaps(columns) ** 2 / block.norms).max(axis=(1, 2))
            r_squared = explained / np.maximum((columns**2).sum(axis=1), 1e-300)
            monomial_score = -(len(rows) - 1) / 2 * np.log(np.maximum(1 - r_squared, 1e-300))
            smooth_score = table.noise_test.score_structure(values[:, batch])
            is_noise[batch] = (
                np.maximum(monomial_score / 2.2, smooth_score / 2) < STRUCTURE_THRESHOLD
            )
    return is_noise


def _describe_failure(best: OperatorFit, engine: engines.EngineSelection) -> str:
    term = next(term for term in best.terms if not term.law.found)
    outliers = find_outliers(term.amplitudes - best.table.evaluate(term.law.expression))
    cause = (
        "is either not unique or has a residual above the noise, as a missing higher order of a "
        "series leaves. Add samples"
    )
    if 0 < len(outliers) <= 5 and term.law.noise > NEGLIGIBLE_MISFIT * compute_rms(term.amplitudes):
        x, symbols = best.table.x[:, outliers].T, best.table.symbols
        points = (", ".join(map("{} = {:g}".format, symbols, point, strict=False)) for point in x)
        cause = f"has outliers at {' and at '.join(points)}. Check the matrices there"
    return (
        f"no expression fits the coefficient of {term.wave * term.words!r}. The best attempt, "
        f"{term.law.expression}, has a held-out error of {term.law.error:.1e}, and {cause}, "
        f"{engines.get_failure_hint(engine)}, or state a systematic error of the data, such as "
        "a higher order, as its noise"
    )
