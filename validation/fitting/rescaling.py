"""Collapse: one scale for each curve, how the scales grow with m, and how well the curves then overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.finite_m import MAX_CURVES, MAX_POINTS, ModelFit, fit_model
from zipf_rhm.validation.fitting.scatter import NEGLIGIBLE, Scatter, Uncertainty, t_quantile
from zipf_rhm.validation.fitting.slope import fit_slope, require_sizes
from zipf_rhm.validation.measured import Curve

METHODS = ("model", "size", "both")


@dataclass(frozen=True, eq=False)
class Line:
    x: FloatArray
    error: FloatArray
    standard_error: FloatArray | None = None


@dataclass(frozen=True, eq=False)
class View:
    """The curves in one pair of axes, and the RMS gap in ln(error) between them there."""

    lines: tuple[Line, ...]
    overlap: float | None
    asymptote: Line | None


@dataclass(frozen=True, eq=False)
class Collapse:
    """Curve i collapses when its sizes are divided by `scales[i]` and its errors by `error_scales[i]`.

    `z` is the exponent of scale = n_c m^z, and `expected_z` the paper's L - 1. `overlap` holds the RMS gap in
    ln(error) between curves: "unscaled", with the "paper" scale n_c m^(L-1), and with the "fitted" scales.
    `scales` is None where the data do not fix them, and `statement` says so.
    """

    curves: tuple[Curve, ...]
    method: str
    scales: FloatArray | None
    error_scales: FloatArray
    z: Estimate | None
    expected_z: int | None
    overlap: dict[str, float | None]
    joint: ModelFit | None
    statement: str
    collapses: bool | None = None

    @property
    def views(self) -> dict[str, View]:
        if self.overlap["paper"] is None:
            return {}
        lines = (Line(c.sizes / (c.scale or 1), c.mean, c.standard_error) for c in self.curves)
        return {"paper": View(tuple(lines), self.overlap["paper"], None)}


def overlap(
    curves: Sequence[Curve], scales: FloatArray, error_scales: FloatArray | None = None
) -> float | None:
    """The RMS gap in ln(error) between each two rescaled curves where both are measured; None if nowhere."""
    heights = np.zeros(len(curves)) if error_scales is None else np.log(error_scales)
    lines = [
        (c.log_sizes - shift, c.log_errors - h)
        for c, shift, h in zip(curves, np.log(scales), heights, strict=True)
    ]
    gaps = []
    for (x1, y1), (x2, y2) in combinations(lines, 2):
        if (start := max(x1[0], x2[0])) <= (end := min(x1[-1], x2[-1])):
            shared = np.linspace(start, end, 50)
            gaps.append(np.interp(shared, x1, y1) - np.interp(shared, x2, y2))
    return float(np.sqrt(np.mean(np.square(gaps)))) if gaps else None


def bends(curves: Sequence[Curve]) -> bool:
    """Whether the curves are bent in log-log: a t-test of one curvature, given a line for each."""
    xs = [curve.log_sizes - curve.log_sizes.mean() for curve in curves]
    lines = block_diag(*(np.vander(x, 2) for x in xs))
    both = np.column_stack([np.concatenate(xs) ** 2, np.concatenate([curve.log_errors for curve in curves])])
    square, y = (both - lines @ np.linalg.lstsq(lines, both)[0]).T
    if (dof := len(y) - lines.shape[1] - 1) < 1 or np.abs(y).max() < NEGLIGIBLE:
        return False
    explained = (square @ y) ** 2 / (square @ square)
    return bool(explained * dof > special.fdtri(1, dof, 0.99) * (y @ y - explained))


def master_curve(
    curves: Sequence[Curve], *, both: bool
) -> tuple[FloatArray, FloatArray, FloatArray, Uncertainty]:
    """Slide the curves onto one cubic in log-log: ln scales, ln error scales, and how sure the first are."""
    from scipy import optimize  # slow to import, and needed nowhere else

    count, origin = len(curves), curves[0].log_sizes.mean()
    x = np.concatenate([curve.log_sizes for curve in curves]) - origin
    y = np.concatenate([curve.log_errors for curve in curves])
    member = np.repeat(np.eye(count), [len(curve.log_sizes) for curve in curves], axis=0)  # (points, curves)
    later = member[:, 1:]  # the first curve stays where it is
    lifts = later if both else later[:, :0]
    moving = later.shape[1] + lifts.shape[1]
    degree = min(3, len(x) - moving - 2)

    def residuals(theta: FloatArray) -> FloatArray:
        shifts, heights, cubic = np.split(theta, [count - 1, moving])
        return np.asarray(np.polyval(cubic, x - later @ shifts) + lifts @ heights - y)

    def descend(shifts: FloatArray) -> Any:
        basis = np.column_stack([lifts, np.vander(x - later @ shifts, degree + 1)])
        return optimize.least_squares(
            residuals, np.append(shifts, np.linalg.lstsq(basis, y)[0]), max_nfev=100
        )

    slope, *levels = np.linalg.lstsq(np.column_stack([x, member]), y)[0]
    starts = [(levels[0] - np.array(levels[1:])) / slope, x @ later / later.sum(0)]
    best = min(map(descend, starts), key=lambda fit: float(fit.cost))
    sensitivity = np.vstack([np.zeros(len(x)), np.linalg.pinv(np.asarray(best.jac))[: count - 1]])
    shifts, heights = best.x[: count - 1], best.x[count - 1 : moving] if both else np.zeros(count - 1)
    uncertainty = Uncertainty(Scatter.joined(curves), np.ones(len(x)), 2 * best.cost, len(x) - len(best.x))
    return (
        np.append(0, shifts).clip(-300, 300),
        np.append(0, heights).clip(-300, 300),
        sensitivity,
        uncertainty,
    )


def scale_exponent(
    log_m: FloatArray, log_scales: FloatArray, sensitivity: FloatArray, uncertainty: Uncertainty
) -> Estimate:
    """The slope of ln(scale / n_c) on ln m. Its interval grows if the scales stray from that line."""
    centred = log_m - log_m.mean()
    contrast = centred / (centred @ centred)
    z = float(contrast @ log_scales)
    off_line = log_scales - log_scales.mean() - z * centred
    bend = np.sqrt(off_line @ off_line / max(len(log_m) - 2, 1) * (contrast @ contrast))
    return Estimate.around(
        z, np.hypot(uncertainty.half_width(contrast @ sensitivity), t_quantile(np.inf) * bend)
    )


def collapse(curves: Sequence[Curve], method: str = "model") -> Collapse:
    """Fit one scale for each curve.

    With "model" the scales come from a joint fit of the finite-m model, which allows for each curve's own
    cut-off. "size" and "both" need no grammar: they slide the curves onto one another along the size axis,
    or along both axes, and give scales relative to the first curve.
    """
    require_choice("collapse", method, METHODS)
    if not 2 <= len(curves) <= MAX_CURVES:
        raise InputError(f"a collapse takes 2 to {MAX_CURVES} curves, not {len(curves)}: select such a set.")
    for curve in curves:
        require_sizes(curve, 2, "each curve of a collapse")
        if not fit_slope(curve).decays:
            raise InputError(
                f"{curve.label} does not decay, so it has no scale: leave it out of the collapse."
            )
    ones, gaps = (
        np.ones(len(curves)),
        {"unscaled": overlap(curves, np.ones(len(curves))), "paper": None, "fitted": None},
    )
    structures = [curve.structure for curve in curves if curve.structure]
    if known := len(structures) == len(curves):
        gaps["paper"] = overlap(curves, np.array([curve.scale for curve in curves]))

    joint, pooled = None, [curve.coarsened(MAX_POINTS) for curve in curves]
    if method == "model":
        joint = fit_model(*curves)
        log_scales, heights, sensitivity, uncertainty = (
            joint.log_scales,
            0 * ones,
            joint.scale_sensitivity,
            joint.uncertainty,
        )
    elif method == "size" or bends(pooled):
        log_scales, heights, sensitivity, uncertainty = master_curve(pooled, both=method == "both")
    else:
        statement = (
            "The two scales cannot both be fixed: as far as the data show, these are pure power laws, "
            "for which rescaling the size is the same as rescaling the error. Rescale the size alone."
        )
        return Collapse(tuple(curves), method, None, ones, None, None, gaps, None, statement)
    gaps["fitted"] = overlap(curves, np.exp(log_scales), np.exp(heights))

    z, expected = None, None
    if known and len({s.m for s in structures}) > 1 and len({s.L for s in structures}) == 1:
        log_m, log_n_c = np.log([[float(s.m), float(s.n_c)] for s in structures]).T
        z, expected = (
            scale_exponent(log_m, log_scales - log_n_c, sensitivity, uncertainty),
            structures[0].L - 1,
        )
    if z and joint and not joint.identified:
        z = Estimate(z.value)  # its interval is a linearisation about the exponent
    return Collapse(
        tuple(curves),
        method,
        np.exp(log_scales),
        np.exp(heights),
        z,
        expected,
        gaps,
        joint,
        judge(z, expected, joint),
    )


def judge(z: Estimate | None, expected: int | None, joint: ModelFit | None) -> str:
    if z is None or expected is None:
        return "There is no exponent z, which needs curves of one depth L and several m."
    found = f"The scales grow as n_c m^z with z = {z}"
    doubts = {
        "Overlap ignores the finite-m cut-off and overstates z": joint is None,
        "The interval is too wide to tell one depth from the next": (z.half_width or 0) > 0.5,
        "The joint model misfits the curves": joint and joint.goodness.verdict == "misfit",
        "The scales rest on an exponent that the data do not identify": joint and not joint.identified,
    }
    if doubt := next((text for text, applies in doubts.items() if applies), None):
        return f"{found}, beside L - 1 = {expected}. {doubt}, so no agreement is claimed."
    return f"{found}, which {'agrees' if z.contains(expected) else 'disagrees'} with L - 1 = {expected}."
