"""How wide the tail fit's interval will be for a sweep, and the cheapest change that would narrow it.

Widths come from the theory's own curves, so they are expectations and no promises. The many possible changes
are sifted by a linearised fit, and the one that is advised is confirmed by the real fit.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.last_token_range import claimed_sizes, why_untestable
from zipf_rhm.theory.curves.tail import LARGEST, TAIL_START, half_decades
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting import last_token, tail_shape
from zipf_rhm.validation.fitting.analysis import attempt
from zipf_rhm.validation.fitting.evidence import FEWEST_POINTS, Evidence
from zipf_rhm.validation.fitting.scatter import NORMAL_QUANTILE
from zipf_rhm.validation.fitting.tail_fit import weigh
from zipf_rhm.validation.fitting.tail_shape import EARLIEST, NETWORK, TailShape
from zipf_rhm.validation.measured import MeasuredCurve

DECISIVE = 0.07  # an interval must fit within 0.1 of the theory, and its centre is about 0.03 off
NARROWING = 0.7  # a change that reduces the noise by less is not worth advising
NARROW_ENOUGH = "More runs would hardly narrow the interval: most of it is the fit's own error."
# The changes that are tried. Sizes are half-decades of the tail, and rules are a multiple of the largest m.
MORE_SIZES = 7
MORE_SEEDS = (3, 6, 12)
MORE_RULES = (1.5, 2, 3, 5, 10)
LOG_SCALES = (-0.3, 0.1, 0.5)  # the width depends on where the sizes meet the ripple, so several c are tried
STEP = 0.04  # of each parameter in a difference quotient: about what the data resolve


@dataclass(frozen=True)
class Design:
    """The runs of one curve."""

    rhm: RHM
    sizes: tuple[int, ...]
    seeds: int
    task: str = "class"
    online: bool = False


Cost = Callable[[Design], float]


def work(design: Design) -> float:
    """A cost that needs no machine: the training sentences, times the weights, which grow as m^2."""
    return float(design.seeds * sum(design.sizes) * design.rhm.m**2)


@dataclass(frozen=True)
class Outlook:
    """`advice` is the cheapest change that would decide. `testable` is False if that needs a larger m."""

    half_width: float | None
    decisive: bool
    testable: bool
    advice: str | None


@lru_cache(maxsize=1024)
def sensitivities(rhm: RHM, sizes: tuple[int, ...], exponent: float) -> dict[float, FloatArray]:
    """For each ln c, (tail points, 2): how ln(error) moves with the exponent and with ln c."""
    shape, scales = TailShape(rhm), np.array(LOG_SCALES)[:, None]
    x = np.array(sizes, float) / shape.unit
    exponent = min(max(exponent, 2 * STEP), shape.exponents[-1] - STEP)

    def log_errors(exponent: float = exponent, shift: float = 0) -> FloatArray:
        positions = shape.position(np.log(x), exponent) - scales - shift
        return shape.log_errors_at(positions.ravel(), exponent, NETWORK).reshape(positions.shape)

    centre = log_errors()
    by_exponent = (log_errors(exponent + STEP) - log_errors(exponent - STEP)) / (2 * STEP)
    slopes = np.stack([by_exponent, (log_errors(shift=STEP) - centre) / STEP], axis=-1)
    counted = shape.in_tail(x, np.exp(centre))
    return {scale: slopes[i, counted[i]] for i, scale in enumerate(LOG_SCALES)}


def spread(family: Sequence[Design], exponent: float, log_scale: float) -> float:
    """The standard error of the joint exponent; infinite with too few sizes."""
    information, most = 1e-9, 0
    for design in family:
        if len(slopes := sensitivities(design.rhm, design.sizes, exponent)[log_scale]) > 1:
            noise = tail_shape.run_scatter(design.rhm) ** 2 / design.seeds
            own = slopes.T / (noise + tail_shape.curve_error(slopes[:, 1]) ** 2) @ slopes
            # Each curve has its own scale, which takes its share of what the points say.
            information += own[0, 0] - own[0, 1] ** 2 / (own[1, 1] + tail_shape.SCALE_SPREAD**-2)
            most = max(most, len(slopes))
    return information**-0.5 if most >= FEWEST_POINTS else math.inf


def noise_width(family: Sequence[Design], exponent: float) -> float:
    """The part of the 95% half-width that more runs can reduce, if the curves have this exponent."""
    return NORMAL_QUANTILE * statistics.median(spread(family, exponent, c) for c in LOG_SCALES)


def own_error(family: Sequence[Design], exponent: float) -> float:
    """The part of the half-width that only a larger m can reduce."""
    return tail_shape.method_error(exponent, (design.rhm for design in family))


@lru_cache(maxsize=64)
def rehearsal(design: Design, exponent: float) -> Evidence | None:
    """The evidence of runs that lie exactly on a network's curve."""
    shape, sizes = TailShape(design.rhm), np.array(design.sizes, float)
    errors = np.exp(shape.log_errors(sizes / shape.unit, exponent, LOG_SCALES[1], NETWORK))
    runs = np.tile(errors, (min(design.seeds, 100), 1))
    return attempt(lambda: Evidence(MeasuredCurve(sizes, runs, np.zeros(len(sizes), int), rhm=design.rhm)))


