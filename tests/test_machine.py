"""Control groups are pretended by folders, laid out as the kernel's documentation describes them."""

import os
from types import SimpleNamespace

import psutil
import pytest

from zipf_rhm import InputError, machine
from zipf_rhm.errors import require_memory

GB = 10**9
SLURM_V2 = {
    "membership": "0::/slurm/job_7/step_0",
    "slurm/job_7/memory.max": 8 * GB,
    "slurm/job_7/memory.current": 7 * GB,
    "slurm/job_7/memory.stat": f"anon {2 * GB}\nactive_file {GB}\ninactive_file {4 * GB}",
    "slurm/job_7/cpu.max": "250000 100000",
    "slurm/job_7/step_0/memory.max": "max",
    "slurm/job_7/step_0/cpu.max": "max 100000",
}
# Inside a container, the group that the host names is mounted as the root.
DOCKER_V1 = {
    "membership": "5:memory:/docker/1f\n4:cpu,cpuacct:/docker/1f\n1:name=systemd:/docker/1f",
    "memory/memory.limit_in_bytes": 4 * GB,
    "memory/memory.usage_in_bytes": 3 * GB,
    "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}",
    "cpu/cpu.cfs_quota_us": 50000,
    "cpu/cpu.cfs_period_us": 100000,
}
UNLIMITED_V1 = DOCKER_V1 | {"memory/memory.limit_in_bytes": 2**63 - 4096, "cpu/cpu.cfs_quota_us": -1}


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A node with 500 GB and 32 cores of two threads each, on which the given control files exist."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 32)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(machine, "MOUNT", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")

    def lay_out(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return lay_out


@pytest.mark.parametrize(
    ("files", "free_gb", "cores"),
    [(SLURM_V2, 6, 3), (DOCKER_V1, 2, 1), (UNLIMITED_V1, 500, 32), ({}, 500, 32)],
)
def test_a_jobs_limits_are_honoured(node, files, free_gb, cores):
    node(files)
    assert (machine.free_memory(), machine.usable_cores()) == (free_gb * GB, cores)
    with pytest.raises(InputError, match=f"{free_gb} GB are free"):
        require_memory("this", 501 * GB, "ask for less")


@pytest.mark.parametrize(("threads", "cores"), [("3", 3), ("3,1", 3), ("99", 6), ("", 6), ("0", 6)])
def test_affinity_and_omp_threads_are_honoured(node, monkeypatch, threads, cores):
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: range(6))
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert machine.usable_cores() == cores


def test_a_low_limit_on_open_files_is_raised_and_a_high_one_kept():
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
        for count in (600, 300):
            machine.allow_open_files(count)
            assert resource.getrlimit(resource.RLIMIT_NOFILE) == (600, before[1])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
