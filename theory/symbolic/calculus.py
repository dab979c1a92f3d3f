"""Limits and series of unevaluated nodes: by continuity or by Taylor's formula, or else a refusal."""

import sympy as sp

from zipf_rhm.errors import InputError

UNDEFINED = (sp.nan, sp.zoo)
# Nearer to a point than any step is, other than one at the point itself.
NEAR = sp.Rational(1, 10**140)


def refusal() -> InputError:
    return InputError(
        "SymPy cannot take this limit or series of a sum over ranks: use LearningCurve(m=sympy.oo) for "
        "infinite m, and asymptotic(order) or leading_term() for large P."
    )


def limit(node: sp.Expr, x: sp.Symbol, side: int) -> sp.Expr:
    """The node as x -> 0, from below if `side` is negative. Only a last rank may become infinite.

    A limit of 0 is refused unless the node counts: SymPy needs to know how fast it is approached.
    """

    def approached(part: sp.Basic, is_last_rank: bool = False) -> sp.Basic:
        if not part.has(x):
            return part
        if part is node or isinstance(part, sp.Lambda) or not isinstance(part, sp.Expr):
            last = getattr(part, "m", getattr(part, "arguments", [None])[-1])
            return part.func(*(approached(argument, argument is last) for argument in part.args))
        value = sp.limit(part, x, 0, "-" if side < 0 else "+")
        if value.has(sp.Limit, *UNDEFINED) or (value.is_infinite and not is_last_rank):
            raise refusal()
        return value

    value = approached(node)
    if (
        node.has_steps
        and not sp.Tuple(*node.args[1:]).has(x)
        and value.is_number
        and node.args[0].subs(x, 0) != 0
    ):
        value = node.subs(x, -NEAR if side < 0 else NEAR)
    if value.has(*UNDEFINED) or value.is_infinite or (value.is_zero and not node.has_steps):
        raise refusal()
    return value


def taylor_series(node: sp.Expr, x: sp.Symbol, order: int, smooth: bool) -> sp.Expr:
    """The series at x = 0, if the node is `smooth` in its arguments and they are regular there."""
    if not node.has(x):
        return node
    if node.has_steps and (value := limit(node, x, 1)).is_number and not sp.Tuple(*node.args[1:]).has(x):
        return value
    branching = (
        part.args[0]
        for part in sp.preorder_traversal(node)
        if not (part.is_Atom or part.is_Add or part.is_Mul or isinstance(part, sp.exp))
        and not (part.is_Pow and part.exp.is_Integer and part.exp > 0)
        and part is not node
        and isinstance(part, sp.Expr)
    )
    if not smooth or any(base.has(x) and base.subs(x, 0).is_zero for base in branching):
        raise refusal()
    terms, slope = [], node
    for j in range(int(sp.ceiling(order))):
        terms.append(slope.subs(x, 0) * x**j / sp.factorial(j))
        slope = slope.diff(x)
    if (series := sp.Add(*terms)).has(*UNDEFINED):
        raise refusal()
    return series + sp.Order(x**order, x)
