"""The one list of options that `run` and `plan` share."""

import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from zipf_rhm.cli import options

if TYPE_CHECKING:
    from zipf_rhm.empirics.sweeps.scheduling import Request
    from zipf_rhm.theory.grammar.rhm import RHM


@dataclass(frozen=True)
class SweepOptions:
    """A field that is named as in `TrainingOptions` reaches the recipe with no further code."""

    n_c: options.Classes = None
    v: options.Vocabulary = None
    m: options.Rules = None
    s: options.Branching = None
    L: options.Depth = None
    a: options.Exponent = None
    layer: options.Layer = None
    probabilities: options.Probabilities = None
    laws: options.Laws = None
    P: Annotated[
        str | None, Option("--P", metavar="LIST", help="Training set sizes.  [default: ones that can decide]")
    ] = None
    x: Annotated[str | None, Option("--x", metavar="LIST", help="Sizes in units of n_c m^(L-1).")] = None
    seeds: Annotated[str, Option(metavar="N", help="Seeds 0 to N - 1, or a list of seeds.")] = "3"
    grammar_seed: Annotated[
        str | None, Option(metavar="N", help="One grammar for every seed.  [default: the run's seed]")
    ] = None
    out: Annotated[Path, Option(metavar="DIR", help="The folder for runs and report.")] = Path("runs")
    task: Annotated[str, Option(metavar="NAME", help="class or last_token.")] = "class"
    protocol: Annotated[
        str, Option(metavar="NAME", help="converged, paper, or online: P fresh sentences, each used once.")
    ] = "converged"
    optimiser: Annotated[
        str | None, Option(metavar="NAME", help="adam, or sgd at a constant rate.  [default: by protocol]")
    ] = None
    width: Annotated[str | None, Option(metavar="LIST", help="Hidden channels.  [default: by grammar]")] = (
        None
    )
    rate: Annotated[str | None, Option(metavar="R", help="Learning rate.  [default: by protocol]")] = None
    weight_decay: Annotated[str, Option(metavar="D", help="Decoupled weight decay, as in AdamW.")] = "0"
    steps: Annotated[
        str | None, Option(metavar="N", help="Take exactly this many steps.  [default: until done]")
    ] = None
    max_steps: Annotated[str | None, Option(metavar="N", help="Step limit.  [default: by grammar]")] = None
    loss_target: Annotated[
        str | None, Option(metavar="LOSS", help="Training loss to reach.  [default: by protocol]")
    ] = None
    whitening: Annotated[str, Option(metavar="NAME", help="Tokens have unit variance or norm.")] = "variance"
    precision: Annotated[
        str | None, Option(metavar="NAME", help="auto, float32, float64 or bfloat16.  [default: by protocol]")
    ] = None
    network: Annotated[
        str, Option(metavar="NAME", help="cnn, fcn, lcn, transformer or your own module:factory.")
    ] = "cnn"
    batch_size: Annotated[str | None, Option(metavar="N", help="Minibatch.  [default: by network]")] = None
    test_size: Annotated[
        str | None, Option(metavar="N", help="Test sentences, unless all are fewer.  [default: as needed]")
    ] = None
    history: Annotated[bool, Option("--history", help="Store each run's losses over its steps.")] = False
    keep_weights: Annotated[bool, Option("--keep-weights", help="Store each trained network.")] = False
    device: options.Device = "auto"
    scheduler: options.Scheduler = None
    as_json: options.Json = False

    def models(self) -> "list[RHM]":
        """Every combination of the listed model options."""
        given = {name: getattr(self, name) for name in ("n_c", "v", "m", "s", "L", "a", "layer")}
        lists = {name: options.split_list(name, text) for name, text in given.items() if text is not None}
        return [
            options.model(self.probabilities, laws=self.laws, **dict(zip(lists, values, strict=True)))
            for values in product(*lists.values())
        ]

    def request(self) -> "Request":
        from zipf_rhm.empirics.results import Keep
        from zipf_rhm.empirics.settings import TrainingOptions
        from zipf_rhm.empirics.sweeps.grid import plan_sweep
        from zipf_rhm.empirics.sweeps.scheduling import Request
        from zipf_rhm.empirics.sweeps.storage import RunFolder

        def listed(name: str) -> list[str] | None:
            return None if (text := getattr(self, name)) is None else options.split_list(name, text)

        if ":" in self.network:
            sys.path.append(os.getcwd())
        training = {name: getattr(self, name) for name in TrainingOptions.__annotations__}
        training["width"] = listed("width")
        seeds = options.split_list("seeds", self.seeds) if "," in self.seeds else self.seeds
        runs = plan_sweep(self.models(), listed("P"), seeds, x=listed("x"), network=self.network, **training)
        keep = Keep(self.history, self.keep_weights)
        return Request(runs, RunFolder(self.out), self.network, self.device, self.scheduler, keep)


def with_sweep_options(command: Callable[[SweepOptions], None]) -> Callable[..., None]:
    """`command` as typer wants it: with one parameter for each option."""

    def spread(**given: Any) -> None:
        command(SweepOptions(**given))

    spread.__name__, spread.__doc__ = command.__name__, command.__doc__
    spread.__annotations__ = SweepOptions.__annotations__
    spread.__signature__ = inspect.signature(SweepOptions)  # type: ignore[attr-defined]
    return spread
