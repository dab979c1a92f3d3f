from dataclasses import replace

import pytest

from zipf_rhm import RHM
from zipf_rhm.empirics.memory import WORKER_BYTES, Gpu
from zipf_rhm.empirics.sweeps import layout
from zipf_rhm.empirics.sweeps.costs import Work
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.empirics.sweeps.layout import Job, on_cores, on_gpus, trainings


def jobs(*seconds, **options):
    runs = plan_sweep(RHM(m=3), 10, len(seconds), **options)
    return [Job([run], Work(0, cost)) for run, cost in zip(runs, seconds, strict=True)]


@pytest.fixture(autouse=True)
def roomy(monkeypatch):
    monkeypatch.setattr(layout, "free_memory", lambda: 1e12)


def test_runs_that_fill_the_cores_get_one_thread_each_longest_first():
    found = on_cores(jobs(10, 30, 20, 10, 10), cores=2)
    assert [(job.work.parallel, job.threads) for job in found.jobs] == [(30, 1), (20, 1), *[(10, 1)] * 3]
    assert found.seconds == 40


def test_the_odd_long_run_gets_both_cores():
    found = on_cores(jobs(100, 100, 100, 1), cores=2)
    assert [job.threads for job in found.jobs] == [2, 1, 1, 1]
    assert found.seconds == pytest.approx(100 + Work(0, 100).seconds(2) + 1)


def test_a_few_long_runs_share_a_large_machine():
    found = on_cores(jobs(*[600] * 3, *[5] * 40), cores=32)
    assert min(job.threads for job in found.jobs[:3]) >= 8
    assert found.seconds < 600 / 4


def test_little_work_starts_few_workers_or_none():
    assert len(on_cores(jobs(*[0.1] * 40), cores=64).devices) <= 3
    assert not on_cores(jobs(0.1, 0.1), cores=64).gains_from_workers


def test_jobs_that_can_run_together_fit_in_memory(monkeypatch):
    """With 10 GB, runs of 6 GB must take turns, while those of 0.1 GB still use every core."""
    monkeypatch.setattr(layout, "free_memory", lambda: 10e9 + 8 * WORKER_BYTES)
    monkeypatch.setattr(layout, "host_bytes", lambda batch: 6e9 if batch[0].seed < 4 else 1e8)
    found = on_cores(jobs(*[10] * 50), cores=8)
    assert all(2 * job.threads > 8 for job in found.jobs if job.batch[0].seed < 4)
    assert (len(found.devices), found.jobs[-1].threads) == (8, 1)


def gpu(index=0, free=80e9, shareable=True):
    return Gpu(f"cuda:{index}", 80e9, free, shareable)


def test_every_gpu_gets_a_worker_before_any_gets_its_second():
    gpus = [gpu(0), gpu(1, shareable=False), gpu(2)]
    found = on_gpus(jobs(*[10] * 12), gpus, cores=16)
    assert found.devices == ["cuda:0", "cuda:1", "cuda:2", "cuda:0", "cuda:2"]
    assert found.seconds == pytest.approx(4 * found.jobs[0].seconds)
    assert on_gpus(jobs(100, *[10] * 12), gpus, cores=16).devices == found.devices[:3]
    assert on_gpus(jobs(*[10] * 12), gpus, cores=2).devices == found.devices[:3]


def test_a_single_gpu_is_worth_two_workers():
    found = on_gpus(jobs(10, 10), [gpu()], cores=2)
    assert (found.devices, found.gains_from_workers) == (["cuda:0"] * 2, True)
    assert on_gpus(jobs(100, 0.1), [gpu()], cores=2).devices == ["cuda:0"]


@pytest.mark.parametrize(
    ("seconds", "options", "card"),
    [(0.1, {}, gpu()), (10, {}, gpu(free=15e9)), (10, {"network": "transformer"}, gpu())],
    ids=["little work", "little memory", "unknown memory"],
)
def test_a_gpu_keeps_to_one_worker(seconds, options, card):
    found = on_gpus(jobs(seconds, seconds, **options), [card], cores=8)
    assert (found.devices, found.gains_from_workers) == (["cuda:0"], False)


def test_one_online_training_yields_every_size_of_a_seed():
    runs = plan_sweep(RHM(m=3), [100, 10], 2)
    online = [replace(run, recipe=replace(run.recipe, protocol="online")) for run in runs]
    assert [[(run.seed, run.P) for run in batch] for batch in trainings(online)] == [
        [(seed, 10), (seed, 100)] for seed in (0, 1)
    ]
    assert len(trainings(runs)) == 4
