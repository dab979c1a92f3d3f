"""The paper's claims, each as a set of tests on measured curves."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from zipf_rhm import theory
from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.comparison import SMALLEST_ERROR
from zipf_rhm.validation.fitting.learning_sizes import crossing
from zipf_rhm.validation.fitting.rescaling import Z_TOLERANCE, collapse
from zipf_rhm.validation.fitting.tail_fit import fit_model
from zipf_rhm.validation.measured import Curve
from zipf_rhm.validation.paper.criteria import (
    EXPONENT_TOLERANCE,
    FACTOR_TOLERANCE,
    Finding,
    as_factor,
    jackknife,
    near,
)

# Before the tail, the lookup table and the CNN are both near chance, whatever the CNN does.
TAIL_FROM_X = 10

Measured = Mapping[RHM, Curve]


def _case(rhm: RHM) -> str:
    return f"m = {rhm.m}, a = {rhm.a}, layer {rhm.layer}"


def _zipf(curves: Measured) -> Measured:
    return {rhm: curve for rhm, curve in curves.items() if rhm.alpha}


def _counted(curve: Curve) -> BoolArray:
    return curve.usable & (curve.mean > SMALLEST_ERROR)


def _rms(gaps: FloatArray) -> float:
    return float(np.sqrt(np.mean(gaps**2))) if len(gaps) else math.nan


def _log_ratios(curve: Curve, predicted: FloatArray, points: BoolArray) -> FloatArray:
    return np.asarray(np.log(predicted[points] / curve.mean[points]))


def _gap_between(L: int, case: str, first: Curve, second: Curve) -> Finding:
    """The RMS factor between two curves, at the values of P / (n_c m^(L-1)) that both count."""
    x = [np.log(curve.sizes / (curve.scale or 1)) for curve in (first, second)]
    # Sizes are rounded to whole numbers, so equal x can differ a little.
    i, j = np.nonzero((abs(x[0][:, None] - x[1]) < 0.05) & _counted(first)[:, None] & _counted(second))
    gap = jackknife(lambda one, other: _rms(np.log(one.mean[i] / other.mean[j])), first, second)
    return Finding(L, case, "RMS factor between the curves", as_factor(gap, 0), 1, FACTOR_TOLERANCE)


def equation_6(curves: Measured) -> Iterator[Finding]:
    """Points where Eq. 6 gives 0 have no ratio and are left out, which favours the paper."""
    for rhm, curve in _zipf(curves).items():
        predicted = theory.predict(rhm, curve.sizes, curve="eq6")
        ratios = partial(_log_ratios, predicted=predicted, points=_counted(curve) & (predicted > 0))
        gap = jackknife(lambda kept, ratios=ratios: _rms(ratios(kept)), curve)
        yield Finding(rhm.L, _case(rhm), "RMS factor from Eq. 6", as_factor(gap, 0), 1, FACTOR_TOLERANCE)


def exponent(curves: Measured) -> Iterator[Finding]:
    for rhm, curve in _zipf(curves).items():
        estimate, misfits = None, False
        with suppress(InputError):
            if (fit := fit_model(curve)).exponent:
                estimate, misfits = fit.exponent, fit.goodness.verdict == "misfit"
        yield Finding(
            rhm.L, _case(rhm), "exponent of the finite-m model", estimate, *near(rhm.alpha or 0), misfits
        )


def collapse_by_scale(curves: Measured) -> Iterator[Finding]:
    families = defaultdict(list)
    for rhm in sorted(_zipf(curves), key=lambda rhm: rhm.m):
        families[rhm.L, rhm.a, rhm.layer].append(rhm)
    for (L, a, layer), models in families.items():
        if len(models) < 3:
            continue
        z, misfits, members, law = None, False, [curves[rhm] for rhm in models], f"a = {a}, layer {layer}"
        with suppress(InputError):
            if (found := collapse(members)).joint and found.joint.exponent:
                z, misfits = found.z, found.joint.goodness.verdict == "misfit"
        yield Finding(
            L,
            f"m = {models[0].m} to {models[-1].m}, {law}",
            "z in n_c m^z",
            z,
            L - 1 - Z_TOLERANCE,
            L - 1 + Z_TOLERANCE,
            misfits,
        )
        yield _gap_between(L, f"m = {models[0].m} and {models[-1].m}, {law}", members[0], members[-1])


def layer_independence(curves: Measured) -> Iterator[Finding]:
    for rhm, curve in _zipf(curves).items():
        if rhm.layer != 1 and (first := curves.get(rhm.replace(layer=1))):
            yield _gap_between(rhm.L, f"{_case(rhm)} and layer 1", first, curve)


def _steepening(curve: Curve, P_star: float) -> float:
    """The log-log slope from P* to 3 P*, less that from P* / 3 to P*. A power law gives 0."""
    if not curve.usable.any():
        return math.nan
    at = np.log(P_star * np.array([1 / 3, 1, 3]))
    before, middle, after = np.interp(at, curve.log_sizes, curve.log_errors, math.nan, math.nan)
    return float((2 * middle - before - after) / math.log(3))


def _log_half_way(curve: Curve, rhm: RHM) -> float:
    """ln(P / P*), at the P where the error is half of chance."""
    size = crossing(curve.sizes[curve.usable], curve.mean[curve.usable], (1 - 1 / rhm.n_c) / 2)
    return math.log(size / (rhm.scale * rhm.m))


def uniform_no_power_law(curves: Measured) -> Iterator[Finding]:
    for rhm, curve in curves.items():
        if rhm.a == -1:
            change = jackknife(partial(_steepening, P_star=rhm.scale * rhm.m), curve)
            yield Finding(
                rhm.L, f"m = {rhm.m}", "rise of the slope across P*", change, EXPONENT_TOLERANCE, math.inf
            )


def uniform_threshold(curves: Measured) -> Iterator[Finding]:
    for rhm, curve in curves.items():
        if rhm.a == -1:
            ratio = as_factor(jackknife(partial(_log_half_way, rhm=rhm), curve))
            quantity = "P at half of chance, over n_c m^L"
            yield Finding(rhm.L, f"m = {rhm.m}", quantity, ratio, 1 / FACTOR_TOLERANCE, FACTOR_TOLERANCE)


def beyond_memorisation(curves: Measured) -> Iterator[Finding]:
    for rhm, curve in _zipf(curves).items():
        tail = _counted(curve) & (curve.sizes >= TAIL_FROM_X * rhm.scale)
        ratios = partial(
            _log_ratios, predicted=theory.predict(rhm, curve.sizes, curve="memorisation"), points=tail
        )
        gain = (
            jackknife(lambda kept, ratios=ratios: float(ratios(kept).mean()), curve) if tail.any() else None
        )
        quantity = f"lookup table's error over the CNN's, x >= {TAIL_FROM_X}"
        yield Finding(rhm.L, _case(rhm), quantity, as_factor(gain), FACTOR_TOLERANCE, math.inf)


CLAIMS: dict[str, Callable[[Measured], Iterator[Finding]]] = {
    "Eq. 6 gives the learning curve": equation_6,
    "The exponent is a/(1+a)": exponent,
    "Curves collapse by n_c m^(L-1)": collapse_by_scale,
    "The Zipf layer does not matter": layer_independence,
    "Uniform rules give no power law": uniform_no_power_law,
    "Uniform rules are learnt at P* = n_c m^L": uniform_threshold,
    "The CNN learns beyond memorisation": beyond_memorisation,
}


def judge_claims(curves: Measured) -> dict[str, list[Finding]]:
    """The tests of each claim that these curves allow; there may be none."""
    ordered = dict(sorted(curves.items(), key=lambda item: (item[0].L, item[0].layer, item[0].a, item[0].m)))
    return {claim: list(tests(ordered)) for claim, tests in CLAIMS.items()}
