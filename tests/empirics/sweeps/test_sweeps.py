import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pandas as pd
import psutil
import pytest
from torch import nn

from zipf_rhm import RHM, InputError
from zipf_rhm.empirics import FullyConnected, load_runs, settings, sweep
from zipf_rhm.empirics.memory import Gpu
from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.sweeps import layout, scheduling, worker
from zipf_rhm.empirics.sweeps.claims import Claims
from zipf_rhm.empirics.sweeps.dispatch import Dispatcher
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.empirics.sweeps.progress import Progress
from zipf_rhm.empirics.sweeps.storage import RunFolder

SMALL = RHM(m=4)
QUICK = {"width": 32, "progress": False}


@pytest.fixture
def trained(monkeypatch):
    """The runs trained in this process."""
    runs, measure = [], worker.measure
    monkeypatch.setattr(worker, "measure", lambda batch, *rest: runs.extend(batch) or measure(batch, *rest))
    monkeypatch.setattr(layout, "WORKER_START_SECONDS", 1e9)
    return runs


def results(runs):
    return runs[["P", "seed", "steps", "error", "unseen_share"]].round(6).to_numpy().tolist()


def test_only_missing_runs_are_computed(tmp_path, trained):
    first = sweep([SMALL.replace(a="1/2")], [20, 40], 2, tmp_path, **QUICK)
    again = sweep(SMALL.replace(a=0.5), ["2e1", 40.0, 40], 2, tmp_path, device="cpu", **QUICK)
    pd.testing.assert_frame_equal(first, again)
    assert len(trained) == 4
    more = sweep(SMALL.replace(a=0.5), [20, 40, 80], 3, tmp_path, **QUICK)
    assert len(trained) == len(more) == 9
    assert results(pd.read_csv(tmp_path / "runs.csv")) == results(more) == results(load_runs(tmp_path))


@pytest.mark.parametrize(
    "change",
    [
        {"protocol": "paper"},
        {"width": 33},
        {"rate": 0.2},
        {"max_steps": 999},
        {"loss_target": 0.01},
        {"whitening": "norm"},
        {"precision": "float64"},
        {"batch_size": 8},
        {"test_size": 100},
        {"network": "fcn"},
    ],
)
def test_a_run_with_other_settings_is_not_reused(tmp_path, trained, change):
    sweep(SMALL, 10, 1, tmp_path, **QUICK)
    assert len(sweep(SMALL, 10, 1, tmp_path, **QUICK | change)) == 1
    assert len(trained) == len(load_runs(tmp_path)) == 2


def test_two_sweeps_in_one_folder_share_the_work(tmp_path, trained):
    with ThreadPoolExecutor(2) as threads:
        tables = list(threads.map(lambda _: sweep(SMALL, [20, 40, 80], 4, tmp_path, **QUICK), range(2)))
    assert len(trained) == len(set(trained)) == 12
    assert results(tables[0]) == results(tables[1]) == results(pd.read_csv(tmp_path / "runs.csv"))


def dies_once(marker):
    """A network whose first use in a worker process kills that process."""
    parent = os.getpid()

    def factory(rhm, width):
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return FullyConnected(rhm, width)

    return factory


def test_a_killed_local_worker_loses_nothing(tmp_path, monkeypatch):
    arguments = QUICK | {"network": dies_once(tmp_path / "died"), "rate": 0.5}
    alone = sweep(SMALL, [20, 40], 3, tmp_path / "alone", **arguments)
    monkeypatch.setattr(layout, "WORKER_START_SECONDS", 1e-9)
    monkeypatch.setattr(scheduling, "available_cores", lambda: 2)
    assert results(sweep(SMALL, [20, 40], 3, tmp_path / "shared", **arguments)) == results(alone)
    assert (tmp_path / "died").exists()


