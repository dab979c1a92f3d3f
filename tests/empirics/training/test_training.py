from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from zipf_rhm import RHM
from zipf_rhm.empirics import CNN, Engine, encode, evaluate, train
from zipf_rhm.empirics.dataset import stream, training_set
from zipf_rhm.empirics.networks.factories import BUILT_IN
from zipf_rhm.empirics.settings import Recipe
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.empirics.sweeps.layout import in_batches
from zipf_rhm.empirics.training.dense import DenseLearner
from zipf_rhm.empirics.training.loop import optimise
from zipf_rhm.empirics.training.optimiser import Optimiser
from zipf_rhm.empirics.training.run import finished_runs
from zipf_rhm.empirics.training.stepper import Stepper
from zipf_rhm.empirics.training.stopping import Fitted

SMALL = RHM(m=4)


@pytest.mark.parametrize(
    ("L", "options", "rates", "betas", "warm_up"),
    [
        # The first layer's rate, that of the others, and the readout's, as docs/training.md gives them.
        (1, {}, (0.15, None, 0.5), (0.88, 0.85), 20),
        (2, {}, (0.15, 2, 0.5), (0.88, 0.85), 20),
        (2, {"rate": 0.1}, (0.03, 0.4, 0.1), (0.88, 0.85), 20),
        (3, {}, (0.15, 0.15, 0.45), (0.91, 0.91), 55),
        (5, {}, (0.19, 0.19, 1.9), (0.9, 0.85), 80),
        (3, {"batch_size": 200}, (0.15, 0.15, 0.15), (0.9, 0.95), 100),
        (2, {"network": "fcn"}, (0.5, 0.5, 0.5), (0.9, 0.95), 100),
        (2, {"protocol": "paper"}, None, None, None),
        (2, {"protocol": "paper", "network": "fcn"}, None, None, None),
    ],
)
def test_the_loop_takes_the_steps_of_torch_optim(L, options, rates, betas, warm_up):
    rhm, options = SMALL.replace(L=L), {"width": 16, "max_steps": 25} | options
    network = options.pop("network", "cnn")
    recipe = Recipe.resolve(rhm, options, network)
    torch.manual_seed(0)
    ours = BUILT_IN[network](rhm, 16).double()
    theirs = deepcopy(ours)
    data = training_set(rhm.grammar(0), 200, 0)
    learner = Engine([ours], [data]) if network == "cnn" else DenseLearner(ours, data, 4)
    ((ending, _),) = optimise(Fitted(Stepper(learner, rhm, recipe), recipe))

    if rates is None:
        optimiser = torch.optim.SGD(theirs.parameters(), 16)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 30_000)
    else:
        first, *others = (weight for weight in theirs.parameters() if weight is not theirs.readout)
        layers = zip(([first], others, [theirs.readout]), rates, strict=True)
        groups = [{"params": weights, "lr": rate} for weights, rate in layers if weights]
        optimiser = torch.optim.Adam(groups, betas=betas, eps=1e-12)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, (step + 1) / warm_up))
    trees = rhm.grammar(0).sample(200, stream(0, "train"))
    inputs, labels = encode(torch.tensor(trees.tokens), 4, dtype=torch.float64), torch.tensor(trees.labels)
    for _ in range(25):
        optimiser.zero_grad()
        functional.cross_entropy(theirs(inputs), labels).backward()
        optimiser.step()
        schedule.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert (ending.steps, ending.stopped_by) == (25, "step_limit")
    assert ending.train_loss == pytest.approx(functional.cross_entropy(theirs(inputs), labels).item())
    assert ending.train_error == pytest.approx((theirs(inputs).argmax(1) != labels).double().mean().item())


@pytest.mark.parametrize(
    ("options", "P", "mean", "scatter"),
    [
        # Means and standard deviations over six seeds: from the authors' code, and from a second trainer.
        ({"protocol": "paper", "whitening": "norm", "width": 128}, 100, 0.692, 0.022),
        ({}, 1000, 0.226, 0.017),
    ],
)
def test_errors_match_other_implementations(options, P, mean, scatter):
    outcomes = [train(RHM(m=10), P, seed, **options).outcome for seed in range(4)]
    assert {outcome.stopped_by for outcome in outcomes} == {"loss_target"}
    assert np.mean([outcome.error for outcome in outcomes]) == pytest.approx(mean, abs=1.5 * scatter)


