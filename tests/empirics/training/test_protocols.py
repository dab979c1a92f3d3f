import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from zipf_rhm import RHM, InputError, theory, validation
from zipf_rhm.empirics import Sentences, encode, evaluate, load_run, load_runs, sweep, train
from zipf_rhm.empirics.dataset import stream
from zipf_rhm.empirics.networks.factories import BUILT_IN, seeded

MODEL = RHM(n_c=6, v=6, m=3, L=2)
LAST = {"task": "last_token", "width": 16}
ONLINE = LAST | {"protocol": "online", "batch_size": 8}


def timeless(outcome):
    return replace(outcome, train_seconds=0)


def loss_on(network, trees):
    tokens = torch.tensor(trees.tokens)
    targets, tokens[:, -1] = tokens[:, -1].clone(), MODEL.v
    inputs = encode(tokens, MODEL.v, dtype=next(network.parameters()).dtype)
    return functional.cross_entropy(network(inputs), targets, reduction="none")


@pytest.mark.parametrize(
    ("network", "optimiser"), [("cnn", "sgd"), ("cnn", "adam"), ("transformer", "sgd"), ("lcn", "adam")]
)
def test_online_training_takes_the_steps_of_torch_optim_on_exactly_P_fresh_sentences(network, optimiser):
    options = ONLINE | {"rate": 0.3, "weight_decay": 0.1, "optimiser": optimiser, "precision": "float64"}
    run = train(MODEL, 99, 5, network=network, **options)
    with seeded(5):
        plain = BUILT_IN[network](MODEL, 16, "last_token").double()
    if optimiser == "sgd":
        update, warm_up = torch.optim.SGD(plain.parameters(), weight_decay=0.1), 1
    else:
        update, warm_up = torch.optim.AdamW(plain.parameters(), 1, (0.9, 0.99), 1e-12, 0.1), 20
    if (network, optimiser) == ("cnn", "adam"):  # its readout moves at 3 times the rate, with the same decay
        groups = [{"params": plain.filters}, {"params": plain.readout, "speed": 3, "weight_decay": 0.1 / 3}]
        update = torch.optim.AdamW(groups, 1, (0.9, 0.99), 1e-12, 0.1)
    trees = MODEL.grammar(5).sample(99, stream(5, "train"))
    for step in range(13):
        batch = trees[8 * step : 8 * step + 8]
        for group in update.param_groups:
            group["lr"] = 0.3 * group.get("speed", 1) * min(1, (step + 1) / warm_up) * len(batch) / 8
        update.zero_grad()
        loss_on(plain, batch).mean().backward()
        update.step()
    torch.testing.assert_close(run.network.state_dict(), plain.state_dict())
    assert (run.outcome.steps, run.outcome.stopped_by, run.training) == (13, "sentences_seen", None)


def stateful(rhm, width):
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(rhm.v * 4, width),
        nn.BatchNorm1d(width),
        nn.Dropout(0.2),
        nn.Linear(width, rhm.v),
    )


@pytest.mark.parametrize("network", ["cnn", stateful])
def test_one_online_training_gives_each_size_as_if_alone_and_keeps_its_weights(network, tmp_path):
    sizes, kept = [3, 20, 22, 96, 150], {"history": True, "keep_weights": True, "progress": False}
    sweep(MODEL, sizes, 1, tmp_path, network=network, **kept, **ONLINE)
    for P in sizes:
        alone, stored = train(MODEL, P, network=network, **ONLINE), load_run(tmp_path, network, P=P)
        assert timeless(stored.outcome) == timeless(alone.outcome)
        torch.testing.assert_close(stored.network.state_dict(), alone.network.state_dict(), rtol=0, atol=0)
        assert stored.history.iloc[-1][["sentences_seen", "test_loss"]].tolist() == [
            P,
            alone.outcome.test_loss,
        ]
    with pytest.raises(InputError, match="choose one by P"):
        load_run(tmp_path, network)
    with pytest.raises(InputError, match="as it is now"):
        load_run(tmp_path, lambda rhm, width: stateful(rhm, width).append(nn.ReLU()), P=20)


def test_online_memory_does_not_grow_with_the_sentences_seen():
    def peak(P):
        tracemalloc.start()
        train(RHM(v=16, m=4, L=4), P, **ONLINE | {"batch_size": 4096, "width": 2, "test_size": 10})
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return held

    assert peak(2**17) < 1.2 * peak(2**14)


def test_the_authors_online_run_is_reproduced():
    # Stored in test_Init&Training.ipynb of github.com/fracagnetta/random-hierarchy-model, at c47b905.
    # benchmarks/online.py follows it to the end.
    options = {"width": 512, "optimiser": "sgd", "whitening": "norm", "grammar_seed": 2362346}
    run = train(RHM(n_c=16, v=16, m=4, L=4, a=-1), 512 * 128, task="last_token", protocol="online", **options)
    assert run.outcome.test_loss == pytest.approx(1.4705, rel=0.07)


