"""Bias, coverage, extrapolation error and CPU time of the exponent fits.

    python benchmarks/fitting.py [--runs TABLE_OR_FOLDER ...] [--curves FOLDER] [--repeats N]

--runs scores measured CNN curves. --curves is a folder with benchmark.lang.csv, benchmark.vision.csv
(Alabdulmohsin, Neyshabur and Zhai 2022) and lcdb.csv (Mohr et al. 2022).
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from zipf_rhm import RHM, validation
from zipf_rhm.arrays import FloatArray

RULES, ZIPF, DEPTHS, SEEDS, POINTS = (10, 25, 100), (0.5, 1, 2), (2, 3), (3, 10), 12

# The chance that a rule is unlearnt at P / P_k. The fitted model holds the first two, but not the third.
SHAPES: dict[str, Callable[[FloatArray], Any]] = {
    "step": lambda ratio: ratio <= 1,
    "exponential": lambda ratio: np.exp(-ratio),
    "log-normal": stats.lognorm(0.8).sf,
}


def planted_curve(
    rng: np.random.Generator, m: int, a: float, L: int, shape: str, seeds: int, tied: bool, scale: float
) -> validation.Curve:
    """From just past the first threshold to just short of the last, or three decades, with 10% scatter.

    If `tied`, half of the variance is an offset and a tilt that a seed keeps along its curve.
    """
    f = stats.zipfian(1 + a, m).pmf(np.arange(1, m + 1))
    start = np.exp(rng.uniform(0.05, 0.4)) / f[0]
    x = np.geomspace(start, min(np.exp(-rng.uniform(0.1, 0.4)) / f[-1], 1000 * start), POINTS)
    known = 1 - SHAPES[shape](x[:, None] * f) @ f
    error = (1 - known ** (2 ** (L - 1))) * (1 - (shape == "log-normal") / m)
    noise = 0.1 * rng.standard_normal((seeds, POINTS))
    if tied:
        trends = [np.ones(POINTS), stats.zscore(np.arange(POINTS))]
        noise = noise / np.sqrt(2) + 0.05 * rng.standard_normal((seeds, 2)) @ trends
    return validation.Curve(
        scale * m**L * x,
        error * np.exp(noise),
        np.zeros(POINTS, int),
        rhm=RHM(m=m, L=L, a=0),
        law_known=False,
    )


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n\n| {' | '.join(table.columns)} |\n|{'---|' * len(table.columns)}")
    for row in table.itertuples(index=False):
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |")


def percent(flags: "pd.Series[Any]") -> str:
    return f"{flags.mean():.0%}"


def synthetic(repeats: int) -> None:
    rng, singles, joints = np.random.default_rng(2025), [], []
    for shape, seeds, a, L, tied, repeat in product(
        SHAPES, SEEDS, ZIPF, DEPTHS, (False, True), range(repeats)
    ):
        scale, alpha, case = 2 ** rng.uniform(-1, 1), a / (1 + a), {"shape": shape, "seeds": seeds}
        curves = [planted_curve(rng, m, a, L, shape, seeds, tied, scale) for m in RULES]
        for m, curve in zip(RULES, curves, strict=True):
            model, seconds = timed(validation.fit_model, curve)
            slope, found = validation.fit_slope(curve).exponent, model.exponent
            singles.append(
                case
                | {"cell": (m, a, L), "miss": found.value - alpha, "covers": found.contains(alpha)}
                | {
                    "width": found.half_width,
                    "flagged": model.goodness.verdict == "misfit",
                    "seconds": seconds,
                }
                | {"slope_miss": slope.value - alpha, "slope_covers": slope.contains(alpha)}
            )
        if repeat % 3 == 0 and (z := validation.collapse(curves).z):
            joints.append(case | {"z_miss": z.value - (L - 1), "z_covers": z.contains(L - 1)})

    rows = [
        {
            "shape": shape,
            "seeds": seeds,
            "mean abs. bias": fits.groupby("cell")["miss"].mean().abs().mean(),
            "coverage": percent(fits["covers"]),
            "median half-width": fits["width"].median(),
            "flagged": percent(fits["flagged"]),
            "slope: bias": fits.groupby("cell")["slope_miss"].mean().abs().mean(),
            "slope: coverage": percent(fits["slope_covers"]),
            "mean s": fits["seconds"].mean(),
            "most s": fits["seconds"].max(),
        }
        for (shape, seeds), fits in pd.DataFrame(singles).groupby(["shape", "seeds"], sort=False)
    ]
    show(f"Finite-m model, {2 * repeats} curves in each of 18 cells a row", pd.DataFrame(rows))
    by_case = pd.DataFrame(joints).groupby(["shape", "seeds"], sort=False)
    summary = {
        "collapses": by_case.size(),
        "bias of z": by_case["z_miss"].mean(),
        "mean abs. error": by_case["z_miss"].agg(lambda miss: miss.abs().mean()),
        "coverage": by_case["z_covers"].agg(percent),
    }
    show("Collapse of m = 10, 25, 100", pd.DataFrame(summary).reset_index())


def measured(sources: list[Path]) -> None:
    rows = []
    for source in sources:
        for found in validation.fit(source).curves:
            if found.model and found.alpha:
                estimate, misfit = found.model.exponent, found.model.goodness.verdict == "misfit"
                rows.append(
                    {"source": source.name, "inside": estimate.contains(found.alpha), "flagged": misfit}
                    | {"identified": found.model.identified}
                )
                if (structure := found.curve.structure) and structure.m >= 100:
                    print(f"\n{found.curve.label}: {estimate}, half-width {estimate.half_width:.3f}")
    fits = pd.DataFrame(rows).eval("either = inside | flagged").eval("both = inside & identified")
    names = {
        "inside": "contain a/(1+a)",
        "flagged": "flagged",
        "either": "contain it or are flagged",
        "identified": "identified",
        "both": "identified and contain it",
    }
    by_source = fits.groupby("source", sort=False)
    counts = pd.concat([by_source.size().rename("curves"), by_source[list(names)].sum()], axis=1)
    show("Measured CNN curves", counts.rename(columns=names).reset_index())


def public_splits(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """The set's name, the rows to fit and the rows to predict, for each curve."""
    table = pd.concat(pd.read_csv(folder / f"benchmark.{domain}.csv") for domain in ("lang", "vision"))
    table = table.rename(columns={"Seen Examples": "P", "Loss": "error"})
    for _, rows in table.groupby(["Domain", "Task", "Model"]):
        yield "language and vision", rows[rows["Training"] == 1], rows[rows["Training"] == 0]
    for _, rows in pd.read_csv(folder / "lcdb.csv").groupby(["openmlid", "learner"]):
        means, limit = rows.groupby("P", as_index=False)["error"].mean(), rows["P"].max() / 4
        if means["error"].min() > 0:
            yield "LCDB", rows[rows["P"] <= limit], means[means["P"] > limit]


