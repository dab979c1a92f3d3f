"""How an expression behaves as t grows, and so whether its sum converges.

SymPy's `limit` can run without end and gives up on symbolic exponents, so this reads the leading term off the
expression's tree. Whatever it cannot read is refused.
"""

from dataclasses import dataclass

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic.smoothness import Range, is_positive

MAX_CANCELLING_OPERATIONS = 40
LINEAR_AT_ZERO = (sp.sin, sp.tan, sp.sinh, sp.tanh, sp.atan, sp.asinh, sp.erf, sp.LambertW)
SATURATING = (sp.tanh, sp.coth, sp.atan, sp.erf, sp.erfc)
ZERO, ONE = sp.S.Zero, sp.S.One


class UnknownGrowthError(Exception):
    pass


@dataclass(frozen=True)
class Lead:
    """coefficient * exp(fast) * t^p (log t)^q (log log t)^r, for `powers` (p, q, r).

    `fast` is 0 or outgrows log t.
    """

    coefficient: sp.Expr
    powers: tuple[sp.Expr, ...] = (ZERO, ZERO, ZERO)
    fast: sp.Expr = ZERO

    def __mul__(self, other: "Lead") -> "Lead":
        powers = tuple(sp.expand_mul(p + q) for p, q in zip(self.powers, other.powers, strict=True))
        return Lead(self.coefficient * other.coefficient, powers, sp.expand_mul(self.fast + other.fast))

    def __pow__(self, exponent: sp.Expr) -> "Lead":
        powers = tuple(sp.expand_mul(p * exponent) for p in self.powers)
        return Lead(self.coefficient**exponent, powers, sp.expand_mul(self.fast * exponent))


T, LOG_T = Lead(ONE, (ONE, ZERO, ZERO)), Lead(ONE, (ZERO, ONE, ZERO))


