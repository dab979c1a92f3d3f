"""Everything that decides the outcome of a run, with the defaults that scale with the grammar."""

import hashlib
import inspect
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypedDict, TypeVar

import numpy as np

from zipf_rhm.empirics.architectures import ARCHITECTURES, Adam, Architecture, architecture
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_fraction, as_integer
from zipf_rhm.theory.correlations.last_token_exponent import last_token_advice
from zipf_rhm.theory.curves import tail
from zipf_rhm.theory.grammar.grammar import SAMPLER_VERSION, Grammar
from zipf_rhm.theory.grammar.rhm import RHM, Number
from zipf_rhm.theory.grammar.tasks import LastToken, as_task

# Part of a stored run's name: raise one whenever the same settings start to train differently. Each kind of
# training has its own, so that a change to one does not make users repeat the runs of another.
TRAINER_VERSION, NOISY_TRAINER_VERSION, PAPER_TRAINER_VERSION = 3, 2, 1

LAST_TOKEN_SIZES = 14  # by default; those at either end may fall outside the range that is fitted

PROTOCOLS = ("converged", "paper", "online")
OPTIMISERS = ("adam", "sgd")
WHITENINGS = ("variance", "norm")
PRECISIONS = ("auto", "float32", "float64", "bfloat16")
NETWORKS = tuple(sorted(ARCHITECTURES))
PAPER_STEPS = 30_000
PAPER_TEST_SIZE = 2_000_000
# Where the target is uncertain, the test averages over it exactly, so that few sentences are enough.
UNCERTAIN_TEST_SIZE = 2**14
BATCH_SIZE, MINIBATCH_STEP_LIMIT = 128, 100_000

Function = TypeVar("Function", bound=Callable[..., Any])


class TrainingOptions(TypedDict, total=False):
    """Training options. One that is left out or None takes its default (see docs/training.md).

    task: "class" or "last_token".
    protocol: "converged", "paper", or "online" for P fresh sentences, each used once.
    width: hidden channels.
    optimiser: "adam", or "sgd" at a constant rate.
    rate, weight_decay: the learning rate, and decay as in AdamW.
    batch_size: sentences for each step.
    steps: take exactly this many steps, in place of the protocol's stopping rule.
    loss_target, max_steps: the training loss to reach, and the step at which a run has failed.
    whitening: tokens have unit "variance" or unit "norm".
    precision: "auto", "float32", "float64" or "bfloat16".
    test_size: test sentences, unless all are fewer.
    grammar_seed: one grammar for every seed.
    """

    protocol: str | None
    width: Number | None
    rate: Number | None
    max_steps: Number | None
    loss_target: Number | None
    whitening: str | None
    precision: str | None
    batch_size: Number | None
    test_size: Number | None
    task: str | None
    optimiser: str | None
    steps: Number | None
    weight_decay: Number | None
    grammar_seed: Number | None


def listing_options(function: Function) -> Function:
    """Add the training options to what help() shows."""
    function.__doc__ = "\n\n".join(inspect.getdoc(part) or "" for part in (function, TrainingOptions))
    return function


@dataclass(frozen=True)
class Recipe:
    """How the networks of one curve are trained and tested. It does not depend on P.

    A new field needs a default that means "as before": at that value it is left out of a run's name.
    """

    network: str
    protocol: str
    width: int
    rate: float
    max_steps: int
    loss_target: float
    whitening: str
    precision: str
    batch_size: int | None
    test_size: int | None
    task: str = "class"
    # None is the protocol's own: Adam, or the paper's gradient descent with its cosine schedule.
    optimiser: str | None = None
    step_budget: int | None = None
    weight_decay: float = 0.0
    grammar_seed: int | None = None
    # Of a user's network as it is built for this model. Its name, `network`, is the same for every m.
    fingerprint: str | None = None

    @classmethod
    def resolve(cls, rhm: RHM, options: TrainingOptions, network: str = "cnn") -> "Recipe":
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        for name in given:
            require_choice("option", name, TrainingOptions.__annotations__)
        protocol, task = _choice(given, "protocol", PROTOCOLS), as_task(given.get("task", "class"))
        _refuse_conflicts(given, protocol)
        kind, paper, noisy = architecture(network), protocol == "paper", _noisy(task.name, protocol)
        sgd = _choice(given, "optimiser", OPTIMISERS) == "sgd"
        width = as_integer("width", given.get("width", kind.width(rhm)), 1)
        adam = kind.adam(rhm, noisy=noisy, full_batch="batch_size" not in given)
        defaults: dict[str, Any] = {
            "rate": kind.descent_rate(width) if paper or sgd else adam.rate,
            "max_steps": max(5000, 10 * Architecture().width(rhm)),
            "loss_target": 1e-3,
        }
        if paper:
            defaults |= {"max_steps": PAPER_STEPS, "loss_target": 1e-2, "precision": "float32"}
            defaults["test_size"] = PAPER_TEST_SIZE
        elif protocol == "online" or kind.needs_minibatches:
            defaults |= {"batch_size": BATCH_SIZE, "max_steps": MINIBATCH_STEP_LIMIT}
        if not task.determined:
            defaults["test_size"] = UNCERTAIN_TEST_SIZE
        given = defaults | given
        return cls(
            network=network,
            protocol=protocol,
            width=width,
            rate=_positive("rate", given["rate"]),
            max_steps=as_integer("max_steps", given["max_steps"], 1),
            loss_target=_positive("loss_target", given["loss_target"]),
            whitening=_choice(given, "whitening", WHITENINGS),
            precision=_choice(given, "precision", PRECISIONS),
            batch_size=_integer_if_given(given, "batch_size", 1),
            test_size=_integer_if_given(given, "test_size", 1),
            task=task.name,
            optimiser="sgd" if sgd else None,
            step_budget=_integer_if_given(given, "steps", 1),
            weight_decay=_weight_decay(given.get("weight_decay", 0), given["rate"]),
            grammar_seed=_integer_if_given(given, "grammar_seed", 0),
        )

    def to_dict(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default}

    @property
    def on_subtrees(self) -> bool:
        """Whether the engine applies; otherwise the module itself is trained on dense inputs."""
        return self.network == "cnn"

    @property
    def noisy(self) -> bool:
        """Whether the gradient stays noisy to the end, because no training set is being fitted exactly."""
        return _noisy(self.task, self.protocol)

    def adam(self, rhm: RHM) -> Adam:
        return architecture(self.network).adam(rhm, noisy=self.noisy, full_batch=self.batch_size is None)

    @property
    def trainer_version(self) -> int:
        if self.protocol == "paper":
            return PAPER_TRAINER_VERSION
        return NOISY_TRAINER_VERSION if self.noisy else TRAINER_VERSION


