"""The closed forms at the sizes of one model."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from zipf_rhm.theory.correlations import closed_forms
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights

MAX_EXACT_TERMS = 2000
MAX_FLOAT_TERMS = 10_000_000


def factor_moments(observable: Observable, weights: Weights) -> tuple[Any, Any]:
    """e and w of `formulas`."""
    layer, symbols = observable.node_level, observable.node_symbols
    if not observable.is_tuple:
        return Fraction(1, symbols), Fraction(1, symbols)
    if observable.rank is None:
        return Fraction(1, observable.rhm.tuples), weights.square_sum(layer) / observable.rhm.tuples
    f_k = weights.probability(layer, observable.rank)
    return f_k / symbols, f_k**2 / symbols


def overlaps(observable: Observable, weights: Weights) -> tuple[Any, Any]:
    """D and B of `formulas`."""
    v, N = Fraction(observable.rhm.v), Fraction(observable.rhm.tuples)
    factors = (closed_forms.overlap_factor(weights.square_sum(l), v=v, N=N) for l in observable.upper_layers)
    return closed_forms.overlaps(factors, closed_forms.overlap_offset(v=v, N=N))


def rule_chance(observable: Observable, weights: Weights) -> Fraction:
    """The probability that mu occurs wherever its parent does."""
    if not observable.is_tuple:
        return Fraction(1)
    if observable.rank is None:
        return Fraction(observable.node_symbols * weights.used(observable.node_level), observable.rhm.tuples)
    return Fraction(weights.is_used(observable.node_level, observable.rank))


def closed_moments(observable: Observable, weights: Weights) -> dict[str, Any]:
    """Every moment that has a closed form here. The others are left out, never approximated."""
    rhm, upper = observable.rhm, observable.upper_layers
    (e, w), (D, B) = factor_moments(observable, weights), overlaps(observable, weights)
    n_c = Fraction(rhm.n_c)
    values = closed_forms.linear_moments(n_c=n_c, e=e, w=w, D=D, B=B)

    occurs: Fraction | float | None = None
    variance = None
    uniform = all(map(weights.is_uniform, upper))
    if all(rhm.parents(l) * weights.used(l) == rhm.tuples for l in upper):
        # Every tuple is in use, so every symbol occurs; under uniform rules, equally often in all grammars.
        occurs = Fraction(1)
        if uniform:
            symbols = Fraction(observable.node_symbols)
            variance = closed_forms.linearised_posterior_variance(n_c=n_c, symbols=symbols, D=D)
    elif len(upper) == 1:
        rules = rhm.n_c * weights.used(rhm.L)
        if (hits := _root_rules_hit(rules, rhm.tuples // rhm.v, rhm.tuples)) is not None:
            occurs, inverse = hits
            # Given t such rules, the number that belong to the label y is hypergeometric too.
            variance = (n_c - 1) / n_c**2 * (rules * inverse - 1) / (rules - 1) if uniform else None

    if not (chance := rule_chance(observable, weights)):
        values["support_probability"] = chance
    else:
        values["posterior_mean"] = 1 / n_c
        values["posterior_variance"] = variance
        values["support_probability"] = occurs and chance * occurs
    return {
        name: value if value is None or isinstance(value, float) else weights.result(value)
        for name, value in values.items()
    }


def _root_rules_hit(n: int, K: int, N: int) -> tuple[Fraction, Fraction] | tuple[float, float] | None:
    """P(t > 0) and E[1/t | t > 0] for the number t of n rules that fall among K of the N tuples."""
    n, K = sorted((n, K))  # the law is symmetric in the two, and this order has the shorter numbers
    low = max(0, n + K - N)

    def step(t: Any) -> tuple[Any, Any]:
        """P(t + 1) / P(t), as a numerator and a denominator."""
        return (K - t) * (n - t), (t + 1) * (N - K - n + t + 1)

    if n <= MAX_EXACT_TERMS:
        ways, hit, inverse = math.comb(K, low) * math.comb(N - K, n - low), 0, Fraction(0)
        for t in range(low, n + 1):
            if t:
                hit, inverse = hit + ways, inverse + Fraction(ways, t)
            up, down = step(t)
            ways = ways * up // down
        return Fraction(hit, math.comb(N, n)), inverse / hit
    mean = n * K // N
    reach = 12 * math.isqrt(mean) + 60  # the tails beyond weigh less than 1e-25
    if 2 * reach > MAX_FLOAT_TERMS:
        return None
    counts = np.arange(max(low, mean - reach), min(n, mean + reach) + 1, dtype=float)
    logs = np.append(0, np.log(np.divide(*step(counts[:-1]))).cumsum())
    mass = np.exp(logs - logs.max())
    positive = mass[counts > 0]
    return float(positive.sum() / mass.sum()), float(np.average(1 / counts[counts > 0], weights=positive))
