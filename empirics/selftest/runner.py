"""Running the parts of the self-test, each in a process of its own, so that one fault hides no other."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, get_args

from zipf_rhm.empirics.engine.switches import FastPath, enabled, variable
from zipf_rhm.empirics.selftest.parts import CHECKS, CONTENDERS
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.files import stamp

FORMAT_VERSION = 1
TOTAL_SECONDS, PART_SECONDS = 460, 150
# Kept back for each part that is still to come, so that one that hangs leaves the others their turn.
RESERVED_SECONDS = 20
PACKAGES = ("zipf-rhm", "torch", "triton", "numpy")
ERROR_LINES = 30
BASELINES = ("conv", "dense")

Document = dict[str, Any]


def run_part(part: str, device: str, seconds: float, without: Sequence[FastPath] = ()) -> Document:
    """`status` is passed, failed or skipped. A failure keeps the end of its error output."""
    command, started = [sys.executable, "-P", "-m", __package__, part, device], time.monotonic()
    environment = os.environ | {variable(path): "0" for path in without}
    try:
        done = subprocess.run(command, capture_output=True, timeout=seconds, env=environment)
        output, errors = done.stdout, done.stderr.decode(errors="replace")
        error = (
            (errors.strip() or f"the process ended with code {done.returncode}") if done.returncode else ""
        )
    except subprocess.TimeoutExpired as expired:
        output, error = expired.stdout or b"", f"no end after {seconds:.0f} s"
    found = [
        json.loads(line) for line in output.splitlines() if line.startswith(b"{") and line.endswith(b"}")
    ]
    if found and "skipped" in found[0]:
        return {"status": "skipped", "reason": found[0]["skipped"], "findings": []}
    passed = not error and all(finding.get("passed", True) for finding in found)
    return {
        "status": "passed" if passed else "failed",
        "seconds": round(time.monotonic() - started, 1),
        "without": list(without),
        "findings": found,
        # The file is meant to be posted, so it leaves out the user's name.
        "error": error.replace(str(Path.home()), "~").splitlines()[-ERROR_LINES:],
    }


def selftest(
    device: str = "auto",
    parts: Sequence[str] | None = None,
    on_part: Callable[[str, Document], None] | None = None,
) -> Document:
    """Check and time every fast path, or only `parts`. A baseline that cannot run fails nothing."""
    deadline, chosen = time.monotonic() + TOTAL_SECONDS, list(dict.fromkeys(parts or CHECKS + CONTENDERS))
    for part in chosen:
        require_choice("part", part, CHECKS + CONTENDERS)
    machine = run_part("machine", device, PART_SECONDS)
    if machine["status"] == "failed":
        raise InputError(machine["error"][-1])
    results: dict[str, Document] = {}
    for i, part in enumerate(chosen, 1):
        # A fast path that has failed its own part would only make the later parts fail with it.
        without = [
            path
            for path in get_args(FastPath)
            if not enabled(path) or results.get(path, {}).get("status", "passed") != "passed"
        ]
        left = deadline - time.monotonic() - RESERVED_SECONDS * (len(chosen) - i)
        results[part] = run_part(part, device, min(PART_SECONDS, max(left, 1)), without)
        if on_part:
            on_part(part, results[part])
    versions = {name: found.version for name in PACKAGES for found in distributions(name=name)}
    failed = [part for part in chosen if results[part]["status"] == "failed" and part not in BASELINES]
    return stamp("selftest", FORMAT_VERSION) | {
        "passed": not failed,
        "failed": failed,
        "machine": machine["findings"][0] | {"versions": versions},
        "parts": results,
    }
