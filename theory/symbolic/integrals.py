"""Integrals that stay unevaluated, and behave under `diff`, `doit`, `subs`, `evalf` and `lambdify`."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic.quadrature import integrate, kernel_value

PRECISION_STEP = 48
LAMBDIFIED: dict[tuple[sp.Expr, tuple[sp.Symbol, ...]], int] = {}


class ByEvalf:
    """Makes `lambdify` call `evalf` on each value, where NumPy and SciPy have no safe counterpart."""

    free_symbols: set[sp.Symbol]

    def _pythoncode(self, printer: Any) -> str:
        symbols = tuple(sp.ordered(self.free_symbols))
        number = LAMBDIFIED.setdefault((self, symbols), len(LAMBDIFIED))
        function = printer._module_format(f"{__name__}.lambdified_value")
        arguments = [str(number), str(printer.printmethod == "_mpmathcode"), *map(printer._print, symbols)]
        return f"{function}({', '.join(arguments)})"

    _numpycode = _mpmathcode = _pythoncode


def lambdified_value(number: int, for_mpmath: bool, *values: Any) -> Any:
    """What the code printed by `ByEvalf` calls."""
    expression, symbols = list(LAMBDIFIED)[number]
    digits = mp.dps if for_mpmath else 17

    def at(*point: Any) -> sp.Expr:
        # Spare digits, since a removable singularity may be as near as the last bit.
        given = {x: sp.Float(mp.mpmathify(y), 3 * digits) for x, y in zip(symbols, point, strict=True)}
        return expression.xreplace(given).evalf(digits)

    if for_mpmath:
        return at(*values)._to_mpmath(mp.prec, allow_ints=False)
    with np.errstate(invalid="ignore"):  # NaN is the answer where an assumption fails
        return np.vectorize(lambda *point: float(at(*map(float, point))), otypes=[float])(*values)[()]


class RemainderKernel(ByEvalf, sp.Function):  # type: ignore[misc]
    """(B_q - B_q(x - floor x)) / q!, the periodic weight in the Euler-Maclaurin remainder."""

    is_real = True

    @classmethod
    def eval(cls, q: sp.Expr, x: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if x.is_integer else None

    def _eval_evalf(self, precision: int) -> sp.Expr | None:
        q, x = self.args
        if not x.is_number:
            return None
        with mp.workprec(2 * precision):
            return sp.Float(kernel_value(int(q), x._to_mpmath(mp.prec)), precision=precision)

    def _latex(self, printer: Any) -> str:
        q, x = map(printer._print, self.args)
        return rf"\frac{{B_{{{q}}} - B_{{{q}}}\left({x} - \lfloor {x} \rfloor\right)}}{{{q}!}}"


class NumericalIntegral(ByEvalf, sp.Integral):  # type: ignore[misc]
    """A definite integral that `evalf` computes by quadrature. SymPy's search for a primitive may not end."""

    def doit(self, **hints: Any) -> sp.Expr:
        return sp.S.Zero if self.function == 0 or self.limits[0][1] == self.limits[0][2] else self

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        ((t, low, high),) = self.limits
        if any(step.has(symbol) for step in self.function.atoms(sp.sign)):
            raise InputError("the bound integrates an absolute value: it can be differentiated only once.")
        # SymPy would allow for a complex argument, which the parameters here are not.
        size = isinstance(self.function, sp.Abs) and not self.function.has(sp.I)
        inner = self.function.args[0] if size else self.function
        slope = inner.diff(symbol) * (sp.sign(inner, evaluate=False) if size else 1)
        total = self.func(slope, (t, low, high)).doit()
        for end, sign in ((high, 1), (low, -1)):
            if end.has(symbol):
                total += sign * end.diff(symbol) * self.function.xreplace({t: end})
        return total

    def _eval_expand_basic(self, **hints: Any) -> sp.Expr:
        # The terms of a convergent integral may each diverge.
        return self

    def _eval_evalf(self, precision: int) -> sp.Expr | None:
        if self.free_symbols or self.has(sp.core.function.AppliedUndef):
            return None
        # SymPy asks for one value at many precisions close to each other.
        value = _value(self, PRECISION_STEP * max(2, math.ceil(precision / PRECISION_STEP)))
        return sp.Expr._from_mpmath(value, precision)


@lru_cache(maxsize=1024)
def _value(integral: NumericalIntegral, bits: int) -> Any:
    ((t, *limits),) = integral.limits
    f, kernels = integral.function, integral.function.atoms(RemainderKernel)
    with mp.workprec(4 * bits):
        low, high = (mp.mpf(end.evalf(mp.dps)) if end.is_finite else mp.mpf(float(end)) for end in limits)
    # Constants are computed once, which also spares lambdify the functions that it does not know.
    f = _with_float_constants(f.xreplace(dict.fromkeys(kernels, sp.S.One)), t, bits)
    return integrate(f, t, low, high, bits, next((int(kernel.args[0]) for kernel in kernels), None))


def _with_float_constants(f: sp.Expr, t: sp.Symbol, bits: int) -> sp.Expr:
    if f.is_Float:
        return sp.Float(f, bits)
    if f.is_Atom:
        return f
    return f.func(*(_with_float_constants(x, t, bits) for x in f.args)) if f.has(t) else f.evalf(bits)


# These two keep SymPy's names, by which its printers know them.
class uppergamma(ByEvalf, sp.uppergamma):  # type: ignore[misc]
    """Gamma(a, z). SymPy's own lambdifies to NaN for a < 0, and expands into terms that cancel."""

    @classmethod
    def eval(cls, a: sp.Expr, z: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if z is sp.oo else None

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        (a, z), t = self.args, sp.Dummy("t", positive=True)
        if argindex == 2:
            return -sp.exp(-z) * z ** (a - 1)
        return NumericalIntegral(t ** (a - 1) * sp.log(t) * sp.exp(-t), (t, z, sp.oo))


class Piecewise(ByEvalf, sp.Piecewise):  # type: ignore[misc]
    """A Piecewise of which `lambdify` computes only the branch that applies: another may divide by zero."""
