from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zipf_rhm.cli import options


def reproduce(
    figures: Annotated[
        list[str],
        Argument(
            metavar="FIGURE...",
            help="1A 1B 1C 1D 2 3 4, uniform, stopping, baselines, mechanism, laws, last-token, or all of "
            "these; and scores.",
        ),
    ],
    scale: Annotated[
        str | None, Option(metavar="NAME", help="quick, medium or paper.  [default: quick]")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for runs and figures.")] = Path(
        "reproduction"
    ),
    shipped: Annotated[bool, Option("--shipped", help="Draw the package's own runs; train nothing.")] = False,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Draw the paper's figures, and give a verdict on each of its claims."""
    from zipf_rhm.validation.paper import reproduction

    with options.resumable(out):
        result = reproduction.reproduce(
            figures, scale, out, shipped=shipped, device=device, scheduler=scheduler
        )
    if as_json:
        options.print_json(result.to_dict())
    else:
        print(f"{result}\n\nFigures and every test: {out / 'verdicts.md'}")
