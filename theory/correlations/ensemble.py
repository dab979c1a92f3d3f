"""Means, variances and whole laws of the correlation tables over random grammars."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from typing import Any

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_fraction, as_integer
from zipf_rhm.theory.correlations.closed import closed_moments
from zipf_rhm.theory.correlations.distribution import TABLES, Distribution, grammar_count
from zipf_rhm.theory.correlations.last_token_counting import Listing, sampled_pair_moments
from zipf_rhm.theory.correlations.last_token_moments import closed_pair_moments
from zipf_rhm.theory.correlations.last_token_pair import Pair
from zipf_rhm.theory.correlations.layered import layered_law
from zipf_rhm.theory.correlations.literal import literal_law
from zipf_rhm.theory.correlations.monte_carlo import MIN_SAMPLES, sample_count, sampled_moments
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.grammar.rhm import RHM, Number
from zipf_rhm.theory.grammar.tasks import as_task

METHODS = ("closed", "enumerate", "literal", "sample")
REQUEST = ("method", "task", "unit", "level", "rank", "position", "ancestor")
QUANTITIES = (
    *(f"{table}_{moment}" for table in TABLES for moment in ("mean", "variance")),
    "support_probability",
)

Value = Any  # a Fraction, a float or a SymPy expression
SymbolicProbabilities = Iterable[Iterable[Any]]


def as_json(value: Value) -> str | float | None:
    """An exact value as a string, a rounded one as a number, and an undefined one as None."""
    if value is None or isinstance(value, float):
        return value if value is not None and isfinite(value) else None
    if not isinstance(value, Fraction | int):
        return str(value)
    # str refuses integers of more than 4300 digits.
    return str(Decimal(value.numerator)) + (f"/{Decimal(value.denominator)}" if value.denominator > 1 else "")


@dataclass(frozen=True, kw_only=True, repr=False)
class Moments:
    """Moments over grammars of P(mu|y), P(y, mu), P(mu), P(y, mu) - P(y) P(mu) and p(y|mu).

    They are the same for every y, mu and position. A Fraction or an expression is exact; a float is rounded,
    or sampled if there are `standard_errors`. The posterior's moments are over the grammars with P(mu) > 0,
    a share `support_probability` of all. A value is None if it is undefined or has no closed form.

    For the task "last_token", y is a value of the last token, drawn uniformly. mu stands at `position`, and
    the lowest symbol above both is at the level `ancestor`. The two conditional tables are then None.
    """

    rhm: RHM
    method: str
    unit: str
    level: int
    rank: int | None
    task: str = "class"
    position: int | None = None
    ancestor: int | None = None
    conditional_mean: Value | None = None
    conditional_variance: Value | None = None
    joint_mean: Value
    joint_variance: Value
    marginal_mean: Value
    marginal_variance: Value
    connected_mean: Value
    connected_variance: Value
    posterior_mean: Value | None = None
    posterior_variance: Value | None = None
    support_probability: Value | None = None
    standard_errors: Mapping[str, float] | None = None
    samples: int | None = None

    @property
    def grammar_count(self) -> int | None:
        """The size of the whole ensemble, or None if it has more than 100,000 digits."""
        return grammar_count(self.rhm)

    @property
    def exact(self) -> bool:
        return not any(isinstance(getattr(self, name), float) for name in QUANTITIES)

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready fields, with exact values as strings."""
        request = {name: getattr(self, name) for name in (*REQUEST, "exact")}
        values = {name: as_json(getattr(self, name)) for name in (*QUANTITIES, "grammar_count")}
        sampling = {"standard_errors": self.standard_errors, "samples": self.samples}
        return {"rhm": self.rhm.to_dict()} | request | values | sampling

    def __repr__(self) -> str:
        values = "".join(f"    {name}={as_json(getattr(self, name))},\n" for name in QUANTITIES)
        request = ", ".join(f"{name}={x!r}" for name in REQUEST if (x := getattr(self, name)) is not None)
        return f"Moments(\n    {self.rhm}, {request},\n{values})"


