"""The closed forms, in plain arithmetic: fractions give fractions, and SymPy symbols give expressions.

Write x_b(y) = P(b|y) for the symbol b at one node. Over grammars, the overlap sum_b x_b(y) x_b(y') has mean
B for two different labels and B + D for equal ones. The probability of mu given y is x_b(y) times a factor
that the rules below the node decide; per symbol b, that factor has mean e and mean square w.
"""

from collections.abc import Iterable
from typing import Any

from zipf_rhm.theory.grammar.overlap import overlap_factor as overlap_factor


def overlap_offset(*, v: Any, N: Any) -> Any:
    """beta: the chance that two different rules of a layer have the same symbol in a given slot."""
    return (N / v - 1) / (N - 1)


def overlaps(factors: Iterable[Any], offset: Any) -> tuple[Any, Any]:
    """D and B below the layers with these overlap factors, given from the root down."""
    D, B = 1, 0
    for factor in factors:
        D, B = factor * D, factor * B + offset
    return D, B


def linear_moments(*, n_c: Any, e: Any, w: Any, D: Any, B: Any) -> dict[str, Any]:
    """Means and variances of P(mu|y), P(y, mu), P(mu) and C = P(y, mu) - P(y) P(mu)."""
    conditional_variance = w * (B + D) - e**2
    return {
        "conditional_mean": e,
        "conditional_variance": conditional_variance,
        "joint_mean": e / n_c,
        "joint_variance": conditional_variance / n_c**2,
        "marginal_mean": e,
        "marginal_variance": w * (B + D / n_c) - e**2,
        "connected_mean": 0 * e,
        "connected_variance": signal(n_c=n_c, w=w, D=D),
    }


def signal(*, n_c: Any, w: Any, D: Any) -> Any:
    """The variance of C over grammars."""
    return w * D * (n_c - 1) / n_c**3


def noise_floor(P: Any, *, n_c: Any, e: Any) -> Any:
    """The variance of the estimate of C from P sentences, if their labels were shuffled."""
    return e * (n_c - 1) / (n_c**2 * P)


def noise(P: Any, *, n_c: Any, e: Any, w: Any, D: Any) -> Any:
    """The variance of the estimate of C over training sets of P sentences, averaged over grammars.

    The estimate is the sample mean of [mu occurs] ([the label is y] - 1/n_c). Its square has the same mean
    with and without correlations, so they only take C^2 off the variance.
    """
    return noise_floor(P, n_c=n_c, e=e) - signal(n_c=n_c, w=w, D=D) / P


def crossing(*, n_c: Any, e: Any, w: Any, D: Any) -> Any:
    """The P at which the noise floor falls to the signal."""
    return noise_floor(1, n_c=n_c, e=e) / signal(n_c=n_c, w=w, D=D)


def linearised_posterior_variance(*, n_c: Any, symbols: Any, D: Any) -> Any:
    """Var p(y|mu) if P(mu) did not vary between grammars. An approximation, unless that is so."""
    return signal(n_c=n_c, w=1 / symbols, D=D) * symbols**2
