"""How a weight w(k) decays, and the rank that a threshold rule resolves at each size.

Results are written in the `variables`. None of them depends on m, except through H and delta.
"""

from functools import cached_property, lru_cache
from typing import Literal

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.asymptotics import sampling
from zipf_rhm.theory.curves.asymptotics.variables import H, kappa, u, x
from zipf_rhm.theory.symbolic import inversion, solving
from zipf_rhm.theory.symbolic.expansions import Expander, NoExpansion, Series, Term, with_enough_terms
from zipf_rhm.theory.symbolic.forms import by_part, logarithm, merged, shifted, shifts
from zipf_rhm.theory.symbolic.implicit import Root, TailIntegral, falling_integral, root
from zipf_rhm.theory.symbolic.nodes import Power, substitute
from zipf_rhm.theory.symbolic.regime import Regime
from zipf_rhm.theory.symbolic.scales import ONE, iterated_log
from zipf_rhm.theory.symbolic.symbols import k
from zipf_rhm.theory.symbolic.tail_integrals import tail_integral

SAMPLE_M = 1000
FIRST_RANKS = (1, 2, 3, 5, 10)
SCANNED_RANKS = (*range(1, 12), *(int(1.5**j) for j in range(7, 70)))
GENERIC = sp.Rational(37, 100)

# Neighbouring weights have a ratio that tends to 1, to a number between 0 and 1, or to 0.
Pace = Literal["slow", "geometric", "fast"]
Samples = tuple[tuple[sp.Symbol, sp.Expr], ...]


