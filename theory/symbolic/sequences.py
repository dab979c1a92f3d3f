"""Sequences: SymPy `Lambda`s of one rank. Their shape, and their values in mpmath and in floats."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.arrays import FloatArray
from zipf_rhm.theory.symbolic.evaluation import as_mpf
from zipf_rhm.theory.symbolic.floats import Arrays
from zipf_rhm.theory.symbolic.nodes import Power, power, substitute

# Not an integer, since quadrature rules and envelopes take a term between the ranks.
RANK = sp.Dummy("k", positive=True)
# Inside a sequence the rank has another symbol, so that a sum can be a constant of another sum's term.
BOUND_RANK = sp.Dummy("k", positive=True)
LAST_FLOAT_RANK = 2.0**1000
MAX_GUARD_BITS = 100_000
PROBE_BITS = 128
PROBE_PRECISION = 48  # so low that the guard bits of mpmath's own functions hide no loss
MAX_CANCELLED_POWERS = 5


def sequence(expression: sp.Expr, k: sp.Symbol = RANK) -> sp.Lambda:
    return sp.Lambda(BOUND_RANK, sp.sympify(expression).xreplace({k: BOUND_RANK}))


@lru_cache(maxsize=256)
def body(terms: sp.Lambda) -> sp.Expr:
    """The term as an expression in `RANK`."""
    return at(terms, RANK)


def at(terms: sp.Lambda, k: Any) -> sp.Expr:
    return substitute(terms.expr, {terms.variables[0]: k})


class PowerForm(NamedTuple):
    """factor (k + shift)^exponent"""

    factor: sp.Expr
    shift: sp.Expr
    exponent: sp.Expr


@lru_cache(maxsize=256)
def power_form(term: sp.Expr) -> PowerForm | None:
    if not term.has(RANK):
        return PowerForm(term, sp.S.Zero, sp.S.Zero)
    if term.is_Mul:
        forms = [form for form in map(power_form, term.args) if form]
        shifts = {form.shift for form in forms if form.exponent != 0}
        if len(forms) < len(term.args) or len(shifts) != 1:
            return None
        factors, _, exponents = zip(*forms, strict=True)
        return PowerForm(sp.Mul(*factors), shifts.pop(), sp.Add(*exponents))
    if isinstance(term, sp.Pow | Power):
        base, exponent = term.args
        if exponent.has(RANK) or not (form := power_form(base)) or form.factor.is_negative:
            return None
        factor = form.factor if form.factor == 1 else power(form.factor, exponent)
        return PowerForm(factor, form.shift, sp.expand_mul(form.exponent * exponent))
    if (
        (term.is_Add or term == RANK)
        and term.is_polynomial(RANK)
        and not (slope := term.diff(RANK)).has(RANK)
    ):
        return PowerForm(slope, term.xreplace({RANK: 0}) / slope, sp.S.One)
    return None


def geometric_form(term: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The factor and the ratio of a term that is factor ratio^k."""
    factor, varying = term.as_independent(RANK, as_Add=False)
    ratio = sp.S.One
    for part in sp.Mul.make_args(varying):
        base, exponent = part.as_base_exp()
        if base.has(RANK) or not (form := power_form(exponent)) or form.exponent != 1:
            return None
        factor, ratio = factor * power(base, form.factor * form.shift), ratio * power(base, form.factor)
    return factor, ratio


@lru_cache(maxsize=64)
def breaks(term: sp.Expr) -> list[int]:
    """The ranks at which a term in pieces starts on another, and those next to them."""
    if not term.has(sp.Piecewise, sp.Min, sp.Max, sp.Abs, sp.Heaviside):
        return []
    pieces = term.replace(Power, sp.Pow).rewrite(sp.Piecewise)
    roots = (root for test in pieces.atoms(sp.Rel) for root in sp.solve(test.lhs - test.rhs, RANK))
    return sorted({int(root) + step for root in roots if root.is_comparable for step in (0, 1)})


@lru_cache(maxsize=256)
def split_constants(term: sp.Expr) -> tuple[sp.Expr, tuple[sp.Expr, ...]]:
    """The term with placeholders c0, c1, ... for its parts that are free of the rank, and those parts."""
    constants: list[sp.Expr] = []

    def template(part: sp.Basic) -> sp.Basic:
        if isinstance(part, sp.Expr) and not part.has(RANK) and not part.is_Integer:
            constants.append(part)
            return sp.Symbol(f"c{len(constants) - 1}")
        if not part.args:
            return part
        arguments = part.args
        if part.is_Add or part.is_Mul:
            fixed, varying = part.as_independent(RANK, as_Add=part.is_Add)
            arguments = (fixed, *part.func.make_args(varying))
        return (sp.Pow if isinstance(part, Power) else part.func)(*map(template, arguments))

    return template(term), tuple(constants)


