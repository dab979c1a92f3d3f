"""The theory curves against the runs of the held-out grammars, with nothing fitted."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from zipf_rhm import theory
from zipf_rhm.validation.fitting.comparison import SMALLEST_ERROR, Score, score
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.paper.criteria import FACTOR_TOLERANCE
from zipf_rhm.validation.paper.held_out import HELD_OUT, HELD_OUT_SEEDS
from zipf_rhm.validation.paper.scales import Series
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Mark, Points

DRAWN = ("eq6", "smooth", "refined")
LOWEST = 3e-3  # predictions nearer to 0 are drawn here


def predictions(curves: Mapping[Series, MeasuredCurve]) -> pd.DataFrame:
    """Every point whose mean error is above 0.01, with the prediction of each theory curve."""
    tables = []
    for series, curve in curves.items():
        if (points := curve.usable & (curve.mean > SMALLEST_ERROR)).any():
            predicted = {
                name: theory.predict(series.rhm, curve.sizes[points], name) for name in theory.CURVES
            }
            tables.append(pd.DataFrame({"L": series.rhm.L, "error": curve.mean[points]} | predicted))
    return pd.concat(tables)


def score_curves(points: pd.DataFrame) -> dict[str, Score]:
    return {name: score(points[name].to_numpy(), points["error"].to_numpy()) for name in theory.CURVES}


def scores_chart(points: pd.DataFrame, name: str) -> Chart:
    depths = {int(L): points[points["L"] == L] for L in sorted(set(points["L"]))}
    marks: list[Mark] = [
        Points(rows["error"].to_numpy(), rows[name].to_numpy().clip(min=LOWEST), series=index)
        for index, rows in enumerate(depths.values())
    ]
    ends = np.array([SMALLEST_ERROR / 2, 2])
    for factor in (FACTOR_TOLERANCE, 1 / FACTOR_TOLERANCE):
        marks.append(Line(ends, ends * factor, name=f"a factor of {FACTOR_TOLERANCE}", dashes=1))
    names = [f"L = {L}" for L in depths]
    return Chart(marks, names, "measured error", "predicted error", theory.CURVES[name].label)


def scores_figure(points: pd.DataFrame) -> Figure:
    caption = (
        f"Predicted against measured errors on {len(HELD_OUT)} held-out grammars, with {HELD_OUT_SEEDS} "
        f"seeds. Predictions below {LOWEST} are drawn at that height."
    )
    return Figure("figure_scores", [scores_chart(points, name) for name in DRAWN], caption, same_y=True)
