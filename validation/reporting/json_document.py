"""The report as strict JSON: an undefined value is None, never NaN."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from zipf_rhm.files import stamp
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.interface import Fit
from zipf_rhm.validation.fitting.rescaling import Collapse
from zipf_rhm.validation.fitting.rules import RuleByRule
from zipf_rhm.validation.fitting.slope import local_slopes
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.wording import answer

FORMAT_VERSION = 2


class Columns(dict[str, Any]):
    """Arrays of one length, written as one object for each entry."""


def strict(value: Any) -> Any:
    if isinstance(value, Columns):
        lists = [np.ma.masked_invalid(column).tolist() for column in value.values()]
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    if is_dataclass(value):
        return {field.name: strict(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {name: strict(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [strict(entry) for entry in value]
    plain = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(plain, float) and not math.isfinite(plain) else plain


def fit_details(fit: Fit | None) -> dict[str, Any] | None:
    if fit is None:
        return None
    return {**fit.parameters, "identified": fit.doubt is None, "doubt": fit.doubt, "goodness": fit.goodness}


def curve_json(found: Analysis) -> dict[str, Any]:
    curve = found.curve
    middles, slopes, _ = local_slopes(curve)
    return {
        "label": curve.label,
        "group": curve.group,
        "verdict": found.verdict,
        "expected": found.verdict.expected,
        "notes": found.notes,
        "predictions": found.predictions,
        **{name: fit and fit.exponent for name, fit in found.fits.items()},
        "details": {name: fit_details(fit) for name, fit in found.fits.items()},
        "points": Columns(
            P=curve.sizes,
            error=curve.mean,
            standard_error=curve.standard_error,
            runs=curve.counts,
            failed=curve.failures,
            censored=curve.censored,
            fitted=found.fitted,
            residual=found.residuals,
        ),
        "local_slopes": Columns(P=middles, slope=slopes),
        "theory": found.theory,
    }


def collapse_json(name: str, found: Collapse) -> dict[str, Any]:
    scales = [None] * len(found.curves) if found.scales is None else found.scales
    return {
        "label": name,
        "statement": found.statement,
        "collapses": found.collapses,
        "method": found.method,
        "z": found.z,
        "expected_z": found.expected_z,
        "overlap": found.overlap,
        "curves": [
            {"group": curve.group, "scale": scale, "error_scale": error_scale}
            for curve, scale, error_scale in zip(found.curves, scales, found.error_scales, strict=True)
        ],
        "model": found.joint and found.joint.exponent,
        "details": fit_details(found.joint),
    }


def rules_json(name: str, found: RuleByRule) -> dict[str, Any]:
    law = ("statement", "agrees", "gamma", "z", "expected_z", "constant", "overlap")
    curves = [
        {"group": one.curve.group, "ranks": Columns(rank=one.ranks, f=one.probabilities, P=one.learnt_at)}
        for one in found.curves
    ]
    return {"label": name, **{key: getattr(found, key) for key in law}, "curves": curves}


def as_json(contents: Contents) -> dict[str, Any]:
    collapses = [collapse_json(name, found) for name, found in contents.collapses.items()]
    document = {
        "answer": answer(contents),
        "columns": contents.reading.columns,
        "curves": [curve_json(found) for found in contents.curves],
        "collapse": collapses[0] if collapses else None,
        "other_collapses": collapses[1:],
        "rules": [rules_json(name, found) for name, found in contents.rules.items()],
        "notes": contents.notes,
    }
    return stamp("report", FORMAT_VERSION) | dict(strict(document))