@pytest.mark.parametrize(
    "rhm",
    [
        RHM(m=1, v=3, n_c=2, s=1, L=3),
        RHM(m=3, L=1),
        RHM(m=3, a="inf"),
        RHM(m=3, a=-1, L=3),
        RHM(n_c=2, v=3, m=5, s=3, layer=2),
        RHM(probabilities=[[0.9, 0.1, 0], [0.5, 0.25, 0.25]]),
    ],
)
def test_the_defaults_converge(rhm):
    outcome = train(rhm, 300, test_size=20_000).outcome
    assert (outcome.stopped_by, outcome.train_error) == ("loss_target", 0)
    assert outcome.train_loss < 1e-3


@pytest.mark.parametrize(
    ("L", "options", "shares"),
    [
        (2, {}, [0.5, 1, 0.25, 0.1]),
        (3, {}, [10 / 55, 1, 0.5, 0.1]),
        (2, {"batch_size": 8}, [0.1, 1, 1, 0.1]),
        (2, {"protocol": "online"}, [0.5, 1, 0.5, 0.1]),
    ],
)
def test_adams_rate_warms_up_holds_and_cools(L, options, shares):
    rhm = SMALL.replace(L=L)
    optimiser = Optimiser(torch.zeros(1), torch.zeros(1), rhm, Recipe.resolve(rhm, {"rate": 1} | options))
    assert [optimiser.rate(step - 1) for step in (10, 100, 400, 10_000)] == pytest.approx(shares)


@pytest.mark.parametrize(
    ("rhm", "x"), [(RHM(m=16, a=0.5), 100), (RHM(m=14, a=1), 100), (RHM(m=6, L=3, a=1), 10)], ids=str
)
def test_the_short_schedule_keeps_the_errors_of_the_plain_one_in_fewer_steps(rhm, x):
    """A batch that holds the whole set takes the same gradients, under the plain schedule."""
    P = x * rhm.scale
    short, plain = (
        np.mean([(run.outcome.error, run.outcome.steps) for run in runs], axis=0)
        for runs in ([train(rhm, P, seed, batch_size=size) for seed in range(3)] for size in (None, P))
    )
    assert short[0] == pytest.approx(plain[0], rel=0.1)
    assert short[1] < 0.75 * plain[1]


def test_uniform_rules_keep_the_plain_schedule():
    default, plain = (train(SMALL.replace(a=-1), 100, batch_size=size).outcome for size in (None, 100))
    assert (default.steps, default.test_loss) == (plain.steps, plain.test_loss)


@pytest.mark.parametrize(("protocol", "interval"), [("paper", 10), ("converged", 5)])
def test_how_often_the_loss_is_checked(protocol, interval):
    steps = [train(SMALL, P, protocol=protocol, width=32).outcome.steps for P in range(5, 45, 5)]
    assert np.gcd.reduce(steps) == interval


def test_a_diverged_run_has_no_error():
    outcome = train(SMALL, 100, protocol="paper", rate=1e30, width=8).outcome
    assert (outcome.stopped_by, outcome.error, outcome.train_loss) == ("divergence", None, None)


def test_only_the_whole_schedule_is_a_valid_end_of_the_paper_protocol_if_the_data_are_fitted(monkeypatch):
    monkeypatch.setattr("zipf_rhm.empirics.training.stopping.PAPER_STEPS", 30)
    runs = [
        train(SMALL, P, protocol="paper", width=32, rate=3, max_steps=n)
        for P, n in ((2, 20), (2, 50), (100, 50))
    ]
    assert [run.outcome.stopped_by for run in runs] == ["step_limit", "schedule_end", "underfitted"]
    assert [run.outcome.train_error > 0 for run in runs[1:]] == [False, True]


def test_a_low_loss_is_not_enough_while_a_training_sentence_is_wrong():
    outcome = train(SMALL, 500, loss_target=10).outcome
    assert outcome.steps > 10
    assert outcome.train_error == 0


