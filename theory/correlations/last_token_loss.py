"""The predicted loss on the last token: each level of context is learnt once its correlations are visible."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.correlations.last_token_bayes import entropy_within, sampled_entropy
from zipf_rhm.theory.correlations.last_token_moments import signal_and_floor
from zipf_rhm.theory.correlations.last_token_pair import Pair
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.rhm import RHM

# The chance that a rule is unresolved, from P over its threshold.
LAST_TOKEN_CURVES: dict[str, Callable[[FloatArray], FloatArray]] = {
    "staircase": lambda ratio: (ratio <= 1).astype(float),
    "softened": lambda ratio: np.exp(-ratio),
}
MAX_GRAMMARS, RULES_AVERAGED = 16, 4096
MAX_PATHS, SAMPLED_CONTEXTS = 5_000_000, 2**14
MAX_LEVELS = 40


def last_token_thresholds(rhm: RHM) -> FloatArray:
    """P_lk, of shape (L, m): where the noise floor meets the signal, for each level and each rank of layer 1.

    From level 2 up, mu is the first tuple of tokens under that level's ancestor. At level 1 the last token is
    part of the rule itself, so mu is the rule's first token, and rank k is given the same 1 / f_k as above.
    An entry is infinite where there is no signal.
    """
    if not isinstance(rhm, RHM):
        raise InputError(f"rhm is a {type(rhm).__name__}: give an RHM, such as grammar.rhm.")
    if rhm.L > MAX_LEVELS:
        raise InputError(f"L = {rhm.L} is above the limit of {MAX_LEVELS} for the last token: lower L.")
    f, weights = rhm.probabilities[0], Weights(rhm)
    units = np.full(rhm.L, math.inf)  # P_lk f_k
    for level in range(1, rhm.L + 1) if rhm.s > 1 else ():
        observable = Observable(rhm, "tuple" if level > 1 else "symbol", 0, None)
        signal, floor = signal_and_floor(Pair.checked(observable, ancestor=level), weights)
        # Averaged over ranks, the signal has F = sum f_k^2 in place of f_k times the floor's share.
        if signal > 0 and (unit := floor / signal * weights.square_sum(1)) < Fraction(10**300):
            units[level - 1] = unit
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(units[:, None] / f)


def mean_entropies(grammars: list[Grammar]) -> FloatArray:
    """H_0 to H_L, averaged over the grammars. Levels with too many paths to list are sampled."""
    rows = [_entropies(grammar, MAX_PATHS // len(grammars)) for grammar in grammars]
    # More context cannot raise the entropy, though rounding or sampling could make it seem to.
    return np.minimum.accumulate(np.mean(rows, axis=0))


def _entropies(grammar: Grammar, max_paths: int) -> list[float]:
    levels, exact = range(grammar.rhm.L + 1), []
    for level in levels:
        if (entropy := entropy_within(grammar, level, max_paths)) is None:
            break
        exact.append(entropy)
    return exact + [sampled_entropy(grammar, level, SAMPLED_CONTEXTS) for level in levels[len(exact) :]]


def grammars_of(source: RHM | Grammar | Iterable[Grammar]) -> list[Grammar]:
    """For an ensemble, the grammars of its first seeds: fewer if they are large, and so scatter less."""
    if isinstance(source, RHM):
        return list(
            map(source.grammar, range(min(MAX_GRAMMARS, math.ceil(RULES_AVERAGED / (source.v * source.m)))))
        )
    grammars = list(source) if isinstance(source, Iterable) else [source]
    if not all(isinstance(x, Grammar) for x in grammars) or len({x.rhm for x in grammars}) != 1:
        raise InputError("the loss curve needs a model: give an RHM, a Grammar, or grammars of one RHM.")
    return grammars


def excess_loss(rhm: RHM, entropies: FloatArray, sizes: ArrayLike, curve: str) -> FloatArray:
    """The sum over levels of (H_(l-1) - H_l) times the share of sentences whose rule is unresolved there."""
    require_choice("curve", curve, LAST_TOKEN_CURVES)
    try:
        P = np.asarray(sizes, float)
    except (TypeError, ValueError, OverflowError):
        raise InputError("sizes must be numbers up to 1e308: give a list or an array.") from None
    if not (valid := (P > 0) & np.isfinite(P)).all():
        raise InputError(f"P = {P[~valid][0]:g} is not allowed: give finite, positive sizes.")
    f, first, repeats = np.unique(rhm.probabilities[0], return_index=True, return_counts=True)
    thresholds, shares = last_token_thresholds(rhm)[:, first], np.outer(-np.diff(entropies), f * repeats)
    unresolved = LAST_TOKEN_CURVES[curve]
    step, flat = max(1, 2**20 // shares.size), P.reshape(-1, 1)
    parts = [
        unresolved(flat[i : i + step] / thresholds.ravel()) @ shares.ravel() for i in range(0, P.size, step)
    ]
    return np.concatenate([np.empty(0), *parts]).reshape(P.shape)


def last_token_curve(
    source: RHM | Grammar | Iterable[Grammar], sizes: ArrayLike, curve: str = "staircase"
) -> FloatArray:
    """The predicted test loss above the Bayes loss, in nats, after training on P sentences. A heuristic.

    Level l lowers the loss by H_(l-1) - H_l, on the sentences whose rule is resolved at that level. On the
    "staircase" that is when P exceeds the rule's threshold, and on the "softened" curve it has the chance
    1 - exp(-P / threshold). The entropies are those of the given grammars, or of a few drawn from an RHM.
    """
    grammars = grammars_of(source)
    return excess_loss(grammars[0].rhm, mean_entropies(grammars), sizes, curve)
