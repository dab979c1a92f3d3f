"""The paper's claims about classification, each as a set of tests on measured curves.

A scaling law is tested by its power, and a claim in the range where it is made. A criterion is fair only if
the claim's own formula passes it, which the tests check for each.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from zipf_rhm import theory
from zipf_rhm.arrays import BoolArray
from zipf_rhm.theory.curves.tail import TAIL_START
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting import rescaling, rules
from zipf_rhm.validation.fitting.comparison import SMALLEST_ERROR
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.findings import Findings
from zipf_rhm.validation.fitting.learning_sizes import crossing
from zipf_rhm.validation.fitting.scatter import t_quantile
from zipf_rhm.validation.fitting.verdict import TOLERANCE, Verdict
from zipf_rhm.validation.measured import Family, MeasuredCurve
from zipf_rhm.validation.paper.criteria import (
    FACTOR_TOLERANCE,
    OUTCOMES,
    Finding,
    as_factor,
    from_seeds,
    near,
    rms_factor,
)

Claim = Callable[[Findings], Iterator[Finding]]


def model(curve: MeasuredCurve) -> RHM:
    assert curve.rhm
    return curve.rhm


def is_zipf(rhm: RHM) -> bool:
    return rhm.a is not None and rhm.a > 0


def is_uniform(rhm: RHM) -> bool:
    return not rhm.rare_layers


def case_of(curves: Iterable[MeasuredCurve]) -> str:
    models = sorted(map(model, curves), key=lambda rhm: rhm.m)
    first = models[0]
    law = f"a = {first.a}, layer {first.layer}" if is_zipf(first) else first.law_label
    return f"m = {', '.join(str(rhm.m) for rhm in models)}; {law}"


def _curves(found: Findings, wanted: Callable[[RHM], bool] = is_zipf) -> dict[RHM, MeasuredCurve]:
    return {rhm: each.curve for each in found.curves if wanted(rhm := model(each.curve))}


def _counted(curve: MeasuredCurve) -> BoolArray:
    return curve.usable & (curve.mean > SMALLEST_ERROR)


def _in_tail(curve: MeasuredCurve) -> BoolArray:
    return curve.sizes >= TAIL_START * model(curve).scale


def of_verdict(L: int, case: str, verdict: Verdict) -> Finding:
    """The answer of `fit` as a test."""
    found = Finding.of(L, case, "exponent", verdict.exponent, *near(verdict.expected or 0, TOLERANCE))
    note = " ".join(filter(None, [None if verdict.exponent else verdict.statement, verdict.advice]))
    return found.untestable(note) if verdict.status == "not testable" else replace(found, note=note)


def _exponents(found: Findings, wanted: Callable[[RHM], bool]) -> Iterator[Finding]:
    """One test for each fit: the curves of a joint fit share their verdict."""
    fits: dict[tuple[Family, Verdict], list[MeasuredCurve]] = {}
    for each in found.curves:
        if wanted(model(each.curve)):
            fits.setdefault((each.curve.family, each.verdict), []).append(each.curve)
    for (_, verdict), curves in fits.items():
        yield of_verdict(model(curves[0]).L, case_of(curves), verdict)


def exponent(found: Findings) -> Iterator[Finding]:
    return _exponents(found, is_zipf)


def smallest_exponent(found: Findings) -> Iterator[Finding]:
    return _exponents(found, lambda rhm: len(rhm.rare_layers) > 1)


def other_laws(found: Findings) -> Iterator[Finding]:
    return _exponents(found, lambda rhm: rhm.a is None and len(rhm.rare_layers) == 1)


def _power_of_m(L: int, case: str, z: Estimate | None, expected: int) -> Finding:
    return Finding.of(L, case, "z in n_c m^z", z, *near(expected, rescaling.Z_TOLERANCE))


def _threshold_law(found: rules.RuleByRule) -> list[Finding]:
    L, case = found.curves[0].rhm.L, case_of(ranks.curve for ranks in found.curves)
    gamma = Finding.of(L, case, "gamma in f_k^-gamma", found.gamma, *near(1, rules.GAMMA_TOLERANCE))
    note = f"Rules are learnt at n x f_k = {found.constant:.2f}." if found.constant else found.statement
    several = len(found.curves) > 1
    return [replace(gamma, note=note), *[_power_of_m(L, case, found.z, found.expected_z)] * several]


def _as_assumed(curve: MeasuredCurve) -> MeasuredCurve:
    """The same runs, had each rule been learnt exactly at P_k."""
    rhm, table = model(curve), curve.by_rank
    assert table is not None
    P_k = rhm.scale / rhm.probabilities[rhm.rare_layer - 1][table["rank"].to_numpy() - 1]
    return replace(curve, by_rank=table.assign(error=1.0 * (table["P"] <= P_k)))


def rule_by_rule(found: Findings) -> Iterator[Finding]:
    """Between sparse sizes, several of the paper's steps look like one, and its own law would fail."""
    for measured in found.rules.values():
        if not is_zipf(measured.curves[0].rhm):
            continue
        for index, test in enumerate(_threshold_law(measured)):
            own = test.outcome == "fails" and rules.rule_by_rule(
                [_as_assumed(r.curve) for r in measured.curves]
            )
            if own and _threshold_law(own)[index].outcome == "fails":
                yield replace(
                    test, outcome="undecided", note="The paper's own steps fail here too: add sizes."
                )
            else:
                yield test


