"""Time per gradient of the engine, of plain conv1d, and of dense matmuls under torch.compile.

    python benchmarks/steps.py [--device cuda] [--precision float32]

Each contender runs in a process of its own, so that its peak memory and first call are its own.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch

from zipf_rhm import RHM
from zipf_rhm.empirics.devices import choose_devices, device_name
from zipf_rhm.empirics.engine.selection import choose_precision
from zipf_rhm.empirics.engine.stopwatch import seconds_of, seconds_per_call
from zipf_rhm.empirics.selftest.contenders import CASES, Case, conv, dense, ours
from zipf_rhm.empirics.settings import Recipe

# The last two of each are tiny, or never repeat a subtree.
BENCHMARKS = {
    "cpu": [
        Case(10, 2, 1, 1, 1600, 128),
        Case(25, 2, 1, 1, 100_000, 256),
        Case(10, 3, 2, 1, 30_000, 256),
        Case(10, 3, 2, 3, 30_000, 256),
        Case(10, 3, -1, 1, 10_000, 256),
        Case(4, 2, 1, 1, 10, 64),
        Case(40, 3, -1, 1, 300, 256),
    ],
    "cuda": [*CASES["cuda"], Case(4, 2, 1, 1, 10, 64), Case(40, 3, -1, 1, 10_000, 512)],
}


def peak_bytes(device):
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(contender, case, device, precision):
    """Median seconds per gradient, seconds to the first gradient, and added peak bytes."""
    torch.get_device_module(device).set_device(device)
    (network, trees), before, made = case.build(device), peak_bytes(device), []
    first = seconds_of(lambda: made.append(contender(network, trees, precision)), device)
    first += seconds_of(made[0], device)
    return seconds_per_call(made[0], device, 1.5), first, peak_bytes(device) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--precision", default="auto", choices=["auto", "float32", "bfloat16"])
    arguments = parser.parse_args()
    device = choose_devices(arguments.device)[0]
    precision = choose_precision(Recipe.resolve(RHM(m=2), {"precision": arguments.precision}), device)
    print(f"{device_name(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}, {precision}")
    print("The last two columns give conv / dense / engine.\n")
    print("| m, L, a, layer, P, width | conv ms | dense ms | engine ms | ratio | first s | peak MB |")
    print("|---" * 7 + "|")
    for case in BENCHMARKS[device.type]:
        results = []
        for contender in (conv, dense, ours):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                results.append(process.submit(measure, contender, case, device, precision).result())
        steps, firsts, peaks = zip(*results, strict=True)
        cells = [
            ", ".join(map(str, case)),
            *(f"{1e3 * seconds:.4g}" for seconds in steps),
            f"{steps[0] / steps[2]:.3g}",
            " / ".join(f"{seconds:.2f}" for seconds in firsts),
            " / ".join(f"{peak / 1e6:.0f}" for peak in peaks),
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
