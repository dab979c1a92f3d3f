"""The report's tables as plain text, which the terminal, HTML and LaTeX each dress in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass

from zipf_rhm import theory
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.comparison import Score, closest
from zipf_rhm.validation.fitting.rescaling import Collapse
from zipf_rhm.validation.fitting.verdict import NAMES, judge_model

NONE = "-"


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    marked: list[int | None]  # for each row, the cell that stands out


def number(value: float | None, spec: str = ".3g") -> str:
    return NONE if value is None else format(value, spec)


def status(found: Analysis) -> str:
    verdict = found.verdict
    if verdict.quote is None:
        return "not identified" + ", misfit" * verdict.misfit
    if verdict.quote == "refined":
        test = {True: "agrees", False: "disagrees", None: "misfits" if verdict.misfit else "undecided"}
        return f"model {test[verdict.agrees]}"
    if verdict.misfit:
        return "misfit"
    return {True: "agrees", False: "disagrees", None: "identified"}[verdict.agrees]


def estimates_shown(curves: Sequence[Analysis]) -> list[str]:
    hidden = {
        "model": not any(found.curve.structure for found in curves),
        "refined": not any(found.refined for found in curves),
    }
    return [name for name in NAMES if not hidden.get(name)]


def exponent_table(curves: Sequence[Analysis]) -> Table:
    """The estimate to quote is marked. Columns that no curve could fill are left out."""
    names, compared = estimates_shown(curves), any(found.alpha for found in curves)
    rows = [
        [
            found.curve.label,
            *(str(fit.exponent) if (fit := found.fits[name]) else NONE for name in names),
            *[number(found.alpha, ".3f")] * compared,
            status(found),
        ]
        for found in curves
    ]
    header = ["curve", *(NAMES[name] for name in names), *["a/(1+a)"] * compared, "verdict"]
    return Table(
        header, rows, [1 + names.index(quote) if (quote := c.verdict.quote) else None for c in curves]
    )


def prediction_table(curves: Sequence[Analysis]) -> Table:
    rows = [
        [found.curve.label, f"{at.P:.6g}", *(number(value, ".4g") for value in (at.error, at.low, at.high))]
        for found in curves
        for at in found.predictions
    ]
    return Table(["curve", "size", "predicted error", "low", "high"], rows, [None] * len(rows))


def theory_table(curves: Sequence[Analysis]) -> Table:
    """The closest theory curve is marked."""

    def cell(score: Score) -> str:
        return number(score.rms, ".2f") + f" ({score.zeros} at 0)" * bool(score.zeros)

    if not (scored := [found for found in curves if found.theory]):
        return Table([], [], [])
    names = list(theory.CURVES)
    return Table(
        ["curve", *(theory.CURVES[name].label for name in names)],
        [[found.curve.label, *(cell(found.theory[name]) for name in names)] for found in scored],
        [1 + names.index(best) if (best := closest(found.theory)) else None for found in scored],
    )


def point_table(found: Analysis, limit: int = 200) -> Table:
    curve = found.curve
    rows = [
        [
            f"{curve.sizes[j]:.12g}",
            f"{curve.counts[j]} of {curve.counts[j] + curve.failures[j]}",
            number(curve.mean[j] if curve.counts[j] else None, ".4g"),
            number(curve.standard_error[j] if curve.counts[j] > 1 else None, ".2g"),
            "yes" if curve.usable[j] else "no: failed runs" if curve.failures[j] else "no: censored",
        ]
        for j in range(min(limit, len(curve.sizes)))
    ]
    if more := len(curve.sizes) - len(rows):
        rows.append([f"{more} more in report.json", "", "", "", ""])
    return Table(
        ["size", "valid runs", "mean error", "standard error", "in the fits"], rows, [None] * len(rows)
    )


def fit_details(found: Analysis) -> list[str]:
    """For each fit, its parameters and its goodness."""
    lines = []
    for name, fit in found.fits.items():
        if fit is None:
            continue
        parameters = ""
        if name == "power_law" and (law := found.power_law):
            parameters = f", floor {law.floor:.4g}" + f", not identified ({law.doubt})" * (not law.identified)
        if name == "model" and (model := found.model):
            known = model.parameters | {"scale": model.scales[0]}
            parameters = "".join(f", {key} {value:.3g}" for key, value in known.items() if value is not None)
        test = fit.goodness.verdict + (f", p = {p:.2g}" if (p := fit.goodness.p_value) is not None else "")
        lines.append(
            f"{NAMES[name]}: {fit.exponent}{parameters}. RMS residual {fit.goodness.rms:.2g} ({test})."
        )
    return lines


def collapse_lines(found: Collapse) -> list[str]:
    scales = {
        "unscaled": "unscaled",
        "paper": "with the scale n_c m^(L-1)",
        "fitted": "with the fitted scales",
    }
    gaps = [f"{gap:.2f} {scales[name]}" for name, gap in found.overlap.items() if gap is not None]
    lines = [found.statement]
    if gaps:
        lines.append(f"RMS gap in ln(error) between the curves: {', '.join(gaps)}.")
    if found.joint:
        lines.append(f"Joint fit of the exponent. {judge_model(found.joint, found.curves[0]).statement}")
    return lines
