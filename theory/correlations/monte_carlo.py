"""Moments from randomly drawn grammars, with standard errors."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.closed import factor_moments, rule_chance
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.grammar.rhm import MAX_RULES

# Work is counted in rules drawn. A grammar costs at least OVERHEAD of them.
OVERHEAD, BLOCK_WORK, DEFAULT_WORK, MAX_WORK = 100, 2**18, 20_000_000, 10**10
MIN_SAMPLES, DEFAULT_SAMPLES = 30, 20_000
ROUNDING = 1e-14


def _work(observable: Observable) -> int:
    rhm = observable.rhm
    return OVERHEAD + sum(rhm.parents(l) * rhm.m + rhm.v for l in observable.upper_layers)


def sample_count(observable: Observable, samples: int | None) -> int:
    """The number of grammars to draw: by default, about a second's worth."""
    if (work := _work(observable)) > MAX_RULES:
        raise InputError(f"one grammar takes {work:.3g} draws, above {MAX_RULES:.0e}: use the method closed.")
    if samples is None:
        return max(MIN_SAMPLES, min(DEFAULT_SAMPLES, DEFAULT_WORK // work))
    if samples > (most := MAX_WORK // work):
        raise InputError(f"samples = {samples} is above the limit of {most} for this model: draw fewer.")
    return samples


def _children(grammars: int, rules: int, N: int, v: int, rng: np.random.Generator) -> IntArray:
    """One slot of each rule of a layer: (grammars, rules)."""
    if 500 + 2 * rules >= N:
        return rng.permuted(np.tile(np.arange(N) % v, (grammars, 1)), axis=1)[:, :rules]
    return np.array([rng.choice(N, rules, replace=False) for _ in range(grammars)]) % v


def _statistics(observable: Observable, grammars: int, rng: np.random.Generator) -> FloatArray:
    """For each grammar, averages over the symbols that can be the parent of mu: (9, grammars)."""
    rhm = observable.rhm
    given_label: NDArray[Any] = np.zeros((grammars, rhm.n_c))
    given_label[:, 0] = 1
    marginal: NDArray[Any] = np.full((grammars, rhm.n_c), 1 / rhm.n_c)
    for layer in observable.upper_layers:
        children = _children(grammars, rhm.parents(layer) * rhm.m, rhm.tuples, rhm.v, rng)
        cells = (children + rhm.v * np.arange(grammars)[:, None]).ravel()
        f = rhm.probabilities[layer - 1]
        given_label, marginal = (
            np.bincount(cells, (above[:, :, None] * f).ravel(), grammars * rhm.v).reshape(grammars, rhm.v)
            for above in (given_label, marginal)
        )
    connected, occurs, even = (given_label - marginal) / rhm.n_c, marginal > 0, 1 / marginal.shape[1]
    posterior = given_label / np.where(occurs, rhm.n_c * marginal, 1)
    # Deviations are taken from the means that symmetry fixes, so that the variances have no bias.
    per_symbol = (
        *(given_label, (given_label - even) ** 2),
        *(marginal, (marginal - even) ** 2),
        *(connected, connected**2),
        *(posterior, occurs * (posterior - 1 / rhm.n_c) ** 2),
        occurs,
    )
    return np.array([values.mean(axis=1) for values in per_symbol])


def estimate(values: FloatArray, rounding: float) -> tuple[float, float]:
    """The mean over grammars, and its standard error with `rounding` included."""
    mean = float(values.mean())
    # Scaled first, since the squares of very small variances would underflow.
    size = float(np.abs(values).max()) or 1.0
    error = size * float((values / size).std(ddof=1)) / math.sqrt(len(values))
    return mean, math.hypot(error, rounding, ROUNDING * mean)


def sampled_moments(
    observable: Observable, weights: Weights, samples: int, seed: int
) -> dict[str, tuple[float, float]]:
    """Each moment with its standard error, which includes rounding and so is never 0.

    A grammar contributes its average over every mu, for which the table of the rules that emit mu does not
    matter. That table is therefore not drawn.
    """
    for layer in observable.upper_layers:
        weights.require_no_underflow(layer)
    rng, block = np.random.default_rng(seed), max(1, BLOCK_WORK // (_work(observable) + observable.rhm.n_c))
    rows = np.hstack(
        [_statistics(observable, min(block, samples - start), rng) for start in range(0, samples, block)]
    )
    n_c, symbols = observable.rhm.n_c, observable.node_symbols
    e, w = factor_moments(observable, weights)
    first, second, spread = float(e * symbols), float(w * symbols), float(w / symbols - e**2)

    results = {}
    for table, row, divisor in (
        ("conditional", 0, 1),
        ("joint", 0, n_c),
        ("marginal", 2, 1),
        ("connected", 4, 1),
    ):
        rounding, offset = ROUNDING * float(e) / divisor, 0 if table == "connected" else spread
        results[f"{table}_mean"] = estimate(first * rows[row] / divisor, rounding)
        results[f"{table}_variance"] = estimate((second * rows[row + 1] + offset) / divisor**2, rounding**2)
    chance, occurs = float(rule_chance(observable, weights)), rows[8]
    # Drawing no missing symbol does not show that none exists: the error is at least one symbol's share.
    results["support_probability"] = estimate(chance * occurs, chance / (samples * symbols))
    if chance:
        for name, values in (("posterior_mean", rows[6]), ("posterior_variance", rows[7])):
            # A ratio of two means, linearised about its value.
            ratio = values.mean() / occurs.mean()
            results[name] = estimate(ratio + (values - ratio * occurs) / occurs.mean(), ROUNDING**2)
    return results
