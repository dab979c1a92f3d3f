"""Which rules a network has learnt."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from zipf_rhm.empirics.dataset import Dataset, stream, task_examples
from zipf_rhm.empirics.strata import RankStrata
from zipf_rhm.empirics.training.scoring import Judge
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.tasks import as_task

if TYPE_CHECKING:
    from zipf_rhm.empirics.training.run import Run

MAX_RANKS = 16


def layer_and_ranks(rhm: RHM, layer: int | None, ranks: Iterable[int] | None) -> tuple[int, list[int]]:
    layer = as_integer("layer", rhm.rare_layer if layer is None else layer, 1)
    if layer > rhm.L:
        raise InputError(f"layer = {layer} is above L = {rhm.L}: choose one from 1 to {rhm.L}.")
    used = (np.flatnonzero(rhm.probabilities[layer - 1]) + 1).tolist()
    if ranks is None:
        places = (
            np.geomspace(1, len(used), MAX_RANKS).round()
            if len(used) > MAX_RANKS
            else range(1, len(used) + 1)
        )
        return layer, sorted({used[int(place) - 1] for place in places})
    chosen = [as_integer("rank", rank, 1) for rank in ranks]
    if unused := set(chosen).difference(used):
        raise InputError(f"layer {layer} never uses rank {min(unused)}: give ranks up to {used[-1]}.")
    return layer, chosen


def error_by_rank(
    run: "Run", layer: int | None = None, ranks: Iterable[int] | None = None, samples: int = 4000
) -> pd.DataFrame:
    """The test error on sentences whose rarest rule in `layer` (by default the rare one) has each rank.

    Sentences are drawn given that rank, so rare ranks are measured as well as common ones. `share` is the
    probability of such a sentence: over all ranks, the sum of share times error is the test error.
    """
    grammar, settings, rows = run.grammar, run.settings, []
    layer, ranks = layer_and_ranks(grammar.rhm, layer, ranks)
    rng = np.random.default_rng(stream(settings.seed, "probes"))
    strata, samples = RankStrata(grammar, layer, pooled=False), as_integer("samples", samples, 1)
    judge = Judge(run.network, grammar, as_task(settings.recipe.task), settings.recipe.whitening)
    for rank in ranks:
        chosen = np.equal(strata.ranks, rank)
        trees, share = strata.sample(samples * chosen, rng), strata.shares[chosen].item()
        inputs, targets = task_examples(grammar, trees, judge.task.name)
        _, error = judge.loss_and_error(Dataset.of(inputs, targets))
        rows.append(
            (settings.P, settings.seed, rank, share, error, (error * (1 - error) / len(trees)) ** 0.5)
        )
    return pd.DataFrame(rows, columns=["P", "seed", "rank", "share", "error", "error_se"])
