"""`zipf-rhm fit`: exponents of the learning curves in a table or a run folder."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zipf_rhm.cli import options


def fit(
    file: Annotated[Path, Argument(help="A table (CSV, TSV, Excel, JSON, Parquet, ...) or a run folder.")],
    size: Annotated[str | None, Option(metavar="COL", help="The column of training-set sizes.")] = None,
    error: Annotated[
        list[str] | None,
        Option(metavar="COLS", help="The column of errors or losses; several in a wide table."),
    ] = None,
    accuracy: Annotated[
        list[str] | None, Option(metavar="COLS", help="Likewise for scores, where higher is better.")
    ] = None,
    seed: Annotated[
        list[str] | None, Option(metavar="COLS", help="The columns that tell repeats apart.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLS", help="Further columns that separate curves.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLS", help="Columns to pass over.")] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="TEST", help="Keep only these rows: model=cnn,mlp or 'P>=1000'. Repeat it for more tests."
        ),
    ] = None,
    predict: Annotated[str | None, Option(metavar="LIST", help="Sizes to extrapolate to.")] = None,
    collapse: Annotated[
        str,
        Option(
            metavar="model|size|both",
            help="Collapse with the finite-m model, or by sliding along the size axis or both.",
        ),
    ] = "model",
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the report and its figures here.")] = None,
    details: Annotated[bool, Option("--details", help="Also print every other estimate.")] = False,
    n_c: options.Classes = None,
    v: options.Vocabulary = None,
    m: options.Rules = None,
    s: options.Branching = None,
    L: options.Depth = None,
    a: Annotated[str | None, Option("--a", metavar="A", help="Zipf exponent, for comparison only.")] = None,
    layer: options.Layer = None,
    laws: options.Laws = None,
    as_json: options.Json = False,
) -> None:
    """Estimate the exponents of learning curves, with intervals and a verdict.

    Columns with common names are recognised. Given the grammar, as columns or options, the finite-m model
    is fitted too.
    """
    from zipf_rhm import validation

    report = validation.fit(
        file,
        predict=None if predict is None else options.split_list("--predict", predict),
        collapse=collapse,
        size=size,
        error=error,
        accuracy=accuracy,
        seed=seed,
        by=by,
        ignore=ignore,
        where=where,
        n_c=n_c,
        v=v,
        m=m,
        s=s,
        L=L,
        a=a,
        layer=layer,
        laws=laws or None,
    )
    if as_json:
        options.print_json(report.to_dict())
    else:
        options.print_text(report.to_text(details=details))
    if out is not None:
        print(f"Report: {report.save(out)}", file=sys.stderr if as_json else sys.stdout)
