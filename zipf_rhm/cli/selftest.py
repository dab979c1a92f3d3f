"""`zipf-rhm selftest`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from zipf_rhm.cli import options


def _lines(document: dict[str, Any], out: Path) -> Iterator[str]:
    from zipf_rhm.empirics.selftest.parts import CONTENDERS

    parts, machine = document["parts"], document["machine"]
    answer = "Every check passed" if document["passed"] else f"FAILED: {', '.join(document['failed'])}"
    yield f"{answer} on {machine['name']}, where the CNN trains in {machine['default_precision']}."
    timings: dict[str, dict[str, float]] = {}
    for name, part in parts.items():
        for found in part["findings"]:
            if name in CONTENDERS:
                case = ", ".join(f"{key} = {value}" for key, value in found["case"].items())
                timings.setdefault(case, {})[name] = found["ms"]
            else:
                gap = "not finite" if found["gap"] is None else f"off by {found['gap']:.0e}"
                times = f"{found['ms']:.3g} ms, plain {found['plain_ms']:.3g} ms"
                yield f"  {'ok' if found['passed'] else 'FAILED':7}  {name}: {found['name']}: {gap}; {times}"
        if note := part.get("reason") or "".join(part["error"][-1:]):
            yield f"  {'skipped' if part['status'] == 'skipped' else 'FAILED':7}  {name}: {note}"
    for case, ms in timings.items():
        cells = (
            f"{name} {value:.3g} ms"
            + (f" ({value / ms['ours']:.3g} times ours)" if ms.keys() - {name} >= {"ours"} else "")
            for name, value in ms.items()
        )
        yield f"One gradient at {case}: {', '.join(cells)}."
    if machine["capability"] and (
        without := {path for part in parts.values() for path in part.get("without", ())}
    ):
        yield f"Some parts ran without CUDA {' and '.join(sorted(without))}: see `without` in the file."
    yield f"Wrote {out}, which you can attach to a bug report."


def selftest(
    device: options.Device = "auto",
    only: Annotated[str | None, Option(metavar="LIST", help="Parts to run, such as kernels,graphs.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where the JSON goes.")] = Path("selftest.json"),
    as_json: options.Json = False,
) -> None:
    """Check every fast path against the plain one on this machine, and time them."""
    from zipf_rhm.empirics.selftest import runner
    from zipf_rhm.empirics.sweeps.scheduling import require_torch
    from zipf_rhm.errors import InputError
    from zipf_rhm.output_folder import OutputFolder

    require_torch()
    if out.is_dir():
        raise InputError(f"{out} is a folder: give a file name, such as {out / 'selftest.json'}.")
    folder, parts = OutputFolder(out.parent, "selftest"), only and options.split_list("only", only)
    document = runner.selftest(
        device, parts or None, lambda name, part: print(f"{name}: {part['status']}", file=sys.stderr)
    )
    text = json.dumps(document, indent=1)
    folder.write({out.name: text})
    print(text if as_json else "\n".join(_lines(document, out)))
    if not document["passed"]:
        raise SystemExit(1)
