"""Everything that decides the outcome of a run, with the defaults that scale with the grammar."""

import hashlib
import json
import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypedDict

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_fraction, as_integer
from zipf_rhm.theory.grammar.grammar import SAMPLER_VERSION, Grammar
from zipf_rhm.theory.grammar.rhm import RHM, Number

# Part of a stored run's name: raise it whenever the same settings start to train differently.
TRAINER_VERSION = 2
# The paper's protocol is fixed, and so are the names of its runs.
PAPER_TRAINER_VERSION = 1

PROTOCOLS = ("converged", "paper")
WHITENINGS = ("variance", "norm")
PRECISIONS = ("auto", "float32", "float64", "bfloat16")
NETWORKS = ("cnn", "fcn")
PAPER_STEPS = 30_000
PAPER_TEST_SIZE = 2_000_000


class TrainingOptions(TypedDict, total=False):
    """The keyword arguments that set a `Recipe`. Whatever is left out or None takes its default."""

    protocol: str | None
    width: Number | None
    rate: Number | None
    max_steps: Number | None
    loss_target: Number | None
    whitening: str | None
    precision: str | None
    batch_size: Number | None
    test_size: Number | None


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

    @classmethod
    def resolve(cls, rhm: RHM, options: TrainingOptions, network: str = "cnn") -> "Recipe":
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        for name in given:
            require_choice("option", name, TrainingOptions.__annotations__)
        protocol = _choice(given, "protocol", PROTOCOLS)
        width = as_integer("width", given.get("width", default_width(rhm)), 1)
        if paper := protocol == "paper":
            given = {"precision": "float32", "test_size": PAPER_TEST_SIZE} | given
        return cls(
            network=network,
            protocol=protocol,
            width=width,
            rate=_positive("rate", given.get("rate", default_rate(rhm, network, protocol, width))),
            max_steps=as_integer(
                "max_steps",
                given.get("max_steps", PAPER_STEPS if paper else max(5000, 10 * default_width(rhm))),
                1,
            ),
            loss_target=_positive("loss_target", given.get("loss_target", 1e-2 if paper else 1e-3)),
            whitening=_choice(given, "whitening", WHITENINGS),
            precision=_choice(given, "precision", PRECISIONS),
            batch_size=as_integer("batch_size", given["batch_size"], 1) if "batch_size" in given else None,
            test_size=as_integer("test_size", given["test_size"], 1) if "test_size" in given else None,
        )

    def to_dict(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default}

    @property
    def on_subtrees(self) -> bool:
        """Whether the engine applies; otherwise the module itself is trained on dense inputs."""
        return self.network == "cnn" and self.batch_size is None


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
            "trainer_version": PAPER_TRAINER_VERSION if self.recipe.protocol == "paper" else TRAINER_VERSION,
        }

    def grammar(self) -> Grammar:
        return self.rhm.grammar(self.seed)

    @cached_property
    def key(self) -> str:
        """The name under which the run is stored."""
        return fingerprint(self.to_dict())


def fingerprint(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def default_width(rhm: RHM) -> int:
    """Wide enough to fit every rule, in multiples of 64 (a heuristic)."""
    return max(256, 64 * math.ceil(10 * max(rhm.v, rhm.m, rhm.n_c) / 64))


def default_rate(rhm: RHM, network: str, protocol: str, width: int) -> float:
    if network not in NETWORKS:
        # The usual rates for modules that are initialised as torch does it.
        return 0.1 if protocol == "paper" else 3e-3
    if protocol == "paper":
        # The paper's "learning rate 1" is a rate equal to the width, since the readout is divided by it.
        return width
    # Up to two layers, the rate changes the number of steps but hardly the error. Deeper networks generalise
    # better at higher rates, so there it is held where the errors are those of a slow, standard Adam.
    return 0.5 if rhm.L <= 2 else 0.1 if rhm.L == 3 else 0.09


def default_sizes(rhm: RHM) -> list[int]:
    """x = P / (n_c m^(L-1)) in half-decades from 0.3 to 100."""
    return sorted({max(1, rhm.scale * tenths // 10) for tenths in (3, 10, 30, 100, 300, 1000)})


def _choice(given: dict[str, Any], name: str, choices: tuple[str, ...]) -> str:
    require_choice(name, value := given.get(name, choices[0]), choices)
    return str(value)


def _positive(name: str, value: Number) -> float:
    if (number := as_fraction(name, value)) <= 0:
        raise InputError(f"{name} = {value} is not positive: give a number above 0.")
    return float(number)
