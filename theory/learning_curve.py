"""The learning curve of Section 3.1 and Appendix B, for parameters that are numbers or symbols."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import sympy as sp
from mpmath import mp
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_integer, is_list
from zipf_rhm.theory.curves import inverse, predictors, series, targets
from zipf_rhm.theory.curves.layers import RareLayer, any_fails
from zipf_rhm.theory.curves.model import SymbolicRHM, size
from zipf_rhm.theory.curves.refined import refined_amplitude
from zipf_rhm.theory.curves.window import Window, window, window_ends
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import (
    as_mpf,
    compare,
    exact_number,
    require_fraction,
    require_numbers,
    shortened,
)
from zipf_rhm.theory.symbolic.nodes import substitute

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


def require_falling(layers: Sequence[RareLayer], P: sp.Expr, what: str, remedy: str) -> None:
    """Refuse a size before the first step of a layer, or after its last."""
    first = max((layer.threshold(1) for layer in layers), key=sp.N)
    ends = [layer.threshold(layer.ranks.support) for layer in layers if layer.ranks.support is not sp.oo]
    last = min(ends, key=sp.N, default=sp.oo)
    if compare(P, first) < 0 or (ends and compare(P, last) > 0):
        raise InputError(
            f"{what} holds from P = {first.evalf(6)} to {last.evalf(6)}, and at {P} the staircase "
            f"is flat: {remedy}."
        )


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
        """The P at which the staircase's trend reaches `target`, in closed form where there is one."""
        return inverse.trend_size(self, target_error(target))

    @property
    def exponent(self) -> sp.Expr:
        """alpha in error ~ P^-alpha, up to factors slower than any power. For Zipf's law it is a/(1+a)."""
        return series.exponent(self)

    @property
    def amplitude(self) -> sp.Expr:
        """c in u ~ c x^-alpha, x = P/P0, for the layer that falls the slowest. Eq. 7 sets it to 1."""
        return sp.Add(*(c for c, _, _ in series.amplitudes(self)))

    @property
    def assumptions(self) -> tuple[sp.Basic, ...]:
        """The conditions on the symbols under which the amplitude, the series and the bounds hold."""
        return series.assumptions(self)

    def leading_term(self, P: Any = P) -> sp.Expr:
        """The error at large P and infinite m, as a mean over its steps: n c x^-alpha and any logarithm."""
        return series.leading_term(self, positive("P", P))

    def lost_mass_series(self, corrections: int = 1, P: Any = P, layer: Any = None) -> sp.Expr:
        """The leading term, the finite-m term and `corrections` more terms, the sawtooth first."""
        corrections = at_most("corrections", corrections, 0, MAX_ORDER)
        rare, P = self.rare(layer), positive("P", P)
        value = series.lost_mass_series(self, rare, corrections, P)
        if value.is_number:
            require_falling([rare], P, "the series", "use lost_mass(), which is exact at every size")
        return value

    def asymptotic(self, order: int = 2, P: Any = P) -> sp.Expr:
        """The staircase for P_1 << P <= P_m, as a series in the terms of `lost_mass_series`.

        For Zipf's law it keeps the terms x^-(i alpha + j/(1+a)) with i + j <= order. Order 1 is the power law
        with its finite-m term, and order 2 adds the sawtooth and the first cross term.
        """
        order, P = at_most("order", order, 1, MAX_ORDER), positive("P", P)
        value = series.error_series(self, order, P)
        if value.is_number:
            require_falling(self.layers, P, "the series", "use error(), which is exact at every size")
            # SymPy would evaluate the normalisation anew in every term.
            if not 0 <= substitute(value, {H: H.evalf(30) for H in value.atoms(sp.zeta)}).evalf() <= 1:
                raise InputError(
                    f"the series of order {order} leaves 0 to 1 at P = {P}, too near the first or the last "
                    "step: use error(), which is exact at every size."
                )
        return value

    def lost_mass_bounds(
        self, P: Any = P, kind: str = "envelope", layer: Any = None
    ) -> tuple[sp.Expr, sp.Expr]:
        """A lower and an upper bound that hold at every P.

        The `envelope` passes through the staircase's corners. The `power` bounds have an integral in place of
        the sum, and need a law whose sum converges.
        """
        return series.lost_mass_bounds(self, self.rare(layer), positive("P", P), kind)

    def bounds(self, P: Any = P, kind: str = "envelope") -> tuple[sp.Expr, sp.Expr]:
        """The bounds on the staircase that follow from `lost_mass_bounds`."""
        masses = zip(*(self.lost_mass_bounds(P, kind, rare.index) for rare in self.layers), strict=True)
        choices = [rare.choices for rare in self.layers]
        lower, upper = (shortened(any_fails(list(zip(u, choices, strict=True)))) for u in masses)
        return lower, upper

    def local_exponent(self, P: Any = P) -> sp.Expr:
        """-d ln(error) / d ln(P) of the staircase's trend, for P_1 <= P <= P_m."""
        P = positive("P", P)
        slope = series.local_exponent(self, P)
        if slope.is_number:
            require_falling(self.layers, P, "the local exponent", "give a size in that range")
        return slope

    def window(self, tolerance: Any = 0.1) -> Window:
        """The sizes at which the slope is the exponent to this relative tolerance, if any."""
        return window(self, exact_number("tolerance", tolerance))

    def window_ends(self, tolerance: Any = symbols.d) -> tuple[sp.Expr, sp.Expr]:
        """Where saturation ends, to first order, and where finite m sets in. The ends may be reversed."""
        return window_ends(self, positive("tolerance", tolerance))

    def tail_amplitude(self, curve: str = "staircase") -> sp.Expr:
        """A in error ~ A x^-alpha, for 1 << x << P_m/P0."""
        require_choice("curve", curve, ("staircase", "asymptotic", "softened", "smooth", "refined"))
        return refined_amplitude(self) if curve == "refined" else series.tail_amplitude(self, curve)

    def memorisation_tail(self, P: Any = P) -> sp.Expr:
        """The leading term of the lookup table's error at large m: the same power, times log(P)^(n-1)."""
        return series.memorisation_tail(self, positive("P", P))

    def derive(self, order: int = 2) -> Derivation:
        """The argument from the grammar to the exponent, with the series to this order."""
        from zipf_rhm.theory.derivation.argument import derive

        return derive(self, at_most("order", order, 1, MAX_ORDER))
