"""How a test of a claim is decided.

A test holds if its whole 95% interval is within the claimed range, fails if the interval is wholly outside,
and is otherwise undecided. It is not testable if only a larger grammar could decide it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import Scatter
from zipf_rhm.validation.fitting.verdict import agreement
from zipf_rhm.validation.measured import MeasuredCurve

FACTOR_TOLERANCE = 1.5  # between two curves, which at this distance still look alike over two decades

Outcome = Literal["holds", "fails", "undecided", "not testable"]
OUTCOMES: dict[bool | None, Outcome] = {True: "holds", False: "fails", None: "undecided"}


@dataclass(frozen=True)
class Finding:
    """One test, of whether `quantity` lies from `low` to `high`. `estimate` is None where none exists."""

    L: int
    case: str
    quantity: str
    estimate: Estimate | None
    low: float
    high: float
    outcome: Outcome
    note: str = ""

    @classmethod
    def of(cls, L: int, case: str, quantity: str, estimate: Estimate | None, low: float, high: float) -> Self:
        # `agreement` needs two ends, and any above the interval will do for a missing one.
        above = 1 + max(low, (estimate.high if estimate else None) or low)
        reach = ((high if math.isfinite(high) else above) - low) / 2
        outcome = OUTCOMES[agreement(estimate, low + reach, reach)]
        note = "One seed gives no interval." if estimate and estimate.low is None else ""
        return cls(L, case, quantity, estimate, low, high, outcome, note)

    def untestable(self, note: str) -> Self:
        return replace(self, outcome="not testable", note=note)


def near(value: float, tolerance: float) -> tuple[float, float]:
    return value - tolerance, value + tolerance


def combined(findings: Iterable[Finding]) -> str:
    """The verdict on a claim. One test that fails refutes it, and those that are not testable say nothing."""
    outcomes = {finding.outcome for finding in findings} - {"not testable"}
    if "fails" in outcomes:
        return "fails"
    if "holds" in outcomes:
        return "holds where decided" if "undecided" in outcomes else "holds"
    return "undecided" if outcomes else "not testable at this size"


def from_seeds(value: float, curves: Sequence[MeasuredCurve], sensitivity: FloatArray) -> Estimate:
    """`value` moves by `sensitivity` with ln(mean error) at the usable points of the curves, end to end."""
    scatter = Scatter.joined(curves)
    return Estimate.around(value, scatter.half_width(sensitivity)) if scatter.dof else Estimate(value)


def as_factor(log: Estimate, least: float = -math.inf) -> Estimate:
    """The exponential of an estimate whose quantity cannot be below `least`."""
    if log.low is None or log.high is None:
        return Estimate(math.exp(log.value))
    return Estimate(math.exp(log.value), math.exp(max(log.low, least)), math.exp(log.high))


def rms_factor(gaps: FloatArray, *curves: MeasuredCurve) -> Estimate | None:
    """exp of the RMS of `gaps`: ln(error) of the first curve, less that of a formula or of a second curve."""
    if not len(gaps):
        return None
    rms = float(np.sqrt(np.mean(gaps**2)))
    pull = gaps / rms if rms else np.ones(len(gaps))
    return as_factor(from_seeds(rms, curves, np.concatenate([pull, -pull][: len(curves)]) / len(gaps)), 0)
