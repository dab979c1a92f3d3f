"""Signal and sampling noise of the tuple-label correlations against P, measured and predicted."""

from __future__ import annotations

import math
from collections.abc import Iterable

import lazy_loader
import numpy as np
import pandas as pd

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.correlations import correlation_tables, detectability, estimate_tables
from zipf_rhm.theory.grammar.rhm import RHM, Number

# Work is counted in tokens drawn, and in table entries filled.
DEFAULT_WORK, MAX_WORK = 40_000_000, 4_000_000_000
DEFAULT_RANKS = (1, 2, 4, 8)
POINTS = 9

# The plot can be imported from here too, and only then loads matplotlib.
__getattr__ = lazy_loader.attach(
    "zipf_rhm.validation.reporting", submod_attrs={"signal_noise_plot": ["plot_signal_noise"]}
)[0]


def measure_signal_noise(
    rhm: RHM,
    sizes: Iterable[Number] | None = None,
    ranks: Iterable[Number] | None = None,
    *,
    grammars: Number = 30,
    seed: Number = 0,
) -> pd.DataFrame:
    """Signal and noise of C = P(y, mu) - P(mu) / n_c in the first patch, with a row per rank and size P.

    `signal` is the mean of C^2 over labels, layer-1 rules of that rank and `grammars` grammars. `noise` is
    the mean squared error of C from P sampled sentences. Both have a standard error over grammars and an
    exact prediction, and all are divided by the squared mean of P(mu), which gives the units of p(y|mu). By
    default the sizes span the thresholds, as far as a few seconds of sampling allow.
    """
    count, seed = as_integer("grammars", grammars, 2), as_integer("seed", seed, 0)
    f = rhm.probabilities[0]
    if ranks is None:
        ranks = [k for k in DEFAULT_RANKS if k <= rhm.m and f[k - 1] > 0] or [int(f.argmax()) + 1]
    predicted = {as_integer("rank", k, 1): detectability(rhm, k) for k in ranks}
    thresholds = [exact.threshold or math.inf for exact in predicted.values()]
    if not thresholds or max(thresholds) > 1e100:
        raise InputError(f"ranks = {list(predicted)} must be rules in use, with thresholds below 1e100.")
    if sizes is None:
        largest = max(10, min(10 * max(thresholds), DEFAULT_WORK // (count * rhm.length)))
        sizes = np.geomspace(
            max(1.0, float(min(min(thresholds) / 3, largest / 100))), float(largest), POINTS
        ).round()
    ladder = sorted({as_integer("P", P, 1) for P in sizes})
    if not ladder:
        raise InputError("sizes is empty: give at least one P.")
    entries = rhm.n_c * rhm.parents(1) * rhm.m
    if (work := count * (ladder[-1] * rhm.length + len(ladder) * entries)) > MAX_WORK:
        raise InputError(
            f"the measurement takes {work:.3g} tokens and table entries, above {MAX_WORK:.0e}: "
            "lower the sizes, the grammars or the model."
        )

    columns = np.array(list(predicted)) - 1
    streams = np.random.SeedSequence(seed).spawn(count)
    squares = np.array([_mean_squares(rhm, stream, ladder) for stream in streams])[:, :, columns]
    unit = (f[columns] / rhm.parents(1)) ** 2
    mean, error = squares.mean(axis=0) / unit, squares.std(axis=0, ddof=1) / math.sqrt(count) / unit
    return pd.DataFrame(
        {
            "rank": k,
            "P": P,
            "signal": mean[0, i],
            "signal_se": error[0, i],
            "signal_predicted": float(exact.signal) / unit[i],
            "noise": mean[j, i],
            "noise_se": error[j, i],
            "noise_predicted": float(exact.noise) / (P * unit[i]),
            "threshold": float(thresholds[i]),
        }
        for i, (k, exact) in enumerate(predicted.items())
        for j, P in enumerate(ladder, 1)
    )


def _mean_squares(rhm: RHM, stream: np.random.SeedSequence, sizes: list[int]) -> FloatArray:
    """For one grammar, by rank: the mean of C^2, then of its squared error at each size. (1 + sizes, m)."""

    def centred(joint: FloatArray) -> FloatArray:
        return np.asarray(joint - joint.mean(axis=0)).reshape(-1, rhm.m)

    grammar = rhm.grammar(int(stream.generate_state(1)[0]))
    truth = centred(correlation_tables(grammar).joint)
    squares, counts = [(truth**2).mean(axis=0)], np.zeros((rhm.n_c, truth.size // rhm.n_c))
    # Each training set extends the one before. A block is made long enough to pay for its table of counts.
    rows = max(1, max(2**18, truth.size) // rhm.length)
    for P, more, part in zip(sizes, np.diff([0, *sizes]), stream.spawn(len(sizes)), strict=True):
        for block in grammar.sample_blocks(more, part, rows):
            counts += estimate_tables(grammar, block).mass
        squares.append(((centred(counts / P) - truth) ** 2).mean(axis=0))
    return np.array(squares)
