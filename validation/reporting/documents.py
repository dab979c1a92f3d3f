"""The report as JSON, as a LaTeX table and as one self-contained HTML page."""

import base64
import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from zipf_rhm import latex
from zipf_rhm.files import stamp
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.finite_m import ModelFit
from zipf_rhm.validation.fitting.rescaling import Collapse
from zipf_rhm.validation.fitting.slope import local_slopes
from zipf_rhm.validation.reporting import rows
from zipf_rhm.validation.reporting.summary import printable

if TYPE_CHECKING:
    import jinja2

    from zipf_rhm.validation.report import Report
    from zipf_rhm.validation.reporting.figures import SavedFigure

LATEX_HEADINGS = {
    "slope": "plain slope",
    "power_law": "with a floor",
    "model": "finite-$m$ model",
    "refined": "refined",
}


def records(**columns: Any) -> list[dict[str, Any]]:
    """Arrays as one object per entry, with None for NaN."""
    lists = [
        [None if math.isnan(value) else value for value in column.tolist()] for column in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def model_json(model: ModelFit) -> dict[str, Any]:
    return model.parameters | {
        "identified": model.identified,
        "doubt": model.doubt,
        "goodness": asdict(model.goodness),
    }


def curve_json(found: Analysis) -> dict[str, Any]:
    curve, law, details = found.curve, found.power_law, dict[str, Any].fromkeys(found.fits)
    if found.slope:
        details["slope"] = {"decays": found.slope.decays, "goodness": asdict(found.slope.goodness)}
    if law:
        parameters = {name: value for name, value in asdict(law).items() if name != "exponent"}
        details["power_law"] = {"identified": law.identified} | parameters
    if found.model:
        details["model"] = model_json(found.model) | {"scale": float(found.model.scales[0])}
    if found.refined:
        details["refined"] = {
            "identified": found.refined.identified,
            "goodness": asdict(found.refined.goodness),
        }
    middles, slopes, _ = local_slopes(curve)
    return {
        "group": dict(curve.group),
        "label": curve.label,
        **{name: fit and asdict(fit.exponent) for name, fit in found.fits.items()},
        "expected": found.alpha,
        "verdict": asdict(found.verdict),
        "notes": list(found.notes),
        "predictions": [asdict(prediction) for prediction in found.predictions],
        "details": details,
        "points": records(
            P=curve.sizes,
            error=curve.mean,
            standard_error=curve.standard_error,
            runs=curve.counts,
            failed=curve.failures,
            censored=curve.censored,
            fitted=curve.usable,
            residual=found.residuals,
        ),
        "local_slopes": records(P=middles, slope=slopes),
        "theory": {name: asdict(score) for name, score in found.theory.items()},
    }


def collapse_json(name: str, found: Collapse) -> dict[str, Any]:
    scales = np.full(len(found.curves), np.nan) if found.scales is None else found.scales
    return {
        "label": name,
        "method": found.method,
        "z": found.z and asdict(found.z),
        "expected_z": found.expected_z,
        "overlap": found.overlap,
        "curves": [
            {"group": dict(curve.group)} | row
            for curve, row in zip(
                found.curves, records(scale=scales, error_scale=found.error_scales), strict=True
            )
        ],
        "model": found.joint and asdict(found.joint.exponent),
        "details": found.joint and model_json(found.joint),
        "statement": " ".join(rows.collapse_lines(found)),
    }


def as_json(report: "Report") -> dict[str, Any]:
    collapses = [collapse_json(name, found) for name, found in report.collapses.items()]
    return stamp("report", 1) | {
        "curves": [curve_json(found) for found in report.curves],
        "collapse": collapses[0] if collapses else None,
        "other_collapses": collapses[1:],
        "notes": list(report.notes),
    }


def latex_cell(found: Analysis, name: str) -> str:
    if (fit := found.fits[name]) is None:
        return "--"
    value, low, high = fit.exponent.value, fit.exponent.low, fit.exponent.high
    number = rf"\mathbf{{{value:z.3f}}}" if name == found.verdict.quote else f"{value:z.3f}"
    reach = "" if low is None or high is None else f"^{{+{high - value:.3f}}}_{{-{value - low:.3f}}}"
    return f"${number}{reach}$" + r"$^\dagger$" * (fit.goodness.verdict == "misfit")


def as_latex(report: "Report") -> str:
    names, compared = rows.estimates_shown(report.curves), any(found.alpha for found in report.curves)
    header = ["curve", *(LATEX_HEADINGS[name] for name in names), *["$a/(1+a)$"] * compared]
    body = [
        [
            # Braces keep a leading [ or * from being read as part of the \\ before it.
            f"{{{latex.escape(printable(found.curve.label))}}}",
            *(latex_cell(found, name) for name in names),
            *[f"${found.alpha:.3f}$" if found.alpha else "--"] * compared,
        ]
        for found in report.curves
    ]
    lines = [
        r"% Exponents with 95% intervals. Bold: the one to quote, if any is identified. Dagger: a misfit.",
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{@{{}}{'l' * len(header)}@{{}}}}",
        r"\toprule",
        " & ".join(header) + r" \\ \midrule",
        *(" & ".join(cells) + r" \\[2pt]" for cells in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


@cache
def template() -> "jinja2.Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("zipf_rhm.validation.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template("report.html.jinja")


def as_html(report: "Report", figures: Sequence["SavedFigure"]) -> str:
    return template().render(report=report, figures=figures, rows=rows)
