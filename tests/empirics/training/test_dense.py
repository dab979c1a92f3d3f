from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional

from zipf_rhm import RHM, InputError
from zipf_rhm.empirics import Dataset, Sentences, encode, train
from zipf_rhm.empirics.networks import inspection
from zipf_rhm.empirics.networks.factories import seeded
from zipf_rhm.empirics.training.dense import DenseLearner

TREES = RHM(m=3, a=2).grammar(0).sample(400)
DATA = Dataset.of(TREES.tokens, TREES.labels)


class Centred(nn.Module):
    def forward(self, hidden):
        return hidden - hidden.mean(0)


def around(layer, width=7):
    return nn.Sequential(nn.Flatten(), nn.Linear(12, width), layer, nn.ReLU(), nn.Linear(width, 3))


@pytest.mark.parametrize("layer", [nn.BatchNorm1d(7), Centred(), nn.LayerNorm(7)])
def test_the_gradient_is_that_of_the_plain_module_on_all_sentences(layer, monkeypatch):
    monkeypatch.setitem(inspection.BLOCK_FLOATS, "cpu", 500)
    plain = deepcopy(ours := around(layer).double())
    learner = DenseLearner(ours, DATA, 3)
    assert learner.block < len(DATA) < len(TREES)
    assert learner.whole_batch != isinstance(layer, nn.LayerNorm)
    inputs = encode(torch.from_numpy(TREES.tokens), 3, dtype=torch.float64)
    loss = functional.cross_entropy(plain(inputs), torch.from_numpy(TREES.labels))
    assert learner.backward().item() == pytest.approx(loss.item())
    torch.testing.assert_close(learner.split(learner.gradient), torch.autograd.grad(loss, plain.parameters()))
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.parametrize("options", [{"P": 1}, {"P": 20, "batch_size": 1}])
def test_batch_norm_on_one_sentence_is_refused_in_one_line(options):
    with pytest.raises(InputError, match="one sentence"):
        train(RHM(m=3), network=lambda rhm, width: around(nn.BatchNorm1d(7)), **options)


def test_weights_stay_aligned_whatever_their_sizes():
    network = around(nn.LayerNorm(7))
    DenseLearner(network, DATA, 3)
    assert {weight.data_ptr() % 64 for weight in network.parameters()} == {0}


def test_blocks_shrink_with_the_width_and_stay_below_cudas_limit(monkeypatch):
    monkeypatch.setitem(inspection.BLOCK_FLOATS, "cpu", inspection.BLOCK_FLOATS["cuda"])
    narrow, wide, wider = (inspection.block_rows(around(nn.Identity(), n), 3, 4) for n in (1, 2**14, 2**16))
    assert wide < narrow <= 65_535
    assert wider == pytest.approx(wide / 4, rel=0.01)


@pytest.mark.parametrize("before", ["tf32", "ieee"])
def test_cudnn_may_not_round_to_tf32_and_the_users_setting_returns(before, monkeypatch):
    cudnn, allowed, network = torch.backends.cudnn, set(), around(nn.Identity())
    monkeypatch.setattr(cudnn, "allow_tf32", True)
    cudnn.conv.fp32_precision = before
    learner = DenseLearner(network, DATA, 3)
    network.register_forward_hook(lambda *_: allowed.add(cudnn.allow_tf32))
    learner.losses(learner.backward())
    assert allowed == {False}
    assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) == (before, "tf32")


class Constrained(nn.Sequential):
    """It gives its weights new storage in each pass, and drops the batch of a single sentence."""

    def forward(self, inputs):
        for weight in self.parameters():
            weight.data = weight.data.clamp(-0.2, 0.2)
        return super().forward(inputs).squeeze()


@pytest.mark.parametrize("P", [1, 50])
def test_a_module_that_replaces_its_weights_trains_as_in_a_plain_loop(P):
    def factory(rhm, width):
        return Constrained(*around(nn.Identity()))

    run = train(RHM(m=3), P, network=factory, optimiser="sgd", rate=0.5, steps=12, history=True)
    with seeded(0):
        plain = factory(None, None)
    inputs, labels = Sentences(run.grammar, P)[:]
    for _ in range(12):
        plain.zero_grad()
        functional.cross_entropy(plain(inputs).view(P, -1), labels).backward()
        for weight in plain.parameters():
            weight.data -= 0.5 * weight.grad
    torch.testing.assert_close(run.network(inputs), plain(inputs))
