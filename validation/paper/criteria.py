"""How a test of a claim is decided.

A test holds if its whole 95% interval is within the tolerance, fails if the interval is wholly outside, and
is otherwise undecided. A claim fails if one of its tests fails, and holds if all of them hold.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import t_quantile
from zipf_rhm.validation.measured import Curve

EXPONENT_TOLERANCE = 0.1
FACTOR_TOLERANCE = 1.5

Outcome = Literal["holds", "fails", "undecided"]


@dataclass(frozen=True)
class Finding:
    """One test, of whether `quantity` lies from `low` to `high`. `estimate` is None where none exists.

    An estimate from a model that `misfits` decides nothing.
    """

    L: int
    case: str
    quantity: str
    estimate: Estimate | None
    low: float
    high: float
    misfits: bool = False

    @property
    def outcome(self) -> Outcome:
        if self.misfits or self.estimate is None or self.estimate.low is None or self.estimate.high is None:
            return "undecided"
        if self.low <= self.estimate.low and self.estimate.high <= self.high:
            return "holds"
        return "fails" if self.estimate.high < self.low or self.estimate.low > self.high else "undecided"


def combined(findings: Iterable[Finding]) -> Outcome:
    outcomes = {finding.outcome for finding in findings}
    return "fails" if "fails" in outcomes else "holds" if outcomes == {"holds"} else "undecided"


def near(exponent: float) -> tuple[float, float]:
    return exponent - EXPONENT_TOLERANCE, exponent + EXPONENT_TOLERANCE


def jackknife(statistic: Callable[..., float], *curves: Curve) -> Estimate | None:
    """A statistic of the curves, with a t-interval from leaving out one seed at a time."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if not math.isfinite(value := statistic(*curves)):
            return None
        if (seeds := min(curve.seeds for curve in curves)) < 2:
            return Estimate(value)
        partial = [
            statistic(*(replace(c, errors=np.delete(c.errors, i, 0)) for c in curves)) for i in range(seeds)
        ]
        spread = math.sqrt((seeds - 1) * np.var(partial))
    return (
        Estimate.around(value, t_quantile(seeds - 1) * spread) if math.isfinite(spread) else Estimate(value)
    )


def as_factor(log: Estimate | None, least: float = -math.inf) -> Estimate | None:
    """The exponential of an estimate whose quantity cannot be below `least`."""
    if log is None or log.low is None or log.high is None:
        return log and Estimate(math.exp(log.value))
    return Estimate(math.exp(log.value), math.exp(max(log.low, least)), math.exp(log.high))
