"""Which fit gives a curve's one exponent, and what to say where none does."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zipf_rhm.theory.curves.tail import TAIL_END, TAIL_START
from zipf_rhm.validation.fitting import precision
from zipf_rhm.validation.fitting.analysis import PlainFits
from zipf_rhm.validation.fitting.evidence import FEWEST_POINTS
from zipf_rhm.validation.fitting.slope import decays
from zipf_rhm.validation.fitting.tail_fit import BAD_MISFIT, MISFIT, TailFit
from zipf_rhm.validation.fitting.tail_shape import TailShape
from zipf_rhm.validation.fitting.verdict import Verdict, compare, no_exponent
from zipf_rhm.validation.measured import MeasuredCurve

ASSUMED_EXPONENT = 0.6  # for advice on a curve that does not yet show its own
# A power law with a floor has three parameters, so it takes twice as many sizes and a far closer fit to
# show that it is the curve's own form.
PLAIN_POINTS, PLAIN_ADVANTAGE = 6, 5
OFF_THE_THEORY = "Check that P counts sentences and that the error is a fraction of 1; then add larger sizes."
SHORT_TAIL = (
    f"fewer than {FEWEST_POINTS} sizes lie in the tail "
    f"(x >= {TAIL_START}, and an error between {TAIL_END} and half of chance)"
)


def obstacle(curve: MeasuredCurve) -> Verdict | None:
    """Why no fit can give this curve an exponent, if that is so."""
    if names := " and ".join(map(repr, curve.confounders)):
        listed, one = shlex.quote(",".join(curve.confounders)), len(curve.confounders) == 1
        return no_exponent(
            f"No exponent is quoted: {names} change{'s' * one} along the curve as well as the size.",
            advice=f"Give each value a curve with --by {listed}, keep one with --where, or pass "
            f"--ignore {listed} to fit the path as it is.",
        )
    if curve.usable.sum() < 2:
        return no_exponent("No exponent can be estimated from fewer than 2 usable sizes.")
    return None if decays(curve) else no_exponent("The curve does not decay, so it has no exponent.")


def expected_exponent(curve: MeasuredCurve) -> tuple[float | None, str]:
    """The theory's exponent for a classification curve, and its name."""
    if (rhm := curve.known_rhm) is None or curve.task != "class":
        return None, ""
    return rhm.alpha, "a/(1+a) =" if TailShape(rhm).varies_a else "the theory's"


def judge_power_law(plain: PlainFits) -> Verdict:
    law, slope = plain.power_law, plain.slope.exponent if plain.slope else None
    if slope is None or slope.half_width is None:
        return no_exponent(
            "Two points fix a slope exactly, and leave no residual or seed scatter to give it an interval.",
            advice="Add sizes or seeds before quoting it.",
        )
    misfit = law is not None and law.goodness.verdict == "misfit"
    if law and law.exponent and not law.doubt:
        verdict = compare("power_law", law.exponent, *expected_exponent(plain.curve))
        floor = f"above a floor of {law.floor:.4g}" if law.has_floor else "with no floor"
        if verdict.expected is None:
            verdict = replace(verdict, statement=f"The exponent is {law.exponent}, {floor}.")
        elif law.has_floor:
            statement = verdict.statement.replace(", which", f" {floor}, which", 1)
            verdict = replace(verdict, statement=statement)
        if verdict.status == "undecided":
            verdict = replace(verdict, advice=OFF_THE_THEORY)
        return replace(verdict, misfit=misfit)
    doubt = law.doubt if law else "two sizes cannot show a floor or a bend"
    rest = (
        "even the plain slope may be 0"
        if slope.contains(0)
        else f"the plain slope, {slope}, holds in the measured range only"
    )
    return replace(no_exponent(f"No power law is identified: {doubt}; {rest}."), misfit=misfit)


def is_foreign(plain: PlainFits, fit: TailFit | None) -> bool:
    """Whether the curve is plainly not that of its grammar: a table may have a column m for other reasons."""
    curve = plain.curve
    if fit is None:
        # With a tenth of the data that the commonest rule needs, no learner halves the error of guessing.
        early = curve.mean[curve.usable & (curve.sizes <= (curve.scale or 0) / 10)]
        beats_chance = (
            curve.rhm and len(curve.rhm.rare_layers) < 2 and (early < (1 - 1 / curve.rhm.n_c) / 2).any()
        )
        return bool(beats_chance or np.median(curve.log_errors) > 0)
    if fit.misfit <= MISFIT or curve.usable.sum() < (4 if fit.misfit > BAD_MISFIT else PLAIN_POINTS):
        return False
    law = plain.power_law
    return law is not None and not law.doubt and law.misfit * PLAIN_ADVANTAGE < min(fit.misfit, BAD_MISFIT)


def what_would_decide(curves: Sequence[MeasuredCurve], fit: TailFit | None) -> tuple[bool, str]:
    """Whether these m can decide, and the cheapest change that would. It rests on the measured exponent."""
    designs = [
        precision.Design(curve.rhm, tuple(max(1, round(P)) for P in curve.coarsened(30).sizes), curve.seeds)
        for curve in curves
        if curve.rhm
    ]
    if fit is None or fit.exponent is None:
        return precision.improvement(designs, fit.centre if fit else ASSUMED_EXPONENT)
    exponent, half_width = fit.exponent.value, fit.exponent.half_width or 0
    if half_width < min(math.sqrt(2) * precision.own_error(designs, exponent), precision.DECISIVE):
        return True, precision.NARROW_ENOUGH
    return precision.improvement(designs, exponent)


def judge_tail(curves: Sequence[MeasuredCurve], fit: TailFit | None) -> Verdict:
    """The verdict that the curves of one fit share. `fit` is None if their tails have too few points."""
    expected, name = expected_exponent(curves[0])
    if fit and fit.misfit > BAD_MISFIT:
        advice = "If the first sizes lie in the hierarchy's transition, leave them out and add larger ones."
        return Verdict(
            "undecided", f"No exponent is quoted: {fit.doubt}.", expected=expected, misfit=True, advice=advice
        )
    misfit = fit is not None and fit.misfit > MISFIT
    if fit and fit.exponent:
        verdict = replace(compare("model", fit.exponent, expected, name), misfit=misfit)
        if expected is None and curves[0].law_known:
            return replace(
                verdict,
                statement=f"The best exponent is {fit.exponent}, but the theory predicts no power law.",
            )
        if verdict.status != "undecided":
            return verdict
        testable, advice = what_would_decide(curves, fit)
        if testable:
            return replace(verdict, advice=advice)
        statement = (
            f"The exponent is {fit.exponent}; {name} {expected:.3f} is not testable at this size, "
            "since the rules run out too soon."
        )
        return replace(verdict, status="not testable", statement=statement, advice=advice)
    testable, advice = what_would_decide(curves, fit)
    reason = fit.doubt if fit else SHORT_TAIL
    opening = "Undecided" if testable else "Not testable at this size"
    return Verdict(
        "undecided" if testable else "not testable",
        f"{opening}: {reason}.",
        expected=expected,
        misfit=misfit,
        advice=advice,
    )
