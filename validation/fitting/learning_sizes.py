"""The size at which each rule is learnt, from the tables of `empirics.error_by_rank`."""

import math

import numpy as np
import pandas as pd

from zipf_rhm.arrays import FloatArray
from zipf_rhm.theory.grammar.rhm import RHM


def crossing(sizes: FloatArray, errors: FloatArray, level: float) -> float:
    """The size at which the error last falls through `level`, interpolated in ln P; NaN if it never does."""
    above = np.flatnonzero(errors > level)
    if not len(above) or (last := above[-1]) == len(errors) - 1:
        return math.nan
    part = (errors[last] - level) / (errors[last] - errors[last + 1])
    return float(sizes[last] ** (1 - part) * sizes[last + 1] ** part)


def paper_threshold(rhm: RHM, rank: int, layer: int | None) -> float:
    return float(rhm.scale / rhm.probabilities[(layer or rhm.rare_layer) - 1][rank - 1])


def means_by_rank(table: pd.DataFrame) -> pd.DataFrame:
    """Mean errors, with a row for each P and a column for each rank."""
    return table.pivot_table(index="P", columns="rank", values="error")


def learning_sizes(errors: pd.DataFrame, rhm: RHM, layer: int | None = None) -> pd.DataFrame:
    """For each rank, the P at which its error falls to half of chance, beside the paper's P_k.

    `errors` joins the tables of `empirics.error_by_rank` over sizes and seeds. `learnt_at` is NaN where the
    sizes do not bracket it.
    """
    means, level = means_by_rank(errors), (1 - 1 / rhm.n_c) / 2
    rows = [
        (
            rank,
            crossing(means.index.to_numpy(float), means[rank].to_numpy(), level),
            paper_threshold(rhm, rank, layer),
        )
        for rank in map(int, means.columns)
    ]
    return pd.DataFrame(rows, columns=["rank", "learnt_at", "P_k"])
