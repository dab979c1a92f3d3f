"""The report's tables as plain text, which the terminal and HTML each dress in their own way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from zipf_rhm import theory
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.comparison import Score, closest
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.measured import UNNAMED
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.wording import tabulated

NONE = "-"
MOST_POINTS = 200
ANSWERS = {True: "yes", False: "no", None: "undecided"}


class Marked(str):
    """A cell that stands out in its row."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


def by_curve(header: list[str], rows: list[list[str]]) -> Table:
    """Each row opens with its curve's name. That column is dropped for a lone curve that has none."""
    start = all(row[0] == UNNAMED for row in rows)
    return Table(["curve", *header][start:], [row[start:] for row in rows])


def number(value: float | Estimate | None, spec: str = ".3g") -> str:
    return NONE if value is None else format(value, spec)


def marked_if(condition: bool, text: str) -> str:
    return Marked(text) if condition else text


def family_tables(contents: Contents) -> dict[str, Table]:
    """Under their headings, in the order of the curves."""
    (collapses, rules), place = tabulated(contents), {f.curve: i for i, f in enumerate(contents.curves)}
    collapse_rows = [
        [
            name,
            ANSWERS[found.collapses],
            *(number(gap, ".2f") for gap in itemgetter("paper", "corrected")(found.overlap)),
            number(found.z, ".2f"),
            number(found.expected_z),
        ]
        for name, found in sorted(collapses.items(), key=lambda item: place[item[1].curves[0]])
    ]
    rule_rows = [
        [name, ANSWERS[it.agrees], number(it.gamma, ".2f"), number(it.z, ".2f"), number(it.expected_z)]
        for name, it in sorted(rules.items(), key=lambda item: place[item[1].curves[0].curve])
    ]
    tables = {
        "Do the curves collapse? A gap is in ln(error), and their sizes scale as n_c m^z.": Table(
            ["family", "collapses", "paper's gap", "corrected gap", "z", "paper's z"], collapse_rows
        ),
        "Rule by rule, does P_k ~ f_k^-gamma m^z agree with the paper, whose gamma is 1?": Table(
            ["family", "agrees", "gamma", "z", "paper's z"], rule_rows
        ),
    }
    return {heading: table for heading, table in tables.items() if table.rows}


def estimate_table(results: Sequence[Analysis]) -> Table:
    """Every fit of every curve. The estimate to quote is marked."""
    rows = [
        [
            found.curve.label,
            fit.label,
            marked_if(name == found.verdict.quote, str(fit.exponent or NONE)),
            number(fit.goodness.rms, ".2g"),
            ", ".join(f"{key} {value:.4g}" for key, value in fit.parameters.items()) or NONE,
            fit.doubt or NONE,
        ]
        for found in results
        for name, fit in found.fits.items()
        if fit
    ]
    return by_curve(["fit", "exponent", "RMS residual", "parameters", "doubt"], rows)


def prediction_table(results: Sequence[Analysis]) -> Table:
    rows = [
        [found.curve.label, f"{at.P:.6g}", *(number(value, ".4g") for value in (at.error, at.low, at.high))]
        for found in results
        for at in found.predictions
    ]
    return by_curve(["size", "predicted error", "low", "high"], rows)


def theory_table(results: Sequence[Analysis]) -> Table:
    """The closest theory curve is marked."""

    def cell(score: Score) -> str:
        return number(score.rms, ".2f") + f" ({score.zeros} at 0)" * bool(score.zeros)

    scored = [found for found in results if found.theory]
    names = list(
        dict.fromkeys(name for found in scored for name, it in found.theory.items() if not it.undefined)
    )
    rows = [
        [found.curve.label]
        + [
            marked_if(name == closest(found.theory), cell(found.theory[name]))
            if name in found.theory
            else NONE
            for name in names
        ]
        for found in scored
    ]
    return by_curve([theory.CURVES[name].label for name in names], rows)


def point_table(found: Analysis) -> Table:
    curve, residuals = found.curve, found.residuals
    rows = [
        [
            f"{curve.sizes[j]:.12g}",
            f"{curve.counts[j]} of {curve.counts[j] + curve.failures[j]}",
            number(curve.mean[j] if curve.counts[j] else None, ".4g"),
            number(curve.standard_error[j] if curve.counts[j] > 1 else None, ".2g"),
            number(None if math.isnan(residuals[j]) else residuals[j], "+z.3f"),
        ]
        for j in range(min(MOST_POINTS, len(curve.sizes)))
    ]
    if more := len(curve.sizes) - len(rows):
        rows.append([f"{more} more in report.json", "", "", "", ""])
    return Table(["size", "valid runs", "mean error", "standard error", "ln(measured / fitted)"], rows)
