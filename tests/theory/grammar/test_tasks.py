from collections import defaultdict

import numpy as np
import pytest

from zipf_rhm import RHM, InputError
from zipf_rhm.theory.correlations.task_bayes import bayes_prediction
from zipf_rhm.theory.grammar.tasks import TASKS, as_task

MODEL = RHM(n_c=2, v=4, m=3, a=1)


def test_each_task_hides_its_target_and_nothing_else():
    trees = MODEL.grammar(0).sample(50)
    label, token = as_task("class"), as_task("last-token")
    assert (label.outputs(MODEL), token.outputs(MODEL)) == (2, 4)
    assert np.array_equal(label.targets(trees, MODEL), trees.labels)
    assert np.array_equal(label.inputs(trees, MODEL), trees.tokens)
    assert token.inputs(trees, MODEL).tolist() == [[*row[:-1], 4] for row in trees.tokens.tolist()]
    assert np.array_equal(token.targets(trees, MODEL), trees.tokens[:, -1])


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_the_bayes_predictor_is_the_law_of_the_target_given_the_input(task):
    grammar = MODEL.grammar(1)
    (trees,), joint = grammar.sentence_blocks(), defaultdict(lambda: np.zeros(task.outputs(MODEL)))
    inputs = list(map(tuple, task.inputs(trees, MODEL)))
    for seen, target, p in zip(inputs, task.targets(trees, MODEL), grammar.probability(trees), strict=True):
        joint[seen][target] += p
    best = bayes_prediction(task, grammar, trees)
    for seen, candidates, chances in zip(inputs, *best, strict=True):
        assert chances == pytest.approx(joint[seen][candidates] / joint[seen].sum())
    assert (best.entropy.max() == 0) == task.determined


def test_an_unknown_task_is_refused():
    with pytest.raises(InputError, match="last_token"):
        as_task("next_token")
