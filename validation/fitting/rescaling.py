"""Collapse: one scale for each curve, how the scales grow with m, and how well the curves then overlap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.analysis import attempt
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import NORMAL_QUANTILE, Scatter
from zipf_rhm.validation.fitting.slope import decays, require_sizes
from zipf_rhm.validation.fitting.tail_fit import TailFit, fit_model
from zipf_rhm.validation.fitting.tail_shape import TailShape
from zipf_rhm.validation.fitting.verdict import VERBS, agreement
from zipf_rhm.validation.fitting.views import View, corrected_view, gap_between, paper_view, rescaled
from zipf_rhm.validation.measured import MeasuredCurve

METHODS = ("model", "size", "both")
MAX_CURVES, MAX_POINTS = 30, 60  # of a slide, which has a parameter for each curve
COLLAPSED = 0.15  # the largest gap in ln(error) that still looks like one curve over two decades
Z_TOLERANCE = 0.5  # halfway to the z of the next depth


@dataclass(frozen=True, eq=False, repr=False)
class Collapse:
    """Curve i collapses when its sizes are divided by `scales[i]` and its errors by `error_scales[i]`.

    `views` holds the "paper" collapse, in x = P / (n_c m^(L-1)), and the one "corrected" for finite m.
    `overlap` is the RMS gap in ln(error) in each of them, "unscaled", and with the "fitted" scales.
    `z` is the exponent of scale = n_c m^z. `scales` is None where the data do not fix them.
    """

    curves: tuple[MeasuredCurve, ...]
    method: str
    error_scales: FloatArray
    scales: FloatArray | None = None
    z: Estimate | None = None
    expected_z: int | None = None
    joint: TailFit | None = None
    views: dict[str, View] = field(default_factory=dict)
    collapses: bool | None = None
    statement: str = ""

    @property
    def overlap(self) -> dict[str, float | None]:
        gaps = {
            name: self.views[name].overlap if name in self.views else None for name in ("paper", "corrected")
        }
        fitted = None if self.scales is None else overlap(self.curves, self.scales, self.error_scales)
        return {"unscaled": overlap(self.curves, np.ones(len(self.curves))), **gaps, "fitted": fitted}

    def __repr__(self) -> str:
        return self.statement


def overlap(
    curves: Sequence[MeasuredCurve], scales: FloatArray, error_scales: FloatArray | None = None
) -> float | None:
    """The RMS gap in ln(error) between each two rescaled curves where both are measured; None if nowhere."""
    heights = np.ones(len(curves)) if error_scales is None else error_scales
    return gap_between([rescaled(*scaled) for scaled in zip(curves, scales, heights, strict=True)])


def growth(
    models: Sequence[RHM], log_scales: FloatArray, half_width: Callable[[FloatArray], float]
) -> Estimate | None:
    """The slope of ln(scale / n_c) on ln m. `half_width` gives the interval of a weighted sum of ln(scale).

    The interval grows if the scales stray from that line.
    """
    if len({rhm.m for rhm in models}) < 2 or len({rhm.L for rhm in models}) > 1:
        return None
    log_m, log_n_c = np.log([[float(rhm.m), float(rhm.n_c)] for rhm in models]).T
    centred, heights = log_m - log_m.mean(), log_scales - log_n_c
    contrast = centred / (centred @ centred)
    off_line = heights - heights.mean() - (z := float(contrast @ heights)) * centred
    bend = np.sqrt(off_line @ off_line / max(len(log_m) - 2, 1) * (contrast @ contrast))
    return Estimate.around(z, np.hypot(half_width(contrast), NORMAL_QUANTILE * bend))


def by_theory(curves: Sequence[MeasuredCurve], joint: TailFit | None) -> Collapse:
    """The two views of curves that have a grammar, and the scales of their joint fit."""
    models = [curve.rhm for curve in curves if curve.rhm]
    if not any(rhm.rare_layers for rhm in models):
        return of_uniform_rules(curves, models[0].L)
    first, views = models[0], {"paper": paper_view(curves, models)}
    found = Collapse(tuple(curves), "model", np.ones(len(curves)), joint=joint, views=views)
    if len(first.rare_layers) == 1:
        law = first.law(first.rare_layer) if curves[0].law_known else None
        if law is None and joint and joint.exponent:
            law = TailShape(first).law(joint.exponent.value)
        if law and (corrected := corrected_view(views["paper"], models, law)):
            views["corrected"] = corrected
    if joint and joint.exponent:
        found, covariance = replace(found, scales=np.exp(joint.log_scales)), joint.scale_covariance
        if len(first.rare_layers) == 1:
            z = growth(models, joint.log_scales, lambda w: NORMAL_QUANTILE * float(w @ covariance @ w) ** 0.5)
            found = replace(found, z=z, expected_z=first.L - 1 if z else None)
    return judged(found)


def of_uniform_rules(curves: Sequence[MeasuredCurve], L: int) -> Collapse:
    """These have no tail and no cut-off, but one cliff at n_c m^L, so sliding them measures z fairly."""
    found = by_sliding(curves, "size")
    verb = VERBS[agrees := agreement(found.z, L, Z_TOLERANCE)]
    statement = f"The cliffs lie at P ~ n_c m^z with z = {found.z:.2f}, which {verb} L = {L}."
    return replace(found, views={}, expected_z=L, collapses=agrees, statement=statement) if found.z else found


def judged(found: Collapse) -> Collapse:
    paper, corrected = (found.overlap[name] for name in ("paper", "corrected"))
    if (gap := paper if corrected is None else corrected) is None:
        return replace(found, statement="The curves share no range of x, so their collapse is not tested.")
    # Two noisy means differ by sqrt(2) standard errors even if their curves are one.
    noise = np.sqrt(2 * np.concatenate([Scatter.of(curve).variance for curve in found.curves]).mean())
    collapses, answer = None, "are too noisy to show a collapse"
    if gap <= COLLAPSED:
        collapses, answer = True, "collapse"
    elif corrected is None:
        answer = "cannot test a collapse, since no finite-m correction applies to them"
    elif gap > np.hypot(COLLAPSED, NORMAL_QUANTILE * noise):
        collapses, answer = False, "do not collapse"
    gaps = [f"{paper:.2f} in the paper's x"] if paper is not None else []
    gaps += [f"{corrected:.2f} after the finite-m correction"] if corrected is not None else []
    statement = f"The curves {answer}: they differ in ln(error) by {' and '.join(gaps)}"
    if found.z:
        verb = VERBS[agreement(found.z, found.expected_z or 0, Z_TOLERANCE)]
        statement += f"; z = {found.z:.2f} in P ~ n_c m^z {verb} L - 1 = {found.expected_z}"
    return replace(found, collapses=collapses, statement=statement + ".")


def by_sliding(curves: Sequence[MeasuredCurve], method: str) -> Collapse:
    from zipf_rhm.validation.fitting import sliding

    pooled, models = [c.coarsened(MAX_POINTS) for c in curves], [c.rhm for c in curves if c.rhm]
    known = len(models) == len(curves)
    views = {"paper": paper_view(curves, models)} if known else {}
    found = Collapse(tuple(curves), method, np.ones(len(curves)), views=views)
    if method == "both" and not sliding.bends(pooled):
        statement = (
            "The two scales cannot both be fixed: as far as the data show, these are pure power laws, "
            "for which rescaling the size is the same as rescaling the error. Rescale the size alone."
        )
        return replace(found, statement=statement)
    log_scales, heights, sensitivity, uncertainty = sliding.master_curve(pooled, both=method == "both")
    z = growth(models, log_scales, lambda w: uncertainty.half_width(w @ sensitivity)) if known else None
    found = replace(found, scales=np.exp(log_scales), error_scales=np.exp(heights), z=z)
    gap = found.overlap["fitted"]
    statement = "Slid onto one another, the curves " + (
        "share no range" if gap is None else f"differ in ln(error) by {gap:.2f}"
    )
    if z:
        statement += f"; their scales grow as n_c m^z with z = {z:.2f}, which any finite-m cut-off inflates"
    return replace(found, expected_z=models[0].L - 1 if z else None, statement=statement + ".")


def collapse(curves: Sequence[MeasuredCurve], method: str = "model") -> Collapse:
    """Fit one scale for each curve.

    With "model" the scales come from a joint tail fit, which allows for each curve's own cut-off. "size" and
    "both" need no grammar: they slide the curves onto one another along the size axis, or along both axes,
    and give scales relative to the first curve.
    """
    require_choice("collapse", method, METHODS)
    if not 2 <= len(curves) <= MAX_CURVES:
        raise InputError(f"a collapse takes 2 to {MAX_CURVES} curves, not {len(curves)}: select such a set.")
    for curve in curves:
        require_sizes(curve, 2, "each curve of a collapse")
        if not decays(curve):
            raise InputError(
                f"{curve.label} does not decay, so it has no scale: leave it out of the collapse."
            )
    if method != "model":
        return by_sliding(curves, method)
    if not all(curve.rhm for curve in curves):
        raise InputError(
            'this collapse needs every curve\'s grammar: give m and L, or use the method "size".'
        )
    return by_theory(curves, attempt(lambda: fit_model(*curves)))
