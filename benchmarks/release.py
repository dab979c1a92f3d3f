"""Whole sweeps, from the command to the finished report, side by side with an earlier release.

    git worktree add ../release 4b3f95b
    python benchmarks/release.py ../release [--repeats 3] [--sweep "--m 20 --a 1"]

Both versions run under this Python, in turn, and each time is the fastest of the repeats. Run it on an idle
machine. `plan` is this version's estimate. Errors are compared point by point, as means over the seeds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SWEEPS = ("--m 12,18,27 --a 2", "--m 32 --a 1", "--m 8 --L 3 --a 2", "--m 4 --L 4 --a 2")
GRID = "--x 1,3,10,30,100 --seeds 3"
SPEED_GOAL, STORED_GOAL = 2.5, 3
SMALLEST_COMPARED_ERROR = 0.005


def command(checkout, line, out):
    """The seconds that `zipf-rhm line` takes, and what it prints. `-m` imports from the working directory."""
    start = time.perf_counter()
    printed = subprocess.run(
        [sys.executable, "-m", "zipf_rhm", *line.split(), "--out", out],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        check=True,
        capture_output=True,
    ).stdout
    return time.perf_counter() - start, printed


def measure(checkout, options):
    """Seconds for the sweep, seconds to repeat it with nothing to do, and its errors."""
    with tempfile.TemporaryDirectory() as out:
        fresh, stored = (command(checkout, f"run {options}", out)[0] for _ in range(2))
        assert Path(out, "report.html").exists()
        return fresh, stored, pd.read_csv(Path(out, "runs.csv")).groupby(["m", "L", "a", "P"]).error.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path, help="a checkout of the release")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--sweep", action="append", help=f"model options, run with {GRID}")
    arguments = parser.parse_args()
    checkouts = arguments.release.resolve(), Path(__file__).resolve().parent.parent
    for checkout in checkouts:  # compiles the sources, and fills the disk cache
        measure(checkout, "--m 3,4 --x 1,3,10,30 --seeds 1")

    print(f"Goals: {SPEED_GOAL} times faster, and {STORED_GOAL} times with nothing to do.\n")
    print("| Sweep | release, s | now, s | ratio | `plan`, s | nothing to do: release, now, ratio", end="")
    print(" | errors over the release's: mean, range |\n" + "|---" * 7 + "|")
    for sweep in arguments.sweep or SWEEPS:
        options = f"{GRID} {sweep}"
        rounds = [[measure(checkout, options) for checkout in checkouts] for _ in range(arguments.repeats)]
        (old, old_stored), (new, new_stored) = np.min([[one[:2] for one in both] for both in rounds], axis=0)
        before, after = (errors for *_, errors in rounds[0])
        ratios = (after / before)[before > SMALLEST_COMPARED_ERROR]
        with tempfile.TemporaryDirectory() as out:
            planned = json.loads(command(checkouts[1], f"plan {options} --json", out)[1])["seconds"]
        print(
            f"| `{sweep}` | {old:.1f} | {new:.1f} | {old / new:.2f} | {planned:.1f} "
            f"| {old_stored:.2f}, {new_stored:.2f}, {old_stored / new_stored:.1f} "
            f"| {ratios.mean():.3f}, {ratios.min():.2f} to {ratios.max():.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