class Growth:
    """Leading terms towards one infinite end of a range: `way` is 1 for its top and -1 for its bottom."""

    def __init__(self, where: Range, way: int) -> None:
        self.where, self.way, self.t = where, way, sp.Dummy("t", positive=True)

    def _outward(self, f: sp.Expr) -> sp.Expr:
        return f.xreplace({self.where.t: self.way * self.t})

    def require_convergence(self, f: sp.Expr) -> None:
        """Establish that the sum and the integral of f converge, and that all derivatives die out.

        A function that does not oscillate is monotone in the end, with all its derivatives, so the first
        implies the rest.
        """
        end = f"{self.where.index} = {self.way * sp.oo}"
        try:
            converges = self._converges(self._outward(f))
        except UnknownGrowthError:
            raise InputError(
                f"the sum of {self.where.shown(f)} is not known to converge towards {end}: give a finite "
                "limit, give numbers for its symbols, or declare them positive."
            ) from None
        if not converges:
            raise InputError(f"the sum of {self.where.shown(f)} diverges towards {end}: give a finite limit.")

    def _converges(self, f: sp.Expr) -> bool:
        waves = [w for w in f.atoms(sp.sin, sp.cos) if w.has(self.t) and self.trend(self.lead(w.args[0])) > 0]
        if waves:
            return self._damped(f, waves)
        if f == 0:
            return True
        try:
            lead = self.lead(f)
        except UnknownGrowthError:
            # Terms of unknown order, as in t^-a + t^-b, may each converge.
            terms = sp.Add.make_args(sp.expand_mul(f, deep=False))
            if len(terms) > 1 and all(map(self._converges, terms)):
                return True
            raise
        if lead.fast != 0:
            return self.where.assume(is_positive(-self._rate(lead.fast).coefficient))
        power = next((p for p in lead.powers if p != -1), -ONE)
        return self.where.assume(is_positive(-1 - (sp.re(power) if power.has(sp.I) else power)))

    def _damped(self, f: sp.Expr, waves: list[sp.Expr]) -> bool:
        names = {wave: sp.Dummy() for wave in waves}
        flat = f.xreplace(names)
        if flat.is_polynomial(*names.values()) and all(self.lead(w.args[0]).fast == 0 for w in waves):
            amplitudes = sp.collect(sp.expand_mul(flat), list(names.values()), evaluate=False)
            swings = [
                self.lead(x.xreplace(dict.fromkeys(names.values(), ONE)))
                for key, x in amplitudes.items()
                if key != 1
            ]
            if all(swing.fast != 0 for swing in swings):
                return all(
                    self._converges(term.xreplace(dict.fromkeys(names.values(), ONE)))
                    for x in amplitudes.values()
                    for term in sp.Add.make_args(x)
                )
        raise InputError(
            "the summand oscillates without an exponential decay, so the corrections would not shrink: "
            "give a finite limit, or sum it with mpmath.nsum."
        )

    def finite_part(self, primitive: sp.Expr) -> sp.Expr | None:
        """The limit of a convergent summand's primitive, whose logarithms must cancel. None if unknown."""
        total = ZERO
        try:
            for term in sp.Add.make_args(self._outward(primitive)):
                scale, varying = term.as_independent(self.t, as_Add=False)
                if isinstance(varying, sp.log):
                    inner = self.lead(varying.args[0])
                    if inner.fast != 0 or any(inner.powers[1:]):
                        return None
                    total += scale * sp.log(inner.coefficient)
                elif (trend := self.trend(lead := self.lead(term))) > 0:
                    return None
                elif trend == 0:
                    total += lead.coefficient
        except UnknownGrowthError:
            return None
        return total

    def trend(self, lead: Lead) -> int:
        """1 if it grows without limit, -1 if it dies out, and 0 if it tends to a constant."""
        deciding = (
            self._rate(lead.fast).coefficient if lead.fast != 0 else next(filter(None, lead.powers), ZERO)
        )
        if deciding == 0:
            return 0
        for sign in (1, -1):
            if is_positive(sign * deciding) in (sp.true, *self.where.assumptions):
                return sign
        raise UnknownGrowthError

    def _rate(self, fast: sp.Expr) -> Lead:
        """The lead of an exponent, whose terms must not have cancelled down to log t."""
        rate = self.lead(fast)
        if self.trend(rate * LOG_T**-ONE) <= 0:
            raise UnknownGrowthError
        return rate

    def lead(self, f: sp.Expr) -> Lead:
        if not f.has(self.t):
            return Lead(f)
        if f == self.t:
            return T
        if f.is_Mul:
            result = Lead(ONE)
            for factor in f.args:
                result *= self.lead(factor)
            return result
        if f.is_Add:
            return self._of_sum(f)
        if f.is_Pow and not f.exp.has(self.t):
            base = self.lead(f.base)
            if not f.exp.is_positive and not base.coefficient.is_nonzero:
                self._require_nonzero(base.coefficient)
            power: Lead = base**f.exp
            return power
        if f.is_Pow or isinstance(f, sp.exp):
            return self._of_exponential(f.exp * sp.log(f.base))
        if isinstance(f, sp.log):
            return self._of_logarithm(f.args[0])
        return self._of_function(f)

    def _require_nonzero(self, value: sp.Expr) -> None:
        if not any(is_positive(sign * value) in self.where.assumptions for sign in (1, -1)):
            self.where.assume(sp.Ne(value, 0))

    def _of_sum(self, f: sp.Expr) -> Lead:
        best, *others = map(self.lead, f.args)
        for lead in others:
            ratio = Lead(ONE, lead.powers, lead.fast) * Lead(ONE, best.powers, best.fast) ** -ONE
            if (trend := self.trend(ratio)) > 0:
                best = lead
            elif trend == 0:
                best = Lead(best.coefficient + lead.coefficient, best.powers, best.fast)
        if sp.expand(best.coefficient) != 0:
            return best
        # The leading terms cancel. A series finds the next one, and ends if all exponents are numbers.
        if f.is_rational_function(self.t):
            top, bottom = sp.fraction(sp.together(f))
            return self.lead(sp.expand(top) / bottom)
        plain = best.fast == 0 and all(p.exp.is_Rational for p in f.atoms(sp.Pow) if p.has(self.t))
        if plain and f.count_ops() <= MAX_CANCELLING_OPERATIONS and not f.has(sp.gamma, sp.polygamma):
            small = sp.Dummy(positive=True)
            try:
                series = f.xreplace({self.t: 1 / small}).nseries(small, n=6).removeO()
            except (sp.PoleError, NotImplementedError, ValueError):
                raise UnknownGrowthError from None
            if (series := sp.expand(series.xreplace({small: 1 / self.t}))) not in (0, f):
                return self.lead(series)
        raise UnknownGrowthError

    def _of_exponential(self, exponent: sp.Expr) -> Lead:
        if exponent.has(sp.I):
            raise UnknownGrowthError
        result = Lead(ONE)
        for term in sp.Add.make_args(sp.expand_mul(exponent, deep=False)):
            lead = self.lead(term)
            scale, varying = term.as_independent(self.t, as_Add=False)
            if lead.fast == 0 and lead.powers[0].free_symbols and not lead.powers[0].is_negative:
                self.where.assume(is_positive(lead.powers[0]))
            if (trend := self.trend(lead)) <= 0:
                result *= Lead(sp.exp(lead.coefficient) if trend == 0 else ONE)
            elif isinstance(varying, sp.log):
                result *= self.lead(varying.args[0]) ** scale
            else:
                self._rate(term)
                result *= Lead(ONE, fast=term)
        return result

    def _of_logarithm(self, argument: sp.Expr) -> Lead:
        inner = self.lead(argument)
        if inner.fast != 0:
            return self._rate(inner.fast)
        if self.trend(inner) == 0:
            return self.lead(argument - 1) if inner.coefficient == 1 else Lead(sp.log(inner.coefficient))
        p, q, _ = inner.powers
        if p == 0 and q == 0:
            raise UnknownGrowthError
        return Lead(p) * LOG_T if p != 0 else Lead(q, (ZERO, ZERO, ONE))

    def _of_function(self, f: sp.Expr) -> Lead:
        if not f.is_Function or isinstance(f, sp.core.function.AppliedUndef):
            raise UnknownGrowthError
        *fixed, x = f.args
        if isinstance(f, sp.Abs):
            inner = self.lead(x)
            return Lead(abs(inner.coefficient), inner.powers, inner.fast)
        trend = self.trend(inner := self.lead(x))
        if trend < 0 and isinstance(f, LINEAR_AT_ZERO):
            return Lead(f.fdiff().xreplace({x: ZERO}) if isinstance(f, sp.erf) else ONE) * inner
        if trend <= 0:
            value = f.func(*fixed, inner.coefficient if trend == 0 else ZERO)
        elif isinstance(f, sp.sinh | sp.cosh | sp.sech | sp.csch):
            return self.lead(f.rewrite(sp.exp))
        elif isinstance(f, sp.erfc) and inner.coefficient.is_positive:
            return self.lead(sp.exp(-(x**2)) / (sp.sqrt(sp.pi) * x))
        elif isinstance(f, sp.uppergamma) and inner.coefficient.is_positive:
            return self.lead(sp.exp(-x) * x ** (fixed[0] - 1))
        elif isinstance(f, sp.gamma) and not (rate := x.diff(self.t)).has(self.t):
            # Stirling's formula, with the shift of the argument moved into the power.
            power: Lead = (Lead(rate) * T) ** (sp.expand(x - rate * self.t) - sp.S.Half)
            fast = sp.expand_mul(rate * self.t * (sp.log(rate) + sp.log(self.t) - 1))
            return Lead(sp.sqrt(2 * sp.pi), fast=fast) * power
        elif isinstance(f, sp.polygamma) and fixed[0].is_Integer:
            return self.lead(sp.log(self.t).diff(self.t, fixed[0]).xreplace({self.t: x}))
        elif isinstance(f, SATURATING) and inner.coefficient.is_nonzero:
            value = f.func(sp.sign(inner.coefficient) * sp.oo)
        else:
            raise UnknownGrowthError
        if not value.is_nonzero:
            raise UnknownGrowthError
        return Lead(value)
