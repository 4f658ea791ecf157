import pickle

import numpy as np
import pytest
import sympy

import symfloq as sf
from benchmarks.random_expressions import (
    draw_expression,
    generate_noisy_samples,
    is_same_expression,
)
from symfloq import X, Y, Z


def sample_operator(text, count=50, noise=0.0, seed=0, ranges=None, times=None):
    """An operator, random values of its parameters, and its matrices there."""
    operator, rng = sf.parse(text), np.random.default_rng(seed)
    names = sorted(operator.parameters)
    table = {name: rng.uniform(*(ranges or {}).get(name, (0.5, 2)), count) for name in names}
    if times is None:
        matrices = operator.lambdify(names)(*table.values())
    else:
        matrices = operator.lambdify([*names, "t"])(*(v[:, None] for v in table.values()), times)
    errors = noise * rng.normal(size=(*matrices.shape, 2)) @ [1, 1j]
    return operator, table, matrices + errors + errors.conj().swapaxes(-1, -2)


@pytest.mark.parametrize("noise", [0, 1e-6])
@pytest.mark.parametrize(
    "text",
    [
        "g**2/(a + 2*b)*(X0*Y1 - Y0*X1) + (a - b/3)*Z0 + 3/2",
        "J*(1 + besselj(0, 4*A/w))/2*Z0*Z1 + J*(1 - besselj(0, 4*A/w))/2*Y0*Y1",
        "(4*h**2/U - 16*h**4/U**3)*(X0*X1 + Z0*Z1) + h*sin(pi*h/U)*Y2",
        "c**2/(2*a + 7*b)*Y0 + I*a*cos(b - c)*Z0",
    ],
)
def test_fit_is_exact_for_each_term_family(text, noise):
    operator, table, matrices = sample_operator(text, noise=noise)
    fit = sf.fit_operator(table, matrices)
    assert fit.exact
    assert fit.operator == operator
    assert fit.error < max(10 * noise, 1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_fit_recovers_random_expressions(seed):
    rng = np.random.default_rng(seed)
    symbols, expected = draw_expression(rng)
    fit = sf.fit_operator(*generate_noisy_samples(symbols, expected, 1e-6, rng))
    assert fit.exact
    assert [is_same_expression(term.law.expression, expected, symbols) for term in fit.terms] == [
        True
    ]


def test_equal_coefficients_are_grouped_and_the_noise_is_measured():
    _, table, matrices = sample_operator("a*b*(X0*X1 + Y0*Y1 - Z0*Z1)", count=200, noise=1e-4)
    fit = sf.fit_operator(table, matrices)
    assert [term.words for term in fit.terms] == [X(0) * X(1) + Y(0) * Y(1) - Z(0) * Z(1)]
    assert fit.noise == pytest.approx(1e-4, rel=0.15)
    assert len(fit.table.held_out) == 40


@pytest.mark.parametrize("text", ["cos(3.7*a)", "sin(1.15*a)**2"])
def test_fit_recovers_oscillation_with_many_periods(text):
    a, expected = np.random.default_rng(1).uniform(5, 20, 60), sf.parse(f"{text}*Z0")
    assert sf.fit_operator({"a": a}, expected.lambdify("a")(a)).operator == expected


def test_error_includes_rounding_of_coefficients():
    rng = np.random.default_rng(1)
    a = rng.uniform(1, 2, 60)
    y = 0.7312893 * (a - 1.5123457) ** 3 + 1e-9 * rng.normal(size=60)
    fit = sf.fit_operator({"a": a}, y[:, None, None] * Z(0).matrix())
    assert np.std(fit.operator.lambdify("a")(a)[:, 0, 0] - y) < 2 * fit.error * np.std(y) < 4e-9


def test_small_term_is_not_classified_as_noise():
    operator, table, matrices = sample_operator(
        "a*Z0 + (b**2*c*X0 + a*c**2*Y0*Z1 + b**3*X1)/10**6", 14
    )
    assert sf.fit_operator(table, matrices).operator == operator


def test_irrational_coefficients_stay_decimals():
    _, table, matrices = sample_operator("sqrt(2)*a*b*X0 + a/2*Z0", noise=1e-6)
    fit = sf.fit_operator(table, matrices)
    assert not fit.exact
    assert fit.operator.coefficient(Z(0)) == sympy.Symbol("a") / 2
    assert float(fit.operator.coefficient(X(0)).subs({"a": 1, "b": 1})) == pytest.approx(
        2**0.5, 1e-5
    )


def test_fit_supports_large_signed_parameters_and_higher_spins():
    ranges = {"D": (2e9, 3e9), "B": (-4e7, 4e7)}
    operator, table, _ = sample_operator("B**2/D*Z0", ranges=ranges)
    operator = operator.coefficient(Z(0)) * sf.Sz(0, spin=1) ** 2 * Y(1)
    matrices = operator.lambdify(list(table))(*table.values())
    assert sf.fit_operator(table, matrices, spins=[1, 0.5]).operator == operator


def test_fit_accepts_zeros_and_preserves_symbol_assumptions():
    J, g = sympy.symbols("J g", positive=True)
    couplings, fields = (axis.ravel() for axis in np.meshgrid(np.arange(5.0), np.arange(1.0, 6)))
    matrices = (J**2 / g * X(0)).lambdify([J, g])(couplings, fields)
    fit = sf.fit_operator({J: couplings, g: fields}, matrices)
    assert fit.operator.coefficient(X(0)) == J**2 / g


@pytest.mark.parametrize(
    "text",
    [
        "x*(1 - cos(w*t))/w*(X0 + X1) + x**2*h*(sin(w*t) + sin(2*w*t)/4)/w**3*Z0",
        "x*besselj(1, h/x)*cos(2*pi*w*t/5)*Y0 + h*Z0",
        "x*h*sin(3*t)*X0 + w*cos(6*t)*Y0",
        "x*t*X0 + h*w*t**2/2*Y0",
    ],
)
def test_fit_recovers_time_dependence(text):
    times = np.linspace(0, 7, 40)
    operator, table, matrices = sample_operator(text, 30, 1e-8, ranges={"w": (1, 2)}, times=times)
    frequency = "2*pi*w/5" if "pi" in text else None
    assert sf.fit_operator(table, matrices, times=times, frequency=frequency).operator == operator


def test_runs_shorter_than_period_add_no_spurious_terms():
    times, text = np.linspace(0, 4, 30), "x*(1 - cos(w*t))/w*(X0 + X1) + x**2*sin(2*w*t)/w**2*Z0"
    operator, table, matrices = sample_operator(text, 40, 1e-7, seed=3, times=times)
    fit = sf.fit_operator(table, matrices, times=times)
    assert fit.exact and fit.operator == operator
    assert fit.noise == pytest.approx(1e-7, rel=0.2)


def test_weak_harmonic_is_detected_despite_noise_in_other_words():
    times = np.linspace(0, 7, 16)
    text = "x*cos(w*t)*X0 + x*sin(3*w*t)*Y1*Z3/5000"
    _, table, matrices = sample_operator(text, 20, 1e-4, ranges={"w": (1, 2)}, times=times)
    with pytest.raises(sf.NoLawError, match=r"Y1\*Z3. The best attempt, 0.0002\d*\*x\*sin\(3"):
        sf.fit_operator(table, matrices, times=times)


def test_fast_oscillation_is_not_classified_as_noise():
    times = np.linspace(0, 7, 24)
    _, table, matrices = sample_operator("x*(cos(w*t) + sin(19*w*t)/100)*X0", 12, 1e-7, times=times)
    with pytest.raises(sf.NoLawError):
        sf.fit_operator(table, matrices, times=times)


def test_fit_accepts_time_as_table_column():
    operator, rng = sf.parse("x*sin(w*t)/w*X0"), np.random.default_rng(1)
    table = dict(zip("xwt", rng.uniform(0.5, 3, (3, 60)), strict=True))
    matrices = operator.lambdify(list(table))(*table.values())
    assert sf.fit_operator(table, matrices).operator == operator


@pytest.mark.parametrize(("text", "noise"), [("sqrt(a**2 + b**2)", 1e-7), ("exp(a)", 1e-4)])
def test_expression_outside_term_families_raises(text, noise):
    _, table, matrices = sample_operator(f"{text}*X0 + a*Z0", noise=noise)
    with pytest.raises(sf.NoLawError, match="coefficient of X0") as caught:
        sf.fit_operator(table, matrices)
    best = pickle.loads(pickle.dumps(caught.value)).best
    assert not best.found and not best.exact
    assert best.error < 1e-2
    assert best.operator.coefficient(Z(0)) == sympy.Symbol("a")
    assert "NOT FOUND" in repr(best)


def test_oscillatory_approximation_of_square_root_is_rejected():
    _, table, matrices = sample_operator("sqrt(a*b)*X0", noise=1e-3, seed=3)
    with pytest.raises(sf.NoLawError):
        sf.fit_operator(table, matrices)


def test_fit_of_random_numbers_raises():
    rng = np.random.default_rng(0)
    with pytest.raises(sf.NoLawError):
        sf.fit_operator({"a": rng.random(30)}, rng.random((30, 1, 1)) * np.eye(2))


def test_stated_systematic_error_is_tolerated():
    _, table, matrices = sample_operator("(a*b + exp(a*b)/10**7)*X0")
    assert sf.fit_operator(table, matrices, noise=1e-5).operator == sf.parse("a*b*X0")


A, B = np.random.default_rng(0).uniform(1, 2, (2, 20))
MATRICES = A[:, None, None] * np.eye(2)


@pytest.mark.parametrize(
    ("table", "matrices", "cause"),
    [
        ({"a": A[:4]}, MATRICES[:4], "too few samples"),
        ({"a": np.tile(A[:4], 5)}, MATRICES, "too few samples"),
        ({"a": A, "b": np.ones(20)}, MATRICES, "b never varies"),
        ({"a": A, "b": 2}, MATRICES, "b never varies"),
        ({"a": A, "c": B, "b": np.exp(-A)}, MATRICES, "a and b always vary together"),
        ({"a": A, "b": B, "c": A - 2 * B}, MATRICES, "a, b and c always vary together"),
        ({"a": A, "b": B, "c": A**2 / B}, MATRICES, "a, b and c always vary together"),
        ({"a": A[:15]}, MATRICES, "20 samples.*a has the shape"),
        ({"a": A}, MATRICES[:, None], "pass times="),
        ({"a": A}, [*MATRICES[1:], np.eye(4)], "one shape"),
        ({"a": np.where(A > 1.8, np.nan, A)}, MATRICES, "NaN.* in a"),
        ({"a": A}, MATRICES * np.nan, "NaN.* in the matrices"),
        ({"a": A}, np.ones((20, 3, 3)), "fits no number of spins"),
        ([A], MATRICES, "table"),
    ],
)
def test_invalid_samples_raise_with_cause(table, matrices, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.fit_operator(table, matrices)


def test_unknown_engine_raises():
    with pytest.raises(sf.InputError, match="eureqa"):
        sf.fit_operator({"a": A}, MATRICES, engine="eureqa")


def fit_on_mesh(levels, function):
    a, b = (axis.ravel() for axis in np.meshgrid(levels, np.linspace(1, 2, 15)))
    return sf.fit_operator({"a": a, "b": b}, function(a, b)[:, None, None] * sf.Z(0).matrix())


@pytest.mark.parametrize("shape", [(4, 5), (20, 1), (1, 20)])
def test_fit_accepts_grids_and_column_vectors(shape, tmp_path):
    matrices = (A / B)[:, None, None] * Y(0).matrix()
    matrices = matrices if 1 in shape else matrices.reshape(*shape, 2, 2)
    np.savez(tmp_path / "a.npz", matrices=matrices, a=A.reshape(shape), b=B.reshape(shape))
    assert sf.fit_operator(**sf.load_samples(tmp_path / "a.npz")).operator == sf.parse("a/b*Y0")


def test_corrupt_sample_file_raises_with_path(tmp_path):
    np.savez_compressed(path := tmp_path / "a.npz", matrices=MATRICES, a=A)
    path.write_bytes(path.read_bytes()[:62] + bytes(40) + path.read_bytes()[102:])
    with pytest.raises(sf.InputError, match=r"cannot read .*a\.npz"):
        sf.load_samples(path)


def test_parameter_with_few_values_is_not_interpolated():
    assert fit_on_mesh([8, 12], lambda a, b: 4 * b**2 / a).operator == sf.parse("4*b^2/a*Z0")
    assert fit_on_mesh([1, 2, 3], lambda a, b: b**2 / a).operator == sf.parse("b^2/a*Z0")
    with pytest.raises(sf.NoLawError):
        fit_on_mesh([1, 2, 3, 4], lambda a, b: b / (1 + a))


@pytest.mark.parametrize(
    "small", ["sin(20*a*b)*(X0 + Y0*X1 + X1)", "cos(9*a*b)*X0 + sin(17*a/b)*(Y0 + X1)"]
)
def test_undersampled_terms_are_not_dropped_from_noiseless_data(small):
    _, table, matrices = sample_operator(f"a*Z0 + ({small})/100", 10)
    with pytest.raises(sf.NoLawError):
        sf.fit_operator(table, matrices)


@pytest.mark.parametrize("text", ["1.003*a*b*X0", "(a*b + a**2/(1000*b))*X0"])
def test_outlier_raises_with_its_parameter_values(text):
    _, table, matrices = sample_operator(text, noise=1e-7, seed=1)
    matrices[7] *= 1.1
    with pytest.raises(sf.NoLawError, match=f"has outliers at a = {table['a'][7]:g}, b"):
        sf.fit_operator(table, matrices)


def test_misfit_in_one_word_is_inexact_but_relative_noise_is_exact():
    _, table, matrices = sample_operator("(a*b/c + sin(3*a*b*c)/1000)*X0 + a*Z0", 20, 1e-9)
    assert [term.law.exact for term in sf.fit_operator(table, matrices).terms] == [False, True]
    operator, table, matrices = sample_operator("a*b*X0 + 1000*a*Z0", 20)
    fit = sf.fit_operator(table, matrices * np.random.default_rng(0).normal(1, 1e-6, (20, 1, 1)))
    assert fit.exact and fit.operator == operator


def test_fit_is_inexact_when_parameter_varies_less_than_noise():
    _, table, matrices = sample_operator("a**2/b*X0*X1", noise=1e-5, ranges={"b": (1, 1 + 1e-6)})
    assert not sf.fit_operator(table, matrices).exact


@pytest.mark.parametrize("scale", [1e-34, 1e15])
def test_fit_is_independent_of_energy_unit(scale):
    ranges = dict.fromkeys("abg", (scale / 2, 2 * scale))
    operator, table, matrices = sample_operator(
        "g**2/(a + 2*b)*X0", noise=1e-7 * scale, ranges=ranges
    )
    assert sf.fit_operator(table, matrices).operator == operator


def test_single_precision_error_is_treated_as_roundoff():
    operator, table, matrices = sample_operator("g**2/(a + 2*b)*X0 + a*g/3*Z0")
    assert sf.fit_operator(table, matrices.astype("complex64")).operator == operator
    assert sf.project(np.diag(np.float32([0.3, -0.1]))) == sf.parse("0.1 + 0.2*Z0")


@pytest.mark.parametrize("name", ["a", "matrices", "times"])
def test_tensor_that_requires_gradient_raises(name):
    import torch

    arrays = {"a": A, "matrices": MATRICES, "times": B}
    arrays[name] = torch.tensor(arrays[name], requires_grad=True)
    with pytest.raises(sf.InputError, match=rf"^{name} .*detach"):
        sf.fit_operator({"a": arrays["a"]}, arrays["matrices"], times=arrays["times"])
