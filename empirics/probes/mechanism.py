"""How a network solves the task: which rules it has learnt, and what it treats as synonyms."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from zipf_rhm.arrays import IntArray
from zipf_rhm.empirics.dataset import Dataset, stream
from zipf_rhm.empirics.networks.modules import CNN, encode
from zipf_rhm.empirics.strata import RankStrata
from zipf_rhm.empirics.training.scoring import mistakes
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.rhm import RHM

if TYPE_CHECKING:
    from zipf_rhm.empirics.training.run import Run

MAX_RANKS = 16


def _layer_and_ranks(rhm: RHM, layer: int | None, ranks: Iterable[int] | None) -> tuple[int, list[int]]:
    layer = as_integer("layer", (rhm.layer or 1) if layer is None else layer, 1)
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
    """The test error on sentences whose rarest rule in `layer` (by default the Zipf layer) has each rank.

    Sentences are drawn given that rank, so rare ranks are measured as well as common ones. `share` is the
    probability of such a sentence: over all ranks, the sum of share times error is the test error.
    """
    grammar, settings, rows = run.grammar, run.settings, []
    layer, ranks = _layer_and_ranks(grammar.rhm, layer, ranks)
    rng = np.random.default_rng(stream(settings.seed, "probes"))
    strata, samples = RankStrata(grammar, layer, pooled=False), as_integer("samples", samples, 1)
    for rank in ranks:
        chosen = np.equal(strata.ranks, rank)
        trees, share = strata.sample(samples * chosen, rng), strata.shares[chosen].item()
        data = Dataset.of(trees.tokens, trees.labels)
        wrong = mistakes(run.network, data, grammar.rhm.v, settings.recipe.whitening)
        error = float(np.average(wrong, weights=data.weights))
        rows.append(
            (settings.P, settings.seed, rank, share, error, (error * (1 - error) / len(trees)) ** 0.5)
        )
    return pd.DataFrame(rows, columns=["P", "seed", "rank", "share", "error", "error_se"])


@torch.no_grad()
def synonym_sensitivity(
    run: "Run", layer: int | None = None, ranks: Iterable[int] | None = None, samples: int = 500
) -> pd.DataFrame:
    """How much each hidden layer moves when one rule of `layer` is swapped for its synonym of each rank.

    The mean squared change of the activation above the swap is divided by the change from swapping in a
    different symbol: 0 is invariance, and 1 means that a synonym is as strange as anything else. The swap
    starts from the commonest rule, or from the second commonest for that rule itself.
    """
    grammar, network, rhm, settings = run.grammar, run.network, run.grammar.rhm, run.settings
    if not isinstance(network, CNN) or rhm.m < 2:
        raise InputError("sensitivity needs hidden layers and synonyms: give a run of the CNN with m >= 2.")
    layer, ranks = _layer_and_ranks(rhm, layer, ranks)
    rng = np.random.default_rng(stream(settings.seed, "probes"))
    trees = grammar.sample(as_integer("samples", samples, 1), rng.integers(2**63))
    sentences, place = np.arange(len(trees)), rng.integers(rhm.choices(layer), size=len(trees))
    symbol = trees.symbols[layer][sentences, place]
    stranger = (symbol + rng.integers(1, rhm.parents(layer), len(trees))) % rhm.parents(layer)

    def activations(symbols: IntArray, rank: int) -> list[torch.Tensor]:
        level, choices = trees.symbols[layer].copy(), [k.copy() for k in trees.ranks[:layer]]
        level[sentences, place], choices[-1][sentences, place] = symbols, rank
        tokens = torch.from_numpy(grammar.expand(level, choices).tokens).to(network.readout.device)
        hidden = network.activations(encode(tokens, rhm.v, settings.recipe.whitening, network.readout.dtype))
        return [hidden[l - 1][sentences, :, place // rhm.s ** (l - layer)] for l in range(layer, rhm.L + 1)]

    first, second = np.argsort(-rhm.probabilities[layer - 1], kind="stable")[:2]
    rows = []
    for rank in ranks:
        start = activations(symbol, second if rank - 1 == first else first)
        swaps = zip(start, activations(symbol, rank - 1), activations(stranger, rank - 1), strict=True)
        for hidden_layer, (before, synonym, other) in enumerate(swaps, layer):
            ratio = (synonym - before).square().sum() / (other - before).square().sum()
            rows.append((settings.P, settings.seed, rank, hidden_layer, float(ratio)))
    return pd.DataFrame(rows, columns=["P", "seed", "rank", "hidden_layer", "sensitivity"])
