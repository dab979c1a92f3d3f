"""The engine against the plain module, and both against the authors' code."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from zipf_rhm import RHM, Grammar
from zipf_rhm.empirics import CNN, Dataset, Engine, encode
from zipf_rhm.empirics.dataset import number_rows, sampled_parts, training_set

CASES = json.loads((Path(__file__).parent / "authors_steps.json").read_text())["cases"]


def model_of(case):
    return RHM(**{name: case[name] for name in ("n_c", "v", "m", "s", "L", "a", "layer")})


def network_of(case):
    network = CNN(model_of(case), case["width"]).double()
    weights = [*case["filters"], case["readout"]]
    for parameter, values in zip([*network.filters, network.readout], weights, strict=True):
        parameter.data = torch.tensor(values, dtype=torch.float64)
    return network


def module_loss(network, tokens, labels, whitening):
    inputs = encode(torch.as_tensor(tokens), network.filters[0].shape[1], whitening, torch.float64)
    return functional.cross_entropy(network(inputs), torch.as_tensor(labels))


@pytest.mark.parametrize("case", CASES)
def test_a_seed_gives_the_authors_rules(case):
    grammar = model_of(case).grammar(case["seed_rules"])
    assert [table.tolist() for table in grammar.to_root_first().values()] == case["rules_root_first"]
    assert Grammar.from_root_first(grammar.rhm, case["rules_root_first"]) == grammar
    assert grammar.parse(case["tokens"]).labels.tolist() == case["labels"]


@pytest.mark.parametrize("case", CASES)
def test_the_module_reproduces_the_authors_logits_and_losses(case):
    network = network_of(case)
    logits = network(encode(torch.tensor(case["tokens"][:5]), case["v"], "norm", torch.float64))
    np.testing.assert_allclose(logits.detach(), case["logits_first_5"], rtol=0, atol=1e-9)
    for expected in case["losses"]:
        loss = module_loss(network, case["tokens"], case["labels"], "norm")
        assert loss.item() == pytest.approx(expected, abs=1e-9)
        gradients = torch.autograd.grad(loss, list(network.parameters()))
        for parameter, gradient in zip(network.parameters(), gradients, strict=True):
            parameter.data -= case["width"] * gradient


@pytest.mark.parametrize("case", CASES)
def test_the_engine_reproduces_the_authors_logits_and_losses(case):
    data = Dataset.of(case["tokens"], case["labels"])
    engine = Engine([network_of(case)], [data], "norm")
    rows = [data.tokens.tolist().index(sentence) for sentence in case["tokens"][:5]]
    np.testing.assert_allclose(engine.logits()[0, rows], case["logits_first_5"], rtol=0, atol=1e-9)
    for expected in case["losses"]:
        assert engine.backward().item() == pytest.approx(expected, abs=1e-9)
        engine.parameters -= case["width"] * engine.gradient


@st.composite
def models(draw):
    s, v, L = draw(st.integers(1, 3)), draw(st.integers(2, 5)), draw(st.integers(1, 3))
    m = draw(st.integers(1, min(4, v ** (s - 1))))
    n_c, a = draw(st.integers(2, min(6, v**s // m))), draw(st.sampled_from([-1, 0, 0.5, 2, "inf"]))
    return RHM(n_c=n_c, v=v, m=m, s=s, L=L, a=a, layer=draw(st.integers(1, L)))


@given(
    rhm=models(),
    sizes=st.lists(st.integers(1, 80), min_size=1, max_size=3),
    width=st.integers(1, 9),
    whitening=st.sampled_from(["variance", "norm"]),
    budget=st.sampled_from([None, 3000]),
)
def test_engine_and_module_have_equal_loss_and_gradients(rhm, sizes, width, whitening, budget):
    """Alone, batched with other runs, and in chunks."""
    torch.manual_seed(0)
    samples = [rhm.grammar(seed).sample(P, seed) for seed, P in enumerate(sizes)]
    networks = [CNN(rhm, width).double() for _ in sizes]
    engine = Engine(networks, [Dataset.of(t.tokens, t.labels) for t in samples], whitening, budget=budget)
    losses = engine.backward()
    for run, (network, trees) in enumerate(zip(networks, samples, strict=True)):
        loss = module_loss(network, trees.tokens, trees.labels, whitening)
        assert losses[run].item() == pytest.approx(loss.item(), abs=1e-12)
        expected = torch.autograd.grad(loss, [*network.filters, network.readout])
        torch.testing.assert_close(engine.in_module_layout(engine.gradient, run), list(expected))


@pytest.mark.parametrize(
    ("P", "width", "budget", "resident"), [(3000, 256, 7 * 10**6, True), (6000, 24, 10**5, False)]
)
def test_many_blocks_and_chunks_give_the_modules_gradient(P, width, budget, resident):
    rhm = RHM(m=6, L=3, a=-1)
    trees, network = rhm.grammar(0).sample(P, 0), CNN(rhm, width).double()
    engine = Engine([network], [Dataset.of(trees.tokens, trees.labels)], budget=budget)
    assert len(engine.chunks) > 1
    assert engine.capturable == resident
    engine.backward()
    loss = module_loss(network, trees.tokens, trees.labels, "variance")
    expected = torch.autograd.grad(loss, [*network.filters, network.readout])
    torch.testing.assert_close(
        engine.in_module_layout(engine.gradient, 0), list(expected), atol=1e-12, rtol=0
    )


def test_bfloat16_gives_nearly_the_float32_gradient():
    rhm = RHM(m=5, L=3)
    torch.manual_seed(0)
    network, data = CNN(rhm, 64), training_set(rhm.grammar(0), 500, 0)
    exact, rough = Engine([network], [data]), Engine([network], [data], precision=torch.bfloat16)
    assert rough.backward().item() == pytest.approx(exact.backward().item(), rel=1e-2)
    assert 0 < (rough.gradient - exact.gradient).norm() < 0.1 * exact.gradient.norm()


def test_whitening_gives_unit_variance_or_unit_norm():
    tokens = torch.tensor([[0, 3, 6]])
    torch.testing.assert_close(encode(tokens, 7).mean(1), torch.zeros(1, 3))
    torch.testing.assert_close(encode(tokens, 7).var(1, correction=0), torch.ones(1, 3))
    torch.testing.assert_close(encode(tokens, 7, "norm").norm(dim=1), torch.ones(1, 3))


@pytest.mark.parametrize(("base", "length"), [(2, 3), (3, 90), (10**6, 7)])
def test_rows_are_numbered_as_numpy_sorts_them(base, length):
    rng = np.random.default_rng(0)
    rows = rng.integers(base, size=(40, length))[rng.integers(40, size=200)]
    distinct, expected = np.unique(rows, axis=0, return_inverse=True)
    numbers, examples = number_rows(rows)
    assert numbers.tolist() == expected.tolist()
    assert rows[examples].tolist() == distinct.tolist()


def test_merged_parts_count_the_whole_sample(monkeypatch):
    monkeypatch.setattr("zipf_rhm.empirics.dataset.MERGE_TOKENS", 2**18)
    grammar, seed = RHM(m=3, v=200).grammar(0), np.random.SeedSequence(5)
    parts = list(sampled_parts(grammar, 300_000, seed))
    merged = Dataset.merge(parts)
    distinct, counts = np.unique(grammar.sample(300_000, seed).tokens, axis=0, return_counts=True)
    assert len(parts) > 2
    assert (merged.tokens.tolist(), merged.weights.tolist()) == (distinct.tolist(), counts.tolist())
