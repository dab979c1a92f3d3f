import subprocess
import sys

import pytest
import torch
from torch import nn

from zipf_rhm import RHM, InputError, validation
from zipf_rhm.empirics import CNN, Transformer, sweep, train
from zipf_rhm.empirics.sweeps.grid import plan_sweep

SOURCE = """
import functools, torch
from torch import nn
from torch.nn import functional as F

SLOPE = 0.1

def helper(h):
    return h.clamp(max=50)

@functools.cache
def mask(width):
    return torch.ones(width)

class Net(nn.Module):
    "A perceptron."
    def __init__(self, rhm, width):
        super().__init__()
        self.first, self.last, self.calls = nn.Linear(rhm.v * rhm.length, width), nn.Linear(width, rhm.n_c), 0

    def forward(self, x):
        h = F.relu(self.first(x.flatten(1))) * mask(self.first.out_features)  # hidden
        self.calls += 1
        if self.calls > 100 and "a" in {"a", "b", "c"}:
            h = 2 * h
        return self.last(helper(F.leaky_relu(F.dropout(h, 0.1), SLOPE)))
"""


def defined(source):
    exec(source, namespace := {"__name__": "users_file"})
    return namespace["Net"]


def planned(factory, m=4):
    return plan_sweep(RHM(m=m), 10, 1, network=factory)[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("F.relu(", "F.relu6("),
        ("F.dropout(h, 0.1)", "F.dropout(h, 0.1, self.training)"),
        ("max=50", "max=60"),
        ("SLOPE = 0.1", "SLOPE = 0.2"),
        ("2 * h", "3 * h"),
        ("rhm.n_c), 0", "rhm.n_c), 0; self.last.bias.requires_grad_(False)"),
    ],
)
def test_an_edit_that_changes_no_output_at_first_still_gives_new_runs(old, new):
    before, after = planned(defined(SOURCE)), planned(defined(SOURCE.replace(old, new)))
    assert before.key != after.key
    assert before.recipe.network != after.recipe.network


def test_an_unchanged_network_keeps_its_runs_through_comments_calls_and_processes():
    network = defined(SOURCE)
    reworded = defined("\n" + SOURCE.replace("# hidden", "").replace("A perceptron", "Mine"))
    script = (
        f"{SOURCE}\nfrom zipf_rhm import RHM\nfrom zipf_rhm.empirics.sweeps.grid import plan_sweep\n"
        "print(plan_sweep(RHM(m=4), 10, 1, network=Net)[0].key)"
    )
    elsewhere = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert {planned(one).key for one in (network, network, reworded)} == {elsewhere.stdout.strip()}


def test_an_edit_at_one_size_only_gives_new_runs_there():
    def factory(extra):
        return lambda rhm, width: CNN(rhm, width + extra * (rhm.m == 5))

    assert [planned(factory(0), m).key == planned(factory(1), m).key for m in (4, 5)] == [True, False]


def lazy(rhm, width):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(width), nn.ReLU(), nn.LazyLinear(rhm.n_c))


def test_a_lazy_module_trains_and_is_one_family_at_every_m(tmp_path):
    models = [RHM(m=m) for m in (3, 4, 5)]
    runs = sweep(models, [10, 30], 1, tmp_path, network=lazy, rate=0.03, progress=False)
    assert set(runs.stopped_by) == {"loss_target"}
    curves = validation.read_curves(runs).curves
    assert (len(curves), len({curve.family for curve in curves})) == (3, 1)


def test_a_factory_for_one_size_only_is_accepted():
    assert planned(lambda rhm, width: nn.Sequential(nn.Flatten(), nn.Linear(16, 4))).recipe.fingerprint


def test_a_factory_with_a_task_argument_is_told_the_task():
    def shallow(rhm, width, task):
        return Transformer(rhm, width, task, depth=1)

    run = train(RHM(m=2, v=5), 20, network=shallow, width=8, task="last_token", steps=1)
    assert run.network(torch.zeros(1, 5, 4)).shape == (1, 5)


@pytest.mark.parametrize(
    "network", [lambda rhm: None, lambda rhm, width: nn.Linear(4, 4), lambda rhm, width: nn.Flatten(), "cnm"]
)
def test_an_unusable_network_is_refused(network):
    with pytest.raises(InputError, match="network"):
        train(RHM(m=4), 10, network=network)
