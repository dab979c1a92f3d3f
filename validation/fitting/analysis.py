"""Everything that can be said of one curve. What cannot be estimated is explained, never raised."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.fitting.calibrated import CalibratedFit, fit_refined, is_calibrated
from zipf_rhm.validation.fitting.comparison import Score, compare_theory
from zipf_rhm.validation.fitting.finite_m import ModelFit, fit_model
from zipf_rhm.validation.fitting.forecast import Prediction, extrapolate
from zipf_rhm.validation.fitting.power_law import PowerLawFit, fit_power_law
from zipf_rhm.validation.fitting.slope import SlopeFit, fit_slope
from zipf_rhm.validation.fitting.verdict import Verdict, judge, prefer_refined
from zipf_rhm.validation.measured import Curve

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Analysis:
    curve: Curve
    slope: SlopeFit | None
    power_law: PowerLawFit | None
    model: ModelFit | None
    refined: CalibratedFit | None
    predictions: tuple[Prediction, ...]
    theory: dict[str, Score]
    verdict: Verdict
    notes: tuple[str, ...]

    @property
    def fits(self) -> dict[str, SlopeFit | PowerLawFit | ModelFit | CalibratedFit | None]:
        return {
            "slope": self.slope,
            "power_law": self.power_law,
            "model": self.model,
            "refined": self.refined,
        }

    @property
    def shown(self) -> SlopeFit | PowerLawFit | ModelFit | None:
        """The fit whose curve and residuals are drawn."""
        return self.model or self.power_law or self.slope

    @property
    def residuals(self) -> FloatArray:
        """ln(measured / shown fit) at each size; NaN at the points left out."""
        curve, residuals = self.curve, np.full(len(self.curve.sizes), np.nan)
        if self.shown:
            residuals[curve.usable] = curve.log_errors - np.log(self.shown.error(curve.sizes[curve.usable]))
        return residuals

    @property
    def alpha(self) -> float | None:
        """The paper's a/(1+a), for comparison."""
        return self.curve.rhm.alpha if self.curve.rhm else None


def attempt(notes: list[str], work: Callable[[], Result], prefix: str = "") -> Result | None:
    try:
        return work()
    except InputError as error:
        notes.append(prefix + str(error) if prefix else str(error)[0].upper() + str(error)[1:])
        return None


def points_left_out(curve: Curve) -> list[str]:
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


def analyse(curve: Curve, predict: ArrayLike = ()) -> Analysis:
    notes = points_left_out(curve)
    law, model, refined, predictions = None, None, None, tuple[Prediction, ...]()
    slope = attempt(notes, lambda: fit_slope(curve))
    if slope and slope.decays:
        law = attempt(notes, lambda: fit_power_law(curve))
        if curve.structure:
            model = attempt(notes, lambda: fit_model(curve))
            refined = attempt(notes, lambda: fit_refined(curve) if is_calibrated(curve) else None)
        elif curve.rhm:
            notes.append("The finite-m model is for Zipf rules, so it is not fitted to given probabilities.")
    if slope and np.size(predict):
        predictions = extrapolate(curve, predict, law)
    verdict = prefer_refined(judge(curve, slope, law, model), refined, curve)
    verdict = replace(verdict, expected=curve.rhm.alpha if curve.rhm else None)
    return Analysis(
        curve, slope, law, model, refined, predictions, compare_theory(curve), verdict, tuple(notes)
    )
