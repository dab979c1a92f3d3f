import pytest
import torch
from torch import nn

from zipf_rhm import RHM
from zipf_rhm.empirics import CNN, FullyConnected, LocallyConnected, Transformer, encode

MODEL = RHM(n_c=3, v=5, m=2, s=3, L=2)
TOKENS = torch.from_numpy(MODEL.grammar(0).sample(6).tokens)


def test_a_hidden_token_is_constant_with_the_norm_of_any_token():
    tokens = torch.tensor([[2, 16]])
    # The authors' code sets every channel of the last position to v^-1/2.
    assert encode(tokens, 16, "norm")[0, :, 1].tolist() == [0.25] * 16
    assert encode(tokens, 16).norm(dim=1)[0].tolist() == pytest.approx([4, 4])
    assert torch.equal(encode(tokens, 16)[..., :1], encode(tokens[:, :1], 16))


@pytest.mark.parametrize("kind", [CNN, FullyConnected, LocallyConnected, Transformer])
def test_a_network_has_the_outputs_of_its_task(kind):
    inputs = encode(TOKENS, 5)
    assert kind(MODEL, 6)(inputs).shape == (6, 3)
    assert kind(MODEL, 6, "last_token")(inputs).shape == (6, 5)


def test_a_locally_connected_network_with_shared_filters_is_the_cnn():
    cnn, lcn = CNN(MODEL, 8), LocallyConnected(MODEL, 8)
    for shared, local in zip(cnn.filters, lcn.filters, strict=True):
        local.data[:] = shared.permute(2, 1, 0).flatten(0, 1)
    lcn.readout = cnn.readout
    torch.testing.assert_close(lcn(encode(TOKENS, 5)), cnn(encode(TOKENS, 5)))


def test_the_transformer_is_the_encoder_of_torch():
    ours, inputs = Transformer(MODEL, 16), encode(TOKENS, 5)
    hidden = ours.embedding(inputs.mT) + ours.positions
    for block in ours.blocks:
        layer = nn.TransformerEncoderLayer(16, 4, 64, dropout=0, batch_first=True, norm_first=True)
        layer.norm1, layer.self_attn.out_proj = block.attention_norm, block.projection
        layer.norm2, layer.linear1, _, layer.linear2 = block.perceptron
        layer.self_attn.in_proj_weight.data = torch.cat([block.query.weight, block.key_value.weight])
        layer.self_attn.in_proj_bias.data = torch.cat([block.query.bias, block.key_value.bias])
        hidden = layer(hidden)
    torch.testing.assert_close(ours(inputs), ours.readout(hidden[:, -1]))
