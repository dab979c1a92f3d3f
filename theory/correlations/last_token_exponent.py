"""beta, the exponent with which the last token's loss approaches the Bayes loss."""

import math

from zipf_rhm.theory.grammar.rhm import RHM

SUGGESTED_TUPLES_PER_RULE = 4


def last_token_exponent(rhm: RHM) -> float:
    """beta = ln(1/rho) / (2 ln m) in loss - H_L ~ P^-beta, where rho = m / v^(s-1). It is a heuristic.

    Each level of context costs a factor m^2 in P and gains a factor rho in the loss, whatever the law of
    layer 1. It is 0 where every tuple is a rule, and infinite for m = 1, where all levels cost the same.
    """
    prefixes = rhm.tuples // rhm.v
    if rhm.m >= prefixes:
        return 0.0
    return math.log(prefixes / rhm.m) / (2 * math.log(rhm.m)) if rhm.m > 1 else math.inf


def last_token_advice(rhm: RHM) -> str | None:
    """Where beta is 0, a sentence that says so and names a v that works. Otherwise None."""
    if last_token_exponent(rhm):
        return None
    if rhm.s == 1:
        return "With s = 1 the last token has no context, so beta is 0: use s = 2 or more."
    prefixes = SUGGESTED_TUPLES_PER_RULE * rhm.m
    v = max(2, int(prefixes ** (1 / (rhm.s - 1))))
    v += v ** (rhm.s - 1) < prefixes
    return (
        f"With m = {rhm.m} and v^(s-1) = {rhm.tuples // rhm.v}, any token can follow a context, so context "
        f"hardly helps and beta is 0: v = {v} gives beta = {last_token_exponent(rhm.replace(v=v)):.2f}."
    )
