"""Expressions drawn from the sparse engine's families, and noisy samples of them."""

import numpy as np
import sympy

import symfloq as sf

SAMPLES = 80
WORD = (sf.X(0) * sf.Y(1)).matrix()
FAMILIES = ("polynomial", "laurent", "denominator", "circular", "bessel")


def draw_expression(rng):
    """Its symbols, and a sum of one to four terms in them; three in five are homogeneous."""
    symbols = sympy.symbols("a b c d")[: rng.integers(2, 5)]
    family = FAMILIES[rng.integers(len(FAMILIES))]
    homogeneous = rng.random() < 0.6
    degree = int(rng.integers(3)) + (family == "polynomial")

    def draw_monomial(degree, size):
        while True:
            powers = rng.integers(0 if family == "polynomial" else -3, 4, len(symbols))
            if np.abs(powers).sum() <= size and (not homogeneous or powers.sum() == degree):
                return sympy.Mul(*map(pow, symbols, powers.tolist(), strict=False))

    def draw_special_term():
        a, b = (symbols[k] for k in rng.permutation(len(symbols))[:2])
        if family == "denominator":
            return draw_monomial(degree + 1, 3) / (a + int(rng.integers(1, 4)) * b)
        angle, kind = int(rng.integers(1, 5)) * a / b, int(rng.integers(2))
        if family == "bessel":
            return draw_monomial(degree, 3) * sympy.besselj(kind, angle)
        return draw_monomial(degree, 3) * (sympy.sin, sympy.cos)[kind](angle)

    def draw_coefficient():
        numerator = int(rng.choice([-1, 1]) * rng.integers(1, 6))
        return sympy.Rational(numerator, int(rng.choice([1, 1, 2, 3, 4, 8])))

    count = int(rng.integers(1, 4))
    if family in FAMILIES[:2]:
        terms = [draw_monomial(degree, 5) for _ in range(count + (rng.random() < 0.3))]
    else:
        others = (
            draw_special_term() if rng.random() < 0.3 else draw_monomial(degree, 4)
            for _ in range(count - 1)
        )
        terms = [draw_special_term(), *others]
    expression = sum(draw_coefficient() * term for term in terms)
    return (symbols, expression) if expression != 0 else draw_expression(rng)


def evaluate_expression(expression, symbols, x):
    return np.broadcast_to(sympy.lambdify(symbols, expression, "scipy")(*x), x.shape[1:])


def compute_rms(values):
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))


def generate_noisy_samples(symbols, expression, noise, rng):
    """A table, and matrices whose every word has this noise, relative to the RMS value."""
    x = rng.uniform(0.5, 2, (len(symbols), SAMPLES))
    values = evaluate_expression(expression, symbols, x)
    errors = noise * compute_rms(values) * rng.normal(size=(SAMPLES, 4, 4, 2)) @ [1, 1j]
    matrices = values[:, None, None] * WORD + errors + errors.conj().swapaxes(1, 2)
    return dict(zip(symbols, x, strict=True)), matrices


def is_same_expression(actual, expression, symbols, tolerance=1e-11):
    """Whether two expressions agree, also well outside the range of the samples."""
    x = np.random.default_rng(0).uniform(0.2, 5, (len(symbols), 40))
    values = evaluate_expression(expression, symbols, x)
    return compute_rms(evaluate_expression(actual, symbols, x) - values) <= tolerance * compute_rms(
        values
    )
