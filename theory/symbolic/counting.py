"""How many terms of a rising sequence lie below a value. Ties are decided exactly."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import RangeNode, as_float, as_mpf, compare, exact_number
from zipf_rhm.theory.symbolic.floats import Arrays
from zipf_rhm.theory.symbolic.nodes import power
from zipf_rhm.theory.symbolic.sequences import (
    LAST_FLOAT_RANK,
    RANK,
    PowerForm,
    body,
    log_floats,
    mp_function,
    power_form,
    sequence,
)
from zipf_rhm.theory.symbolic.sums import term_at
from zipf_rhm.theory.symbolic.tail_share import NO_NORMALISATION

NEGLIGIBLE_STEP = 1e11  # this many ranks from both ends, a misplaced tie moves the tail by about 1e-11
MAX_SEARCHED_RANK = 10**400


def last_true(holds: Callable[[int], bool], high: int) -> int:
    """The largest k from 1 to `high` at which a condition holds that fails from some k on, or else 0."""
    low, failing = 0, high + 1
    while failing - low > 1:
        # Doubling the digits, and then halving them, finds a small answer quickly in a huge range.
        digits = min(2 * low.bit_length(), (low.bit_length() + failing.bit_length()) // 2)
        middle = (low + failing) // 2 if failing < 4 * (low + 1) else 1 << digits
        low, failing = (middle, failing) if holds(middle) else (low, middle)
    return low


def first_ranks(rising: Callable[[FloatArray], FloatArray], value: float, last: float) -> FloatArray:
    """The ranks 1, 2, 4, ..., up to the first at which rising(k) reaches `value`, or else to `last`."""
    for doublings in (16, 128, 1000):
        ranks = np.unique(np.minimum(2.0 ** np.arange(doublings + 1), last))
        if (reached := rising(ranks) >= value).any():
            return ranks[: reached.argmax() + 1]
        if ranks[-1] == last:
            break
    return ranks


def counts_below(rising: Callable[[FloatArray], FloatArray], values: FloatArray, last: float) -> FloatArray:
    """`last_true` of rising(k) < value, for many values at once."""
    ranks = first_ranks(rising, values.max(), last)
    passed = np.searchsorted(rising(ranks), values)
    low, failing = np.append(0, ranks)[passed], np.append(ranks, ranks[-1])[passed]
    while (undecided := np.flatnonzero(failing - low > np.maximum(1, 3e-16 * low))).size:
        middle = np.floor((low[undecided] + failing[undecided]) / 2)
        distinct, copies = np.unique(middle, return_inverse=True)
        below = rising(distinct)[copies] < values[undecided]
        low[undecided[below]], failing[undecided[~below]] = middle[below], middle[~below]
    return low


class RanksBelow(RangeNode):
    """RanksBelow(x, thresholds, m) counts the ranks k <= m whose threshold is below x."""

    is_integer = True
    is_nonnegative = True
    has_steps = True

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        x, thresholds, m = arguments
        form = power_form(body(thresholds))
        if form and (form.factor.is_negative or form.factor.has(sp.zoo)):  # zeta, continued past its pole
            raise InputError(NO_NORMALISATION)
        if form and form.exponent is sp.oo:
            return cls(x, sequence(form.factor), 1)
        if x == 0:
            return sp.S.Zero
        if not all(argument.is_number for argument in (x, m)) or thresholds.free_symbols:
            return None
        x = exact_number("P", x)
        if form and form.exponent == 0:
            return m if compare(form.factor, x) < 0 else sp.S.Zero
        return solved(x, thresholds, form, m) if form else searched(x, thresholds, m)

    def definition(self) -> sp.Expr:
        x, thresholds, m = self.arguments
        if not (form := power_form(body(thresholds))) or form.exponent == 0:
            return sp.Sum(sp.Heaviside(x - term_at(thresholds, symbols.k), 0), (symbols.k, 1, m))
        below = sp.ceiling(power(x / form.factor, 1 / form.exponent) - form.shift, evaluate=False) - 1
        below = below if form.shift == 0 else sp.Max(0, below, evaluate=False)
        return below if m is sp.oo else sp.Min(m, below, evaluate=False)

    def floats(self, arrays: Arrays) -> Any:
        x, thresholds, m = self.arguments
        if sp.Tuple(thresholds, m).has(arrays.variable):
            return arrays.pointwise(self)
        term, last = body(thresholds), as_float(m)
        if (form := power_form(term)) and form.exponent != 0 and 1e-300 < as_float(form.factor) < 1e300:
            factor, shift, sigma = map(as_float, form)
            kappa = np.minimum((arrays(x) / factor) ** (1 / sigma), LAST_FLOAT_RANK)
            rounding = 5e-16 * kappa * (2 + 3 / sigma + np.log1p(kappa))
            fewest, most = (np.clip(np.ceil(kappa - shift + r) - 1, 0, last) for r in (-rounding, rounding))
        else:
            logs = np.log(arrays(x))
            rounding = 4e-15 * (10 + np.abs(logs).clip(0, 800))
            fewest, most = counts_below(
                lambda k: log_floats(term, k), np.append(logs - rounding, logs + rounding), last
            ).reshape(2, -1)
        doubtful = np.flatnonzero((fewest != most) & (np.minimum(fewest, last - most) < NEGLIGIBLE_STEP))
        fewest[doubtful] = arrays.decided(self, doubtful)
        return fewest

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S.Zero  # between the steps

    def _sympystr(self, printer: Any) -> str:
        x, thresholds, m = self.arguments
        parts = (x, body(thresholds).xreplace({RANK: symbols.k}), m)
        return f"RanksBelow({', '.join(map(printer._print, parts))})"


def excess(x: sp.Expr, thresholds: sp.Lambda, k: int) -> int:
    """The sign of x less the k-th threshold. In the quotient, the long sums that they share cancel."""
    threshold = term_at(thresholds, sp.Integer(k))
    return 0 if x == threshold else compare(x / threshold, sp.S.One)


def solved(x: sp.Expr, thresholds: sp.Lambda, form: PowerForm, m: sp.Expr) -> sp.Expr:
    def shifted_rank() -> Any:
        return (as_mpf(x) / as_mpf(form.factor)) ** (1 / as_mpf(form.exponent))

    spare = 100 + int(1 / as_float(form.exponent)).bit_length()
    with mp.workprec(spare):
        if (rough := shifted_rank()) > 2 * as_mpf(m + form.shift):
            return m
    with mp.workprec(spare + 64 * (max(mp.mag(rough), 0) // 64 + 1)):
        nearest = int(mp.nint(kappa := shifted_rank() - as_mpf(form.shift)))
        gap = kappa - nearest
    if nearest > 0 and abs(gap) < 1e-20:
        gap = excess(x, thresholds, nearest)
    return min(m, sp.Integer(max(0, nearest if gap > 0 else nearest - 1)))


def searched(x: sp.Expr, thresholds: sp.Lambda, m: sp.Expr) -> sp.Expr:
    def is_below(k: int) -> bool:
        with mp.workprec(128 + 64 * (k.bit_length() // 32)):
            ratio = mp_function(body(thresholds))(mp.mpf(k)) / as_mpf(x)
            if abs(ratio - 1) > mp.ldexp(mp.eps, 32 + k.bit_length()):
                return bool(ratio < 1)
        return excess(x, thresholds, k) > 0

    if (count := last_true(is_below, int(min(m, MAX_SEARCHED_RANK)))) == MAX_SEARCHED_RANK:
        raise InputError("more than 1e400 rules are resolved at this size: give a smaller P.")
    return sp.Integer(count)
