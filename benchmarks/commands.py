"""Every feature through the command line and through Python, on a small and a large input.

    python benchmarks/commands.py

The command's time includes starting Python. The Python time is a second call in a running process.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

from zipf_rhm import RHM, empirics, theory, validation


def write_curves(path, sizes, seeds):
    rng = np.random.default_rng(0)
    rows = [
        (m, 3, 1.3, round(P), seed, error * rng.lognormal(0, 0.08))
        for m in sizes
        for grid in [m**3 * np.geomspace(1, 200, 11)]
        for P, error in zip(grid, theory.predict(RHM(m=m, L=3, a=1.3), grid, curve="smooth"), strict=True)
        for seed in range(seeds)
    ]
    pd.DataFrame(rows, columns=["m", "L", "a", "P", "seed", "error"]).to_csv(path, index=False)


def fresh():
    return tempfile.mkdtemp(dir=".")


CASES = {
    "--help": None,
    "sample --m 7 --P 100 --out a.npz": lambda: RHM(m=7).grammar(0).sample(100),
    "sample --m 60 --L 4 --P 1e6 --out b.npz": lambda: RHM(m=60, L=4).grammar(0).sample(10**6),
    "sample --m 60 --L 3 --P 1e6 --out b.csv": None,
    "predict --m 7": lambda: theory.predict(RHM(m=7), np.geomspace(10, 1e4, 12)),
    "predict --m 3e5 --L 3 --a 0.7 --curve refined": lambda: theory.predict(
        RHM(m=3e5, L=3, a=0.7), np.geomspace(1e16, 1e24, 10**5), curve="refined"
    ),
    "predict --m 100 --target 0.05": None,
    "predict --m 1e6 --law 1:mandelbrot:a=1:q=3": lambda: theory.predict(
        RHM(m=10**6, laws={1: theory.Mandelbrot(a=1, q=3)}), np.geomspace(1e12, 1e20, 10**5)
    ),
    "predict --task last_token --v 32 --m 8 --L 4": lambda: theory.last_token_curve(
        RHM(v=32, m=8, L=4), np.geomspace(1e2, 1e8, 12)
    ),
    "derive --order 2": lambda: str(theory.LearningCurve().derive(order=2)),
    "derive --order 8": lambda: str(theory.LearningCurve().derive(order=8)),
    "derive --m inf --law 1:mandelbrot": None,
    "derive --task last_token": lambda: str(theory.derive_last_token()),
    "moments --m 3": lambda: theory.moments(RHM(m=3)),
    "moments --m 9 --L 3 --method enumerate": lambda: theory.moments(RHM(m=9, L=3), method="enumerate"),
    "moments --m 40 --L 3 --method sample": lambda: theory.moments(RHM(m=40, L=3), method="sample"),
    "fit small.csv": lambda: validation.fit("small.csv"),
    "fit large.csv": lambda: validation.fit("large.csv"),
    "fit small.csv --out small": lambda: validation.fit("small.csv").save(fresh()),
    "fit large.csv --out large": lambda: validation.fit("large.csv").save(fresh()),
    "plan --m 7": lambda: validation.plan(RHM(m=7)),
    "plan --m 25,50,100 --a 1,2": lambda: validation.plan(
        [RHM(m=m, a=a) for m in (25, 50, 100) for a in (1, 2)]
    ),
    "run --m 7 --P 100 --seeds 1": lambda: empirics.sweep(RHM(m=7), 100, 1, fresh(), progress=False),
    "run --m 7 --P 100 --seeds 1 ": lambda: empirics.sweep(RHM(m=7), 100, 1, progress=False),
    "reproduce 1A --shipped": lambda: validation.reproduce("1A", shipped=True),
    "reproduce all scores --shipped": lambda: validation.reproduce("all scores", shipped=True),
}


def seconds(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return f"{time.perf_counter() - start:.3g}"


def main():
    print("| `zipf-rhm` | command, s | Python, s |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_curves("small.csv", [17], 3)
        write_curves("large.csv", range(12, 72, 5), 20)
        for line, call in CASES.items():
            command = seconds(
                subprocess.run,
                [sys.executable, "-m", "zipf_rhm", *line.split()],
                check=True,
                capture_output=True,
            )
            with contextlib.redirect_stderr(io.StringIO()):
                python = [seconds(call) for _ in range(2)][-1] if call else ""
            stored = ", stored" * line.endswith(" ")
            print(f"| `{line.strip()}`{stored} | {command} | {python} |", flush=True)


if __name__ == "__main__":
    main()