def collapse_by_scale(found: Findings) -> Iterator[Finding]:
    """Eq. 7 claims it for P >> P0. Eq. 6 itself leaves the common curve at a cut-off, which is corrected."""
    for collapse in found.collapses.values():
        if not is_zipf(rhm := model(collapse.curves[0])):
            continue
        case = case_of(collapse.curves)
        yield _power_of_m(rhm.L, case, collapse.z, rhm.L - 1)
        tail = rescaling.by_theory([curve.within(_in_tail(curve)) for curve in collapse.curves], None)
        quantity, gap = f"corrected gap in ln(error), x >= {TAIL_START}", tail.overlap["corrected"]
        test = Finding(rhm.L, case, quantity, None, 0, rescaling.COLLAPSED, OUTCOMES[tail.collapses])
        if gap is None:
            yield test.untestable("The rules run out before the tail begins.")
        else:
            yield replace(test, estimate=Estimate(gap), note=f"Uncorrected: {tail.overlap['paper']:.2f}.")


def equation_6(found: Findings) -> Iterator[Finding]:
    """Points where Eq. 6 gives 0 have no ratio and are left out, which favours the paper."""
    for rhm, curve in _curves(found).items():
        predicted = theory.predict(rhm, curve.sizes, curve="eq6")
        kept = curve.within(points := _counted(curve) & (predicted > 0))
        factor = rms_factor(kept.log_errors - np.log(predicted[points]), kept)
        yield Finding.of(rhm.L, case_of([curve]), "RMS factor from Eq. 6", factor, 1, FACTOR_TOLERANCE)


def layer_independence(found: Findings) -> Iterator[Finding]:
    for rhm, curve in (curves := _curves(found)).items():
        if rhm.layer != 1 and (first := curves.get(rhm.replace(layer=1))):
            sizes = np.intersect1d(curve.sizes[_counted(curve)], first.sizes[_counted(first)])
            own, other = (each.within(np.isin(each.sizes, sizes)) for each in (curve, first))
            factor = rms_factor(own.log_errors - other.log_errors, own, other)
            yield Finding.of(rhm.L, case_of([curve]), "RMS factor from layer 1", factor, 1, FACTOR_TOLERANCE)


def _half_of_chance(rhm: RHM) -> float:
    return (1 - 1 / rhm.n_c) / 2


