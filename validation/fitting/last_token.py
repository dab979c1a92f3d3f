"""The exponent of a last-token curve: the slope of the excess loss, over the sizes where beta is claimed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.last_token_exponent import last_token_advice, last_token_exponent
from zipf_rhm.theory.correlations.last_token_loss import excess_loss, grammars_of, mean_entropies
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.evidence import FEWEST_POINTS, MAX_POINTS, PRIOR_DOF
from zipf_rhm.validation.fitting.scatter import Scatter, Uncertainty, t_quantile
from zipf_rhm.validation.fitting.slope import SlopeFit, fit_slope
from zipf_rhm.validation.fitting.verdict import Verdict, compare, no_exponent
from zipf_rhm.validation.measured import MeasuredCurve

STEP_RIPPLE = 0.1  # the RMS of ln(excess) about its trend, as one level after another is learnt
LAG, ONLINE_LAG = 10, 25  # how much later than the theory a CNN passes the levels, at v = 24, m = 6, L = 3


@lru_cache(maxsize=64)
def entropies(rhm: RHM, grammar_seeds: tuple[int, ...] = ()) -> FloatArray:
    """H_0 to H_L of the runs' own grammars where they are known, and otherwise of typical ones."""
    return mean_entropies(grammars_of(list(map(rhm.grammar, dict.fromkeys(grammar_seeds))) or rhm))


def claimed_losses(levels: FloatArray) -> tuple[float, float]:
    """The excess loss from where the first level is learnt down to where the last is half learnt.

    It is a range of losses and not of sizes, since each learner and law passes the levels at its own pace.
    """
    return float(levels[1] - levels[-1]), float(levels[-2] - levels[-1]) / 2


def claimed_sizes(rhm: RHM, *, online: bool) -> tuple[float, float]:
    """The sizes between which a network is expected to have those losses."""
    sizes, (high, low) = np.geomspace(1, 1e30, 1000), claimed_losses(entropies(rhm))
    losses = excess_loss(rhm, entropies(rhm), sizes, "softened")
    first, last = np.interp([-high, -low], -losses, sizes) * (ONLINE_LAG if online else LAG)
    return float(first), float(last)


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
