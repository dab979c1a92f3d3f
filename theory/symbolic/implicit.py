"""The inverse and the integral of a function that has them in no closed form."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp
from numpy.polynomial import Chebyshev

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic import calculus
from zipf_rhm.theory.symbolic.evaluation import Node, RangeNode, as_mpf
from zipf_rhm.theory.symbolic.floats import Arrays
from zipf_rhm.theory.symbolic.integrals import ByEvalf, NumericalIntegral
from zipf_rhm.theory.symbolic.long_sums import long_integral
from zipf_rhm.theory.symbolic.nodes import Power, substitute
from zipf_rhm.theory.symbolic.sequences import MAX_GUARD_BITS, RANK, at, mp_function

MAX_DOUBLINGS = 400
MAX_ROUNDS = 200
DEGREE = 20
FAR_START = mp.mpf(2) ** 64


# Bound variables of their own, so that no substitution reaches into a node.
UNKNOWN, POSITION = sp.Dummy("j", positive=True), sp.Dummy("t", positive=True)


def root(function: sp.Expr, k: sp.Symbol, value: sp.Expr, first: Any, last: Any) -> sp.Expr:
    unknown = sp.Dummy("j", positive=True) if function.has(Root) else UNKNOWN
    return Root(sp.Lambda(unknown, function.xreplace({k: unknown})), value, first, last)


def falling_integral(function: sp.Expr, k: sp.Symbol, start: sp.Expr, end: sp.Expr) -> sp.Expr:
    return TailIntegral(sp.Lambda(POSITION, function.xreplace({k: POSITION})), start, end)


@lru_cache(maxsize=128)
def compiled(function: sp.Lambda) -> Callable[[Any], Any]:
    """The function on mpmath's numbers, accurate to the working precision."""
    (k,), expression = function.variables, function.expr
    if any(not isinstance(node, Power) for node in expression.atoms(Node, ByEvalf)):
        return lambda y: as_mpf(substitute(expression, {k: sp.Float(y, precision=mp.prec)}))
    # mpmath would take a whole exponent such as 10^1000 by repeated squaring.
    term = expression.xreplace({k: RANK}).replace(
        lambda part: part.is_Pow and part.exp.has(RANK), lambda part: sp.exp(part.exp * sp.log(part.base))
    )
    at_precision = cache(lambda precision: mp_function(term))
    # An exponent of the size of k^2 needs that many more bits, in its constants too.
    spare = 2 * any(part.as_base_exp()[1].has(RANK) for part in term.atoms(sp.Pow, sp.exp))

    def value(y: Any) -> Any:
        bits = min(spare * max(mp.mag(y), 0), MAX_GUARD_BITS)
        with mp.workprec(32 * ((mp.prec + bits + 8) // 32 + 1)):
            return at_precision(mp.prec)(mp.convert(y))

    return value


def zero_of(rising: Callable[[Any], Any], low: Any, high: Any = mp.inf) -> Any:
    """Where a rising function passes 0; or the end of the range at which it is nearest to doing so."""
    if (below := rising(low)) >= 0:
        return low
    for doubling in range(MAX_DOUBLINGS):
        if (above := rising(end := min(low + 2**doubling, high))) >= 0:
            break
        if end == high:
            return high
        low, below = end, above
    else:
        raise InputError("a root lies beyond any size that can be written: check that the law keeps falling.")
    # False position with the Illinois rule, and halving where a value is infinite.
    kept, middle, settled = 0, mp.inf, mp.eps * 256 * max(abs(low), abs(end), 1)
    for _ in range(MAX_ROUNDS + mp.prec):
        share = below / (below - above) if mp.isfinite(below - above) else mp.mpf(0.5)
        before, middle = middle, low + (end - low) * share
        if not low < middle < end or abs(middle - before) < settled or not (value := rising(middle)):
            break
        if value < 0:
            low, below, above, kept = middle, value, above / (2 if kept > 0 else 1), 1
        else:
            end, above, below, kept = middle, value, below / (2 if kept < 0 else 1), -1
    return middle


def interpolated(function: Callable[[Any], Any], values: FloatArray) -> FloatArray:
    """A smooth positive function at many points, from Chebyshev fits on logarithmic axes."""

    def logarithms(logs: FloatArray) -> FloatArray:
        with mp.workprec(64):
            return np.array([float(mp.log(function(mp.exp(y)))) for y in logs])

    def fitted(logs: FloatArray) -> FloatArray:
        if len(logs) <= 2 * DEGREE:
            return logarithms(logs)
        fit = Chebyshev.interpolate(logarithms, DEGREE, domain=(logs[0], logs[-1]))
        if np.abs(fit.coef[-2:]).max() < 1e-14 * max(1, abs(fit.coef[0])):
            return np.asarray(fit(logs))
        return np.concatenate([fitted(half) for half in np.array_split(logs, 2)])

    distinct, positions = np.unique(np.log(np.minimum(values, 1e308)), return_inverse=True)
    result: FloatArray = np.exp(fitted(distinct))[positions]
    return result


@lru_cache(maxsize=256)
def far_integral(function: sp.Lambda, start: Any, end: Any, precision: int) -> Any:
    with mp.workprec(precision):
        term = compiled(function)
        # A tail that falls as a logarithm is costly, so all starts share its far part.
        if start < FAR_START < end and term(FAR_START) * FAR_START > term(start) * start / 10**6:
            return long_integral(term, start, FAR_START) + far_integral(function, FAR_START, end, precision)
        return long_integral(term, start, end)


class SmoothNode(RangeNode):
    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        is_regular = not sp.Tuple(*self.args).subs(x, 0).has(sp.oo, *calculus.UNDEFINED)
        return calculus.taylor_series(self, x, n, smooth=is_regular)


class Root(SmoothNode):
    """Root(f, y, first, last) is the k from `first` to `last` at which the growing function f is y."""

    is_positive = True
    arity = 4

    def at(self, y: Any) -> Any:
        function, _, first, last = self.arguments
        evaluate, target = compiled(function), mp.log(y)
        with mp.extraprec(10 + max(mp.mag(target), 0)):
            ends = (mp.log(as_mpf(end)) for end in (first, last))
            return mp.exp(zero_of(lambda t: mp.log(evaluate(mp.exp(t))) - target, *ends))

    def definition(self) -> sp.Expr:
        return self

    def mpf(self) -> Any:
        return self.at(as_mpf(self.args[1]))

    def floats(self, arrays: Arrays) -> Any:
        return interpolated(self.at, arrays(self.args[1]))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        (k,), function = self.args[0].variables, self.args[0].expr
        return ((self.args[1] - function).diff(symbol) / function.diff(k)).xreplace({k: self})

    def _latex(self, printer: Any) -> str:
        left, right = map(printer._print, (self.args[0](sp.Symbol("j")), self.args[1]))
        return rf"\left[\text{{the $j$ with }} {left} = {right}\right]"

    def _sympystr(self, printer: Any) -> str:
        return f"Root({printer._print(self.args[0](sp.Symbol('j')))} = {printer._print(self.args[1])})"


class TailIntegral(SmoothNode):
    """TailIntegral(w, A, B) is the integral of a falling function from A to B, which may be infinite."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        return sp.S.Zero if arguments[1] == arguments[2] else None

    def at(self, start: Any) -> Any:
        function, end = compiled(self.args[0]), as_mpf(self.arguments[2])
        if start >= end:
            return -long_integral(function, end, start) if start > end else mp.zero
        # Nearby starts share the long integral from the next power of 16.
        anchor = min(mp.ldexp(1, 4 * (mp.mag(start) // 4 + 1)), end)
        negligible = function(start) * mp.eps**2 / anchor
        if function(anchor) > negligible:
            far = far_integral(self.args[0], anchor, end, 32 * (mp.prec // 32 + 1)) if anchor < end else 0
            return long_integral(function, start, anchor) + far
        # A weight as steep as 1/k! is gone long before that.
        while function(middle := (start + anchor) / 2) < negligible and middle < anchor:
            anchor = middle
        return long_integral(function, start, anchor)

    def definition(self) -> sp.Expr:
        function, start, end = self.arguments
        return sp.Integral(function(t := sp.Symbol("t", positive=True)), (t, start, end))

    def mpf(self) -> Any:
        return self.at(as_mpf(self.args[1]))

    def floats(self, arrays: Arrays) -> Any:
        return interpolated(self.at, arrays(self.args[1]))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        function, start, end = self.arguments
        slope = sp.S.Zero
        if function.has(symbol):
            t = sp.Dummy("t", positive=True)
            slope += NumericalIntegral(at(function, t).diff(symbol), (t, start, end))
        for limit, sign in ((start, -1), (end, 1)):
            if limit.has(symbol):
                slope += sign * limit.diff(symbol) * at(function, limit)
        return slope

    def _latex(self, printer: Any) -> str:
        return str(printer._print(self.definition()))

    _sympystr = _latex
