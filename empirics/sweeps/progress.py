"""A progress bar on a terminal, and a line for each run in a log."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from zipf_rhm.empirics.outcome import VALID_ENDS, Outcome
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.dispatch import Report


@contextmanager
def progress_report(costs: Mapping[Settings, float], stored: int, visible: bool) -> Iterator[Report]:
    console = Console(stderr=True, quiet=not visible, markup=False, highlight=False, soft_wrap=True)
    console.print(f"{len(costs)} runs to compute, {stored} already stored.")
    live = visible and bool(costs) and (console.is_terminal or console.is_jupyter)
    columns = ("{task.description}", BarColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    finished = []
    with Progress(*columns, console=console, disable=not live) as bar:
        task = bar.add_task(f"0/{len(costs)} runs", total=sum(costs.values()))

        def report(run: Settings, outcome: Outcome | None) -> None:
            finished.append(run)
            count = f"{len(finished)}/{len(costs)}"
            bar.update(task, advance=costs[run], description=f"{count} runs")
            if outcome and (not live or outcome.stopped_by not in VALID_ENDS):
                error = "no error" if outcome.error is None else f"error {outcome.error:.4g}"
                console.print(
                    f"{count} {run.rhm} P={run.P} seed={run.seed}: {error}, "
                    f"stopped by {outcome.stopped_by} after {outcome.steps} steps"
                )

        yield report