@dataclass(frozen=True)
class Settings:
    """One run."""

    rhm: RHM
    recipe: Recipe
    P: int
    seed: int

    def to_dict(self) -> dict[str, Any]:
        return {
            "rhm": self.rhm.to_dict(),
            "recipe": self.recipe.to_dict(),
            "P": self.P,
            "seed": self.seed,
            "sampler_version": SAMPLER_VERSION,
            "trainer_version": self.recipe.trainer_version,
        }

    def grammar(self) -> Grammar:
        fixed = self.recipe.grammar_seed
        return self.rhm.grammar(self.seed if fixed is None else fixed)

    @cached_property
    def key(self) -> str:
        """The name under which the run is stored."""
        return fingerprint(self.to_dict())


def fingerprint(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def default_sizes(rhm: RHM, task: str | None = None, protocol: str | None = None) -> list[int]:
    """Sizes that can decide the exponent, where any can.

    For the last token they span the range where beta is claimed. Otherwise x = P / (n_c m^(L-1)) runs in
    half-decades from a decade before the tail to 100, and on to 1000 while the error can be fitted. Online,
    where the largest size sets the cost, it runs from 10 to 3000.
    """
    if task == LastToken.name:
        from zipf_rhm.theory.correlations.last_token_range import claimed_sizes, why_untestable

        if not why_untestable(rhm):
            sizes = np.geomspace(*claimed_sizes(rhm, online=protocol == "online"), LAST_TOKEN_SIZES)
            return sorted({round(float(f"{P:.2g}")) for P in sizes})
    if protocol == "online":
        return [rhm.scale * x for x in (10, 30, 100, 300, 1000, 3000)]
    x = np.array([x for x in tail.half_decades(rhm, tail.TAIL_START / 10) if x <= 1000])
    errors = tail.tail_error(rhm, x * (min(rhm.scale, tail.LARGEST) / tail.size_unit(rhm)))
    kept = x[(x <= 100) | (errors > tail.TAIL_END)].tolist()
    return [max(1, round(as_fraction("x", value) * rhm.scale)) for value in kept]


def advise(rhm: RHM, recipe: Recipe) -> None:
    """Say, before any work, if the task teaches little on this model."""
    if recipe.task == LastToken.name and (advice := last_token_advice(rhm)):
        print(advice, file=sys.stderr)


def _noisy(task: str, protocol: str) -> bool:
    return protocol == "online" or not as_task(task).determined


def _refuse_conflicts(given: dict[str, Any], protocol: str) -> None:
    """An option that would have no effect is refused, not ignored."""
    ends = [name for name in ("steps", "max_steps", "loss_target") if name in given]
    if protocol == "online" and ends:
        raise InputError(
            f"{ends[0]} does not apply online, where training ends after P sentences: leave it out, and for "
            f"N steps give P = N x batch_size ({BATCH_SIZE} by default)."
        )
    if "steps" in ends and len(ends) > 1:
        raise InputError(
            f"steps fixes the length of training, so {ends[1]} would do nothing: give one of them."
        )
    if "loss_target" in ends and not as_task(given.get("task", "class")).determined:
        raise InputError(f"task {given['task']} stops at its best held-out loss: leave out loss_target.")
    if protocol == "paper" and "optimiser" in given:
        raise InputError("the paper protocol has its own optimiser: leave out optimiser, or the protocol.")
    if protocol == "paper" and (_integer_if_given(given, "steps", 1) or 0) > PAPER_STEPS:
        raise InputError(f"the paper's schedule ends after {PAPER_STEPS} steps: give no more than that.")


def _integer_if_given(given: dict[str, Any], name: str, least: int) -> int | None:
    return as_integer(name, given[name], least) if name in given else None


def _weight_decay(value: Number, rate: Number) -> float:
    decay, limit = as_fraction("weight_decay", value), 1 / as_fraction("rate", rate)
    if not 0 <= decay < limit:
        raise InputError(
            f"weight_decay = {value} is out of range, as a step multiplies the weights by "
            f"1 - rate x weight_decay: give a number from 0 to below {float(limit):.3g}."
        )
    return float(decay)


def _choice(given: dict[str, Any], name: str, choices: tuple[str, ...]) -> str:
    require_choice(name, value := given.get(name, choices[0]), choices)
    return str(value)


def _positive(name: str, value: Number) -> float:
    if (number := as_fraction(name, value)) <= 0:
        raise InputError(f"{name} = {value} is not positive: give a number above 0.")
    return float(number)
