"""The paper's open question: do rare rules change the exponent of the loss on the last token?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.comparison import predicted_loss
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.findings import analyse
from zipf_rhm.validation.fitting.scatter import t_quantile
from zipf_rhm.validation.fitting.verdict import TOLERANCE
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.paper.claims import model, of_verdict
from zipf_rhm.validation.paper.criteria import Finding, near

# The curves of each learner, by its name. They differ in a alone, and a seed is one grammar for them all.
Learners = Mapping[str, Sequence[Analysis]]

EVERY_OCTAVE = np.exp2(np.arange(64), dtype=np.float64)


def law_name(curve: MeasuredCurve) -> str:
    return "uniform" if (a := model(curve).a) == -1 else f"a = {a}"


def own_exponent(curve: MeasuredCurve) -> Estimate | None:
    """What the same fit makes of the theory's own curve, for the same grammars."""
    losses = predicted_loss(curve, model(curve), EVERY_OCTAVE, "softened")
    exact = replace(curve, sizes=EVERY_OCTAVE, errors=losses[None], failures=np.zeros(len(losses), int))
    return analyse(exact).verdict.exponent


def slopes_by_seed(found: Analysis) -> FloatArray:
    """NaN for a seed whose loss is not above the Bayes loss at every fitted size."""
    fitted = found.curve.within(found.fitted)
    x = fitted.log_sizes - fitted.log_sizes.mean()
    return np.asarray(np.log(np.where(fitted.errors > 0, fitted.errors, np.nan)) @ -x / (x @ x))


def paired_difference(steeper: Analysis, flatter: Analysis, allowance: float) -> Estimate | None:
    """The difference of two exponents, seed by seed, with an interval widened by `allowance`."""
    if not (steeper.verdict.exponent and flatter.verdict.exponent):
        return None
    gaps = slopes_by_seed(steeper) - slopes_by_seed(flatter)
    if (seeds := len(gaps := gaps[np.isfinite(gaps)])) < 2:
        return Estimate(float(gaps[0])) if seeds else None
    return Estimate.around(gaps.mean(), t_quantile(seeds - 1) * gaps.std(ddof=1) / seeds**0.5 + allowance)


def independence_of_a(learners: Learners) -> Iterator[Finding]:
    """Over a few levels, even the theory's curves differ in slope. The interval allows for that much."""
    for name, analyses in learners.items():
        own = {found: own_exponent(found.curve) for found in analyses}
        for flatter, steeper in combinations(analyses, 2):
            first, second = own[flatter], own[steeper]
            miss = second.value - first.value if first and second else None
            test = Finding.of(
                model(steeper.curve).L,
                f"{name}; {law_name(steeper.curve)} less {law_name(flatter.curve)}",
                "difference of exponents",
                paired_difference(steeper, flatter, abs(miss or 0)),
                *near(0, TOLERANCE),
            )
            if miss is None:
                yield test.untestable("The theory's own curves are too short to have a slope: raise L.")
            elif test.outcome == "undecided" and 2 * abs(miss) > TOLERANCE:
                yield test.untestable(f"The theory's own curves differ by {miss:z.2f} here: raise L.")
            else:
                yield replace(test, note=f"The theory's own curves differ by {miss:z.2f}.")


def exponent_is_beta(learners: Learners) -> Iterator[Finding]:
    for name, analyses in learners.items():
        for found in analyses:
            yield of_verdict(model(found.curve).L, f"{name}; {law_name(found.curve)}", found.verdict)


def judge_last_token(learners: Learners) -> dict[str, list[Finding]]:
    return {
        "The last token's exponent does not depend on a": list(independence_of_a(learners)),
        "The last token's exponent is beta": list(exponent_is_beta(learners)),
    }