def rehearsed_width(family: Sequence[Design], exponent: float) -> float:
    """The fit's own half-width on those runs, or infinity. Unlike `spread`, it sees side minima."""
    evidence = [part for design in family if (part := rehearsal(design, exponent))]
    found = attempt(lambda: weigh(evidence).exponent) if evidence else None
    return (found.half_width if found else None) or math.inf


def with_more_rules(design: Design, factor: float) -> Design:
    """The same x at a larger m. n_c and v grow in proportion, so that the rules still fit."""
    rhm = design.rhm
    larger = rhm.replace(**{name: math.ceil(getattr(rhm, name) * factor) for name in ("m", "v", "n_c")})
    growth = TailShape(larger).unit / TailShape(rhm).unit
    return Design(larger, tuple(round(P * growth) for P in design.sizes), design.seeds)


def with_sizes(design: Design, wanted: Iterable[float]) -> tuple[Design, set[float]]:
    """The design with each wanted x = P / (n_c m^(L-1)) that its tail does not come near, and those x."""
    shape, scale = TailShape(design.rhm), float(min(design.rhm.scale, LARGEST))
    have = [P / scale for P in design.sizes if P / shape.unit >= EARLIEST]
    new = {x for x in wanted if all(abs(math.log(other / x)) > 0.3 for other in have)}
    return replace(
        design, sizes=tuple(sorted({*design.sizes, *(max(1, round(x * scale)) for x in new)}))
    ), new


@dataclass(frozen=True)
class Change:
    designs: list[Design]  # the sweep after it
    words: list[str]
    keeps_m: bool


def changes(family: Sequence[Design]) -> Iterator[Change]:
    larger: list[Design | None] = [None]
    for factor in MORE_RULES:
        with suppress(InputError):
            larger.append(with_more_rules(max(family, key=lambda design: design.rhm.m), factor))
    fewest = min(design.seeds for design in family)
    counts = [fewest, *(seeds for seeds in MORE_SEEDS if seeds > fewest)]
    ladder = min(half_decades(design.rhm, TAIL_START) for design in family)
    for added, reach in product(larger, range(MORE_SIZES + 1)):
        designs, new = zip(
            *(with_sizes(d, ladder[:reach]) for d in [*family, *filter(None, [added])]), strict=True
        )
        words = []
        if added:
            rhm = added.rhm
            others = "".join(
                f", {name} = {size}" for name, size in (("v", rhm.v), ("n_c", rhm.n_c)) if size != rhm.m
            )
            words.append(f"add a curve at m = {rhm.m}{others}")
        if xs := sorted(set().union(*new)):
            largest = max(design.rhm.scale for design in designs) * xs[-1]
            words.append(f"add the sizes x = {', '.join(f'{x:g}' for x in xs)} (up to P = {largest:.3g})")
        for seeds in counts:
            after = [replace(design, seeds=max(design.seeds, seeds)) for design in designs]
            yield Change(after, words + [f"use {seeds} seeds"] * (seeds > fewest), added is None)