def test_a_dask_cluster_survives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    arguments = QUICK | {"network": dies_once(tmp_path / "died"), "rate": 0.5}
    alone = sweep(SMALL, [20, 40], 3, tmp_path / "alone", **arguments)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = sweep(
            SMALL, [20, 40], 3, tmp_path / "dask", scheduler=cluster.scheduler_address, **arguments
        )
        engine = sweep(SMALL, 30, 2, tmp_path / "dask", scheduler=cluster.scheduler_address, **QUICK)
    assert (tmp_path / "died").exists()
    assert results(remote) == results(alone)
    assert results(engine) == results(sweep(SMALL, 30, 2, tmp_path / "alone", **QUICK))
    assert len(load_runs(tmp_path / "dask")) == 8


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_keeps_its_finished_runs(tmp_path, interruption):
    command = [
        sys.executable,
        "-m",
        "zipf_rhm",
        "run",
        "--m",
        "4",
        "--P",
        "50",
        "--seeds",
        "2000",
        "--out",
        tmp_path,
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        while len(finished := list(tmp_path.glob("records/*.json"))) < 3:
            assert process.poll() is None
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children()
        process.send_signal(interruption)
        messages = process.communicate(timeout=60)[1]
    assert "Traceback" not in messages
    assert len(load_runs(tmp_path)) >= len(finished)
    _, left = psutil.wait_procs(workers, timeout=2)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
    assert len(sweep(SMALL, 50, len(finished) + 5, tmp_path, progress=False)) == len(finished) + 5


def test_a_scheduler_without_workers_is_announced_and_a_closed_one_gets_one_line(tmp_path, monkeypatch):
    distributed, said = pytest.importorskip("distributed"), Queue()
    monkeypatch.setattr(Progress, "say", lambda self, text: said.put(text))
    cluster = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
    with ThreadPoolExecutor(1) as thread:
        with cluster:
            waiting = thread.submit(sweep, SMALL, 20, 2, tmp_path, scheduler=cluster.scheduler_address)
            assert "to compute" in said.get(timeout=30)
            assert "no workers" in said.get(timeout=30)
        with pytest.raises(InputError, match="has closed"):
            waiting.result(timeout=60)


@pytest.mark.parametrize("size", [float("-inf"), float("inf"), float("nan"), -1e300, 1e300, 10**400, None])
@pytest.mark.parametrize("name", ["sizes", "x"])
def test_impossible_sizes_are_refused(tmp_path, name, size):
    with pytest.raises(InputError):
        sweep(SMALL, out=tmp_path, **{name: [size]})


def test_a_list_of_widths_gives_a_curve_for_each(tmp_path, trained):
    assert sweep(SMALL, 10, 1, tmp_path, width=[16, "32"], progress=False).width.tolist() == [16, 32]


def test_claims_take_no_open_file_each_and_die_with_their_sweep(tmp_path):
    (folder := RunFolder(tmp_path)).create()
    runs, first, second = plan_sweep(SMALL, 10, 600), Claims(folder), Claims(folder)
    before = len(psutil.Process().open_files())
    assert all(map(first.take, runs))
    assert len(psutil.Process().open_files()) == before
    assert not second.take(runs[0])
    first.release(runs[0])
    assert second.take(runs[0])
    first.alive.release()
    assert second.take(runs[1])


def pretend_gpus(monkeypatch, free_gb):
    gpus = [Gpu(f"cuda:{index}", 80e9, free * 1e9) for index, free in enumerate(free_gb)]
    monkeypatch.setattr(worker, "gpus", lambda device: gpus)
    pools = []
    monkeypatch.setattr(Dispatcher, "complete", lambda self, jobs: pools.append(self.pool))
    return pools


def test_a_sweep_spreads_over_every_gpu_with_room(tmp_path, monkeypatch):
    pools = pretend_gpus(monkeypatch, [0.001, 80, 8, 0])
    runs = plan_sweep(RHM(m=100), [1e5, 3e5, 1e6], 20)
    scheduling.fulfil(scheduling.Request(runs, RunFolder(tmp_path)), progress=False)
    assert pools[0].layout.devices == ["cuda:1", "cuda:2"]
    pretend_gpus(monkeypatch, [0, 0])
    with pytest.raises(InputError, match="free the GPU"):
        scheduling.fulfil(scheduling.Request(runs, RunFolder(tmp_path)), progress=False)


def test_one_gpu_needs_no_loky(tmp_path, monkeypatch):
    pools = pretend_gpus(monkeypatch, [80])
    monkeypatch.setitem(sys.modules, "loky", None)
    scheduling.fulfil(scheduling.Request(plan_sweep(RHM(m=100), 1e6), RunFolder(tmp_path)), progress=False)
    assert pools[0].device == "cuda:0"


def test_a_worker_with_other_code_trains_nothing(monkeypatch):
    def network(activation):
        return lambda rhm, width: nn.Sequential(
            nn.Flatten(), nn.Linear(16, width), activation(), nn.Linear(width, 4)
        )

    (run,) = plan_sweep(SMALL, 10, 1, network=network(nn.ReLU), width=8, steps=1)
    assert worker.measure_for_caller(run.key, [run], network(nn.ReLU), "cpu", Keep(), 1)[0].outcome.steps == 1
    with pytest.raises(InputError, match="builds another network"):
        worker.measure_for_caller(run.key, [run], network(nn.ReLU6), "cpu", Keep(), 1)
    monkeypatch.setattr(settings, "TRAINER_VERSION", 99)
    with pytest.raises(InputError, match="another release"):
        worker.measure_for_caller(run.key, [run], network(nn.ReLU), "cpu", Keep(), 1)


@pytest.mark.parametrize(
    ("options", "used"),
    [({"precision": "bfloat16"}, "bfloat16"), ({"precision": "auto", "network": "fcn"}, "float32")],
)
def test_a_run_records_the_precision_that_it_used(tmp_path, trained, options, used):
    assert sweep(SMALL, 10, 1, tmp_path, device="cpu", **QUICK | options).device[0].endswith(f"), {used}")


@pytest.mark.parametrize("name", ["out", "out/records"])
def test_a_file_in_the_place_of_the_folder_is_refused_before_any_work(tmp_path, trained, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text("mine")
    with pytest.raises(InputError, match="is a file"):
        sweep(SMALL, 10, 1, tmp_path / "out", **QUICK)
    assert (path.read_text(), trained) == ("mine", [])
