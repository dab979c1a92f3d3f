"""How long a report takes to draw, and how long `run` takes with nothing to do.

    python benchmarks/reports.py [--baseline FOLDER]

FOLDER is a checkout of another version, which is then timed in turn with this one. Times are CPU seconds in
a new process, the least of several. Drawing includes importing matplotlib, unless it is the second report.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from zipf_rhm import RHM, theory

DRAW = """
import json, sys, tempfile, time
from zipf_rhm import validation

report, times = validation.fit(sys.argv[1]), []
report.to_dict()  # everything is computed now, so that only drawing is timed
first, second = tempfile.mkdtemp(dir="."), tempfile.mkdtemp(dir=".")
for folder in (first, second, second):
    start = time.process_time()
    report.save(folder)
    times.append(time.process_time() - start)
print(json.dumps(times))
"""
RUN = ["run", "--m", "4,5,6", "--a", "2", "--x", "1,3,10,30,100", "--seeds", "2", "--out", "stored"]


def errors_by_rank(rhm, P):
    """As a sweep stores them, so that the figure of the rules is drawn too."""
    errors = (1 - 1 / rhm.n_c) * np.exp(-2 * P / rhm.scale * rhm.probabilities[0])
    return " ".join(f"{rank}:{error:.3g}" for rank, error in enumerate(errors, start=1))


def write_table(path, rules, exponents):
    rng = np.random.default_rng(0)
    rows = [
        (m, 2, a, round(P), seed, error * rng.lognormal(0, 0.05), errors_by_rank(RHM(m=m, a=a), P))
        for a in exponents
        for m in rules
        for sizes in [m**2 * np.array([1, 3, 10, 30, 100, 300])]
        for P, error in zip(sizes, theory.predict(RHM(m=m, a=a), sizes, curve="smooth"), strict=True)
        for seed in range(3)
    ]
    pd.DataFrame(rows, columns=["m", "L", "a", "P", "seed", "error", "error_by_rank"]).to_csv(
        path, index=False
    )


def python(checkout, folder, *arguments):
    """The output of a new process, and its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    output = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(checkout, folder, tables):
    times = {}
    for name, table in tables.items():
        cases = ("first report", "second report", "unchanged report")
        drawn = json.loads(python(checkout, folder, "-c", DRAW, table)[0])
        times |= {f"{name}: {case}": seconds for case, seconds in zip(cases, drawn, strict=True)}
        command = ["-m", "zipf_rhm", "fit", table, "--out", tempfile.mkdtemp(dir=folder)]
        times[f"{name}: `fit --out`, whole"] = python(checkout, folder, *command)[1]
    return times | {"`run` with nothing to do": python(checkout, folder, "-m", "zipf_rhm", *RUN)[1]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    checkouts = {"now": Path(__file__).resolve().parents[1]}
    if options.baseline:
        checkouts["baseline"] = options.baseline.resolve()

    with tempfile.TemporaryDirectory() as root:
        tables = {"3 curves": Path(root, "3.csv"), "12 curves": Path(root, "12.csv")}
        write_table(tables["3 curves"], (12, 18, 27), [2])
        write_table(tables["12 curves"], (12, 18, 27, 40), [1, 1.5, 2])
        for name, checkout in checkouts.items():
            Path(root, name).mkdir()
            python(checkout, Path(root, name), "-m", "zipf_rhm", *RUN)
        rounds = [
            pd.DataFrame({name: measure(path, Path(root, name), tables) for name, path in checkouts.items()})
            for _ in range(options.repeats)
        ]
    least = pd.concat(rounds).groupby(level=0, sort=False).min()
    if options.baseline:
        least["ratio"] = least["baseline"] / least["now"]
    print(least.round(2).to_string())


if __name__ == "__main__":
    main()
