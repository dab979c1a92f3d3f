"""The `zipf-rhm` command. Each command imports its libraries when it runs, so that start-up stays quick."""

import atexit
import gc
import sys
from typing import Annotated, NoReturn

import typer

from zipf_rhm.cli import derive, fit, moments, plan, predict, reproduce, run, sample, selftest
from zipf_rhm.errors import InputError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    run.run,
    plan.plan,
    predict.predict,
    derive.derive,
    moments.moments,
    sample.sample,
    fit.fit,
    reproduce.reproduce,
    selftest.selftest,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Learning curves of the Zipf Random Hierarchy Model: derive, measure and fit them."""
    if context.invoked_subcommand is None:
        from importlib.metadata import version

        print(version("zipf-rhm") if show_version else context.get_help())


def fail(message: object) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    raise SystemExit(2)


def main(arguments: list[str] | None = None) -> None:
    # A command is mostly imports, whose objects all stay: collecting among them, or at exit, only takes time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="zipf-rhm")
    except InputError as error:
        fail(error)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else error)
