"""The loss and the error of a network: on given sentences, and over its grammar."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.empirics.dataset import Dataset, number_rows
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.networks.modules import CNN
from zipf_rhm.empirics.outcome import ranks_as_text
from zipf_rhm.empirics.settings import UNCERTAIN_TEST_SIZE
from zipf_rhm.empirics.strata import RankStrata
from zipf_rhm.empirics.training.dense import module_logits
from zipf_rhm.empirics.training.survey import Survey
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.correlations.task_bayes import Prediction, bayes_prediction
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.tasks import Task, as_task
from zipf_rhm.theory.grammar.trees import Trees

# Logits held at once.
BLOCK_LOGITS = 2**23


@dataclass(frozen=True)
class Evaluation:
    """`error_se` is 0 for an exact sum. `error_unseen` is the error on the `unseen_share` of test inputs that
    are absent from training, and None if there are none. The rest is as in `Outcome`."""

    error: float
    error_se: float
    error_unseen: float | None
    unseen_share: float
    error_by_rank: str | None
    test_loss: float
    bayes_loss: float


@dataclass(frozen=True, eq=False)
class Judge:
    """Scores a network on a task, with the weights that it has at each call."""

    network: nn.Module
    grammar: Grammar
    task: Task
    whitening: str

    def _logits(self, tokens: NDArray[Any]) -> Tensor:
        # A subclass may compute something else, so only the CNN itself takes the fast path.
        if type(self.network) is CNN:
            data = Dataset(tokens, np.zeros(len(tokens), np.int64), np.ones(len(tokens)))
            logits = Engine([self.network], [data], self.whitening).logits()[0]
        else:
            logits = module_logits(self.network, tokens, self.grammar.rhm.v, self.whitening)
        if logits.shape[1:] != (outputs := self.task.outputs(self.grammar.rhm),):
            raise InputError(
                f"the network gives {logits.shape[-1]} logits, but the task {self.task.name} has {outputs} "
                "answers: give the task that the network was built for."
            )
        return logits

    def _score(self, tokens: NDArray[Any], targets: Prediction) -> Tensor:
        """(2, sentences): the loss and the error, each averaged over the target's law. A tie is an error."""
        logits = self._logits(tokens).T
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        candidates, chances = (torch.tensor(part.T, device=logits.device) for part in targets)
        below_top = logits - logits.amax(0)
        own, untied = below_top.gather(0, candidates), (below_top == 0).sum(0) == 1
        # Probabilities too small to matter would be denormal numbers, which are slow.
        losses = below_top.clamp_(min=-80).exp_().sum(0).log_() - own
        values = torch.stack([losses.where(chances > 0, 0), ~((own == 0) & untied)])
        return (values * chances).sum(1).cpu()

    def _blocks(self, rows: int) -> list[slice]:
        step = max(1, BLOCK_LOGITS // self.task.outputs(self.grammar.rhm))
        return [slice(start, start + step) for start in range(0, rows, step)]

    def loss_and_error(self, data: Dataset) -> tuple[float, float]:
        """The means over `data`, against its own targets."""
        total = np.zeros(2)
        for block in self._blocks(len(data)):
            targets = Prediction.certain(data.labels[block])
            total += self._score(data.tokens[block], targets).numpy() @ data.weights[block]
        loss, error = total / data.weights.sum()
        return float(loss), min(1.0, float(error))

    def measure(self, trees: Trees, training: Dataset | None = None) -> dict[str, FloatArray | BoolArray]:
        """Values for each sentence, averaged over the targets that its input allows.

        That average has the mean of the plain loss and error. Its excess over the Bayes loss is a
        Kullback-Leibler divergence, so it is never negative, and far less noisy.
        """
        inputs = self.task.inputs(trees, self.grammar.rhm)
        numbers, examples = number_rows(inputs)
        loss, error, bayes = np.empty((3, len(examples)))
        for block in self._blocks(len(examples)):
            best = bayes_prediction(self.task, self.grammar, trees[examples[block]])
            loss[block], error[block] = self._score(inputs[examples[block]], best).numpy()
            bayes[block] = best.entropy
        unseen = np.ones(len(examples), bool) if training is None else ~training.contains(inputs[examples])
        distinct = {"loss": loss, "bayes": bayes, "error": error.clip(max=1), "unseen": unseen}
        distinct["unseen_error"] = distinct["error"] * unseen
        return {name: values[numbers] for name, values in distinct.items()}

    def test(self, training: Dataset | None, size: int | None, seed: int) -> Evaluation:
        strata = RankStrata(self.grammar, self.grammar.rhm.rare_layer)
        survey = Survey(strata, lambda trees: self.measure(trees, training), size, seed)
        unseen = survey.mean("unseen")
        return Evaluation(
            error=survey.mean("error"),
            error_se=survey.standard_error,
            error_unseen=survey.mean("unseen_error") / unseen if unseen else None,
            unseen_share=unseen,
            # A sentence's rarest rule may be the one that is hidden, and then says nothing of the input.
            error_by_rank=ranks_as_text(survey.by_rank("error")) if self.task.determined else None,
            test_loss=survey.mean("loss"),
            bayes_loss=survey.mean("bayes"),
        )


def evaluate(
    network: nn.Module,
    grammar: Grammar,
    training: Dataset | None = None,
    *,
    seed: int = 0,
    test_size: int | None = None,
    whitening: str = "variance",
    task: str = "class",
) -> Evaluation:
    """Test any module that maps `encode(tokens)` to logits. A tie for the best answer is an error.

    By default, classification is tested until the error is known to about 1.5% of its value, and the last
    token on 16,384 sentences.
    """
    asked = as_task(task)
    default = None if asked.determined else UNCERTAIN_TEST_SIZE
    size = default if test_size is None else as_integer("test_size", test_size, 1)
    return Judge(network, grammar, asked, whitening).test(training, size, seed)