@pytest.mark.parametrize("task", ["class", "last_token"])
def test_batched_runs_end_as_they_do_alone(task):
    runs = plan_sweep([SMALL, SMALL.replace(a=2)], [20, 150], 2, width=32, precision="float64", task=task)
    assert [len(batch) for batch in in_batches(runs)] == [8]
    together = list(finished_runs(runs, CNN, torch.device("cpu"), history=task != "class"))
    assert len({run.outcome.steps for run in together}) > 1
    for run in together:
        (alone,) = finished_runs([run.settings], CNN, torch.device("cpu"))
        assert (run.outcome.steps, run.outcome.error) == (alone.outcome.steps, alone.outcome.error)
        assert run.outcome.test_loss == pytest.approx(alone.outcome.test_loss, rel=1e-4)
        assert run.outcome.train_loss == pytest.approx(alone.outcome.train_loss, rel=1e-4)


def test_batches_keep_shapes_and_sizes_apart():
    runs = plan_sweep([RHM(m=10, L=3), RHM(m=8, L=3)], [10, 10**5], 2)
    batches = in_batches(runs)
    assert sorted(run.key for batch in batches for run in batch) == sorted(run.key for run in runs)
    assert all(len({(run.rhm, run.P) for run in batch}) == 1 for batch in batches)


def test_a_run_depends_on_its_seed_alone():
    torch.manual_seed(1)
    before, first = torch.get_rng_state(), train(SMALL, 50, 3, width=32).outcome
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(2)
    assert replace(train(SMALL, 50, 3, width=32).outcome, train_seconds=first.train_seconds) == first
    assert train(SMALL, 50, 4, width=32).outcome.error != first.error


def test_the_exact_error_is_the_sum_over_all_token_strings():
    run = train(SMALL, 60, width=32)
    strings = np.indices((4,) * 4).reshape(4, -1).T
    wrong = (
        run.network(encode(torch.tensor(strings), 4)).argmax(1).numpy() != run.grammar.parse(strings).labels
    )
    seen = set(map(tuple, run.grammar.sample(60, stream(0, "train")).tokens))
    unseen, p = np.array([tuple(string) not in seen for string in strings]), run.grammar.probability(strings)
    assert run.outcome.error_se == 0
    assert run.outcome.error == pytest.approx(p @ wrong)
    assert run.outcome.unseen_share == pytest.approx(p @ unseen)
    assert run.outcome.error_unseen == pytest.approx(p @ (wrong & unseen) / (p @ unseen))


def test_sampled_errors_scatter_around_the_exact_one_by_their_standard_error():
    run = train(RHM(m=6), 100, width=32)
    sampled = [evaluate(run.network, run.grammar, seed=seed, test_size=1000) for seed in range(100)]
    scores = [(result.error - run.outcome.error) / result.error_se for result in sampled]
    assert abs(np.mean(scores)) < 0.35
    assert 0.8 < np.std(scores) < 1.2


def test_no_unseen_error_is_reported_once_every_sentence_was_seen():
    outcome = train(RHM(m=2, a=-1), 2000, width=64).outcome
    assert (outcome.error, outcome.error_unseen, outcome.unseen_share) == (0, None, 0)


def perceptron(rhm, width):
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(rhm.v * rhm.length, width),
        nn.ReLU(),
        nn.Dropout(0.05),
        nn.Linear(width, rhm.n_c),
    )


@pytest.mark.parametrize(
    ("network", "batch_size"), [("fcn", None), (perceptron, None), (perceptron, 32), ("cnn", 32)]
)
def test_other_networks_and_minibatches_fit_their_data_reproducibly(network, batch_size):
    first, second = (train(SMALL, 60, network=network, batch_size=batch_size, width=128) for _ in range(2))
    predicted = first.network(encode(torch.tensor(first.training.tokens), 4)).argmax(1)
    assert predicted.tolist() == first.training.labels.tolist()
    assert first.outcome.stopped_by == "loss_target"
    assert first.outcome.error == second.outcome.error