def public(folder: Path) -> None:
    scores = []
    for name, seen, unseen in public_splits(folder):
        (curve,) = validation.read_curves(seen.filter(["P", "seed", "error"])).curves
        predictions, seconds = timed(validation.extrapolate, curve, unseen["P"])
        predicted, truth = pd.DataFrame(predictions), unseen["error"].to_numpy()
        rms = np.sqrt(np.mean(np.log(predicted["error"] / truth) ** 2))
        scores.append(
            (name, rms, np.mean((predicted["low"] <= truth) & (truth <= predicted["high"])), seconds)
        )
    by_set = pd.DataFrame(scores, columns=["set", "rms", "covers", "seconds"]).groupby("set", sort=False)
    summary = {
        "curves": by_set.size(),
        "mean": by_set["rms"].mean().map("{:.4f}".format),
        "median": by_set["rms"].median().map("{:.4f}".format),
        "coverage": by_set["covers"].agg(percent),
        "mean s": by_set["seconds"].mean(),
        "most s": by_set["seconds"].max(),
    }
    show("Extrapolation, RMS of ln(predicted / observed)", pd.DataFrame(summary).reset_index())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=Path, nargs="+", default=[])
    parser.add_argument("--curves", type=Path)
    parser.add_argument(
        "--repeats", type=int, default=6, help="synthetic curves per cell and kind of scatter"
    )
    arguments = parser.parse_args()
    if arguments.repeats:
        synthetic(arguments.repeats)
    if arguments.runs:
        measured(arguments.runs)
    if arguments.curves:
        public(arguments.curves)
