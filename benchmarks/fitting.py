"""Bias, coverage, extrapolation error and CPU time of the exponent fits.

    python benchmarks/fitting.py [--runs TABLE_OR_FOLDER ...] [--curves FOLDER] [--repeats N]

--runs scores measured CNN curves. --curves is a folder with benchmark.lang.csv, benchmark.vision.csv
(Alabdulmohsin, Neyshabur and Zhai 2022) and lcdb.csv (Mohr et al. 2022).
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import stats

from zipf_rhm import RHM, validation
from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation import MeasuredCurve
from zipf_rhm.validation.fitting.findings import examine
from zipf_rhm.validation.fitting.precision import Design, outlook
from zipf_rhm.validation.fitting.verdict import Verdict

RULES, ZIPF, DEPTHS, SEEDS, POINTS = (10, 25, 100), (0.5, 1, 2), (2, 3), (3, 10), 12

# The chance that a rule is unlearnt at P / P_k. The fitted model holds the first two, but not the third.
SHAPES: dict[str, Callable[[FloatArray], Any]] = {
    "step": lambda ratio: ratio <= 1,
    "exponential": lambda ratio: np.exp(-ratio),
    "log-normal": stats.lognorm(0.8).sf,
}


def planted_curve(
    rng: np.random.Generator, m: int, a: float, L: int, shape: str, seeds: int, tied: bool, scale: float
) -> MeasuredCurve:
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
    rhm = RHM(m=m, L=L, a=a)
    return MeasuredCurve(scale * rhm.scale * x, error * np.exp(noise), np.zeros(POINTS, int), rhm=rhm)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n\n| {' | '.join(table.columns)} |\n|{'---|' * len(table.columns)}")
    for row in table.itertuples(index=False):
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |")


def percent(flags: "pd.Series[Any]") -> str:
    return f"{flags.mean():.0%}"


def scored(verdict: Verdict, alpha: float) -> dict[str, Any]:
    """A curve with no exponent counts as not covered."""
    found = verdict.exponent
    return {
        "distance": abs(found.value - alpha) if found else np.nan,
        "covers": bool(found and found.contains(alpha)),
        "width": found.half_width if found else np.nan,
        "agrees": verdict.agrees is True,
        "disagrees": verdict.agrees is False,
    }


def summary(rows: list[dict[str, Any]], by: list[str], **more: tuple[str, Any]) -> pd.DataFrame:
    columns = {
        "curves": ("covers", "size"),
        "mean distance": ("distance", "mean"),
        "coverage": ("covers", percent),
        "median half-width": ("width", "median"),
        "agree": ("agrees", percent),
        "disagree": ("disagrees", "sum"),
    }
    named = columns | {name.replace("_", " "): how for name, how in more.items()}
    return pd.DataFrame(rows).groupby(by, sort=False).agg(**named).reset_index()


def synthetic(repeats: int) -> None:
    rng, singles, joints = np.random.default_rng(2025), [], []
    for shape, seeds, a, L, tied, repeat in product(
        SHAPES, SEEDS, ZIPF, DEPTHS, (False, True), range(repeats)
    ):
        scale, alpha, case = 2 ** rng.uniform(-1, 1), a / (1 + a), {"shape": shape, "seeds": seeds}
        curves = [planted_curve(rng, m, a, L, shape, seeds, tied, scale) for m in RULES]
        for curve in curves:
            found, seconds = timed(validation.analyse, curve)
            plain = abs(validation.fit_slope(curve).exponent.value - alpha)
            singles.append(case | scored(found.verdict, alpha) | {"plain": plain, "seconds": seconds})
        if repeat % 3 == 0:
            findings = examine(curves)
            z = findings.collapses[""].z
            z_covers = {"z": bool(z and z.contains(L - 1))}
            joints.append(case | scored(findings.curves[-1].verdict, alpha) | z_covers)
    by = ["shape", "seeds"]
    show("Each curve alone", summary(singles, by, plain_slope=("plain", "mean"), mean_s=("seconds", "mean")))
    show("m = 10, 25 and 100 jointly", summary(joints, by, coverage_of_z=("z", percent)))


def mislabelled(curve: MeasuredCurve, rhm: RHM, shift: float) -> MeasuredCurve | None:
    alpha = (rhm.alpha or 0) + shift
    return replace(curve, rhm=rhm.replace(a=alpha / (1 - alpha))) if 0 < alpha < 1 else None


def kind(curve: MeasuredCurve) -> str | None:
    """The row of a Zipf curve of the default CNN, whether or not it can be fitted; None for other curves."""
    rhm, recipe = curve.known_rhm, (curve.group.get("network", "cnn"), curve.group.get("protocol"))
    if rhm is None or not (rhm.a and rhm.alpha) or curve.task != "class" or recipe != ("cnn", "converged"):
        return None
    if (curve.sizes >= 10 * rhm.scale).sum() < 4:
        return "under 4 sizes from x = 10"
    if rhm.a >= 1.5 and rhm.L in (2, 3):
        return f"a >= 3/2, L = {rhm.L}"
    return "a = 1, L = 2, m >= 16" if rhm.a == 1 and rhm.L == 2 and rhm.m >= 16 else "others"


def measured(sources: list[Path]) -> None:
    rows = []
    for source in sources:
        curves = [curve for curve in validation.read_curves(source).curves if kind(curve)]
        for curve, joint in zip(curves, examine(curves).curves, strict=True):
            rhm = cast(RHM, curve.rhm)
            alone, alpha = validation.analyse(curve).verdict, rhm.alpha or 0
            wrong = filter(None, (mislabelled(curve, rhm, shift) for shift in (-0.25, 0.25)))
            (planned,) = outlook([Design(rhm, tuple(map(round, curve.sizes)), curve.seeds)])
            row, scores = {"runs": source.stem, "kind": kind(curve)}, scored(alone, alpha)
            checks = {
                "caught": all(validation.analyse(other).verdict.agrees is False for other in wrong),
                "ratio": scores["width"] / (planned.half_width or np.nan),
            }
            rows.append(row | {"fit": "alone"} | scores | checks)
            rows.append(row | {"fit": "joint"} | scored(joint.verdict, alpha))
    table = summary(
        rows,
        ["runs", "kind", "fit"],
        wrong_a_disagrees=("caught", "mean"),
        width_over_planned=("ratio", "median"),
    )
    show("Measured CNN curves", table.sort_values(["runs", "kind", "fit"]))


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
    columns = {
        "curves": by_set.size(),
        "mean": by_set["rms"].mean().map("{:.4f}".format),
        "median": by_set["rms"].median().map("{:.4f}".format),
        "coverage": by_set["covers"].agg(percent),
        "mean s": by_set["seconds"].mean(),
        "most s": by_set["seconds"].max(),
    }
    show("Extrapolation, RMS of ln(predicted / observed)", pd.DataFrame(columns).reset_index())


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
