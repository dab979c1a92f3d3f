"""Which estimate of the exponent to quote, why, and whether it agrees with a/(1+a)."""

from dataclasses import dataclass, replace
from typing import Literal

from zipf_rhm.validation.fitting.calibrated import CalibratedFit
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.finite_m import ModelFit
from zipf_rhm.validation.fitting.power_law import PowerLawFit
from zipf_rhm.validation.fitting.slope import SlopeFit
from zipf_rhm.validation.measured import Curve

NAMES = {
    "slope": "plain slope",
    "power_law": "power law with a floor",
    "model": "finite-m model",
    "refined": "refined curve",
}


@dataclass(frozen=True)
class Verdict:
    """`quote` is None where the data identify no exponent. `agrees` is None unless the data can decide."""

    quote: Literal["slope", "power_law", "model", "refined"] | None
    exponent: Estimate | None
    misfit: bool
    agrees: bool | None
    statement: str
    expected: float | None = None  # the theory's exponent
    advice: str | None = None  # what would decide, as a sentence

    @property
    def status(self) -> str:
        if self.agrees is not None:
            return "agrees" if self.agrees else "disagrees"
        return "no exponent" if self.exponent is None else "measured"


def unidentified(statement: str, *, misfit: bool = False) -> Verdict:
    return Verdict(None, None, misfit, None, statement)


def judge(curve: Curve, slope: SlopeFit | None, law: PowerLawFit | None, model: ModelFit | None) -> Verdict:
    if slope is None:
        return unidentified("No exponent can be estimated from fewer than 2 usable sizes.")
    if not slope.decays:
        return unidentified("The curve does not decay, so it has no exponent.")
    if slope.exponent.half_width is None:
        return unidentified(
            "Two points fix a slope exactly, and leave no residual or seed scatter to give it an interval: "
            "add sizes or seeds before quoting it."
        )
    if model:
        return judge_model(model, curve)
    if curve.structure:
        return unidentified(
            "No exponent is identified: the finite-m model could not be fitted, and saturation and the "
            "finite-m cut-off bias the other estimates."
        )
    if law and law.identified:
        misfit = law.goodness.verdict == "misfit"
        caveats = [
            "It misfits: the residuals exceed the seed scatter, and the interval is widened to match."
            * misfit,
            "The curve bends away from it at small sizes, so the large ones carry more weight."
            * (law.tilt > 0),
        ]
        reason = (
            f"Quote the power law with a floor, {law.exponent}, whose floor is {law.floor:.4g}: "
            "the plain slope is biased by any floor, even one too small to see."
        )
        return Verdict("power_law", law.exponent, misfit, None, " ".join(filter(None, [reason, *caveats])))
    doubt = law.doubt if law else "two sizes cannot show a floor or a bend"
    if slope.exponent.contains(0):
        return unidentified(
            f"No power law is identified: {doubt}, and the interval of the plain slope includes 0."
        )
    return unidentified(
        f"No power law is identified: {doubt}. "
        f"The plain slope, {slope.exponent}, describes the measured range only.",
        misfit=law is not None and law.goodness.verdict == "misfit",
    )


def judge_model(model: ModelFit, curve: Curve) -> Verdict:
    """Also for a joint fit, with any one of its curves."""
    misfit, alpha = model.goodness.verdict == "misfit", curve.rhm.alpha if curve.rhm else None
    if not model.identified:
        return unidentified(
            f"The data do not identify the exponent: the finite-m model {'misfits, and ' * misfit}"
            f"{model.doubt}. Add sizes, or raise m, so that more points lie between saturation and cut-off.",
            misfit=misfit,
        )
    if curve.known_rhm and alpha is None:
        statement = f"The theory predicts no power law at a = {curve.known_rhm.a}, so no exponent is quoted."
        return unidentified(statement, misfit=misfit)
    if misfit:
        statement = (
            f"The finite-m model gives {model.exponent}, but misfits: residuals exceed the seed scatter. "
            "Quote it only with that warning; no agreement with the theory is claimed."
        )
        return Verdict("model", model.exponent, True, None, statement)
    statement = (
        f"Quote the finite-m model, {model.exponent}: it allows for the saturation and the cut-off "
        "that bias the other estimates."
    )
    agrees = None if alpha is None else model.exponent.contains(alpha)
    if alpha is not None:
        statement += f" It {'agrees' if agrees else 'disagrees'} with a/(1+a) = {alpha:.3f}."
    if model.goodness.verdict == "untested":
        statement += " With no scatter between seeds, the fit itself is untested."
    return Verdict("model", model.exponent, False, agrees, statement)


def prefer_refined(verdict: Verdict, refined: CalibratedFit | None, curve: Curve) -> Verdict:
    """The refined curve gives the number to quote, but `misfit` and `agrees` remain the finite-m model's."""
    if refined is None or not refined.identified or (curve.known_rhm and curve.known_rhm.alpha is None):
        return verdict
    if verdict.misfit:
        test = "misfits, so no agreement with the theory is claimed"
    elif verdict.quote != "model":
        test = "does not identify the exponent, so no agreement with the theory is claimed"
    else:
        test = f"gives {verdict.exponent}"
        if verdict.agrees is not None:
            test += f", which {'agrees' if verdict.agrees else 'disagrees'} with a/(1+a)"
    statement = (
        f"Quote the refined curve, {refined.exponent}: it is the most accurate on CNNs. "
        f"Being calibrated, it is no test of the theory. The finite-m model {test}."
    )
    return replace(verdict, quote="refined", exponent=refined.exponent, statement=statement)
