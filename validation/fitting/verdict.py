"""One estimate, one interval and one sentence for a curve, and the rule that compares it with the theory."""

from dataclasses import dataclass
from typing import Literal

from zipf_rhm.validation.fitting.estimate import Estimate

TOLERANCE = 0.1  # about half the distance between the exponents at a = 1/2, 1 and 2

VERBS = {True: "agrees with", False: "disagrees with", None: "neither confirms nor rules out"}

Status = Literal["agrees", "disagrees", "undecided", "not testable", "measured", "no exponent"]


@dataclass(frozen=True, repr=False)
class Verdict:
    """`exponent` is the one estimate, and `quote` names the fit that gave it. Both are None if there is none.

    `agrees` is True if the whole interval is within 0.1 of the theory's exponent, `expected`; False if it is
    wholly outside; and otherwise None. `status` is "undecided" if more sizes or seeds would decide, and "not
    testable" if only a larger grammar would. `advice` then says which.
    """

    status: Status
    statement: str
    quote: str | None = None
    exponent: Estimate | None = None
    expected: float | None = None
    agrees: bool | None = None
    misfit: bool = False
    advice: str | None = None

    def __repr__(self) -> str:
        return self.statement


def agreement(estimate: Estimate | None, expected: float, tolerance: float = TOLERANCE) -> bool | None:
    """True if the whole interval is within `tolerance` of `expected`, False if wholly outside, else None."""
    if estimate is None or estimate.low is None or estimate.high is None:
        return None
    if estimate.high < expected - tolerance or estimate.low > expected + tolerance:
        return False
    return True if expected - tolerance <= estimate.low and estimate.high <= expected + tolerance else None


def no_exponent(statement: str, status: Status = "no exponent", advice: str | None = None) -> Verdict:
    return Verdict(status, statement, advice=advice)


def compare(quote: str, exponent: Estimate, expected: float | None, name: str) -> Verdict:
    """The verdict on an estimate. `name` leads up to the theory's value, as "beta =" does."""
    found = f"The exponent is {exponent}"
    if expected is None:
        return Verdict("measured", f"{found}.", quote, exponent)
    theory, agrees = f"{name} {expected:.3f}", agreement(exponent, expected)
    if agrees is None:
        statement = (
            f"{found}, which leaves {theory} undecided: the interval is only partly within {TOLERANCE} of it."
        )
        return Verdict("undecided", statement, quote, exponent, expected)
    status: Status = "agrees" if agrees else "disagrees"
    return Verdict(status, f"{found}, which {status} with {theory}.", quote, exponent, expected, agrees)
