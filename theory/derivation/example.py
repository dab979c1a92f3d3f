"""The numbers against which a derivation is checked. They are summed without its formulas."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.theory.curves.stopgap import Model, Zipf
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.steps import Step
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.nodes import substitute

DIGITS = 80
DIRECT_TERMS = 1000
MAX_CHOICES = 8  # with many more, the error at the example's size would be 1 and show nothing
MAX_EXTRA_BITS = 300
RANK = 20
FAR_RANK = 10**12
GENERIC_FRACTION = "0.37"  # kappa stays away from the zeros of the Bernoulli polynomials


def sample_values(model: Model) -> dict[sp.Symbol, sp.Expr]:
    """A value for each symbol among the parameters."""
    layer = min(2, model.L) if model.L.is_number else 2
    depth = model.layer + 2 if model.layer.is_number else 4
    usual = {
        model.n_c: 10,
        model.s: 2,
        model.m: 1000,
        model.L: depth,
        model.layer: layer,
        model.a: sp.S(3) / 2,
    }
    values = {symbol: sp.S(value) for symbol, value in usual.items() if isinstance(symbol, sp.Symbol)}
    for parameter in (model.n_c, model.m, model.s, model.L, model.layer, model.a):
        values = dict.fromkeys(getattr(parameter, "free_symbols", ()), sp.S(3)) | values
    unknown = sorted(model.law.free_symbols - set(values), key=str)
    return values | {symbol: 1 / (model.m + index) for index, symbol in enumerate(unknown, 1)}


def real(expression: sp.Expr) -> Any:
    return mp.inf if expression is sp.oo else mp.mpf(expression.evalf(DIGITS))


class Example:
    """A model with numbers for its symbols, at one size. Build and use it at a precision of `DIGITS`."""

    def __init__(self, model: Model) -> None:
        self.values: dict[sp.Symbol, Any] = dict(sample_values(model))
        self.law = model.law.xreplace(self.values)
        self.choices = 1
        for _ in range((model.L - model.layer).xreplace(self.values)):
            self.choices *= int(model.s.xreplace(self.values))
        self.n = min(self.choices, MAX_CHOICES)
        if isinstance(self.law, Zipf):
            self._sum_zipf_law()
        else:
            # A tie, at which the rule must still count as unresolved.
            atoms = self.law.kinds()
            self.x = 1 / atoms[len(atoms) // 2][0]
            self.K = sum(count for f, count in atoms if 1 / f < self.x)
            self.u = 1 - sum(count * f for f, count in atoms if 1 / f < self.x)
        known = {symbols.n: self.n, symbols.x: self.x, symbols.K: self.K, symbols.u: self.u}
        self.values |= known

    def _sum_zipf_law(self) -> None:
        self.a, self.m = real(self.law.a), real(self.law.m)
        self.sigma = 1 + self.a
        self.H = self.weight_from(1)
        self.kappa = max(1, int(min(self.m / 3, RANK))) + mp.mpf(GENERIC_FRACTION)
        self.x = self.H * self.kappa**self.sigma
        self.K = sum(
            self.H * mp.power(k, self.sigma) < self.x for k in range(1, int(min(self.m, 2 * RANK)) + 1)
        )
        self.u = self.weight_from(self.K + 1) / self.H
        self.values |= {symbols.H: self.H, symbols.kappa: self.kappa, symbols.theta: self.K + 1 - self.kappa}
        if self.a > 0:
            self.values[symbols.delta] = self.zeta(self.m + 1) / self.H
            far_x = self.H * mp.power(FAR_RANK, self.sigma)
            self.c = self.zeta(FAR_RANK) / self.H * far_x ** (self.a / self.sigma)

    @property
    def route(self) -> str:
        return "the direct sum" if self.law.distinct <= DIRECT_TERMS else "mpmath's zeta function"

    def zeta(self, start: Any) -> Any:
        """Hurwitz's zeta. At a = 0 only its differences are finite, and they are those of -digamma."""
        if start == mp.inf:
            return mp.zero
        if not self.a:
            return -mp.digamma(start)
        # mpmath's accuracy is absolute, so a tiny value is summed in units of its first term.
        if (lost := int(self.sigma * mp.mag(start))) > MAX_EXTRA_BITS:

            def term(j: Any) -> Any:
                return mp.exp(-self.sigma * mp.log1p(j / mp.mpf(start)))

            head = int(max(0, 2 * self.sigma + DIGITS - start))
            rest = mp.sumem(term, [head, mp.inf], integral=term(head) * (start + head) / self.a)
            return (mp.fsum(map(term, range(head))) + rest) * mp.power(start, -self.sigma)
        with mp.extraprec(lost):
            return mp.zeta(self.sigma, start)

    def weight_from(self, first: int) -> Any:
        if self.m <= DIRECT_TERMS:
            return mp.fsum(mp.power(k, -self.sigma) for k in range(first, int(self.m) + 1))
        return self.zeta(first) - self.zeta(self.m + 1)

    def error(self, u: Any) -> Any:
        return -mp.expm1(self.n * mp.log1p(-u))

    def damping(self) -> Any:
        """Softened steps over sharp ones, summed over the ranks of an infinite law, to about 1e-8."""
        a, sigma = float(self.a), float(self.sigma)
        kappa = 50 * sigma
        last = int(kappa * 1000 ** (1 / sigma))
        rates = np.exp(np.minimum(-sigma * np.log(np.arange(1, last + 1) / kappa), 700))
        end = (last + 0.5) / kappa
        rest = end**-a * (1 / a - end**-sigma / (a + sigma) + end ** (-2 * sigma) / (2 * (a + 2 * sigma)))
        return mp.mpf(a * (rates @ np.exp(-rates) / kappa + rest))

    def value(self, expression: sp.Expr) -> Any:
        return real(substitute(expression, self.values))

    def step(
        self,
        *,
        expression: sp.Expr,
        reference: Any,
        paper: sp.Expr | None = None,
        against: str = "",
        tolerance: Any = 0,
        bound: Literal["lower", "upper"] | None = None,
        at: Mapping[sp.Symbol, Any] | None = None,
        **fields: Any,
    ) -> Step:
        """A step checked at this example's values, and at those of `at`."""
        used = expression.free_symbols | (set() if paper is None else paper.free_symbols)
        values = {
            symbol: sp.sympify(x) for symbol, x in {**self.values, **(at or {})}.items() if symbol in used
        }
        check = Check(against or self.route, sp.sympify(reference), values, sp.sympify(tolerance), bound)
        return Step(
            expression=expression, paper=None if paper == expression else paper, checks=(check,), **fields
        )
