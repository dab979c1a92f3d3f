import numpy as np
import pytest
import torch
from torch.nn import functional

from zipf_rhm import RHM
from zipf_rhm.empirics import CNN, Engine, encode
from zipf_rhm.empirics.dataset import Dataset


@pytest.mark.parametrize("whitening", ["variance", "norm"])
@pytest.mark.parametrize("rhm", [RHM(m=3, v=5, L=3), RHM(m=4, s=3, L=1)], ids=str)
def test_each_loaded_batch_has_the_modules_gradient_with_or_without_hidden_tokens(rhm, whitening):
    torch.manual_seed(0)
    network, engine = CNN(rhm, 24).double(), None
    for seed, (size, hidden) in enumerate([(40, False), (300, True), (7, True), (90, False)]):
        trees = rhm.grammar(0).sample(size, seed)
        if hidden:
            trees.tokens[:, -1] = rhm.v
        batch = [Dataset(trees.tokens, trees.labels, np.ones(size))]
        engine = engine or Engine([network], batch, whitening)
        engine.load(batch)
        logits = network(encode(torch.tensor(trees.tokens), rhm.v, whitening, torch.float64))
        loss = functional.cross_entropy(logits, torch.tensor(trees.labels))
        torch.testing.assert_close(engine.backward()[0], loss)
        expected = torch.autograd.grad(loss, [*network.filters, network.readout])
        torch.testing.assert_close(engine.in_module_layout(engine.gradient, 0), list(expected))
