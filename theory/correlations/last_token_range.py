"""The losses and sizes at which the last token's loss is claimed to fall as P^-beta."""

from functools import lru_cache

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.theory.correlations.last_token_exponent import last_token_advice
from zipf_rhm.theory.correlations.last_token_loss import excess_loss, grammars_of, mean_entropies
from zipf_rhm.theory.grammar.rhm import RHM

# A heuristic: how much later than the theory a CNN passes the levels, measured at v = 24, m = 6, L = 3.
LAG, ONLINE_LAG = 10, 25


@lru_cache(maxsize=64)
def entropies(rhm: RHM, grammar_seeds: tuple[int, ...] = ()) -> FloatArray:
    """H_0 to H_L of the runs' own grammars where they are known, and otherwise of typical ones."""
    return mean_entropies(grammars_of(list(map(rhm.grammar, dict.fromkeys(grammar_seeds))) or rhm))


def claimed_losses(levels: FloatArray) -> tuple[float, float]:
    """The excess loss from where the first level is learnt down to where the last is half learnt.

    It is a range of losses and not of sizes, since each learner and law passes the levels at its own pace.
    """
    return float(levels[1] - levels[-1]), float(levels[-2] - levels[-1]) / 2


def claimed_sizes(rhm: RHM, *, online: bool) -> tuple[float, float]:
    """The sizes between which a network is expected to have those losses."""
    sizes, (high, low) = np.geomspace(1, 1e30, 1000), claimed_losses(entropies(rhm))
    losses = excess_loss(rhm, entropies(rhm), sizes, "softened")
    first, last = np.interp([-high, -low], -losses, sizes) * (ONLINE_LAG if online else LAG)
    return float(first), float(last)


def why_untestable(rhm: RHM) -> str | None:
    """Why no sweep on this grammar can test beta, and what to change; None if one can."""
    if advice := last_token_advice(rhm):
        return advice
    return (
        "Below L = 3 or m = 2 the loss falls in a single step: use L = 4." if rhm.L < 3 or rhm.m < 2 else None
    )
