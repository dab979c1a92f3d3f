from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch
from scipy import stats
from torch.utils.data import DataLoader

from zipf_rhm import RHM, InputError
from zipf_rhm.empirics import Dataset, Sentences, SentenceStream, encode
from zipf_rhm.empirics.dataset import training_set

# So many sentences that a repeat means a repeated stream.
LARGE = RHM(m=8, L=4, a=-1).grammar(0)


def rows(tokens):
    return list(map(tuple, np.asarray(tokens).tolist()))


def test_a_finite_set_is_the_training_set_of_the_run_with_its_seed():
    grammar = RHM(m=3, v=5).grammar(2)
    sentences = Sentences(grammar, 300, seed=4, task="last_token", whitening=None)
    tokens, targets = map(torch.cat, zip(*DataLoader(sentences, 64), strict=True))
    ours, theirs = Dataset.of(tokens, targets), training_set(grammar, 300, 4, "last_token")
    assert all(np.array_equal(value, vars(theirs)[name]) for name, value in vars(ours).items())
    assert (tokens[:, -1] == 5).all()
    assert grammar.parse(np.column_stack([tokens[:, :-1], targets])).valid.all()
    encoded = Sentences(grammar, 300, seed=4, task="last_token")
    assert torch.equal(encoded[:][0], encode(tokens, 5))
    assert torch.equal(encoded[np.int64(7)][0], encode(tokens, 5)[7])


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_a_stream_repeats_nothing_across_workers_and_epochs_and_follows_its_seed(workers, persistent):
    def two_epochs():
        endless = SentenceStream(LARGE, 3, whitening=None, epoch_size=101)
        loader = DataLoader(endless, 16, num_workers=workers, persistent_workers=persistent)
        return [row for _ in range(2) for tokens, _ in loader for row in rows(tokens)]

    seen = two_epochs()
    assert len(seen) == len(set(seen)) == 202
    assert two_epochs() == seen


@pytest.mark.parametrize(("a", "P"), [(1, 20), (5, 300)], ids=["skipped", "listed"])
def test_a_test_split_has_the_law_of_the_unseen_sentences(a, P):
    grammar = RHM(m=3, a=a).grammar(0)
    training = Sentences(grammar, P * 3)
    counts = Counter(rows(Sentences(grammar, 20_000, exclude=training).trees.tokens))
    unseen = sorted(set(rows(next(grammar.sentence_blocks()).tokens)) - set(rows(training.trees.tokens)))
    assert counts.keys() <= set(unseen)
    expected = grammar.probability(unseen) / grammar.probability(unseen).sum() * 20_000
    assert stats.chisquare([counts[row] for row in unseen], expected).pvalue > 1e-3


def test_a_stream_avoids_the_contexts_of_a_test_set():
    grammar = RHM(m=3, v=4).grammar(0)
    test = Sentences(grammar, 20, task="last_token", whitening=None)
    endless = SentenceStream(grammar, task="last_token", whitening=None, exclude=test)
    assert set(rows([tokens for tokens, _ in islice(endless, 2000)])).isdisjoint(rows(test[:][0]))


def test_a_split_with_nothing_left_is_refused():
    grammar = RHM(m=2, a=-1).grammar(0)
    with pytest.raises(InputError, match="too few others"):
        Sentences(grammar, 10, exclude=Sentences(grammar, 1000))
