"""Options and output that the commands share. Numbers arrive as text, so that 1e5 and 1/2 stay exact."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from zipf_rhm.errors import InputError

if TYPE_CHECKING:
    from zipf_rhm.theory.grammar.rhm import RHM

Classes = Annotated[str | None, Option("--n-c", metavar="N", help="Classes.  [default: m]")]
Vocabulary = Annotated[str | None, Option("--v", metavar="N", help="Symbols per level.  [default: m]")]
Rules = Annotated[str | None, Option("--m", metavar="N", help="Rules per symbol.")]
Branching = Annotated[str | None, Option("--s", metavar="N", help="Symbols per rule.  [default: 2]")]
Depth = Annotated[str | None, Option("--L", metavar="N", help="Layers.  [default: 2]")]
Exponent = Annotated[
    str | None, Option("--a", metavar="A", help="Zipf exponent: 2, 1/2, -1 (uniform) or inf.  [default: 1]")
]
Layer = Annotated[
    str | None, Option("--layer", metavar="N", help="The Zipf layer; 1 emits the tokens.  [default: 1]")
]
Probabilities = Annotated[
    str | None,
    Option(
        "--probabilities",
        metavar="LISTS",
        help="Rule probabilities from layer 1 up, in place of --a and --layer: '0.8,0.2;1/2,1/2'.",
    ),
]
Laws = Annotated[
    list[str] | None,
    Option(
        "--law",
        metavar="LAYER:LAW",
        help="A layer's rule law, in place of --a and --layer; repeat it for more layers: 1:zipf:a=2, "
        "1:mandelbrot:a=1:q=3, 1:geometric:r=1/2, 1:cutoff:a=1:K=50 or 1:listed:0.8,0.2.",
    ),
]
Task = Annotated[str, Option(metavar="NAME", help="class or last_token.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]


def split_list(name: str, text: str) -> list[str]:
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise InputError(f"{name} is empty: give values separated by commas.")
    if len(items) > 1 and any(len(item) == 3 and item.isdigit() and item[0] == "0" for item in items):
        raise InputError(f"{name} = {text} seems to group digits with commas: write 10000 or 1e4.")
    return items


def model_arguments(probabilities: str | None, **options: str | list[str] | None) -> dict[str, Any]:
    """The model options that were given, as keyword arguments."""
    arguments: dict[str, Any] = {name: value for name, value in options.items() if value not in (None, [])}
    if probabilities is not None:
        # Nested brackets, as in Python or JSON, mean the same as semicolons.
        layers = "".join(probabilities.split()).replace("],[", ";").strip("[];").split(";")
        arguments["probabilities"] = [split_list("--probabilities", layer) for layer in layers]
    return arguments


def model(probabilities: str | None, **options: str | list[str] | None) -> "RHM":
    from zipf_rhm.theory.grammar.rhm import RHM

    return RHM(**model_arguments(probabilities, **options))


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"\nInterrupted. Finished runs are in {out}; the same command continues.", file=sys.stderr)
        raise


def print_text(text: object) -> None:
    # A name from the user's table may not exist in the encoding of the terminal.
    encoding = sys.stdout.encoding or "utf-8"
    print(str(text).encode(encoding, "replace").decode(encoding))


def print_json(document: object) -> None:
    """Print strict JSON: an undefined value must already be None."""
    print(json.dumps(document, indent=2, allow_nan=False))
