import json
from importlib import import_module
from pathlib import Path

from zipf_rhm.cli import options
from zipf_rhm.cli.sweep_options import SweepOptions, with_sweep_options

SUMMARY = ".zipf-rhm/summary.txt"
# The slow imports of a report, which are made while the workers train.
REPORT_MODULES = (
    *(f"zipf_rhm.validation.{name}" for name in ("report", "reporting.saving", "reporting.layout")),
    "zipf_rhm.theory.curves.predictors",
    "scipy.optimize",
    "matplotlib.backends.backend_pdf",
)


@with_sweep_options
def run(given: SweepOptions) -> None:
    """Train networks over sizes, seeds and models, and report their learning curves.

    Model options may be lists. Runs that the folder already holds are not repeated.
    """
    from zipf_rhm.empirics.sweeps.scheduling import fulfil

    request, page = given.request(), given.out / "report.html"
    with options.resumable(given.out):
        fulfil(request, progress=True, meanwhile=lambda: list(map(import_module, REPORT_MODULES)))
    summary = report(given.out)
    if given.as_json:
        runs = request.folder.table(request.runs).replace({"a": {float("inf"): "inf"}})
        rows = json.loads(runs.to_json(orient="records", double_precision=15))
        options.print_json({"report": str(page), "runs": rows})
    else:
        options.print_text(f"{summary}\nReport: {page}")


def report(out: Path) -> str:
    """Report on the runs in `out`, and return the summary. Nothing is fitted again if nothing changed."""
    from zipf_rhm import validation
    from zipf_rhm.empirics.settings import fingerprint
    from zipf_rhm.output_folder import OutputFolder

    runs, pages, summaries = (OutputFolder(out, writer) for writer in ("runs", "report", "summary"))
    sources = (path for room in ("theory", "validation") for path in _sources(f"zipf_rhm.{room}"))
    inputs = [runs.ledger.read_text(), max(path.stat().st_mtime for path in sources)]
    if pages.intact() and (
        text := summaries.unchanged(SUMMARY, fingerprint([inputs, pages.ledger.read_text()]))
    ):
        return text.decode()
    found = validation.fit(out)
    found.save(out)
    summary = str(found)
    summaries.write({SUMMARY: summary}, made_from={SUMMARY: fingerprint([inputs, pages.ledger.read_text()])})
    return summary


def _sources(package: str) -> list[Path]:
    return [path for folder in import_module(package).__path__ for path in Path(folder).rglob("*.py")]
