from dataclasses import replace

import pytest
import torch
from torch import nn

from zipf_rhm import RHM, InputError
from zipf_rhm.empirics import CNN, encode, synonym_sensitivity, train

GRAMMAR = RHM(m=4, v=6).grammar(0)


def test_training_makes_the_top_layer_blind_to_common_synonyms():
    run = train(RHM(m=6, a=2), 1500, width=128)
    torch.manual_seed(0)
    trained, fresh = (
        synonym_sensitivity(one).query("hidden_layer == 2").set_index("rank").sensitivity
        for one in (run, replace(run, network=CNN(run.settings.rhm, 128)))
    )
    assert fresh.mean() == pytest.approx(1, abs=0.2)
    assert trained[2] < fresh[2] / 2
    assert trained[6] > 1.5 * trained[2]


class Parser(nn.Module):
    """Knows the rules of layer 1, and so gives one output for all synonyms."""

    def forward(self, inputs):
        return encode(torch.from_numpy(GRAMMAR.parse(inputs.argmax(1)).symbols[1]), 6)


def test_the_layers_of_any_module_are_probed():
    network = nn.Sequential(nn.Dropout(0.5), nn.Sequential(Parser(), nn.Flatten()), nn.Linear(12, 4))
    table = synonym_sensitivity(network, grammar=GRAMMAR)
    means = table.groupby("module").sensitivity.mean()
    assert list(means.index) == ["0", "1.0", "1.1", "2"]
    assert means.tolist() == pytest.approx([1, 0, 0, 0], abs=0.15)
    assert set(synonym_sensitivity(network, grammar=GRAMMAR, modules=["1"]).module) == {"1"}
    assert network.training


def test_a_transformer_is_probed_block_by_block_with_its_last_token_hidden():
    run = train(GRAMMAR.rhm, 50, network="transformer", width=8, task="last_token", steps=1, test_size=10)
    seen = []
    run.network.embedding.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, -1]))
    table = synonym_sensitivity(run, samples=50)
    assert set(table.hidden_layer) == {1, 2}
    assert table.sensitivity.between(0.2, 3).all()
    assert torch.cat(seen).eq(1).all()


@pytest.mark.parametrize("arguments", [{}, {"grammar": GRAMMAR, "modules": ["absent"]}])
def test_a_missing_grammar_or_layer_is_refused(arguments):
    with pytest.raises(InputError):
        synonym_sensitivity(nn.Sequential(nn.Flatten()), **arguments)
