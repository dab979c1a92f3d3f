"""The learning curve of Section 3.1 and Appendix B, for parameters that are numbers or symbols."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING, Any

import sympy as sp
from mpmath import mp
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_integer, is_list
from zipf_rhm.theory.curves import inverse, predictors, series, stopgap, targets
from zipf_rhm.theory.curves.model import SymbolicRHM, size
from zipf_rhm.theory.curves.ranks import Ranks
from zipf_rhm.theory.curves.refined import refined_amplitude
from zipf_rhm.theory.curves.stopgap import filled_in
from zipf_rhm.theory.curves.window import Window, window
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import (
    as_mpf,
    compare,
    exact_number,
    require_fraction,
    require_numbers,
    shortened,
)
from zipf_rhm.theory.symbolic.nodes import AnyFails, Clip, substitute

if TYPE_CHECKING:
    from zipf_rhm.theory.derivation.steps import Derivation

MAX_ORDER = 20
MAX_PRECISION = 10_000


def positive(name: str, value: Any) -> sp.Expr:
    if is_list(value) and getattr(value, "shape", None) != ():
        raise InputError(
            f"{name} is a list, but this method takes one value: use predict() or theory.evaluate()."
        )
    number = exact_number(name, value)
    if number.is_positive is False:
        raise InputError(f"{name} = {value} is not allowed: give a positive value.")
    return number


def target_error(value: Any) -> sp.Expr:
    target = exact_number("target", value)
    if target.is_number and not 0 <= target < 1:
        raise InputError(f"target = {value} is not allowed: give an error of at least 0 and below 1.")
    return target


def at_most(name: str, value: Any, minimum: int, maximum: int) -> int:
    if (number := as_integer(name, value, minimum)) > maximum:
        raise InputError(f"{name} = {value} is above the limit of {maximum}: ask for less.")
    return number


class LearningCurve(SymbolicRHM):
    """The theory of a model with the fields of an `RHM`. Those that are left out are symbols.

    A law may have symbols too, or be `RuleLaw(expression, k)`. `threshold` is the function that gives
    P_k / P0 from f_k, by default 1 / f. m may be huge or infinite; if that makes P0 = n_c m^(L-1) infinite,
    sizes are counted in units of P0.

    Methods return SymPy expressions, in the symbol `LearningCurve.P` if no size is given. A rational value
    comes as a fraction unless that would be very long, and otherwise as an exact, unevaluated sum.
    """

    P = symbols.P

    def threshold(self, k: Any = symbols.k, layer: Any = None) -> sp.Expr:
        """P_k = P0 / f_k, above which the k-th most probable rule is resolved (Sec. 3.1).

        Here and below, `layer` is needed only where several are not uniform.
        """
        rank = size("k", k, 1)
        if (rank - self.m).is_positive:
            raise InputError(f"k = {k} is above m = {self.m}: give a rank from 1 to {self.m}.")
        return shortened(self.rare(layer).threshold(rank))

    def resolved(self, P: Any = P, layer: Any = None) -> sp.Expr:
        """K, the number of ranks with P_k < P. At P = P_k, rank k is not yet resolved."""
        return self.rare(layer).resolved(positive("P", P))

    def lost_mass(self, P: Any = P, layer: Any = None) -> sp.Expr:
        """u, the total probability of the unresolved rules: 1 - g of Eq. 8."""
        return shortened(self.rare(layer).lost_mass(positive("P", P)))

    def error(self, P: Any = P, curve: str = "staircase") -> sp.Expr:
        """The test error by one of `theory.CURVES`, exactly."""
        return shortened(predictors.expression(self, positive("P", P), curve))

    def fraction(self, P: Any, curve: str = "staircase") -> Fraction:
        """The error as a fraction. One that is irrational or astronomically long is refused at once."""
        value = require_fraction(self.error(P, curve))
        return Fraction(value.p, value.q)

    def precise(self, P: Any, curve: str = "staircase", digits: int = 30) -> Any:
        """The error as an mpmath number with this many correct digits."""
        error = predictors.expression(self, positive("P", P), curve)
        require_numbers(error)
        with mp.workdps(at_most("digits", digits, 1, MAX_PRECISION) + 2):
            return as_mpf(error)

    def predict(self, sizes: ArrayLike, curve: str = "staircase") -> FloatArray:
        """The error at many sizes, in floats that keep their relative accuracy in the far tail."""
        return predictors.predict(self, sizes, curve)

    def rules_needed(self, target: Any, layer: Any = None) -> sp.Integer:
        """The fewest resolved rules that bring the staircase to `target` or below."""
        rare, target = self.rare(layer), target_error(target)
        if len(self.layers) > 1:
            return rare.resolved(targets.last_threshold(self, target) * targets.JUST_ABOVE)
        if (count := targets.rules_needed(self, rare, target)) is None:
            raise targets.out_of_reach(target)
        return count

    def sample_size(self, target: Any, curve: str = "staircase") -> sp.Expr:
        """The smallest whole P with an error of at most `target`; for other curves, the crossing as a float.

        In units of P0 there are no whole sizes, and the result is the threshold that P must exceed.
        """
        if curve != "staircase":
            return targets.crossing(self.error(curve=curve), target_error(target))
        threshold = targets.last_threshold(self, target_error(target))
        return threshold if self.in_units_of_scale else targets.whole_number_above(threshold)

    def trend_sample_size(self, target: Any) -> sp.Expr:
        """The P at which the staircase's trend reaches `target`, in closed form."""
        return inverse.trend_size(self, target_error(target))

    @property
    def exponent(self) -> sp.Expr:
        """alpha = a/(1+a)."""
        return filled_in(series.power_law()[1], self, self.P)

    @property
    def amplitude(self) -> sp.Expr:
        """c in u ~ c x^-alpha, x = P/P0. Eq. 7 sets it to 1."""
        return filled_in(series.power_law()[0], self, self.P)

    def lost_mass_series(self, corrections: int = 1, P: Any = P) -> sp.Expr:
        """The power law, the finite-m term and `corrections` more terms, the sawtooth first."""
        terms = series.lost_mass_terms(at_most("corrections", corrections, 0, MAX_ORDER))
        return filled_in(sp.Add(*terms), self, positive("P", P))

    def asymptotic(self, order: int = 2, P: Any = P) -> sp.Expr:
        """The staircase for P_1 << P <= P_m, by its terms x^-(i alpha + j/(1+a)) with i + j <= order.

        Order 1 is the power law with its finite-m term. Order 2 adds the sawtooth and the first cross term.
        """
        order, P = at_most("order", order, 1, MAX_ORDER), positive("P", P)
        masses = tuple(filled_in(term, self, P) for term in series.lost_mass_terms(order - 1))
        orders = (series.error_terms(masses, self.choices(), total) for total in range(1, order + 1))
        value = sp.Add(*(term for terms in orders for term in terms))
        if value.is_number:
            self._require_falling(P, "the series", "use error(), which is exact at every size")
            if not 0 <= value.evalf() <= 1:
                raise InputError(
                    f"the series of order {order} leaves 0 to 1 at P = {P}, too near the first or the last "
                    "step: use error(), which is exact at every size."
                )
        return value

    def _require_falling(self, P: sp.Expr, what: str, remedy: str) -> None:
        """Refuse a size before the first step of a layer, or after its last."""
        first = max((layer.threshold(1) for layer in self.layers), key=sp.N)
        ends = [
            layer.threshold(layer.ranks.support) for layer in self.layers if layer.ranks.support is not sp.oo
        ]
        last = min(ends, key=sp.N, default=sp.oo)
        if compare(P, first) < 0 or (ends and compare(P, last) > 0):
            raise InputError(
                f"{what} holds from P = {first.evalf(6)} to {last.evalf(6)}, and at {P} the staircase "
                f"is flat: {remedy}."
            )

    def lost_mass_bounds(self, P: Any = P, kind: str = "envelope") -> tuple[sp.Expr, sp.Expr]:
        """A lower and an upper bound that hold at every P.

        The `envelope` passes through the staircase's corners. The elementary `power` bounds need a > 0.
        """
        require_choice("kind", kind, ("envelope", "power"))
        P = positive("P", P)
        if kind == "power":
            lower, upper = (Clip(filled_in(bound, self, P), 0, 1) for bound in series.lost_mass_bounds())
        elif isinstance(ranks := self.rare().ranks, Ranks):
            kappa = stopgap.rank(self, P)
            lower, upper = (ranks.tail(Clip(K, 0, self.m)) for K in (kappa, kappa - 1))
        else:
            lower = upper = self.lost_mass(P)
        return lower, upper

    def bounds(self, P: Any = P, kind: str = "envelope") -> tuple[sp.Expr, sp.Expr]:
        """The bounds on the staircase that follow from `lost_mass_bounds`."""
        lower, upper = (shortened(AnyFails(u, self.choices())) for u in self.lost_mass_bounds(P, kind))
        return lower, upper

    def local_exponent(self, P: Any = P) -> sp.Expr:
        """-d ln(error) / d ln(P) of the staircase's trend, for P_1 <= P <= P_m."""
        P = positive("P", P)
        slope = filled_in(series.local_exponent(), self, P)
        if slope.is_number:
            self._require_falling(P, "the local exponent", "give a size in that range")
        return slope

    def window(self, tolerance: Any = 0.1) -> Window:
        """The sizes at which the power law holds to this relative tolerance in its slope, if any."""
        return window(stopgap.Model(self), exact_number("tolerance", tolerance))

    def window_ends(self, tolerance: Any = symbols.d) -> tuple[sp.Expr, sp.Expr]:
        """The window in closed form, its lower end to first order. The ends may be reversed."""
        share = {symbols.d: positive("tolerance", tolerance)}
        low, high = (
            self.scale * substitute(filled_in(end, self, self.P), share) for end in series.window_ends()
        )
        return self.threshold(1) if self.choices() == 1 else low, sp.oo if self.m is sp.oo else high

    def tail_amplitude(self, curve: str = "staircase") -> sp.Expr:
        """A in error ~ A x^-alpha, for 1 << x << P_m/P0."""
        amplitudes = series.tail_amplitudes()
        require_choice("curve", curve, [*amplitudes, "refined"])
        if curve == "refined":
            return refined_amplitude(self)
        amplitude, guesses = amplitudes[curve]
        return (self.chance if guesses else 1) * filled_in(amplitude, self, self.P)

    def memorisation_tail(self, P: Any = P) -> sp.Expr:
        """The leading term of the lookup table's error at large m: the same power, times log(P)^(n-1)."""
        per_sentence = positive("P", P) / (self.n_c * self.m**self.uniform_choices)
        return self.chance * filled_in(series.memorisation_tail(), self, per_sentence * self.scale)

    def derive(self, order: int = 2) -> Derivation:
        """The argument from the grammar to the exponent, with the series to this order."""
        from zipf_rhm.theory.derivation.argument import derive

        return derive(stopgap.Model(self), at_most("order", order, 1, MAX_ORDER))
