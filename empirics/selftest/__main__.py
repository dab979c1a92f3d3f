"""One part of the self-test: `python -m zipf_rhm.empirics.selftest PART DEVICE`.

It prints a line of JSON for each finding, so that those before a crash are kept.
"""

import json
import math
import platform
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import torch

from zipf_rhm.empirics.devices import choose_devices, device_name
from zipf_rhm.empirics.engine.selection import choose_precision
from zipf_rhm.empirics.engine.stopwatch import seconds_per_call
from zipf_rhm.empirics.selftest import checks, contenders
from zipf_rhm.empirics.selftest.parts import CHECKS, CONTENDERS, Unavailable
from zipf_rhm.empirics.settings import Recipe
from zipf_rhm.errors import InputError


def findings(part: str, device: torch.device) -> Iterator[dict[str, Any]]:
    precision = choose_precision(Recipe.resolve(checks.MODEL, {}), device)
    if part in CHECKS:
        for check in getattr(checks, part)(device):
            gap = check.gap if math.isfinite(check.gap) else None
            yield asdict(check) | {"gap": gap, "passed": check.gap <= check.tolerance}
    elif part in CONTENDERS:
        for case in contenders.CASES[device.type]:
            gradient = getattr(contenders, part)(*case.build(device), precision)
            gradient()
            yield {"case": case._asdict(), "ms": 1e3 * seconds_per_call(gradient, device, 0.2)}
    else:
        yield {
            "device": str(device),
            "name": device_name(device),
            "default_precision": str(precision).removeprefix("torch."),
            "threads": torch.get_num_threads(),
            "cuda": torch.version.cuda,
            "capability": torch.cuda.get_device_capability(device) if device.type == "cuda" else None,
            "system": platform.platform(),
            "python": platform.python_version(),
        }


def main(part: str, name: str) -> None:
    checks.forbid_fallbacks()
    torch.manual_seed(0)
    try:
        device = choose_devices(name)[0]
        torch.get_device_module(device).set_device(device)
        for finding in findings(part, device):
            print(json.dumps(finding), flush=True)
    except Unavailable as reason:
        print(json.dumps({"skipped": str(reason)}))
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
