import random
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
import torch
from torch import nn

from zipf_rhm import RHM, InputError, validation
from zipf_rhm.empirics import CNN, Transformer, sweep, train
from zipf_rhm.empirics.sweeps.grid import plan_sweep

SOURCE = """
import torch
from torch import nn
from torch.nn import functional as F

SLOPE, WARM_UP, CAPS, PASSES, LOG = 0.1, 100, torch.tensor(80.0), 0, []

def helper(h):
    global PASSES
    PASSES += 1
    LOG.append(len(h))
    return h.clamp(max=50) if len(h) < 1000 else h / 5

class Clipped(torch.autograd.Function):
    @staticmethod
    def forward(context, h):
        return h.clone()

    @staticmethod
    def backward(context, gradient):
        return gradient.clamp(min=-7)

def mask(width, made={}):
    if width not in made:
        made[width] = torch.ones(width)
    return made[width]

class Net(nn.Module):
    "A perceptron."
    end = 300

    def __init__(self, rhm, width, pause=200):
        super().__init__()
        self.pause = pause
        self.register_buffer("cap", CAPS.clone())
        self.first, self.last, self.calls = nn.Linear(rhm.v * rhm.length, width), nn.Linear(width, rhm.n_c), 0

    def forward(self, x):
        h = F.relu(self.first(x.flatten(1))) * mask(self.first.out_features)  # hidden
        self.calls += 1
        if WARM_UP < self.calls < self.end and self.calls != self.pause and "a" in {"a", "b", "c"}:
            h = 2 * h
        h = Clipped.apply(h.minimum(self.cap))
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
        ("= 0.1, 100", "= 0.2, 100"),
        ("= 0.1, 100", "= 0.1, 150"),
        ("h / 5", "h / 6"),
        ("min=-7", "min=-8"),
        ("end = 300", "end = 400"),
        ("pause=200", "pause=250"),
        ("80.0", "90.0"),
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
        "import pickle, sys\nfrom zipf_rhm import RHM\nfrom zipf_rhm.empirics.sweeps.grid import plan_sweep\n"
        "print(plan_sweep(RHM(m=4), 10, 1, network=pickle.load(sys.stdin.buffer))[0].key)"
    )
    sent = cloudpickle.dumps(network)  # as it is to a worker
    elsewhere = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, check=True)
    assert {planned(one).key for one in (network, network, reworded)} == {elsewhere.stdout.decode().strip()}


CONFIGURED = """
import argparse, dataclasses
from torch import nn

@dataclasses.dataclass(slots=True)
class Schedule:
    start: int = 11
    unused: str = "a path"

OPTIONS = {"limit": 22, "passes": 0, "builds": 0, "late": {"gain": 33}, "note": "first try"}
ARGUMENTS, MILESTONES, SIZES, RARE, BUILT = argparse.Namespace(stop=44), [55, 66], [], [], [0]

def record(log, size):
    log += [size]

class Net(nn.Module):
    def __init__(self, rhm, width, schedule, pauses):
        super().__init__()
        OPTIONS["builds"] += 1
        BUILT[0] += 1
        self.layer, self.calls = nn.Linear(rhm.v * rhm.length, rhm.n_c), 0
        self.schedule, self.pauses, self.rare = schedule, pauses, RARE

    def forward(self, x):
        self.calls += 1
        OPTIONS["passes"] = OPTIONS["passes"] + 1
        record(SIZES, len(x))
        if self.schedule.start < self.calls < ARGUMENTS.stop and self.calls not in MILESTONES + self.pauses:
            self.rare.append(self.calls)
            x = x.clamp(max=OPTIONS.get("limit")) * OPTIONS["late"]["gain"]
        return self.layer(x.flatten(1))

def build(rhm, width):
    return Net(rhm, width, Schedule(7), [88])