class Decay:
    """The weight w(k) under the rule that rank k is resolved once x > threshold(w(k)/H).

    `weight` is the last piece of the law, and `rarity` the threshold at probability 1/k. In both, awkward
    numbers have `stand_ins`, which `plain` takes out again. Symbols have sample values in `regime`; what a
    result assumes about them is listed by `conditions`. Those that other layers share are `known`.
    """

    def __init__(self, weight: sp.Expr, threshold: sp.Lambda, m: sp.Expr, known: Samples = ()) -> None:
        self.threshold, self.last = threshold, m
        given = [
            y.replace(Power, lambda *args: sp.Pow(*args, evaluate=False)) for y in (weight, threshold(1 / k))
        ]
        (self.whole, rarity), self.stand_ins = sampling.with_stand_ins(given)
        self.rarity = merged(rarity, sums=False)
        fixed = {H: 1 + GENERIC, **self.stand_ins, **dict.fromkeys(m.free_symbols, sp.Integer(SAMPLE_M))}
        fixed |= dict(known)
        self.m = m.xreplace(fixed)
        self.regime = self._chosen_regime(fixed, len(known))
        self.weight = sampling.last_piece(self.whole, self.regime.samples)
        self.envelope = sampling.without_ripple(self.weight, self.regime.samples)

    def _chosen_regime(self, fixed: dict[sp.Symbol, sp.Expr], used: int) -> Regime:
        """The first samples at which the law falls and has a finite sum, or else at which it falls."""
        symbols = list(sp.ordered((self.whole.free_symbols | self.rarity.free_symbols) - {k, *fixed}))
        ranks, falling = [rank for rank in FIRST_RANKS if rank <= self.m], []
        for samples in sampling.candidate_samples(symbols, used):
            regime = Regime(samples | fixed)
            if not symbols:
                return regime
            if sampling.falls(self.whole, regime, ranks) and sampling.falls(
                1 / self.rarity, regime, (2, 4, 9)
            ):
                envelope = sampling.without_ripple(
                    sampling.last_piece(self.whole, regime.samples), regime.samples
                )
                try:
                    if summed(envelope, Regime(regime.samples))[1] is not None:
                        return regime
                except NoExpansion:
                    pass
                falling.append(regime)
        if not falling:
            raise InputError(
                f"no values of {', '.join(map(str, symbols))} were found at which the weight "
                f"{self.plain(self.whole)} falls and the threshold rises with the rank: give numbers for "
                "them."
            )
        return falling[0]

    def plain(self, expression: sp.Expr) -> sp.Expr:
        return substitute(expression, self.stand_ins)

    @property
    def samples(self) -> dict[sp.Symbol, sp.Expr]:
        """The values of the user's symbols."""
        return {y: value for y, value in self.regime.samples.items() if y not in (H, *self.stand_ins)}

    def of_part(self, weight: sp.Expr) -> "Decay":
        """The same for a part of the weight."""
        return decay_of(self.plain(weight), self.threshold, self.last, tuple(self.samples.items()))

    def oriented(self, expression: sp.Expr) -> sp.Expr:
        """The same, with each constant factor such as 1 - r written so that it is positive."""

        def turned(factor: sp.Expr) -> list[sp.Expr]:
            base, power = factor.as_base_exp()
            is_constant = base.is_Add and base.free_symbols <= self.regime.samples.keys()
            if is_constant and power.is_Integer and self.regime.value(base) < 0:
                return [(-1) ** power, (-base) ** power]
            return [factor]

        terms = map(sp.Mul.make_args, sp.Add.make_args(expression))
        return sp.Add(*(sp.Mul(*(part for factor in term for part in turned(factor))) for term in terms))

    @cached_property
    def _summed(self) -> tuple[Term, Term | None] | NoExpansion:
        try:
            return summed(self.envelope, self.regime)
        except NoExpansion as reason:
            return reason

    @property
    def ripples(self) -> bool:
        return bool(self.envelope != self.weight)

    @property
    def is_expandable(self) -> bool:
        return not isinstance(self._summed, NoExpansion)

    @property
    def converges(self) -> bool:
        """Whether the law, continued without end, has a finite sum. At infinite m that is assumed."""
        return self.m is sp.oo if isinstance(self._summed, NoExpansion) else self._summed[1] is not None

    @property
    def is_unending(self) -> bool:
        """Whether the weight is known to go on falling towards 0 beyond rank m."""
        if not self.is_expandable:
            return self.converges
        return Expander(self.regime, 1).compare(self.leading_weight[0], ONE) < 0

    @property
    def leading_weight(self) -> Term:
        if isinstance(self._summed, NoExpansion):
            raise self._summed
        return self._summed[0]

    @property
    def tail_length(self) -> sp.Expr:
        """The leading term of (the integral of w from k on) / w(k): how many ranks hold the tail."""
        if isinstance(self._summed, NoExpansion) or self._summed[1] is None:
            raise NoExpansion("its sum is not known to converge")
        return Series((self._summed[1],)).written(k)[0]

    @cached_property
    def _pace(self) -> tuple[Pace, sp.Expr]:
        if not self.is_expandable or (monomial := self.leading_weight[0]) == ONE:
            return "slow", sp.S.Zero
        expander = Expander(self.regime, 3)
        base, power = expander.dominant(monomial)
        order = -1 if isinstance(base, int) else expander.compare(base, iterated_log(0), state=True)
        return (
            ("slow", sp.S.Zero) if order < 0 else ("fast", sp.oo) if order else ("geometric", merged(-power))
        )

    @property
    def pace(self) -> Pace:
        return self._pace[0]

    @property
    def rate(self) -> sp.Expr:
        """lambda, the limit of -d ln(w)/dk."""
        return self._pace[1]

    @cached_property
    def slope(self) -> sp.Expr:
        """d ln(w)/dk."""
        return self.oriented(logarithm(self.weight).diff(k))

    @cached_property
    def shift(self) -> sp.Expr | None:
        """q, if the weight is a power of k + q and the threshold a power of the probability."""
        if by_part(logarithm(self.rarity), k).keys() <= {1, sp.log(k)}:
            for q in shifts(self.weight, k):
                if by_part(logarithm(shifted(self.weight, k, q)), k).keys() <= {1, sp.log(k)}:
                    return q
        return None

    @cached_property
    def first(self) -> int:
        """The rank from which the law is its last piece, and falls between whole ranks too."""
        has_pieces = self.whole != self.weight

        def smooth(rank: int) -> bool:
            same = not has_pieces or self.regime.is_zero(
                sp.Add(
                    *(y.xreplace({k: sp.Float(rank, 50)}) for y in (self.whole, -self.weight)), evaluate=False
                )
            )
            return same and sampling.falls(self.weight, self.regime, (rank, rank + sp.Rational(1, 1000)))

        ranks = [rank for rank in (SCANNED_RANKS if has_pieces else SCANNED_RANKS[:3]) if rank < self.m]
        if not (rough := [rank for rank in ranks if not smooth(rank)]):
            return 1
        low, high = rough[-1], min(2 * rough[-1], self.m)
        while high - low > 1:
            low, high = (low, middle) if smooth(middle := (low + high) // 2) else (middle, high)
        return int(high)

    def solved(self, function: sp.Expr, value: sp.Expr, first: int, last: sp.Expr = sp.oo) -> sp.Expr:
        """The k >= first at which a growing function is `value`: in closed form, or else as a `Root`."""
        y = sp.Dummy("y", positive=True)
        # A far point turns away a closed form that cancels there.
        points = [first + GENERIC, first + 9 + GENERIC, *([sp.Integer(sampling.FAR)] * (self.pace == "slow"))]
        closed = solving.solution(function, k, y, self.regime, [point for point in points if point < last])
        if closed is None:
            return root(function, k, value, first, last)
        return closed.xreplace({y: value})

    @cached_property
    def cut(self) -> sp.Expr:
        """The probability whose threshold is x."""
        return merged(1 / self.solved(self.rarity, x, 1), sums=False)

    @cached_property
    def rank(self) -> sp.Expr:
        """kappa, the real rank of that probability."""
        last = sp.oo if self.converges else self.m
        return self.solved(merged(1 / self.weight, sums=False), 1 / (H * self.cut), self.first, last)

    def size(self, rank: sp.Expr) -> sp.Expr:
        """The threshold of a real rank: the inverse of `rank`."""
        return self.rarity.xreplace({k: H / self.weight.xreplace({k: rank})})

    @cached_property
    def integral(self) -> sp.Expr:
        """The integral of w from k on."""
        closed = tail_integral(self.weight, k)
        return falling_integral(self.weight, k, k, sp.oo) if closed is None else self.oriented(closed)

    def in_x(self, expression: sp.Expr) -> sp.Expr:
        """An expression in k, at kappa; for a power law, as powers of x."""
        if self.shift is None:
            return self.oriented(expression).xreplace({k: kappa})
        moved = shifted(expression, k, self.shift).xreplace(
            {k: sp.expand_mul(self.rank + self.shift, deep=False)}
        )
        return self.oriented(sp.Add(*(merged(term, sums=False) for term in sp.Add.make_args(moved))))

    @cached_property
    def trend(self) -> sp.Expr:
        """The integral of w / H from kappa on: the lost mass of the unending law, without its steps."""
        length = merged(self.integral / self.weight, sums=False)
        if length.atoms(sp.Function, TailIntegral) <= length.atoms(sp.log) and not self.integral.is_Add:
            return self.in_x(self.cut * length)
        return self.in_x(self.integral / H)

    @cached_property
    def inverse_trend(self) -> sp.Expr:
        """The x at which `trend` has fallen to u."""
        rank = self.solved(merged(1 / self.integral, sums=False), 1 / (H * u), self.first)
        if rank.has(Root):
            return self.size(rank)
        probability = merged(
            shifted(self.weight, k, self.shift or 0).xreplace({k: rank + (self.shift or 0)}) / H, sums=False
        )
        return self.oriented(merged(self.rarity.xreplace({k: 1 / probability}), sums=False))

    @cached_property
    def drain(self) -> sp.Expr:
        """-d(trend)/d ln(x)."""
        steepness = merged(k * self.rarity.diff(k) / self.rarity).xreplace({k: 1 / self.cut})
        return self.in_x(merged(self.cut / (steepness * -self.slope), sums=False))

    def cut_series(self, expander: Expander) -> Series:
        """The series in x of 1 / cut."""
        if self.cut.has(Root, sp.LambertW):
            return inversion.inverse(expander, self.rarity, k, expander.of(x, x), 2)
        return expander.of(1 / self.cut, x)

    def rank_series(self, count: int) -> Series:
        """The first terms of kappa as x grows."""

        def compute(expander: Expander) -> Series:
            target = expander.scaled(self.cut_series(expander), 1 / H)
            return inversion.inverse(expander, 1 / self.envelope, k, target, count)

        return with_enough_terms(self.regime, compute, state=False)

    @cached_property
    def leading_mass(self) -> Term:
        """The leading term of `trend`: the probability at the cut, times the length of the tail there."""
        length, rank = self.tail_length, self.rank_series(1)

        def compute(expander: Expander) -> Term:
            probability = expander.power(self.cut_series(expander), sp.S.NegativeOne)
            return expander.lead(expander.multiply(probability, expander.of(length, k, rank)))

        with_enough_terms(self.regime, self.cut_series)  # states what the threshold must satisfy
        return with_enough_terms(self.regime, compute, state=False)

    def conditions(self) -> tuple[sp.Basic, ...]:
        """What the results that were asked for so far assume about the symbols."""
        _ = self.pace
        return self.regime.conditions(self.stand_ins)


def summed(weight: sp.Expr, regime: Regime) -> tuple[Term, Term | None]:
    """The leading term of a weight, and that of its tail's length if its sum converges."""

    def compute(expander: Expander) -> tuple[Term, Term | None]:
        monomial, coefficient = expander.lead(expander.of(weight, k))
        if regime.sign(coefficient) < 0:
            raise NoExpansion("it turns negative")
        return (monomial, coefficient), inversion.tail_length(expander, monomial)

    return with_enough_terms(regime, compute)


@lru_cache(maxsize=64)
def decay_of(weight: sp.Expr, threshold: sp.Lambda, m: sp.Expr, known: Samples = ()) -> Decay:
    return Decay(weight, threshold, m, known)