def _steepening(curve: MeasuredCurve) -> Estimate | None:
    """The slope over the second half of the points, less that over the first half."""
    if len(x := curve.log_sizes) < 3:
        return None
    first, middle, last = np.eye(len(x))[[0, len(x) // 2, -1]]
    weights = (middle - last) / ((last - middle) @ x) - (first - middle) / ((middle - first) @ x)
    return from_seeds(float(weights @ curve.log_errors), [curve], weights)


def uniform_no_power_law(found: Findings) -> Iterator[Finding]:
    """Once the error has left chance, a power law keeps its slope, and a cliff grows steeper."""
    for rhm, curve in _curves(found, is_uniform).items():
        fall = curve.within(curve.sizes >= curve.sizes[curve.mean > _half_of_chance(rhm)].max(initial=0))
        test = Finding.of(
            rhm.L, case_of([curve]), "rise of the slope", _steepening(fall), TOLERANCE, math.inf
        )
        yield replace(test, outcome="holds", note="The error reaches 0.") if fall.censored.any() else test


def uniform_threshold(found: Findings) -> Iterator[Finding]:
    if not (curves := _curves(found, is_uniform)):
        return
    # For each m and seed, ln P where the error is half of chance.
    logs = [
        np.log([crossing(curve.sizes, errors, _half_of_chance(rhm)) for errors in curve.errors])
        for rhm, curve in curves.items()
    ]
    models, means, z = list(curves), np.array([each.mean() for each in logs]), None
    if np.isfinite(means).all() and (dof := min(map(len, logs)) - 1):
        variances = np.array([each.var(ddof=1) / len(each) for each in logs])
        z = rescaling.growth(models, means, lambda w: t_quantile(dof) * float(w**2 @ variances) ** 0.5)
    test = _power_of_m(models[0].L, case_of(curves.values()), z, models[0].L)
    ratios = np.exp(means) / [rhm.scale * rhm.m for rhm in models]
    note = f"Half of chance is reached at {ratios.min():.2f} to {ratios.max():.2f} times n_c m^L."
    yield replace(test, note=note) if z else test


def beyond_memorisation(found: Findings) -> Iterator[Finding]:
    """Before the tail, the lookup table and the CNN are both near chance, whatever the CNN does."""
    for rhm, curve in _curves(found).items():
        tail, gain, own = curve.within(_counted(curve) & _in_tail(curve)), None, math.inf
        if count := len(tail.sizes):
            table, claimed = (theory.predict(rhm, tail.sizes, curve=name) for name in ("memorisation", "eq6"))
            mean = float(np.mean(np.log(table) - tail.log_errors))
            gain = as_factor(from_seeds(mean, [tail], np.full(count, -1 / count)))
            own = float(np.exp(np.mean(np.log(table / claimed.clip(min=SMALLEST_ERROR)))))
        quantity = f"lookup table's error over the CNN's, x >= {TAIL_START}"
        test = Finding.of(rhm.L, case_of([curve]), quantity, gain, FACTOR_TOLERANCE, math.inf)
        if gain and max(gain.value, own) < FACTOR_TOLERANCE:
            test = test.untestable(f"Eq. 6 itself gains only a factor of {own:.2f} on the table.")
        yield test


CLAIMS: dict[str, Claim] = {
    "The exponent is a/(1+a)": exponent,
    "Curves collapse by n_c m^(L-1)": collapse_by_scale,
    "Rule k is learnt at P_k ~ n_c m^(L-1) / f_k": rule_by_rule,
    "Eq. 6 gives the learning curve": equation_6,
    "The Zipf layer does not matter": layer_independence,
    "Uniform rules give no power law": uniform_no_power_law,
    "Uniform rules are learnt at P* = n_c m^L": uniform_threshold,
    "The CNN learns beyond memorisation": beyond_memorisation,
    "Of two Zipf layers, the smaller exponent wins": smallest_exponent,
    "Other rule laws have their derived exponents": other_laws,
}


def judge_claims(found: Findings) -> dict[str, list[Finding]]:
    """The tests of each claim that these curves allow; there may be none."""
    return {claim: list(tests(found)) for claim, tests in CLAIMS.items()}