@lru_cache(maxsize=256)
def compiled(template: sp.Expr, constants: int, module: str) -> Callable[..., Any]:
    """A function of the rank and of the placeholders of `split_constants`."""
    function: Callable[..., Any] = sp.lambdify([RANK, *sp.symbols(f"c:{constants}")], template, module)
    return function


def mp_function(term: sp.Expr) -> Callable[[Any], Any]:
    """The term at an mpmath rank, with its constants at the present precision."""
    template, constants = split_constants(term)
    function, values = compiled(template, len(constants), "mpmath"), list(map(as_mpf, constants))
    return guarded(lambda k: mp.convert(function(k, *values)), term)


def guarded(function: Callable[[Any], Any], term: sp.Expr) -> Callable[[Any], Any]:
    """The term's function, with spare bits where a large rank would cancel, as in ln(1 + 1/k)."""
    if keeps_digits(term.replace(Power, lambda *parts: sp.Pow(*parts, evaluate=False))):
        return function

    def value(k: Any) -> Any:
        digits = max(mp.mag(k), 0)
        lost = digits * (cancelled_powers(term) if digits > PROBE_BITS else 2)
        # mpmath prepares its tables anew for each precision.
        with mp.extraprec(min(64 * (lost // 64 + 1), MAX_GUARD_BITS)):
            return function(k)

    return value


@lru_cache(maxsize=256)
def cancelled_powers(term: sp.Expr) -> int:
    """The powers of a far rank that the term loses to cancellation: 1 for ln(1 + 1/k), 0 for ln(k) + 1."""
    template, constants = split_constants(term)
    function = compiled(template, len(constants), "mpmath")
    with mp.workprec(PROBE_PRECISION):
        k, values = mp.ldexp(mp.pi, PROBE_BITS), list(map(as_mpf, constants))

    def with_spare(powers: int) -> Any:
        with mp.workprec(PROBE_PRECISION + powers * PROBE_BITS), suppress(ZeroDivisionError):
            return function(k, *values)
        return mp.nan

    exact = with_spare(MAX_CANCELLED_POWERS)
    kept = (j for j in range(MAX_CANCELLED_POWERS) if abs(with_spare(j) - exact) < abs(exact) / 2**30)
    return next(kept, MAX_CANCELLED_POWERS)


def is_elementary(term: sp.Expr) -> bool:
    template, _ = split_constants(term)
    return all(
        isinstance(function, sp.exp | sp.log) for function in template.atoms(sp.Function, sp.Min, sp.Max)
    )


def keeps_digits(term: sp.Expr) -> bool:
    """Whether floats evaluate it without cancellation at any rank."""
    if power_form(term):
        return True
    if isinstance(term, sp.log):
        return power_form(term.args[0]) is not None
    signs_agree = not term.is_Add or all(part.is_positive for part in term.args)
    return (
        isinstance(term, sp.Add | sp.Mul | sp.Pow | sp.exp)
        and signs_agree
        and all(map(keeps_digits, term.args))
    )


def log_floats(term: sp.Expr, ranks: FloatArray) -> FloatArray:
    """The logarithm of a positive term, factor by factor, so that no factor leaves the range of floats."""
    arrays = Arrays(RANK, ranks)

    def precisely(part: sp.Expr, points: FloatArray) -> FloatArray:
        with mp.workprec(64 + 64 * math.ceil(math.log2(points.max() + 1) / 32)):
            function = mp_function(part)
            values = [function(mp.mpf(k)) for k in points]
            return np.array(
                [mp.log(value) if value.imag == 0 and value.real > 0 else np.nan for value in values], float
            )

    def logarithm(part: sp.Expr) -> Any:
        if not part.has(RANK):
            with mp.workprec(64):
                return float(mp.log(as_mpf(part)))
        # The factors of a positive product such as -ln(f) need not be positive.
        is_product = part.is_Mul and not part.could_extract_minus_sign()
        if is_product and keeps_digits(part.as_independent(RANK)[1].replace(Power, sp.Pow)):
            fixed, varying = part.as_independent(RANK)
            return sum(map(logarithm, (fixed, *sp.Mul.make_args(varying))))
        if isinstance(part, sp.Pow | Power | sp.exp):
            base, exponent = (sp.E, *part.args)[-2:]
            if keeps_digits(exponent):
                return arrays(exponent) * logarithm(base)
        logs = np.log(arrays(part)) if keeps_digits(part) else np.full(ranks.size, np.nan)
        if (lost := ~(np.abs(logs) < 700)).any():
            logs[lost] = precisely(part, ranks.ravel()[lost])
        return logs

    with np.errstate(all="ignore"):
        values: FloatArray = np.broadcast_to(logarithm(term), ranks.size).reshape(ranks.shape)
    return values
