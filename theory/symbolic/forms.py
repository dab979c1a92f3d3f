"""Rewritings of positive expressions that take a bounded time, unlike `sympy.simplify`."""

from collections import defaultdict

import sympy as sp

SHORT = 200  # operations; longer sums are left as they are


def merged(expression: sp.Expr, sums: bool = True) -> sp.Expr:
    """A product with the powers of each base merged, and with its short `sums` factored."""
    powers: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)

    def gather(factor: sp.Expr, outer: sp.Expr) -> None:
        base, exponent = factor.as_base_exp()
        if factor.is_Mul and (outer.is_integer or not any(part.is_negative for part in factor.args)):
            for part in factor.args:
                gather(part, outer)
        elif exponent != 1 and not factor.is_Rational:
            gather(base, outer * exponent)
        elif sums and factor.is_Add and outer.is_integer and sp.count_ops(factor) < SHORT:
            terms = (merged(term, sums=False) for term in sp.Add.make_args(distributed(factor)))
            total = sp.factor_terms(sp.Add(*terms))
            total = sp.factor(total) if total.is_rational_function() else total
            for part in sp.Mul.make_args(total):
                base, exponent = (part, sp.S.One) if part.is_Rational else part.as_base_exp()
                if base.is_Add and exponent.is_integer:
                    content, base = base.as_content_primitive()
                    sign = -1 if all(term.could_extract_minus_sign() for term in base.args) else 1
                    powers[sign * content] += outer * exponent
                    base *= sign
                powers[base] += outer * exponent
        else:
            powers[factor] += outer

    gather(expression, sp.S.One)
    return sp.Mul(*(base ** short_exponent(power) for base, power in powers.items()))


def short_exponent(exponent: sp.Expr) -> sp.Expr:
    return sp.factor(exponent) if exponent.is_rational_function() else exponent


def distributed(expression: sp.Expr) -> sp.Expr:
    """Products of sums multiplied out, with denominators and exponents left alone."""
    if expression.is_Add:
        return sp.Add(*map(distributed, expression.args))
    if expression.is_Pow and expression.base.is_Add and expression.exp == 2:
        factors = (expression.base, expression.base)
    elif expression.is_Mul:
        factors = expression.args
    else:
        return expression
    terms = [sp.S.One]
    for factor in factors:
        terms = [term * part for term in terms for part in sp.Add.make_args(distributed(factor))]
    return sp.Add(*terms)


def by_part(expression: sp.Expr, k: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """A sum, as the coefficient of each of its parts that depend on k. The constant is that of 1."""
    parts: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(distributed(expression)):
        coefficient, part = term.as_independent(k, as_Add=False)
        parts[merged(part, sums=False)] += coefficient
    found = {part: merged(coefficient) for part, coefficient in parts.items()}
    return {part: coefficient for part, coefficient in found.items() if coefficient != 0}


def joined(parts: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    return sp.Add(*(coefficient * part for part, coefficient in parts.items()))


def logarithm(expression: sp.Expr) -> sp.Expr:
    """ln of a positive expression, as a sum over its factors."""
    base, exponent = expression.as_base_exp()
    if expression.is_Mul and not expression.could_extract_minus_sign():
        return sp.Add(*map(logarithm, expression.args))
    return sp.log(expression) if exponent == 1 else exponent * logarithm(base)


def exponential(expression: sp.Expr) -> sp.Expr:
    """exp of a sum, with each c ln(y) as y^c."""
    terms = (term.as_independent(sp.log, as_Add=False) for term in sp.Add.make_args(distributed(expression)))
    product = sp.Mul(*(log.args[0] ** c if isinstance(log, sp.log) else sp.exp(c * log) for c, log in terms))
    return sp.powsimp(product, combine="exp")


def shifts(expression: sp.Expr, k: sp.Symbol) -> list[sp.Expr]:
    """0, and each q for which the expression contains k + q, or a multiple of it."""
    sums = (node for node in sp.preorder_traversal(expression) if node.is_Add and node.has(k))
    linear = (by_part(node, k) for node in sums)
    return list(
        dict.fromkeys([sp.S.Zero, *(parts[1] / parts[k] for parts in linear if parts.keys() == {1, k})])
    )


def shifted(expression: sp.Expr, k: sp.Symbol, q: sp.Expr) -> sp.Expr:
    """The expression with k - q in place of k."""
    if q == 0:
        return expression
    moved = expression.xreplace({k: k - q})
    return moved.replace(lambda node: node.is_Add and node.has(k), lambda node: joined(by_part(node, k)))
