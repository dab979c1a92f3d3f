"""Each learning curve, as an expression in P. Every way of evaluating a curve starts from here."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import sympy as sp
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.averages import AnyLayerFails, Missed
from zipf_rhm.theory.curves.layers import any_fails
from zipf_rhm.theory.curves.lookup import Unseen
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.ranks import PAPERS_RULE, RankTable
from zipf_rhm.theory.curves.refined import refined_error
from zipf_rhm.theory.grammar.laws.named import MAX_EXPONENT
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.floats import evaluate
from zipf_rhm.theory.symbolic.nodes import AnyFails, power, restricted
from zipf_rhm.theory.symbolic.sequences import RANK, sequence

POWER_LAW_RANGE = sp.Interval.Lopen(0, MAX_EXPONENT)  # of a

Status = Literal["exact", "heuristic"]
ErrorFormula = Callable[[SymbolicRHM, sp.Expr], sp.Expr]


@dataclass(frozen=True)
class Predictor:
    """An `exact` one follows from the learner in its description, which a network need not be."""

    label: str
    status: Status
    description: str
    formula: ErrorFormula


Curve = Predictor
CURVES: dict[str, Predictor] = {}


def predictor(status: Status, label: str = "") -> Callable[[ErrorFormula], ErrorFormula]:
    """Enter a function (model, P) -> expression in `CURVES`, with its name and its docstring's first line."""

    def enter(formula: ErrorFormula) -> ErrorFormula:
        description = (inspect.getdoc(formula) or "").partition("\n")[0]
        CURVES[formula.__name__] = Predictor(label or formula.__name__, status, description, formula)
        return formula

    return enter


def expression(model: SymbolicRHM, P: sp.Expr, curve: str) -> sp.Expr:
    require_choice("curve", curve, CURVES)
    return CURVES[curve].formula(model, P)


def predict(rhm: RHM | SymbolicRHM, sizes: ArrayLike, curve: str = "staircase") -> FloatArray:
    """The test error at each training-set size, for an `RHM` or a `LearningCurve`.

    Raises `InputError` where the curve is undefined for the model.
    """
    if not isinstance(rhm, RHM | SymbolicRHM):
        raise InputError(f"a {type(rhm).__name__} is not a model: give an RHM or a LearningCurve.")
    model = SymbolicRHM.of(rhm) if isinstance(rhm, RHM) else rhm
    return evaluate(expression(model, symbols.P, curve), sizes)


@predictor("exact", "Eq. 6")
def eq6(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """Eq. 6 as printed. It counts s^(L-1) choices of a rule, which is right for layer 1 only."""
    if model.layer is None:
        raise InputError("Eq. 6 is for one layer that is not uniform: use the staircase for several.")
    return AnyFails(model.rare().lost_mass(P), model.choices(1))


@predictor("heuristic", "Eq. 7")
def eq7(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """Eq. 7 as printed: a pure power law with its constant set to 1. It can exceed 1."""
    reason = (
        "there is no power law in Eq. 7 for {}: it needs one Zipf layer with 0 < a < inf. Use the staircase."
    )
    if (a := model.a) is None or model.m == 1 or model.threshold_rule != PAPERS_RULE:
        raise InputError(reason.format("this model"))
    value = model.choices(1) * power(P / model.scale, -a / (1 + a))
    return restricted(value, a, POWER_LAW_RANGE, reason.format("a = {}"))


@predictor("exact")
def staircase(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """The error if rule k is learnt at P_k = P0 / f_k and a sentence needs all its rare rules."""
    return any_fails([(layer.lost_mass(P), model.counted_choices(layer)) for layer in model.layers])


@predictor("exact")
def asymptotic(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """The staircase's trend at large P, with the true constant, the finite-m term and saturation."""
    value = series.trend_error(model, P)
    if model.a is None or model.a.is_number:
        return value
    return restricted(value, model.a, POWER_LAW_RANGE, "there is no power law for a = {}: use the staircase.")


@predictor("heuristic")
def softened(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """The staircase with each step softened to exp(-P / P_k), and guessing on failure."""
    pairs = [
        (Missed(P / rare.unit, rare.ranks, rare.rule), model.counted_choices(rare)) for rare in model.layers
    ]
    return model.chance * any_fails(pairs)


@predictor("heuristic")
def smooth(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """Softened steps in every layer, with the data pooled over positions that share weights.

    Rule k of layer l is missed with chance exp(-z), z = s^(L-l) P f_k prod_{l' != l} F_l' / n_c.
    """
    if model.threshold_rule != PAPERS_RULE:
        raise InputError("the smooth curve has its own thresholds: use softened, or leave out threshold.")
    layers = model.layers
    pairs = [(Missed(rare.choices * P / rare.unit, rare.ranks, PAPERS_RULE), rare.choices) for rare in layers]
    # In a uniform layer f_k = F, so that z holds the F of every layer. RANK runs over the layers here.
    z = model.choices(RANK) * P / model.base * sp.Mul(*(rare.ranks.purity for rare in layers))
    is_uniform = sp.Mul(*(1 - sp.KroneckerDelta(RANK, rare.index) for rare in layers))
    uniform = AnyLayerFails(sequence(sp.exp(-z)), sequence(is_uniform * model.choices(RANK)), model.L)
    return model.chance * any_fails([*pairs, (uniform, sp.S.One)])


@predictor("heuristic")
def refined(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """The hierarchy is learnt first, and then the rare rules. Three constants are calibrated on CNNs."""
    return refined_error(model, P)


@predictor("exact")
def memorisation(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """The error of a lookup table that guesses on sentences it has not seen.

    The model is Hutter's (2021), reference 5 of the paper.
    """
    if sp.oo in (model.m, model.n_c):
        raise InputError("a lookup table learns nothing at infinite m or n_c: give finite values.")
    draws = [item for layer in model.layers for item in (layer.ranks, layer.choices)]
    return model.chance * Unseen(P, 0, model.n_c, *draws, RankTable.uniform(model.m), model.uniform_choices)
