import json

import pytest
import torch

from zipf_rhm.empirics.engine import operations, switches
from zipf_rhm.empirics.selftest import checks, runner
from zipf_rhm.empirics.selftest.parts import CHECKS, CONTENDERS
from zipf_rhm.errors import InputError

CPU = torch.device("cpu")


def test_every_part_passes_on_the_cpu(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")  # compiling the dense baseline takes half a minute
    result = cli("selftest", "--device", "cpu", "--out", tmp_path / "found.json")
    assert result.code == 0, result.out
    assert result.out.startswith("Every check passed on cpu")
    parts = json.loads((tmp_path / "found.json").read_text())["parts"]
    assert list(parts) == [*CHECKS, *CONTENDERS]
    assert {name for name, part in parts.items() if part["status"] != "passed"} <= {"graphs", "kernels"}
    assert all(part["findings"] for part in parts.values() if part["status"] == "passed")


@pytest.mark.parametrize("check", [checks.engine, checks.batches, checks.chunks, checks.minibatches])
def test_a_planted_fault_is_found(check, monkeypatch):
    monkeypatch.setattr(operations, "through_relu", lambda gradient, hidden: gradient)
    found = next(check(CPU))
    assert found.gap > found.tolerance


@pytest.fixture
def run_as_each_part(tmp_path, monkeypatch):
    def install(program):
        (tmp_path / "faulty.py").write_text(program)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setattr(runner, "__package__", "faulty")

    return install


def test_a_crash_or_a_hang_of_one_part_hides_no_other(run_as_each_part, monkeypatch):
    run_as_each_part(
        "import os, sys, time\n"
        "print('{\"passed\": true}', flush=True)\n"
        "{'kernels': lambda: os._exit(139), 'graphs': lambda: time.sleep(60)}.get(sys.argv[1], int)()\n"
    )
    monkeypatch.setattr(runner, "PART_SECONDS", 3)
    document = runner.selftest("cpu", ["kernels", "graphs", "engine"])
    assert (document["passed"], document["failed"]) == (False, ["kernels", "graphs"])
    assert document["parts"]["kernels"]["error"] == ["the process ended with code 139"]
    assert document["parts"]["graphs"]["findings"] == [{"passed": True}]


def test_later_parts_do_without_a_fast_path_that_failed(run_as_each_part):
    run_as_each_part(
        "import os, sys\n"
        "print('{}')\n"
        "sys.exit(sys.argv[1] != 'machine' and os.environ.get('ZIPF_RHM_KERNELS') != '0')\n"
    )
    document = runner.selftest("cpu", ["kernels", "graphs", "batches"])
    assert (document["failed"], document["parts"]["batches"]["without"]) == (["kernels"], ["kernels"])


def test_a_fault_that_poisons_the_device_names_the_switch(monkeypatch):
    def poisoned(device):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nadvice")

    monkeypatch.setattr(torch.cpu, "synchronize", poisoned)
    with pytest.raises(InputError, match=r"illegal memory access.*ZIPF_RHM_KERNELS=0"):
        switches.give_up("kernels", "any", CPU)
    monkeypatch.setenv("ZIPF_RHM_KERNELS", "0")
    assert (switches.enabled("kernels"), switches.enabled("graphs")) == (False, True)