def test_the_losses_are_sums_over_all_sentences():
    run = train(MODEL, 100, **LAST)
    (trees,) = run.grammar.sentence_blocks()
    losses = loss_on(run.network, trees).detach().numpy()
    assert run.outcome.test_loss == pytest.approx(run.grammar.probability(trees) @ losses)
    assert run.outcome.bayes_loss == pytest.approx(theory.last_token_entropy(run.grammar))

    run = train(MODEL, 100, width=16)
    logits = run.network(encode(torch.tensor(trees.tokens), 6)).detach()
    losses = functional.cross_entropy(logits, torch.tensor(trees.labels), reduction="none").numpy()
    assert run.outcome.test_loss == pytest.approx(run.grammar.probability(trees) @ losses, rel=1e-5)
    assert run.outcome.bayes_loss == 0


def test_the_bayes_predictor_has_no_excess_loss_even_on_a_small_sample():
    grammar = RHM(v=8, m=4, L=3).grammar(0)

    class Oracle(nn.Module):
        def forward(self, inputs):
            return torch.tensor(theory.last_token_posterior(grammar, inputs.argmax(1).numpy())).log()

    tested = evaluate(Oracle(), grammar, task="last_token", test_size=300)
    assert tested.test_loss == pytest.approx(tested.bayes_loss, abs=1e-12)
    assert tested.bayes_loss > 0.1


@pytest.mark.parametrize("options", [{}, {"batch_size": 32}, {"network": "fcn"}])
def test_a_fixed_set_stops_at_the_best_held_out_loss_before_it_overfits(options):
    run = train(MODEL, 100, history=True, **LAST | {"width": 64}, **options)
    history, outcome = run.history.set_index("step"), run.outcome
    assert outcome.stopped_by == "best_held_out"
    assert history.test_loss[outcome.steps] == outcome.test_loss < 1.03 * history.test_loss.min()
    assert history.test_loss.iloc[-1] > outcome.test_loss
    assert history.train_loss.iloc[-1] < outcome.train_loss
    training = Sentences(run.grammar, 100).trees
    assert outcome.train_loss == pytest.approx(loss_on(run.network, training).mean().item(), rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"network": stateful, "batch_size": 16}])
def test_a_history_changes_nothing_and_matches_shorter_runs(options):
    def budget(steps, **more):
        return train(MODEL, 60, steps=steps, width=16, **options, **more)

    run = budget(40, history=True)
    assert timeless(run.outcome) == timeless(budget(40).outcome)
    assert run.history.step.tolist() == [0, 1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 40]
    assert run.history.sentences_seen.iloc[-1] == 40 * options.get("batch_size", 60)
    shorter, row = budget(11).outcome, run.history.set_index("step").loc[11]
    assert (row.train_loss, row.test_loss, row.error) == (
        shorter.train_loss,
        shorter.test_loss,
        shorter.error,
    )


def test_a_step_budget_and_a_list_of_widths_are_valid_data_on_one_grammar(cli, tmp_path):
    options = ("--steps", 3, "--width", "8,16", "--grammar-seed", 7, "--keep-weights", "--optimiser", "sgd")
    assert cli("run", "--m", 3, "--P", "10,30", "--seeds", 2, *options, "--out", tmp_path).code == 0
    runs = load_runs(tmp_path)
    assert (set(runs.steps), set(runs.stopped_by), runs.error.nunique() > 4) == ({3}, {"step_budget"}, True)
    assert [curve.usable.tolist() for curve in validation.read_curves(runs).curves] == [[True, True]] * 2
    assert load_run(tmp_path, P=10, seed=1, width=8).grammar == RHM(m=3).grammar(7)


@pytest.mark.parametrize("network", ["lcn", "transformer"])
def test_the_defaults_learn_both_tasks(network):
    assert train(RHM(m=3), 100, network=network).outcome.error < 0.2
    outcome = train(MODEL, 6000, network=network, task="last_token", protocol="online").outcome
    # No predictor that ignores the context of the last rule gets below H_1.
    assert outcome.test_loss < theory.last_token_entropy(MODEL.grammar(0), 1)


@pytest.mark.parametrize("options", [LAST, ONLINE, LAST | {"steps": 50}])
def test_a_diverged_run_is_marked(options):
    run = train(MODEL, 203, optimiser="sgd", rate=1e30, history=True, **options)
    assert (run.outcome.stopped_by, run.outcome.test_loss) == ("divergence", None)
    assert run.history.test_loss[0] == pytest.approx(math.log(6), rel=0.1)
    assert np.isnan(run.history.test_loss.iloc[-1])


def test_a_grammar_on_which_context_hardly_helps_is_pointed_out(capsys):
    train(MODEL, 10, steps=1, **LAST)
    assert capsys.readouterr().err == ""
    train(RHM(m=3), 10, steps=1, **LAST)
    assert "beta is 0: v = " in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "online", "steps": 5},
        {"steps": 5, "max_steps": 9},
        {"steps": 0},
        {"protocol": "paper", "optimiser": "adam"},
        {"protocol": "paper", "steps": 10**5},
        {"task": "last_token", "loss_target": 0.1},
        {"weight_decay": -1},
        {"optimiser": "sgd", "weight_decay": 0.1},
        {"grammar_seed": 0.5},
    ],
)
def test_an_option_that_cannot_apply_is_refused(options):
    with pytest.raises(InputError):
        train(MODEL, 10, **options)
