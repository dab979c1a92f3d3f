"""The model as the curves see it. Unlike those of an `RHM`, its sizes may be symbolic, huge or infinite."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer, certainly, is_expression, is_infinite
from zipf_rhm.theory.curves.layers import RareLayer
from zipf_rhm.theory.curves.ranks import PAPERS_RULE, PROBABILITY, Ranks, RankTable, as_floats, ranks_of
from zipf_rhm.theory.grammar.hierarchy import SIZES, Hierarchy
from zipf_rhm.theory.grammar.laws import RuleLaw, Zipf
from zipf_rhm.theory.grammar.laws.formula import without_floats
from zipf_rhm.theory.grammar.laws.named import check_exponent
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import as_float
from zipf_rhm.theory.symbolic.sequences import RANK, at, body, log_floats, power_form
from zipf_rhm.theory.symbolic.sums import GeometricSum

UNBOUNDED = ("n_c", "v", "m")
# Where a law or a threshold is tried before it is trusted.
TRIAL_RANKS = np.unique(np.append(np.arange(1, 100), np.geomspace(100, 1e12, 100).round()))


def size(name: str, value: Any, minimum: int) -> sp.Expr:
    """A whole number or an expression. One that is left out is its symbol."""
    if value is None:
        return getattr(symbols, name)
    if is_expression(value) and value.free_symbols:
        return value
    return sp.oo if name in UNBOUNDED and is_infinite(value) else sp.Integer(as_integer(name, value, minimum))


def threshold_rule(threshold: Any) -> sp.Lambda:
    try:
        rule = sp.sympify(threshold(PROBABILITY), strict=True)
    except (TypeError, sp.SympifyError):
        raise InputError(
            "threshold is not a function that SymPy can follow: give one such as lambda f: f**-2, "
            "with sympy.log and sympy.exp in place of math's."
        ) from None
    if not (isinstance(rule, sp.Expr) and rule.has(PROBABILITY)):
        raise InputError(f"the threshold {rule} is no formula in f: give one such as lambda f: 1 / f.")
    return sp.Lambda(PROBABILITY, without_floats(rule))


def is_falling(term: sp.Expr, points: Any) -> bool:
    """Whether a term in `RANK` is positive and never rises over these points. Symbols get the benefit."""
    if (form := power_form(term)) and not form.factor.is_negative:
        if form.factor.is_nonpositive or form.exponent.is_positive or certainly(form.shift + points[0] <= 0):
            return False
    elif term.free_symbols == {RANK}:
        try:
            logs = log_floats(term, points)
        except (ZeroDivisionError, TypeError):  # a pole, or a negative factor
            return False
        floats = logs.clip(min=-1e308)  # a tower of exponentials leaves the range of floats
        return bool((np.diff(floats) <= 1e-12 * (1 + np.abs(floats[1:]))).all() and np.isfinite(logs[0]))
    return True


@dataclass(frozen=True, init=False, repr=False)
class SymbolicRHM(Hierarchy[sp.Expr]):
    """The fields of an `RHM`, and `threshold`: what gives P_k / P0 from f_k, by default 1 / f."""

    threshold_rule: sp.Lambda

    def __init__(self, *, threshold: Callable[[sp.Expr], Any] | None = None, **fields: Any) -> None:
        super().__init__(**fields)
        vars(self)["threshold_rule"] = PAPERS_RULE if threshold is None else threshold_rule(threshold)
        for layer in self.layers:
            if sp.Tuple(layer.ranks, layer.rule).has(symbols.P):
                raise InputError("P is the size of the training set: keep it out of laws and thresholds.")
            self._check_order(layer)

    @classmethod
    def of(cls, rhm: RHM, threshold: Callable[[sp.Expr], Any] | None = None) -> Self:
        return cls(**{name: getattr(rhm, name) for name in SIZES}, laws=rhm.laws, threshold=threshold)

    def _default(self, name: str) -> sp.Expr:
        return getattr(symbols, name)

    def _size(self, name: str, value: Any, minimum: int) -> sp.Expr:
        return size(name, value, minimum)

    def _admitted(self, law: RuleLaw) -> RuleLaw:
        if isinstance(law, Zipf) and law.a != math.inf:
            check_exponent(law.a)
        return law

    def _check_order(self, layer: RareLayer) -> None:
        """Every sum and search relies on the rules being learnt in the order of their ranks."""
        if isinstance(ranks := layer.ranks, Ranks):
            points = TRIAL_RANKS[(as_float(self.m) if self.m.is_number else np.inf) >= TRIAL_RANKS]
            if not is_falling(ranks.weight(RANK), points):
                raise InputError(f"{layer.law.label} does not fall, or is not positive: change the law.")
        if layer.rule == PAPERS_RULE:
            return
        if isinstance(ranks, Ranks):
            term = 1 / at(layer.rule, ranks.probability(RANK))
        elif not ranks.free_symbols:
            term, points = body(layer.rule), as_floats(ranks.args[0])[::-1]
        else:
            return
        if not is_falling(term, points):
            raise InputError("the threshold must be positive and rise as f falls: give one such as 1 / f.")

    @property
    def a(self) -> sp.Expr | None:
        return None if (a := super().a) is None else sp.sympify(a)

    @cached_property
    def layers(self) -> tuple[RareLayer, ...]:
        """The layers that are not uniform. If there are none, a uniform one makes the curve's single step."""
        ranks, base = self._rare_ranks, self.base
        return tuple(
            RareLayer(
                index=l,
                law=self.law(l),
                ranks=ranks[l],
                choices=self.choices(l),
                unit=base / sp.Mul(*(ranks[other].purity for other in ranks if other != l)),
                rule=self.threshold_rule,
            )
            for l in ranks
        )

    @cached_property
    def _rare_ranks(self) -> dict[sp.Expr, Ranks | RankTable]:
        ranks = [(l, ranks_of(law, self.m)) for l, law in self._laws]
        uniform = None if self.m is sp.oo else RankTable.uniform(self.m)
        return dict([item for item in ranks if item[1] != uniform] or ranks[:1])

    def rare(self, layer: Any = None) -> RareLayer:
        """One of `layers`. It need not be named if it is the only one."""
        found = [rare for rare in self.layers if layer is None or rare.index == size("layer", layer, 1)]
        if len(found) != 1:
            names = ", ".join(str(rare.index) for rare in self.layers)
            if found:
                raise InputError(
                    f"layers {names} are not uniform, but this is for one such layer: name the layer."
                )
            raise InputError(f"layer {layer} is uniform, so it has no rare rules: choose one of {names}.")
        return found[0]

    @property
    def layer(self) -> sp.Expr | None:
        """The layer whose rules are not uniform, or None if there are several."""
        return self.layers[0].index if len(self.layers) == 1 else None

    def choices(self, layer: Any = None) -> sp.Expr:
        """s^(L - layer), the rules of a layer in one sentence. Eq. 6 has s^(L-1) for every layer."""
        return super().choices(self.rare().index if layer is None else layer)

    def counted_choices(self, layer: RareLayer) -> sp.Expr:
        """A layer's choices, or 0 once a substitution makes it uniform, so that `layers` would drop it."""

        def is_flat(rare: RareLayer) -> sp.Basic:
            form = power_form(rare.ranks.weight(RANK)) if isinstance(rare.ranks, Ranks) else None
            return sp.Eq(form.exponent, 0) if form else sp.false

        if len(self.layers) == 1:
            return layer.choices
        stands_in = sp.And(layer is self.layers[0], *map(is_flat, self.layers))
        return sp.Piecewise((0, is_flat(layer) & ~stands_in), (layer.choices, True))

    @property
    def uniform_choices(self) -> sp.Expr:
        """The rules that a sentence draws from the other layers."""
        return GeometricSum(self.s, 0, self.L - 1) - sp.Add(*(layer.choices for layer in self.layers))

    @property
    def in_units_of_scale(self) -> bool:
        """Whether `base` would be infinite, so that every size, given or returned, is in units of it."""
        return self.n_c is sp.oo or (self.m is sp.oo and len(self._rare_ranks) != self.L)

    @property
    def base(self) -> sp.Expr:
        """n_c times m for each uniform layer: the part of every threshold that no law affects."""
        return sp.S.One if self.in_units_of_scale else self.n_c * self.m ** (self.L - len(self._rare_ranks))

    @property
    def scale(self) -> sp.Expr:
        """P0 = n_c m^(L-1). Where that is infinite, `base` takes its place."""
        return self.base if sp.oo in (self.n_c, self.m) else self.n_c * self.m ** (self.L - 1)

    @property
    def chance(self) -> sp.Expr:
        """The error of guessing."""
        return 1 - 1 / self.n_c

    def __repr__(self) -> str:
        fields = {name: getattr(self, name) for name in SIZES}
        fields |= {"laws": self.laws} if self.a is None else {"a": self.a, "layer": self.layer}
        if self.threshold_rule != PAPERS_RULE:
            fields["threshold"] = f"lambda f: {at(self.threshold_rule, sp.Symbol('f'))}"
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in fields.items())})"
