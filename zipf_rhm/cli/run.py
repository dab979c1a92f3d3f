import json
import os
import sys
from itertools import product
from pathlib import Path
from typing import Annotated

from typer import Option

from zipf_rhm.cli import options


def run(
    n_c: options.Classes = None,
    v: options.Vocabulary = None,
    m: options.Rules = None,
    s: options.Branching = None,
    L: options.Depth = None,
    a: options.Exponent = None,
    layer: options.Layer = None,
    probabilities: options.Probabilities = None,
    P: Annotated[
        str | None, Option("--P", metavar="LIST", help="Training set sizes.  [default: x from 0.3 to 100]")
    ] = None,
    x: Annotated[str | None, Option("--x", metavar="LIST", help="Sizes in units of n_c m^(L-1).")] = None,
    seeds: Annotated[str, Option(metavar="N", help="Seeds 0 to N - 1, or a list of seeds.")] = "3",
    out: Annotated[Path, Option(metavar="DIR", help="The folder for runs and report.")] = Path("runs"),
    protocol: Annotated[str, Option(metavar="NAME", help="converged or paper.")] = "converged",
    width: Annotated[str | None, Option(metavar="N", help="Hidden channels.  [default: by grammar]")] = None,
    rate: Annotated[str | None, Option(metavar="R", help="Learning rate.  [default: by protocol]")] = None,
    max_steps: Annotated[str | None, Option(metavar="N", help="Step limit.  [default: by grammar]")] = None,
    loss_target: Annotated[
        str | None, Option(metavar="LOSS", help="Training loss to reach.  [default: by protocol]")
    ] = None,
    whitening: Annotated[str, Option(metavar="NAME", help="Tokens have unit variance or norm.")] = "variance",
    precision: Annotated[str, Option(metavar="NAME", help="float32, float64 or bfloat16.")] = "float32",
    network: Annotated[str, Option(metavar="NAME", help="cnn, fcn or your own module:factory.")] = "cnn",
    batch_size: Annotated[str | None, Option(metavar="N", help="Minibatch.  [default: full batch]")] = None,
    test_size: Annotated[str, Option(metavar="N", help="Test sentences, unless all are fewer.")] = "2e6",
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Train networks over sizes, seeds and models, and report their learning curves.

    Model options may be lists. Runs that the folder already holds are not repeated.
    """
    from zipf_rhm import empirics, validation

    given = {"n_c": n_c, "v": v, "m": m, "s": s, "L": L, "a": a, "layer": layer}
    lists = {name: options.split_list(name, text) for name, text in given.items() if text is not None}
    models = [
        options.model(probabilities, **dict(zip(lists, values, strict=True)))
        for values in product(*lists.values())
    ]
    if ":" in network:
        sys.path.append(os.getcwd())
    with options.resumable(out):
        runs = empirics.sweep(
            models,
            None if P is None else options.split_list("P", P),
            list(options.split_list("seeds", seeds)) if "," in seeds else seeds,
            out,
            x=None if x is None else options.split_list("x", x),
            network=network,
            device=device,
            scheduler=scheduler,
            protocol=protocol,
            width=width,
            rate=rate,
            max_steps=max_steps,
            loss_target=loss_target,
            whitening=whitening,
            precision=precision,
            batch_size=batch_size,
            test_size=test_size,
        )
    report = validation.fit(empirics.load_runs(out))
    report.save(out)
    if as_json:
        rows = json.loads(
            runs.replace({"a": {float("inf"): "inf"}}).to_json(orient="records", double_precision=15)
        )
        options.print_json({"report": str(out / "report.html"), "runs": rows})
    else:
        options.print_text(report)
        print(f"Report: {out / 'report.html'}")
