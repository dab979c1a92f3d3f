"""The curves among which the tail fit chooses, and what is assumed of them before any data are seen.

The assumptions are heuristics. docs/fitting.md says what each was measured on.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import tail
from zipf_rhm.theory.curves.tail import TAIL_END, TAIL_START
from zipf_rhm.theory.grammar.laws import RuleLaw
from zipf_rhm.theory.grammar.rhm import RHM

EARLIEST = 0.95 * TAIL_START  # sizes are often round numbers, so x = 10 may come out a little lower
STILL_GUESSING = 0.5  # of the error of guessing: above it, the commonest rules are not yet learnt
SCALE_WOBBLE = 0.06  # of ln c from one size to the next, in the mean of many networks
SCALE_SPREAD = 0.35  # of ln c: its RMS over CNN curves
TRANSITION = 0.3  # what the upper layers of a deep hierarchy still add to a CNN's ln(error) at x = 10
RELATIVE_ERROR = 0.05  # of the exponent: twice the RMS miss of joint fits to steep CNN curves
RANK_DRIFT = math.log(2)  # of ln c over the ranks: measured rule by rule, c varies by a factor of 2
SEVERAL_LAYERS_MISS = 1.8  # over m: joint fits of CNNs under two Zipf layers miss by 0.15 at m = 12


@dataclass(frozen=True)
class Form:
    """A curve that the points may follow, whatever its exponent and scale.

    A `pooled` one learns rule k near n x f_k = 1, and any other near x f_k = 1, as in the paper. A `network`
    departs from the theory as CNNs do: see `TailShape.transition` and `TailShape.is_endless`.
    """

    pooled: bool
    sharpness: float = 1
    network: bool = False
    odds: float = 1


# A criterion is fair only if the claim's own formulas pass it, so the fit weighs them beside a network.
# A few points can lie on a staircase by chance, and no network has shown sharp steps: hence its odds.
STAIRCASE, SOFTENED = Form(pooled=False, sharpness=30, odds=0.1), Form(pooled=False)
SMOOTH, NETWORK = Form(pooled=True), Form(pooled=True, network=True)
FORMS = (STAIRCASE, SOFTENED, SMOOTH, NETWORK)


def method_error(exponent: float, models: Iterable[RHM]) -> float:
    """What the fit misses by on CNN curves however many runs there are, as a 95% half-width.

    The thresholds span a factor m^(1+a), so a drift of c over the ranks moves a by RANK_DRIFT / ln m. That
    is what counts for flat laws and few rules. Under several rare layers, no form has the CNN's cut-off at
    rank m, so a small m passes for a steeper law.
    """
    rhm = max(models, key=lambda rhm: rhm.m)
    cut_off = SEVERAL_LAYERS_MISS / rhm.m * (len(rhm.rare_layers) > 1)
    return max(RELATIVE_ERROR * exponent, RANK_DRIFT * (1 - exponent) ** 2 / math.log(rhm.m), cut_off)


def curve_error(slopes: FloatArray) -> FloatArray:
    """How closely ln(error) can be followed where the curve has these slopes: least where it is steep.

    Slopes below 1/2 count as 1/2, so that a flat stretch is not taken for exact.
    """
    return SCALE_WOBBLE * np.maximum(np.abs(slopes), 0.5)


def run_scatter(rhm: RHM) -> float:
    """The expected relative scatter of one run: a grammar averages over n_c v pairs of class and symbol."""
    return 1 / math.sqrt(rhm.n_c * rhm.v)


@lru_cache(maxsize=1024)
def with_exponent(law: RuleLaw, exponent: float) -> RuleLaw:
    """The law with its a set so that a/(1+a) is `exponent`."""
    return replace(law, a=round(exponent / (1 - exponent), 9))  # type: ignore[call-arg]


@dataclass(frozen=True)
class TailShape:
    """The theory's tail for one model, with the exponent set free.

    Where the rare layer's law has the exponent a/(1+a), a is varied, and its given value is never
    read. Any other curve is stretched along ln x, which multiplies its exponent.
    """

    rhm: RHM

    @property
    def rare_law(self) -> RuleLaw:
        return self.rhm.law(self.rhm.rare_layer)

    @cached_property
    def varies_a(self) -> bool:
        if "a" in self.rare_law.numbers:
            with suppress(InputError):
                return all(
                    with_exponent(self.rare_law, alpha).alpha(self.rhm.m) == alpha for alpha in (0.5, 0.75)
                )
        return False

    @property
    def exists(self) -> bool:
        return self.varies_a or self.rhm.alpha is not None

    @cached_property
    def unit(self) -> float:
        return tail.size_unit(self.rhm)

    @property
    def exponents(self) -> FloatArray:
        """Every exponent that the fit weighs."""
        return np.arange(1, 99, dtype=np.float64) * (0.01 if self.varies_a else 0.02)

    @property
    def log_scales(self) -> FloatArray:
        """Every ln c that the fit weighs: from well below 1 to well above n, finer than the data resolve."""
        return np.arange(-2.5, 2.8 + min(self.expected_log_scale(SOFTENED), 7), 0.025, dtype=np.float64)

    def has_begun(self, x: FloatArray, errors: FloatArray) -> BoolArray:
        """Whether each point is past the hierarchy's transition, which a slow learner is not at x = 10."""
        return np.asarray((x >= EARLIEST) & (errors < STILL_GUESSING * (1 - 1 / self.rhm.n_c)))

    def in_tail(self, x: FloatArray, errors: FloatArray) -> BoolArray:
        return self.has_begun(x, errors) & (errors > TAIL_END)

    def law(self, exponent: float) -> RuleLaw | None:
        """The rare layer's law at this exponent, where a is varied."""
        return with_exponent(self.rare_law, exponent) if self.varies_a else None

    def position(self, log_x: FloatArray, exponent: ArrayLike) -> FloatArray:
        """Where on the unstretched curve a size falls, at c = 1. The start of the tail stays in place."""
        stretch = np.ones_like(exponent) if self.varies_a else np.divide(exponent, self.rhm.alpha or 1)
        return np.asarray(math.log(TAIL_START) + stretch * (log_x - math.log(TAIL_START)))

    def expected_log_scale(self, form: Form) -> float:
        return 0 if form.pooled else math.log(tail.choices(self.rhm))

    def transition(self, x: FloatArray, form: Form) -> FloatArray:
        """What the end of the hierarchy's transition adds to ln(error). At L = 2 it is over by x = 10."""
        return TRANSITION * (form.network and self.rhm.L > 2) * np.minimum(TAIL_START / x, 1)

    def is_endless(self, form: Form) -> bool:
        """Under a second rare layer a rule of a rare parent is learnt late, which hides the cut-off at m."""
        return form.network and len(self.rhm.rare_layers) > 1

    def log_errors_at(self, positions: FloatArray, exponent: float, form: Form) -> FloatArray:
        x, law = np.exp(positions.clip(-200, 200)), self.law(exponent)
        return np.log(tail.tail_error(self.rhm, x, form.sharpness, law=law, endless=self.is_endless(form)))

    def log_errors(self, x: FloatArray, exponent: float, log_scale: float, form: Form) -> FloatArray:
        positions = self.position(np.log(x), exponent) - log_scale
        return self.log_errors_at(positions, exponent, form) + self.transition(x, form)
