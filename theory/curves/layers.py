"""A layer whose rules are learnt one by one."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from zipf_rhm.theory.curves.ranks import Ranks, RankTable
from zipf_rhm.theory.grammar.laws import RuleLaw
from zipf_rhm.theory.symbolic.nodes import AnyFails
from zipf_rhm.theory.symbolic.sequences import at


@dataclass(frozen=True)
class RareLayer:
    """A sentence makes `choices` choices of a rule here, and the layer counts sizes as x = P / `unit`."""

    index: sp.Expr
    law: RuleLaw
    ranks: Ranks | RankTable
    choices: sp.Expr
    unit: sp.Expr
    rule: sp.Lambda

    def threshold(self, k: Any) -> sp.Expr:
        """P_k, above which the rule of rank k is resolved."""
        f_k = self.ranks.probability(k)
        return sp.oo if f_k == 0 else self.unit * at(self.rule, f_k)

    def resolved(self, P: sp.Expr, last: Any = None) -> sp.Expr:
        """The number of ranks, up to m or `last`, with P_k < P."""
        return self.ranks.resolved(P / self.unit, self.rule, last)

    def lost_mass(self, P: sp.Expr) -> sp.Expr:
        return self.ranks.lost_mass(P / self.unit, self.rule)


def any_fails(pairs: list[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    """1 - prod (1 - u)^n, over the pairs (u, n)."""
    return AnyFails(*(item for pair in pairs for item in pair))
