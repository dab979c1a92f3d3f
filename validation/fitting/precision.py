"""How wide the tail fit's interval will be for a sweep, and the cheapest change that would narrow it.

Widths come from the theory's own curves, so they are expectations and no promises. The many possible changes
are compared by a linearised fit.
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
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting import last_token, tail_shape
from zipf_rhm.validation.fitting.analysis import attempt
from zipf_rhm.validation.fitting.evidence import FEWEST_POINTS, Evidence
from zipf_rhm.validation.fitting.scatter import NORMAL_QUANTILE
from zipf_rhm.validation.fitting.tail_fit import weigh
from zipf_rhm.validation.fitting.tail_shape import TailShape, transition
from zipf_rhm.validation.measured import MeasuredCurve

DECISIVE = 0.07  # an interval must fit within 0.1 of the theory, and its centre is about 0.03 off
NARROWING = 0.7  # a change that reduces the noise by less is not worth advising
NARROW_ENOUGH = "More runs would hardly narrow the interval: most of it is the fit's own error."
# The changes that are tried. Sizes are in x, and rules are a multiple of the largest m.
MORE_SIZES = (10, 30, 100, 300, 1000, 3000, 10_000)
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
    """For each ln c, (tail points, 4): how ln(error) moves with the exponent, softness, excess and ln c."""
    shape, scales = TailShape(rhm), np.array(LOG_SCALES)[:, None]
    x, exponent = (
        np.array(sizes, float) / shape.unit,
        min(max(exponent, 2 * STEP), shape.exponents[-1] - STEP),
    )

    def log_errors(exponent: float = exponent, softness: float = 1, shift: float = 0) -> FloatArray:
        positions = shape.position(np.log(x), exponent) - scales - shift
        return shape.log_errors_at(positions.ravel(), exponent, softness, shape.endings[-1]).reshape(
            positions.shape
        )

    centre = log_errors()
    by_exponent = (log_errors(exponent + STEP) - log_errors(exponent - STEP)) / (2 * STEP)
    by_softness, by_scale = (
        (moved - centre) / STEP for moved in (log_errors(softness=1 + STEP), log_errors(shift=STEP))
    )
    slopes = np.stack(np.broadcast_arrays(by_exponent, by_softness, transition(x), by_scale), axis=-1)
    counted = shape.in_tail(x, np.exp(centre))
    return {scale: slopes[i, counted[i]] for i, scale in enumerate(LOG_SCALES)}


def spread(family: Sequence[Design], exponent: float, log_scale: float) -> float:
    """The standard error of the joint exponent; infinite with too few sizes."""
    spreads = [np.inf, tail_shape.SOFTNESS_SPREAD, TailShape(family[0].rhm).excess[1]]
    information, most = np.diag(np.power(spreads, -2.0)), 0
    for design in family:
        if len(slopes := sensitivities(design.rhm, design.sizes, exponent)[log_scale]) > 1:
            variance = (
                tail_shape.run_scatter(design.rhm) ** 2 / design.seeds
                + tail_shape.curve_error(slopes[:, 3]) ** 2
            )
            own = slopes.T / variance @ slopes
            # Each curve has its own scale, which takes its share of what the points say.
            information += own[:3, :3] - np.outer(own[3, :3], own[3, :3]) / (
                own[3, 3] + tail_shape.SCALE_SPREAD**-2
            )
            most = max(most, len(slopes))
    return (
        math.sqrt(np.linalg.inv(information + 1e-9 * np.eye(3))[0, 0]) if most >= FEWEST_POINTS else math.inf
    )


def noise_width(family: Sequence[Design], exponent: float) -> float:
    """The part of the 95% half-width that more runs can reduce, if the curves have this exponent."""
    return NORMAL_QUANTILE * statistics.median(spread(family, exponent, c) for c in LOG_SCALES)


def rehearsed_width(family: Sequence[Design], exponent: float) -> float | None:
    """The fit's own half-width on the theory's curves. Unlike `spread`, it sees side minima."""
    evidence = []
    for design in family:
        shape, sizes = TailShape(design.rhm), np.array(design.sizes, float)
        x = sizes / shape.unit
        logs = shape.log_errors(x, exponent=exponent, log_scale=LOG_SCALES[1], endless=shape.endings[-1])
        errors = np.tile(np.exp(logs + shape.excess[0] * transition(x)), (min(design.seeds, 100), 1))
        with suppress(InputError):
            evidence.append(Evidence(MeasuredCurve(sizes, errors, np.zeros(len(x), int), rhm=design.rhm)))
    found = attempt(lambda: weigh(evidence).exponent) if evidence else None
    return found.half_width if found else None


def with_more_rules(design: Design, factor: float) -> Design:
    """The same x at a larger m. n_c and v grow in proportion, so that the rules still fit."""
    rhm = design.rhm
    larger = rhm.replace(**{name: math.ceil(getattr(rhm, name) * factor) for name in ("m", "v", "n_c")})
    growth = TailShape(larger).unit / TailShape(rhm).unit
    return Design(larger, tuple(round(P * growth) for P in design.sizes), design.seeds)


def with_sizes(design: Design, wanted: Iterable[int]) -> tuple[Design, set[int]]:
    """The design with each wanted x that it does not come near, and those x."""
    unit = TailShape(design.rhm).unit
    new = {
        x for x in wanted if all(abs(math.log(P / unit / x)) > 0.3 or P / unit < 9.5 for P in design.sizes)
    }
    return replace(design, sizes=tuple(sorted({*design.sizes, *(round(x * unit) for x in new)}))), new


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
    for added, reach in product(larger, range(len(MORE_SIZES) + 1)):
        designs, new = zip(
            *(with_sizes(d, MORE_SIZES[:reach]) for d in [*family, *filter(None, [added])]), strict=True
        )
        words = []
        if added:
            rhm = added.rhm
            others = "".join(
                f", {name} = {size}" for name, size in (("v", rhm.v), ("n_c", rhm.n_c)) if size != rhm.m
            )
            words.append(f"add a curve at m = {rhm.m}{others}")
        if xs := sorted(set().union(*new)):
            largest = max(design.sizes[-1] for design in designs)
            words.append(f"add the sizes x = {', '.join(map(str, xs))} (up to P = {largest:.3g})")
        for seeds in counts:
            after = [replace(design, seeds=max(design.seeds, seeds)) for design in designs]
            yield Change(after, words + [f"use {seeds} seeds"] * (seeds > fewest), added is None)


def improvement(
    family: Sequence[Design], exponent: float, cost: Cost = work, *, needs_rules: bool = False
) -> tuple[bool, str]:
    """Whether the present m can decide, and in words the cheapest change that would.

    With `needs_rules`, the present m are known not to suffice.
    """
    if (floor := tail_shape.method_error(exponent)) >= DECISIVE:
        return (
            False,
            "Under so flat a law no m would decide, since the fit's own error is too large: use a >= 1.",
        )
    enough = math.sqrt(DECISIVE**2 - floor**2)
    # Where the linearised width is already small enough, it has missed something: so ask for a clear gain.
    goal = enough if needs_rules else min(enough, NARROWING * noise_width(family, exponent))
    allowed = (change for change in changes(family) if change.words and not (needs_rules and change.keeps_m))
    ranked = sorted(allowed, key=lambda change: (sum(map(cost, change.designs)), len(change.words)))
    testable = any(
        noise_width(change.designs, exponent) <= enough for change in ranked[::-1] if change.keeps_m
    )
    for change in ranked:
        if noise_width(change.designs, exponent) <= goal:
            return testable, f"To decide, {' and '.join(change.words)}."
    if testable:
        return True, NARROW_ENOUGH
    largest = max(design.rhm.m for design in family) * MORE_RULES[-1]
    return False, f"No sweep up to m = {largest:.0f} would decide: use a steeper law."


def outlook_of_family(family: Sequence[Design], cost: Cost) -> Outlook:
    if (exponent := family[0].rhm.alpha) is None:
        return Outlook(None, False, False, "The theory predicts no power law for these rules: use a > 0.")
    if (width := rehearsed_width(family, exponent)) and width <= DECISIVE:
        return Outlook(width, True, True, None)
    return Outlook(width, False, *improvement(family, exponent, cost))


def last_token_outlook(design: Design) -> Outlook:
    if advice := last_token.why_untestable(design.rhm):
        return Outlook(None, False, False, advice)
    first, last = last_token.claimed_sizes(design.rhm, online=design.online)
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
