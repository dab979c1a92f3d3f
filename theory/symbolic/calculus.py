"""Limits and series of unevaluated nodes: by continuity or by Taylor's formula, or else a refusal."""

import sympy as sp

from zipf_rhm.errors import InputError

UNDEFINED = (sp.nan, sp.zoo)


def refusal(what: str) -> InputError:
    return InputError(
        f"SymPy cannot take this {what} of a sum over ranks: use LearningCurve(m=sympy.oo) for infinite m, "
        "and asymptotic(order) for the series at large P."
    )


def limit(node: sp.Expr, x: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """The node at the limits of its arguments. Only its last one, a number of ranks, may become infinite.

    A limit of 0 is refused unless the node counts: SymPy needs to know how fast it is approached.
    """

    def approached(part: sp.Basic, may_diverge: bool = False) -> sp.Basic:
        if not part.has(x):
            return part
        if part is node or isinstance(part, sp.Lambda) or not isinstance(part, sp.Expr):
            *others, last = part.args
            return part.func(*map(approached, others), approached(last, not isinstance(part, sp.Lambda)))
        value = sp.limit(part, x, point)
        if value.has(sp.Limit, *UNDEFINED) or (value.is_infinite and not may_diverge):
            raise refusal("limit")
        return value

    value = approached(node)
    if value.has(*UNDEFINED) or value.is_infinite or (value.is_zero and not node.is_integer):
        raise refusal("limit")
    return value


def taylor_series(node: sp.Expr, x: sp.Symbol, order: int, smooth: bool) -> sp.Expr:
    """The series at x = 0, if the node is `smooth` in its arguments and they are regular there."""
    if not node.has(x):
        return node
    branching = (
        part.args[0]
        for part in sp.preorder_traversal(node)
        if not (part.is_Atom or part.is_Add or part.is_Mul or isinstance(part, sp.exp))
        and not (part.is_Pow and part.exp.is_Integer and part.exp > 0)
        and part is not node
        and isinstance(part, sp.Expr)
    )
    if not smooth or any(base.has(x) and base.subs(x, 0).is_zero for base in branching):
        raise refusal("series")
    terms, slope = [], node
    for j in range(int(sp.ceiling(order))):
        terms.append(slope.subs(x, 0) * x**j / sp.factorial(j))
        slope = slope.diff(x)
    if (series := sp.Add(*terms)).has(*UNDEFINED):
        raise refusal("series")
    return series + sp.Order(x**order, x)
