import subprocess
from types import SimpleNamespace

import pytest
import torch

from zipf_rhm import RHM
from zipf_rhm.empirics import devices
from zipf_rhm.empirics.devices import chosen_gpus, device_with_room
from zipf_rhm.empirics.sweeps.grid import plan_sweep

GIB = 2**30


@pytest.fixture
def three_gpus(monkeypatch):
    """Pretended cards of 8 GiB, which the driver lists in another order. Asking torch for memory fails."""
    listings = {
        "--query-gpu=uuid,memory.free": "GPU-c-2, [N/A]\nGPU-b-1, 3072\nGPU-a-0, 10\n",
        "--query-gpu=uuid,compute_mode": "GPU-c-2, [N/A]\nGPU-b-1, Default\nGPU-a-0, Exclusive_Process\n",
    }
    monkeypatch.setattr(subprocess, "run", lambda query, **_: SimpleNamespace(stdout=listings[query[1]]))
    monkeypatch.setattr(devices, "_shareable_uuids", devices._shareable_uuids.__wrapped__)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda gpu: 0)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: pytest.fail("it opens a context"))
    monkeypatch.setattr(
        torch.cuda,
        "get_device_properties",
        lambda gpu: SimpleNamespace(uuid=f"{'abc'[gpu.index]}-{gpu.index}", total_memory=8 * GIB),
    )


def test_free_memory_is_read_without_a_context(three_gpus):
    assert [gpu.free_bytes for gpu in chosen_gpus(None)] == [10 * 2**20, 3 * GIB, 8 * GIB]
    assert chosen_gpus("cpu") == []


def test_a_gpu_is_shared_only_if_the_driver_allows_it(three_gpus):
    assert [gpu.shareable for gpu in chosen_gpus(None)] == [False, True, False]


@pytest.mark.parametrize(("rhm", "P"), [(RHM(m=100), 1e6), (RHM(m=10, L=3, a=2), 1e5), (RHM(m=4, L=4), 100)])
def test_the_papers_runs_fit_in_three_free_gigabytes(three_gpus, rhm, P):
    assert device_with_room(plan_sweep(rhm, P, 1), None) == torch.device("cuda:1")


def test_memory_that_this_process_has_cached_is_given_back_before_it_counts_as_free(three_gpus, monkeypatch):
    free = [GIB]
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda gpu: 6 * GIB)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: free.append(5 * GIB))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (free[-1], 8 * GIB))
    assert [gpu.free_bytes for gpu in chosen_gpus("cuda:1")] == [5 * GIB]
