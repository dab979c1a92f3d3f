"""The exponent of a last-token curve: the slope of the excess loss, over the sizes where beta is claimed."""

from dataclasses import replace

import numpy as np

from zipf_rhm.arrays import BoolArray
from zipf_rhm.theory.correlations.last_token_exponent import last_token_advice, last_token_exponent
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.slope import SlopeFit, fit_slope
from zipf_rhm.validation.fitting.verdict import Verdict, compare, no_exponent
from zipf_rhm.validation.measured import LARGEST, MeasuredCurve

FEWEST_POINTS = 3
PLATEAU = 0.8  # an excess above this share of its largest value has not begun to fall


def claimed_range(rhm: RHM) -> tuple[float, float]:
    """From halfway between the first two levels' thresholds, v m^(2l-1) / (1 - rho), to the last one's."""
    unit = rhm.v / (1 - rhm.m / rhm.v ** (rhm.s - 1))
    return unit * rhm.m**2, unit * min(rhm.m ** (2 * rhm.L - 1), LARGEST)


def falling(curve: MeasuredCurve) -> BoolArray:
    """The usable points from the end of the first plateau on."""
    errors = np.where(curve.usable, curve.mean, 0)
    return curve.usable & (curve.sizes >= curve.sizes[errors >= PLATEAU * errors.max()][-1])


def judge_last_token(curve: MeasuredCurve, rhm: RHM) -> tuple[SlopeFit | None, BoolArray, Verdict]:
    """The fit, the points that it used, and the verdict. The Bayes loss is known, so no floor is fitted."""
    if advice := last_token_advice(rhm):
        return (
            None,
            curve.usable,
            no_exponent("Not testable: beta is 0 for this grammar.", "not testable", advice),
        )
    if rhm.L < 3 or rhm.m < 2:
        statement = "Not testable at this size: the loss falls in a single step, which is no power law."
        return None, curve.usable, no_exponent(statement, "not testable", "To decide, use L >= 4 and m >= 2.")
    beta, (first, last) = last_token_exponent(rhm), claimed_range(rhm)
    points = falling(curve) & (curve.sizes >= first) & (curve.sizes <= last)
    advice = f"To decide, add seeds, and sizes between P = {first:.3g} and {last:.3g}; or raise L."
    if (count := int(points.sum())) < FEWEST_POINTS:
        statement = f"Undecided: only {count} sizes lie where the loss falls and beta is claimed."
        return None, points, replace(no_exponent(statement, "undecided", advice), expected=beta)
    fit = fit_slope(curve.within(points))
    verdict = compare("model", fit.exponent, beta, "beta")
    return fit, points, replace(verdict, advice=advice) if verdict.agrees is None else verdict
