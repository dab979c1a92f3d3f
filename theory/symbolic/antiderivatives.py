"""The primitives that can be written down at once, from a short table."""

import sympy as sp

from zipf_rhm.theory.symbolic.derivatives import tidy
from zipf_rhm.theory.symbolic.integrals import uppergamma

MAX_POWER, MAX_OPERATIONS = 30, 60
MAX_DEGREE, MAX_DEGREE_WITH_SYMBOLS = 8, 3


def antiderivative(f: sp.Expr, t: sp.Symbol) -> sp.Expr | None:
    """A primitive of f wherever f is smooth, for parameters at which it divides by no zero. Or None."""
    terms = []
    for term in sp.Add.make_args(f):
        scale, varying = term.as_independent(t, as_Add=False)
        if (primitive := _of_product(sp.powsimp(varying, combine="exp"), t)) is None:
            return None
        terms += [scale * part for part in sp.Add.make_args(primitive)]
    return sp.Add(*terms)


def _of_product(f: sp.Expr, t: sp.Symbol) -> sp.Expr | None:
    if not f.has(t):
        return f * t
    if f.count_ops() > MAX_OPERATIONS:
        return None
    if (primitive := _by_chain_rule(f, t)) is not None:
        return primitive
    if any(power.exp.is_Integer and abs(power.exp) > MAX_POWER for power in f.atoms(sp.Pow)):
        return None
    if f.is_rational_function(t) and not f.is_polynomial(t):
        return _of_rational(f, t)
    # Powers of one linear base, times its logarithm or an exponential, are standard in that base.
    bases = {g.base for g in f.atoms(sp.Pow) if not ((g.exp.is_Integer and g.exp > 0) or g.exp.has(t))}
    bases = {base for base in bases | {g.args[0] for g in f.atoms(sp.log)} if base.has(t)}
    base = bases.pop() if bases else t
    if bases or (slope := base.diff(t)).has(t):
        return None
    u = sp.Dummy("u", positive=True)
    shifted = f.xreplace({base: u}).xreplace({t: (u - base.xreplace({t: 0})) / slope})
    terms = [
        _standard(term, u, base) for term in sp.Add.make_args(sp.expand(shifted, power_exp=False, log=False))
    ]
    if None in terms:
        return None
    return sp.Add(*(term / slope for term in sp.Add.make_args(sp.Add(*terms).xreplace({u: base}))))


def _log_size(g: sp.Expr) -> sp.Expr:
    """log |g|, without the absolute value that SymPy cannot differentiate."""
    return sp.log(g) if g.is_positive else sp.log(g**2) / 2


def _by_chain_rule(f: sp.Expr, t: sp.Symbol) -> sp.Expr | None:
    """For f = c g'(t) h(g(t)), with h a power, an exponential, a sine or a cosine."""
    for factor in sp.Mul.make_args(f):
        base, exponent = factor.as_base_exp()
        if isinstance(factor, sp.sin | sp.cos):
            inner, outer = factor.args[0], -factor.fdiff()
        elif not base.has(t):
            inner, outer = exponent * sp.log(base), factor
        elif not exponent.has(t):
            inner, outer = (
                base,
                _log_size(base) if exponent == -1 else base ** (exponent + 1) / (exponent + 1),
            )
        else:
            continue
        if (slope := inner.diff(t)) != 0 and not (scale := tidy(f / factor / slope)).has(t):
            return scale * outer
    return None


def _of_rational(f: sp.Expr, t: sp.Symbol) -> sp.Expr | None:
    """By partial fractions, if the denominator has only linear factors and simple quadratic ones."""
    top, bottom = (sp.Poly(part, t) for part in sp.fraction(sp.together(f)))
    domain = top.unify(bottom)[0].domain
    limit = MAX_DEGREE if domain in (sp.ZZ, sp.QQ) else MAX_DEGREE_WITH_SYMBOLS
    if bottom.degree() > limit or not domain.is_Exact or domain.is_EX:
        return None
    terms = []
    for term in sp.Add.make_args(sp.apart(f, t)):
        scale, varying = term.as_independent(t, as_Add=False)
        top, bottom = sp.fraction(varying)
        if (primitive := _by_chain_rule(varying, t) if varying.has(t) else t) is None:
            if sp.degree(bottom, t) != 2 or sp.degree(top, t) > 1:
                return None
            a, b, c = sp.Poly(bottom, t).all_coeffs()
            if not (gap := 4 * a * c - b**2).is_positive:
                return None
            slope, root = top.diff(t) / (2 * a), sp.sqrt(gap)
            turn = 2 * (top.xreplace({t: 0}) - slope * b) / root * sp.atan((2 * a * t + b) / root)
            primitive = slope * _log_size(bottom) + turn
        terms += [scale * part for part in sp.Add.make_args(primitive)]
    return sp.Add(*terms)


def _standard(f: sp.Expr, u: sp.Symbol, base: sp.Expr) -> sp.Expr | None:
    """For c u^p (log u)^n and c u^p exp(-rate u^shape). `base` is what u stands for."""
    scale, varying = sp.factor_terms(f).as_independent(u, as_Add=False)
    p = n = exponent = sp.S.Zero
    for factor in sp.Mul.make_args(varying) if varying.has(u) else ():
        inner, power = factor.as_base_exp()
        if not inner.has(u):
            exponent += power * sp.log(inner)
        elif inner == u and not power.has(u):
            p += power
        elif inner == sp.log(u) and power.is_Integer and power > 0:
            n += power
        else:
            return None
    if exponent == 0:
        if p == -1:
            return scale * sp.log(u) ** (n + 1) / (n + 1) if n else None
        parts = ((-1) ** j * sp.ff(n, j) * sp.log(u) ** (n - j) / (p + 1) ** (j + 1) for j in range(n + 1))
        return sp.Add(*(scale * u ** (p + 1) * part for part in parts))
    shift, varying = sp.expand(exponent, power_exp=False, log=False).as_independent(u, as_Add=True)
    rate, shape = (-sp.factor_terms(varying)).as_coeff_exponent(u)
    if n or rate.has(u):
        return None
    scale *= sp.exp(shift)
    if shape == 1 and p.is_Integer and p >= 0:
        parts = (sp.ff(p, j) * u ** (p - j) / rate ** (j + 1) for j in range(p + 1))
        return sp.Add(*(-scale * sp.exp(-rate * u) * part for part in parts))
    if shape == 2 and p == 0 and rate.is_positive:
        return -scale * sp.sqrt(sp.pi / rate) / 2 * sp.erfc(sp.sqrt(rate) * u)
    if rate.is_positive and shape.is_positive and base.is_positive:
        return -scale * uppergamma((p + 1) / shape, rate * u**shape) / (shape * rate ** ((p + 1) / shape))
    return None
