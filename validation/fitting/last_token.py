"""The exponent of a last-token curve: the slope of the excess loss, over the sizes where beta is claimed."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import BoolArray
from zipf_rhm.theory.correlations.last_token_exponent import last_token_advice, last_token_exponent
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import Scatter, Uncertainty, t_quantile
from zipf_rhm.validation.fitting.slope import SlopeFit, fit_slope
from zipf_rhm.validation.fitting.tail_fit import FEWEST_POINTS, MAX_POINTS, PRIOR_DOF
from zipf_rhm.validation.fitting.verdict import Verdict, compare, no_exponent
from zipf_rhm.validation.measured import LARGEST, MeasuredCurve

STEP_RIPPLE = 0.1  # the RMS of ln(excess) about its trend, as one level after another is learnt
ONLINE_LAG = 10  # online, a sentence gives one gradient, and each level is learnt this much later
PLATEAU = 0.8  # an excess above this share of its largest value has not begun to fall


def claimed_range(rhm: RHM) -> tuple[float, float]:
    """From halfway between the first two levels' thresholds, v m^(2l-1) / (1 - rho), to twice the last."""
    unit = rhm.v / (1 - rhm.m / rhm.v ** (rhm.s - 1))
    return unit * rhm.m**2, 2 * unit * min(rhm.m ** (2 * rhm.L - 1), LARGEST)


def last_step(rhm: RHM) -> float:
    """About the excess loss when the last level is half learnt: each level leaves a share rho of ln v."""
    return float(np.log(rhm.v) * (rhm.m / rhm.v ** (rhm.s - 1)) ** (rhm.L - 1) / 2)


def falling(curve: MeasuredCurve) -> BoolArray:
    """The usable points from the end of the first plateau on."""
    errors = np.where(curve.usable, curve.mean, 0)
    return np.asarray(curve.usable & (curve.sizes >= curve.sizes[errors >= PLATEAU * errors.max()][-1]))


def why_untestable(rhm: RHM) -> str | None:
    """Why no sweep on this grammar can test beta, and what to change; None if one can."""
    if advice := last_token_advice(rhm):
        return advice
    return (
        "Below L = 3 or m = 2 the loss falls in a single step: use L = 4." if rhm.L < 3 or rhm.m < 2 else None
    )


def expected_half_width(sizes: ArrayLike) -> float:
    """Of the slope at these sizes. The steps of the levels set it, more than the seeds do."""
    if len(x := np.log(np.asarray(sizes, float))) < FEWEST_POINTS:
        return np.inf
    return float(t_quantile(len(x) - 2 + PRIOR_DOF) * STEP_RIPPLE / np.sqrt(len(x) * x.var()))


def fit_excess(curve: MeasuredCurve) -> SlopeFit:
    """The plain slope. A few residuals say little of their own size, so the expected ripple joins them."""
    fit, x = fit_slope(curve := curve.coarsened(MAX_POINTS)), curve.log_sizes - curve.log_sizes.mean()
    residuals = curve.log_errors - np.log(fit.error(curve.sizes))
    squares, dof = float(residuals @ residuals) + PRIOR_DOF * STEP_RIPPLE**2, len(x) - 2 + PRIOR_DOF
    half_width = Uncertainty(Scatter.of(curve), np.ones(len(x)), squares, dof).half_width(x / (x @ x))
    return replace(
        fit,
        exponent=Estimate.around(fit.exponent.value, half_width),
        label="slope of the excess loss",
        doubt=None,
    )


def judge_last_token(curve: MeasuredCurve, rhm: RHM) -> tuple[SlopeFit | None, BoolArray, Verdict]:
    """The fit, the points that it used, and the verdict. The Bayes loss is known, so no floor is fitted."""
    if advice := why_untestable(rhm):
        statement = "Not testable at this size: the theory predicts no power law for this grammar's loss."
        return None, curve.usable, no_exponent(statement, "not testable", advice)
    beta, (first, last) = last_token_exponent(rhm), claimed_range(rhm)
    # A slow learner is still climbing the levels after their thresholds, which its loss shows.
    points = (
        falling(curve) & (curve.sizes >= first) & ((curve.sizes <= last) | (curve.mean >= last_step(rhm)))
    )
    advice = (
        f"To decide, add seeds, and sizes from P = {first:.3g} until the excess loss falls to "
        f"{last_step(rhm):.2g}; or raise L."
    )
    if (count := int(points.sum())) < FEWEST_POINTS:
        statement = f"Undecided: only {count} sizes lie where the loss falls and beta is claimed."
        return None, points, replace(no_exponent(statement, "undecided", advice), expected=beta)
    fit = fit_excess(curve.within(points))
    verdict = compare("model", fit.exponent, beta, "beta =")
    return fit, points, replace(verdict, advice=advice) if verdict.agrees is None else verdict
