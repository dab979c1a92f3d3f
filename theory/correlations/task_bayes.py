"""The Bayes predictor of each task: the law of the target, given what a network sees."""

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.theory.correlations.last_token_bayes import last_token_posterior
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.tasks import Classification, LastToken, Task
from zipf_rhm.theory.grammar.trees import Trees


class Prediction(NamedTuple):
    """For each sentence, the values that its target may take and their chances, both (P, candidates)."""

    candidates: IntArray
    chances: FloatArray

    @classmethod
    def certain(cls, targets: IntArray) -> "Prediction":
        return cls(targets[:, None], np.ones((len(targets), 1)))

    @property
    def entropy(self) -> FloatArray:
        """The mean loss of this prediction on each input, in nats."""
        # A certain answer may be a rounding error above 1.
        surprises = np.log(1 / np.where(self.chances > 0, self.chances, 1).clip(max=1))
        return np.asarray((self.chances * surprises).sum(axis=1))


@singledispatch
def bayes_prediction(task: Task, grammar: Grammar, trees: Trees) -> Prediction:
    raise NotImplementedError(f"the task {task.name} has registered no Bayes predictor")


@bayes_prediction.register
def _(task: Classification, grammar: Grammar, trees: Trees) -> Prediction:
    # No two rules share a tuple, so a sentence has one derivation.
    return Prediction.certain(trees.labels)


@bayes_prediction.register
def _(task: LastToken, grammar: Grammar, trees: Trees) -> Prediction:
    chances = last_token_posterior(grammar, task.inputs(trees, grammar.rhm))
    return Prediction(np.tile(np.arange(grammar.rhm.v), (len(trees), 1)), chances)
