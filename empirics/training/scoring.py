"""The test error of a network: summed over all sentences where they are few, and sampled otherwise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from torch import nn

from zipf_rhm.arrays import BoolArray
from zipf_rhm.empirics.dataset import Dataset, enumerated_parts, sampled_parts, stream
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.networks.modules import CNN
from zipf_rhm.empirics.settings import TEST_SIZE
from zipf_rhm.empirics.training.dense import DenseLearner
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.grammar import Grammar


@dataclass(frozen=True)
class Evaluation:
    """`error_se` is 0 for an exact sum. `error_unseen` is the error on the `unseen_share` of test sentences
    that are absent from training, and None if there are none."""

    error: float
    error_se: float
    error_unseen: float | None
    unseen_share: float


def mistakes(network: nn.Module, data: Dataset, v: int, whitening: str = "variance") -> BoolArray:
    """Which sentences of `data` the network gets wrong."""
    # A subclass may compute something else, so only the CNN itself takes the fast path.
    judge = (
        Engine([network], [data], whitening)
        if type(network) is CNN
        else DenseLearner(network, data, v, whitening)
    )
    return judge.mistakes()[0].cpu().numpy()


def held_out_parts(grammar: Grammar, test_size: int, seed: int) -> Iterator[Dataset]:
    """The test set of the run with this seed: all sentences, if there are at most `test_size`."""
    if grammar.sentence_count <= test_size:
        return enumerated_parts(grammar)
    return sampled_parts(grammar, test_size, stream(seed, "test"))


def evaluate(
    network: nn.Module,
    grammar: Grammar,
    training: Dataset | None = None,
    *,
    seed: int = 0,
    test_size: int = TEST_SIZE,
    whitening: str = "variance",
) -> Evaluation:
    """Test any module that maps `encode(tokens)` to logits. A tie for the best class is an error."""
    test_size = as_integer("test_size", test_size, 1)
    total = wrong = unseen = unseen_wrong = 0.0
    for part in held_out_parts(grammar, test_size, seed):
        errors = part.weights * mistakes(network, part, grammar.rhm.v, whitening)
        absent = slice(None) if training is None else ~training.contains(part.tokens)
        total += float(part.weights.sum())
        wrong += float(errors.sum())
        unseen += float(part.weights[absent].sum())
        unseen_wrong += float(errors[absent].sum())
    error = wrong / total
    return Evaluation(
        error=error,
        error_se=0.0 if grammar.sentence_count <= test_size else math.sqrt(error * (1 - error) / test_size),
        error_unseen=unseen_wrong / unseen if unseen else None,
        unseen_share=unseen / total,
    )
