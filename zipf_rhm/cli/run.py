import json

from zipf_rhm.cli import options
from zipf_rhm.cli.sweep_options import SweepOptions, with_sweep_options


@with_sweep_options
def run(given: SweepOptions) -> None:
    """Train networks over sizes, seeds and models, and report their learning curves.

    Model options may be lists. Runs that the folder already holds are not repeated.
    """
    from zipf_rhm import empirics, validation

    out = given.out
    with options.resumable(out):
        runs = empirics.sweep(**given.arguments())
    report = validation.fit(empirics.load_runs(out))
    report.save(out)
    if given.as_json:
        rows = json.loads(
            runs.replace({"a": {float("inf"): "inf"}}).to_json(orient="records", double_precision=15)
        )
        options.print_json({"report": str(out / "report.html"), "runs": rows})
    else:
        options.print_text(report)
        print(f"Report: {out / 'report.html'}")