"""


def configured(source):
    exec(source, namespace := {"__name__": __name__})
    return namespace["build"]


@pytest.mark.parametrize("setting", ["22", "33", "44", "66", "7", "88"])
def test_a_setting_in_a_list_dictionary_or_object_gives_new_runs_though_it_acts_late(setting):
    assert planned(configured(CONFIGURED)).key != planned(configured(CONFIGURED.replace(setting, "99"))).key


def test_logs_counters_and_unread_entries_keep_the_runs():
    factory = configured(CONFIGURED)
    before = planned(factory).key
    train(RHM(m=4), 10, network=factory, steps=15)
    assert factory.__globals__["RARE"]
    assert before == planned(factory).key == planned(configured(CONFIGURED.replace("first try", "other"))).key


LATE = """
import collections, time
from torch import nn

W, LOG, HISTORY, COUNTS, STAGES = 1, [], {{"norm": []}}, {{"norm": 0}}, [(5, 2.0)]

class Timer:
    def __init__(self):
        self.started = time.perf_counter()

def note(key):
    {helper}

class Net(nn.Module):
    def __init__(self, rhm, width):
        super().__init__()
        self.layer, self.calls, self.timer = nn.Linear(rhm.v * rhm.length, rhm.n_c), 0, Timer()

    def forward(self, x):
        self.calls += 1
        if self.calls > 10:
            note("norm")
            {statement}
        return self.layer(x.flatten(1))
"""


@pytest.mark.parametrize(
    "helper",
    [
        'HISTORY["norm"].append(1.0)',
        "HISTORY[key].append(1.0)",
        'HISTORY.setdefault("norm", []).append(1.0)',
        "log = LOG; log.append(1.0)",
        "COUNTS[key] += 1",
    ],
)
def test_a_log_that_starts_late_keeps_the_runs(helper):
    network = defined(LATE.format(helper=helper, statement="self.timer.started"))
    before = planned(network).key
    train(RHM(m=4), 10, network=network, steps=15)
    assert planned(network).key == before


@pytest.mark.parametrize(
    ("statement", "old", "new"),
    [("x[:, W] = 0", "= 1, []", "= 2, []"), ("xs = []; xs.append(x * STAGES[0][1])", "2.0", "3.0")],
)
def test_a_setting_beside_a_change_still_gives_new_runs(statement, old, new):
    source = LATE.format(helper="LOG.append(key)", statement=statement)
    assert planned(defined(source)).key != planned(defined(source.replace(old, new))).key


def test_an_edited_hook_gives_new_runs():
    def clipping(limit):
        def factory(rhm, width):
            network = CNN(rhm, 4)
            network.readout.register_hook(lambda gradient: gradient.clamp(max=limit))
            return network

        return factory

    assert planned(clipping(5)).key == planned(clipping(5)).key != planned(clipping(6)).key


def test_the_seed_decides_a_network_that_draws_from_numpy_or_python():
    def factory(rhm, width):
        network = CNN(rhm, 4)
        network.readout.data *= np.random.rand() + random.random()  # noqa: NPY002
        return network

    before = random.getstate()
    runs = [train(RHM(m=3), 10, network=factory, steps=1) for _ in range(2)]
    assert len({(run.settings.key, run.outcome.test_loss) for run in runs}) == 1
    assert random.getstate() == before


def test_weights_that_every_run_would_share_are_refused_unless_frozen():
    shared = nn.Linear(16, 8)

    def factory(rhm, width):
        return nn.Sequential(nn.Flatten(), shared, nn.Linear(8, 4))

    with pytest.raises(InputError, match="same weights"):
        planned(factory)
    shared.requires_grad_(False)
    assert planned(factory).recipe.fingerprint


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
    ("network", "cause"),
    [
        (lambda rhm: None, "argument"),
        (lambda rhm, width: None, "not a module"),
        (nn.Linear(4, 4), "already built"),
        (lambda rhm, width: nn.Linear(4, 4), r"shape \(4, 4, 4\)"),
        (lambda rhm, width: nn.GRU(4, 4), "a tuple"),
        (lambda rhm, width: nn.Flatten(), "no weights"),
        ("cnm", "not found"),
    ],
)
def test_an_unusable_network_is_refused(network, cause):
    with pytest.raises(InputError, match=cause):
        train(RHM(m=4), 10, network=network)
