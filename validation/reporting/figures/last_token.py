"""A last-token curve beside the entropies that bound it, and its excess beside the exponent beta."""

import contextlib
from collections.abc import Iterator

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.last_token_loss import mean_entropies
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.comparison import predicted
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Mark, Math, Points, span
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import axis_labels, measured, points_caption

PLACE = 15


def own_entropies(curve: MeasuredCurve) -> FloatArray:
    """H_0 to H_L, averaged over the grammars of the curve's own runs."""
    if not (curve.task == "last_token" and (rhm := curve.known_rhm) and curve.grammar_seeds):
        raise InputError(f"{curve.label} has no entropies: they need stored runs of the last-token task.")
    return mean_entropies(list(map(rhm.grammar, dict.fromkeys(curve.grammar_seeds))))


def entropies_chart(curve: MeasuredCurve) -> Chart:
    entropies, used = own_entropies(curve), curve.counts > 0
    loss, bars = curve.mean[used] + entropies[-1], curve.standard_error[used]
    marks: list[Mark] = [
        Points(curve.sizes[used], loss, series=0, y_range=(loss - bars, loss + bars), joined=True)
    ]
    for level, entropy in enumerate(entropies):
        name = Math(f"$H_{level}$" if level < 10 else f"$H_{{{level}}}$")
        dashes = len(entropies) - 1 - level
        marks.append(Line(span(curve.sizes, 2), [entropy] * 2, name=name, dashes=dashes, measured=True))
    return Chart(marks, [curve.label], axis_labels([curve])[0], "test loss", log="x")


def excess_chart(found: Analysis) -> Chart:
    curve, marks = found.curve, measured(found.curve, 0)
    if (beta := found.verdict.expected) and (used := found.fitted).any():
        # beta is a slope and no height, so its line is put through the fitted points.
        height = np.mean(np.log(curve.mean[used]) + beta * np.log(curve.sizes[used]))
        sizes, name = span(curve.sizes[used], 2), Math(rf"slope $\beta$ = {beta:.3f}")
        marks.append(Line(sizes, np.exp(height - beta * np.log(sizes)), name=name, dashes=2))
    if (rhm := curve.known_rhm) and beta:
        with contextlib.suppress(InputError):  # where the grammars are too large
            loss = predicted(curve, rhm, sizes := span(curve.sizes), "softened")
            marks.append(Line(sizes, loss.clip(min=1e-300), name="theory, nothing fitted", dashes=1))
    return Chart(marks, [curve.label], *axis_labels([curve]))


def figures(contents: Contents) -> Iterator[Figure]:
    for found in [found for found in contents.curves if found.curve.task == "last_token"]:
        charts, caption = [excess_chart(found)], f"Predicting the last token. {points_caption([found.curve])}"
        with contextlib.suppress(InputError):  # where the grammars are unknown or too large
            charts.insert(0, entropies_chart(found.curve))
            caption += (
                " On the left, H_l is the exact entropy of the last token given the s^l - 1 tokens before "
                "it, for the runs' own grammars. The lowest is the Bayes loss."
            )
        yield Figure(
            "last_token", charts, caption + " The line of slope beta passes through the fitted points."
        )
