"""Everything that can be said of one curve. What cannot be estimated is explained, never raised."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.fitting.forecast import Prediction, extrapolate
from zipf_rhm.validation.fitting.interface import Fit
from zipf_rhm.validation.fitting.power_law import PowerLawFit, fit_power_law
from zipf_rhm.validation.fitting.slope import SlopeFit, fit_slope
from zipf_rhm.validation.fitting.verdict import Verdict
from zipf_rhm.validation.measured import MeasuredCurve

if TYPE_CHECKING:
    from zipf_rhm.validation.fitting.comparison import Score

Result = TypeVar("Result")


def attempt(work: Callable[[], Result]) -> Result | None:
    try:
        return work()
    except InputError:
        return None


@dataclass(frozen=True, eq=False)
class PlainFits:
    """The fits that need no grammar. Each is made when it is first asked for."""

    curve: MeasuredCurve

    @cached_property
    def slope(self) -> SlopeFit | None:
        return attempt(lambda: fit_slope(self.curve))

    @cached_property
    def power_law(self) -> PowerLawFit | None:
        return attempt(lambda: fit_power_law(self.curve))


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """`verdict` is the answer. `model` is the fit of the theory's curve, to the points `model_points`."""

    plain: PlainFits
    verdict: Verdict
    model: Fit | None = None
    model_points: BoolArray | None = None
    remarks: tuple[str, ...] = ()
    predict: FloatArray = field(default_factory=lambda: np.zeros(0))

    @property
    def curve(self) -> MeasuredCurve:
        return self.plain.curve

    @property
    def slope(self) -> SlopeFit | None:
        return self.plain.slope

    @property
    def power_law(self) -> PowerLawFit | None:
        return self.plain.power_law

    @property
    def fits(self) -> dict[str, Fit | None]:
        """Every fit, under its name in JSON and in `verdict.quote`."""
        return {"model": self.model, "power_law": self.power_law, "slope": self.slope}

    @property
    def shown(self) -> Fit | None:
        """The fit whose curve and residuals are drawn."""
        return (self.model if self.verdict.quote != "power_law" else None) or self.power_law or self.slope

    @property
    def fitted(self) -> BoolArray:
        """The points that the shown fit used."""
        own = self.model_points if self.model and self.shown is self.model else None
        return self.curve.usable if own is None else own

    @property
    def residuals(self) -> FloatArray:
        """ln(measured / shown fit) at each size; NaN at the points left out."""
        curve, residuals = self.curve, np.full(len(self.curve.sizes), np.nan)
        if self.shown:
            residuals[self.fitted] = np.log(
                curve.mean[self.fitted] / self.shown.error(curve.sizes[self.fitted])
            )
        return residuals

    @property
    def alpha(self) -> float | None:
        """The theory's exponent, for comparison."""
        return self.verdict.expected

    @cached_property
    def predictions(self) -> tuple[Prediction, ...]:
        return (
            extrapolate(self.curve, self.predict, self.power_law) if len(self.predict) and self.slope else ()
        )

    @cached_property
    def theory(self) -> dict[str, Score]:
        """The score of each theory curve, with nothing fitted."""
        from zipf_rhm.validation.fitting.comparison import compare_theory

        return compare_theory(self.curve)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*points_left_out(self.curve), *self.remarks)

    def __repr__(self) -> str:
        return f"{self.curve.label}: {self.verdict.statement}"


def points_left_out(curve: MeasuredCurve) -> list[str]:
    notes = [
        f"P = {P:.12g} is left out of the fits: only {valid} of {valid + failed} runs finished."
        for P, valid, failed in zip(curve.sizes, curve.counts, curve.failures, strict=True)
        if failed
    ]
    if len(zeros := curve.sizes[curve.censored & (curve.failures == 0)]):
        listed = ", ".join(f"{P:.12g}" for P in zeros[:12]) + (
            f" and {len(zeros) - 12} more" * (len(zeros) > 12)
        )
        notes.append(
            f"P = {listed}: the mean error is 0, which has no logarithm. Censored, and left out of the fits."
        )
    return notes