def _weights(rhm: RHM, probabilities: SymbolicProbabilities | None) -> Weights:
    if probabilities is None:
        return Weights(rhm)
    from zipf_rhm.theory.correlations.symbolic_weights import SymbolicWeights

    return SymbolicWeights(rhm, probabilities)


def _allowance(effort: Number) -> float:
    if (allowance := float(as_fraction("effort", effort))) <= 0:
        raise InputError(f"effort = {effort} is not positive: give 1 for the default, or more.")
    return allowance


def correlation_law(
    rhm: RHM,
    method: str = "enumerate",
    *,
    rank: Number | None = None,
    unit: str = "tuple",
    level: Number = 0,
    probabilities: SymbolicProbabilities | None = None,
    effort: Number = 1,
) -> Distribution:
    """The whole distribution over grammars of an entry of each table. Arguments are as in `moments`."""
    require_choice("method", method, ("enumerate", "literal"))
    observable, weights = Observable.checked(rhm, unit, level, rank), _weights(rhm, probabilities)
    return _distribution(observable, weights, method, _allowance(effort))


def _distribution(observable: Observable, weights: Weights, method: str, effort: float) -> Distribution:
    return (
        literal_law(observable, weights) if method == "literal" else layered_law(observable, weights, effort)
    )


def moments(
    rhm: RHM,
    method: str = "closed",
    *,
    rank: Number | None = None,
    unit: str = "tuple",
    level: Number = 0,
    probabilities: SymbolicProbabilities | None = None,
    effort: Number = 1,
    samples: Number | None = None,
    seed: Number = 0,
    task: str = "class",
    position: Number | None = None,
    ancestor: Number | None = None,
) -> Moments:
    """The moments over the grammars of `rhm` of the correlations between the label and mu.

    mu is a "tuple" or a single "symbol" of `level`, where 0 holds the tokens. With a `rank`, counted from 1,
    only the grammars count in which mu is a rule of that rank. The methods are independent routes:

    - "closed": formulas, at any size. Only some models have one for the posterior variance.
    - "enumerate": exact counts, layer by layer. It gives up after a few seconds times `effort`.
    - "literal": a list of all grammars, up to three million.
    - "sample": averages over `samples` grammars drawn with `seed`, with standard errors.

    `probabilities` replaces those of `rhm` by SymPy expressions, one list per layer from layer 1 up.

    With `task="last_token"` the last token takes the label's place. mu is then at `position`, or is the first
    one below the last symbol of the level `ancestor`, by default the lowest. There is no method "literal".
    """
    require_choice("method", method, METHODS)
    observable = Observable.checked(rhm, unit, level, rank)
    if samples is not None and method != "sample":
        raise InputError(f"samples has no meaning for the method {method}: choose the method sample.")
    if probabilities is not None and method == "sample":
        raise InputError("symbolic probabilities cannot be sampled: give numbers to RHM(probabilities=).")
    pair, weights = Pair.for_task(task, observable, position, ancestor), _weights(rhm, probabilities)
    if method == "closed":
        values = closed_pair_moments(pair, weights) if pair else closed_moments(observable, weights)
    elif method == "sample":
        count = None if samples is None else as_integer("samples", samples, MIN_SAMPLES)
        seed = as_integer("seed", seed, 0)
        if pair:
            estimates, count = sampled_pair_moments(pair, weights, count, seed)
        else:
            estimates = sampled_moments(observable, weights, count := sample_count(observable, count), seed)
        values = {name: value for name, (value, _) in estimates.items()}
        values |= {"standard_errors": {name: x for name, (_, x) in estimates.items()}, "samples": count}
    elif not pair:
        values = _distribution(observable, weights, method, _allowance(effort)).moments()
    elif method == "enumerate" and probabilities is None:
        values = Listing(pair, weights, _allowance(effort)).moments()
    else:
        raise InputError(
            "the last token has no method literal, and only closed takes symbolic probabilities: "
            "choose closed, or enumerate with numbers."
        )
    if pair:
        values |= {"task": as_task(task).name, "position": pair.position, "ancestor": pair.ancestor}
    return Moments(rhm=rhm, method=method, unit=unit, level=observable.level, rank=observable.rank, **values)
