"""The named curves. A new one needs a function (model, P) -> expression and an entry in `CURVES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import sympy as sp
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.curves import formulas
from zipf_rhm.theory.curves.model import Model
from zipf_rhm.theory.curves.refined import refined
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import evaluate


@dataclass(frozen=True)
class Curve:
    """An `exact` curve follows from the learner in its description, which a network need not be."""

    label: str
    status: Literal["exact", "heuristic"]
    description: str
    formula: Callable[[Model, sp.Expr], sp.Expr]


CURVES = {
    "eq6": Curve(
        "Eq. 6",
        "exact",
        "Eq. 6 as printed. It counts s^(L-1) choices of a rule, which is right for layer 1 only.",
        formulas.eq6,
    ),
    "eq7": Curve(
        "Eq. 7",
        "heuristic",
        "Eq. 7 as printed: a pure power law with its constant set to 1. It can exceed 1.",
        formulas.eq7,
    ),
    "staircase": Curve(
        "staircase",
        "exact",
        "The error if rule k is learnt at P_k = P0 / f_k and a sentence needs all its s^(L-layer) rules.",
        formulas.staircase,
    ),
    "asymptotic": Curve(
        "asymptotic",
        "exact",
        "The staircase's trend at large P, with the true constant, the finite-m term and saturation.",
        formulas.asymptotic,
    ),
    "softened": Curve(
        "softened",
        "heuristic",
        "The staircase with each step softened to exp(-P / P_k), and guessing on failure.",
        formulas.softened,
    ),
    "smooth": Curve(
        "smooth",
        "heuristic",
        "Softened steps in every layer, with the data pooled over positions that share weights.",
        formulas.smooth,
    ),
    "refined": Curve(
        "refined",
        "heuristic",
        "The hierarchy is learnt first, and then the rare rules. Three constants are calibrated on CNNs.",
        refined,
    ),
    "memorisation": Curve(
        "memorisation",
        "exact",
        "The error of a lookup table that guesses on sentences it has not seen.",
        formulas.memorisation,
    ),
}


def expression(model: Model, P: sp.Expr, curve: str) -> sp.Expr:
    require_choice("curve", curve, CURVES)
    return CURVES[curve].formula(model, P)


def predict(rhm: RHM | Model, sizes: ArrayLike, curve: str = "staircase") -> FloatArray:
    """The test error at each training-set size, for an `RHM` or a `LearningCurve`.

    Raises `InputError` where the curve is undefined for the model.
    """
    if not isinstance(rhm, RHM | Model):
        raise InputError(f"a {type(rhm).__name__} is not a model: give an RHM or a LearningCurve.")
    model = Model.of(rhm) if isinstance(rhm, RHM) else rhm
    return evaluate(expression(model, symbols.P, curve), sizes)
