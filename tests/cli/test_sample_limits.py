"""A sample that would not fit is refused before any work, and no unfinished file is left."""

import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from zipf_rhm import Grammar


@pytest.mark.parametrize("ending", ["csv", "npz", "json"])
@pytest.mark.parametrize(
    ("size", "message"),
    [(("--P", "1e15"), "disk"), (("--P", "1e400"), ""), (("--L", 24, "--P", 1), "lower s or L")],
)
def test_oversized_samples_are_refused(cli, tmp_path, ending, size, message):
    outcome = cli("sample", "--m", 10, *size, "--out", tmp_path / "new" / f"a.{ending}")
    assert (outcome.code, outcome.err.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert message in outcome.err


@pytest.mark.parametrize("ending", ["csv", "npz", "json"])
def test_the_room_asked_for_is_about_the_size_of_the_file(cli, tmp_path, monkeypatch, ending):
    command = ("sample", "--m", 10, "--P", 5000, "--out", path := tmp_path / f"a.{ending}")
    cli(*command)
    for share, code in ((0.95, 2), (1.5, 0)):
        room = SimpleNamespace(free=share * path.stat().st_size)
        monkeypatch.setattr(shutil, "disk_usage", lambda folder, room=room: room)
        assert cli(*command).code == code


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v")
def test_a_limit_on_the_address_space_is_honoured(tmp_path):
    script = 'ulimit -v 1500000; exec "$0" -m zipf_rhm sample --m 10 --P 2e7 --out "$1"'
    done = subprocess.run(
        ["sh", "-c", script, sys.executable, tmp_path / "a.npz"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_a_terminated_command_leaves_no_file(cli, tmp_path, monkeypatch):
    blocks = Grammar.sample_blocks

    def interrupted(*arguments):
        yield from blocks(*arguments)
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(Grammar, "sample_blocks", interrupted)
    outcome = cli("sample", "--m", 10, "--P", 100, "--out", tmp_path / "a.csv")
    assert (outcome.code, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])
