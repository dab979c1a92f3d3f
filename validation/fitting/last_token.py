"""The exponent of a last-token curve: the slope of the excess loss, over the sizes where beta is claimed."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import BoolArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.last_token_exponent import last_token_exponent
from zipf_rhm.theory.correlations.last_token_range import claimed_losses, entropies, why_untestable
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.evidence import FEWEST_POINTS, MAX_POINTS, PRIOR_DOF
from zipf_rhm.validation.fitting.scatter import Scatter, Uncertainty, t_quantile
from zipf_rhm.validation.fitting.slope import SlopeFit, fit_slope
from zipf_rhm.validation.fitting.verdict import Verdict, compare, no_exponent
from zipf_rhm.validation.measured import MeasuredCurve

STEP_RIPPLE = 0.1  # the RMS of ln(excess) about its trend, as one level after another is learnt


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
    beta = last_token_exponent(rhm)
    try:
        high, low = claimed_losses(entropies(rhm, curve.grammar_seeds))
    except InputError as error:
        return None, curve.usable, no_exponent(f"No exponent is quoted without the entropies: {error}")
    points = curve.usable & (low <= curve.mean) & (curve.mean <= high)
    advice = (
        f"To decide, add seeds, and sizes at which the excess loss is {high:.2g} to {low:.2g}; or raise L."
    )
    if (count := int(points.sum())) < FEWEST_POINTS:
        statement = f"Undecided: beta is claimed at {count} of the sizes, and a slope needs {FEWEST_POINTS}."
        return None, points, replace(no_exponent(statement, "undecided", advice), expected=beta)
    fit = fit_excess(curve.within(points))
    verdict = compare("model", fit.exponent, beta, "beta =")
    return fit, points, replace(verdict, advice=advice) if verdict.agrees is None else verdict
