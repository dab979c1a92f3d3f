"""The test error of a network."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.empirics.dataset import Dataset, number_rows
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.networks.modules import CNN
from zipf_rhm.empirics.outcome import ranks_as_text
from zipf_rhm.empirics.strata import RankStrata
from zipf_rhm.empirics.training.dense import DenseLearner
from zipf_rhm.empirics.training.survey import Survey
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.trees import Trees


@dataclass(frozen=True)
class Evaluation:
    """`error_se` is 0 for an exact sum. `error_unseen` is the error on the `unseen_share` of test sentences
    that are absent from training, and None if there are none. `error_by_rank` is as in `Outcome`."""

    error: float
    error_se: float
    error_unseen: float | None
    unseen_share: float
    error_by_rank: str


def mistakes(network: nn.Module, data: Dataset, v: int, whitening: str = "variance") -> BoolArray:
    """Which sentences of `data` the network gets wrong."""
    # A subclass may compute something else, so only the CNN itself takes the fast path.
    judge = (
        Engine([network], [data], whitening)
        if type(network) is CNN
        else DenseLearner(network, data, v, whitening)
    )
    return judge.mistakes()[0].cpu().numpy()


def evaluate(
    network: nn.Module,
    grammar: Grammar,
    training: Dataset | None = None,
    *,
    seed: int = 0,
    test_size: int | None = None,
    whitening: str = "variance",
) -> Evaluation:
    """Test any module that maps `encode(tokens)` to logits. A tie for the best class is an error.

    By default, as many sentences are tested as it takes to know the error to about 1.5% of its value.
    """

    def measure(trees: Trees) -> dict[str, FloatArray | BoolArray]:
        numbers, examples = number_rows(trees.tokens)
        distinct = Dataset(trees.tokens[examples], trees.labels[examples], np.ones(len(examples)))
        wrong = mistakes(network, distinct, grammar.rhm.v, whitening)
        unseen = np.ones_like(wrong) if training is None else ~training.contains(distinct.tokens)
        return {"error": wrong[numbers], "unseen": unseen[numbers], "unseen_error": (wrong & unseen)[numbers]}

    size = None if test_size is None else as_integer("test_size", test_size, 1)
    survey = Survey(RankStrata(grammar, grammar.rhm.rare_layer or 1), measure, size, seed)
    unseen = survey.mean("unseen")
    return Evaluation(
        error=survey.mean("error"),
        error_se=survey.standard_error,
        error_unseen=survey.mean("unseen_error") / unseen if unseen else None,
        unseen_share=unseen,
        error_by_rank=ranks_as_text(survey.by_rank("error")),
    )