def improvement(family: Sequence[Design], exponent: float, cost: Cost = work) -> tuple[bool, str]:
    """Whether the present m can decide, and in words the cheapest change that would."""

    def decides(change: Change) -> bool:
        widths = noise_width(change.designs, exponent), own_error(change.designs, exponent)
        return math.hypot(*widths) <= DECISIVE and rehearsed_width(change.designs, exponent) <= DECISIVE

    allowed = (change for change in changes(family) if change.words)
    ranked = sorted(allowed, key=lambda change: (sum(map(cost, change.designs)), len(change.words)))
    # A sweep that should have decided, and did not, needs a clear gain.
    unlucky = rehearsed_width(family, exponent) <= DECISIVE
    goal = NARROWING * noise_width(family, exponent) if unlucky else math.inf
    testable = unlucky or any(decides(change) for change in ranked[::-1] if change.keeps_m)
    for change in ranked:
        if noise_width(change.designs, exponent) <= goal and decides(change):
            return testable, f"To decide, {' and '.join(change.words)}."
    if testable:
        return True, NARROW_ENOUGH
    largest = max(design.rhm.m for design in family) * MORE_RULES[-1]
    return False, (
        f"At an exponent near {exponent:.2f}, no sweep up to m = {largest:.0f} would decide. Exponents from "
        "0.5 to 0.75 (a = 1 to 3) are the easiest to test, at L = 2 and a large m."
    )


def outlook_of_family(family: Sequence[Design], cost: Cost) -> Outlook:
    if (exponent := family[0].rhm.alpha) is None:
        return Outlook(None, False, False, "The theory predicts no power law for these rules: use a > 0.")
    if (width := rehearsed_width(family, exponent)) <= DECISIVE:
        return Outlook(width, True, True, None)
    return Outlook(width if width < 1 else None, False, *improvement(family, exponent, cost))


def last_token_outlook(design: Design) -> Outlook:
    if advice := why_untestable(design.rhm):
        return Outlook(None, False, False, advice)
    first, last = claimed_sizes(design.rhm, online=design.online)
    width = last_token.expected_half_width([P for P in design.sizes if first <= P <= last])
    if width <= DECISIVE:
        return Outlook(width, True, True, None)
    for ratio in (4, 2, 1.4):
        sizes = np.exp(np.arange(math.log(first), math.log(last), math.log(ratio)))
        if last_token.expected_half_width(sizes) <= DECISIVE:
            advice = f"To decide, use sizes from P = {first:.3g} to {last:.3g}, each {ratio} times the last."
            return Outlook(width if width < 1 else None, False, True, advice)
    return Outlook(width if width < 1 else None, False, False, f"To decide, use L = {design.rhm.L + 1}.")


def outlook(designs: Sequence[Design], cost: Cost = work) -> list[Outlook]:
    """What the fit of each curve will be able to say, if the curves follow the theory.

    Classification curves that differ only in m, n_c and v are fitted jointly, so they share one outlook.
    """
    families: dict[object, list[Design]] = {}
    keys = [(d.task, d.rhm.s, d.rhm.L, d.rhm.law_label, TailShape(d.rhm).varies_a) for d in designs]
    for key, design in zip(keys, designs, strict=True):
        if design.task == "class":
            families.setdefault(key, []).append(design)
    found = {key: outlook_of_family(family, cost) for key, family in families.items()}
    return [found.get(key) or last_token_outlook(design) for key, design in zip(keys, designs, strict=True)]
