"""Our errors beside those of another trainer, given as a table of its runs.

python benchmarks/agreement.py TABLE.csv --out runs/agreement [--query "m == 10"] [--authors]
"""

import argparse

import numpy as np
import pandas as pd

from zipf_rhm import RHM
from zipf_rhm.empirics.sweeps.grid import complete, plan_sweep

MODEL = ["n_c", "v", "m", "s", "L", "a", "layer"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--out", required=True)
    parser.add_argument("--query", default="P > 0", help="which rows to compare")
    parser.add_argument("--authors", action="store_true", help="the paper protocol with unit-norm whitening")
    arguments = parser.parse_args()
    theirs = pd.read_csv(arguments.table).query(arguments.query)
    if arguments.authors:
        theirs["protocol"] = "paper"
    point, runs = [*MODEL, "protocol", "P"], []
    for (*model, protocol, P), rows in theirs.groupby(point):
        # Under `converged` our own default width is part of what is being checked.
        width = rows.width.iloc[0] if protocol == "paper" else None
        whitening = "norm" if arguments.authors else None
        rhm = RHM(**dict(zip(MODEL, model, strict=True)))
        runs += plan_sweep(rhm, P, len(rows), protocol=protocol, width=width, whitening=whitening)
    ours = complete(runs, arguments.out, progress=False)

    summary = {"error": ("error", "mean"), "se": ("error", "sem"), "steps": ("steps", "mean")}
    both = ours.groupby(point).agg(**summary).join(theirs.groupby(point).agg(**summary).add_suffix("_theirs"))
    both["ratio"] = both.error / both.error_theirs
    both["z"] = (both.error - both.error_theirs) / np.hypot(both.se, both.se_theirs)
    print(both[["error", "error_theirs", "ratio", "z", "steps", "steps_theirs"]].round(4).to_string())
    large = both[both.error_theirs > 0.05]
    print(
        f"\n{len(both)} points, {(both.z.abs() > 3).sum()} beyond three standard errors; "
        f"RMS z {np.sqrt((both.z**2).mean()):.2f}."
    )
    print(f"Above 0.05: {len(large)} points, ratios {large.ratio.min():.2f} to {large.ratio.max():.2f}.")
    print(f"Their steps over ours: median {(both.steps_theirs / both.steps).median():.1f}.")


if __name__ == "__main__":
    main()
