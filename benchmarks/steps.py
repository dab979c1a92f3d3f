"""Time per gradient of the engine, of plain conv1d, and of dense matmuls under torch.compile.

    python benchmarks/steps.py [--device cuda] [--precision bfloat16]

Each contender runs in a process of its own, so that its peak memory and first call are its own.
"""

import argparse
import math
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from torch.nn import functional

from zipf_rhm import RHM
from zipf_rhm.empirics import CNN, Dataset, Engine, encode
from zipf_rhm.empirics.devices import choose_devices, device_name
from zipf_rhm.empirics.engine.selection import choose_operations

# m, L, a, layer, P, width, and the goal in multiples of conv. Cases without one are tiny or never repeat.
CASES = {
    "cpu": [
        (10, 2, 1, 1, 1600, 128, 40),
        (25, 2, 1, 1, 100_000, 256, 100),
        (10, 3, 2, 1, 30_000, 256, 75),
        (10, 3, 2, 3, 30_000, 256, 25),
        (10, 3, -1, 1, 10_000, 256, 8),
        (4, 2, 1, 1, 10, 64, None),
        (40, 3, -1, 1, 300, 256, None),
    ],
    "cuda": [
        (100, 2, 1, 1, 1_000_000, 512, 150),
        (100, 2, 1, 2, 1_000_000, 512, 60),
        (10, 3, 2, 1, 100_000, 512, 130),
        (4, 2, 1, 1, 10, 64, None),
        (40, 3, -1, 1, 10_000, 512, None),
    ],
}


def conv(network, trees, device, precision):
    torch.backends.cudnn.allow_tf32 = True
    inputs = encode(torch.from_numpy(trees.tokens).to(device), network.filters[0].shape[1])
    labels = torch.from_numpy(trees.labels).to(device)
    return lambda: torch.autograd.grad(
        functional.cross_entropy(network(inputs), labels), network.parameters()
    )


def dense(network, trees, device, precision):
    inputs = encode(torch.from_numpy(trees.tokens).to(device), network.filters[0].shape[1])
    inputs, labels = inputs.mT.contiguous().to(precision), torch.from_numpy(trees.labels).to(device)
    filters = [weight.detach().permute(2, 1, 0).flatten(0, 1).contiguous() for weight in network.filters]
    weights = [weight.requires_grad_() for weight in (*filters, network.readout.detach())]

    @torch.compile
    def loss(hidden, *weights):
        for weight in weights[:-1]:
            hidden = (
                hidden.reshape(-1, len(weight)) @ (weight / math.sqrt(len(weight))).to(precision)
            ).relu()
        return functional.cross_entropy(
            (hidden @ weights[-1].to(precision)).float() / len(weights[-1]), labels
        )

    return lambda: torch.autograd.grad(loss(inputs, *weights), weights)


def engine(network, trees, device, precision):
    width, _, s = network.filters[0].shape
    operations = choose_operations(device, precision, s, width, network.readout.shape[1])
    learner = Engine([network], [Dataset.of(trees.tokens, trees.labels)], "variance", precision, operations)
    if device.type == "cpu":
        return learner.backward
    learner.backward()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        learner.backward()
    return lambda keep_alive=learner: graph.replay()


def peak_bytes(device):
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(contender, case, device, precision):
    """Median seconds per gradient, seconds to the first gradient, and added peak bytes."""
    m, L, a, layer, P, width, _ = case
    rhm = RHM(m=m, L=L, a=a, layer=layer)
    trees, network, before = rhm.grammar(0).sample(P, 1), CNN(rhm, width).to(device), peak_bytes(device)

    def timed(action):
        start = time.perf_counter()
        result = action()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter() - start, result

    set_up, step = timed(lambda: contender(network, trees, device, precision))
    first, times = timed(step)[0], []
    while len(times) < 3 or sum(times) < 1.5:
        times.append(timed(step)[0])
    return statistics.median(times), set_up + first, peak_bytes(device) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--precision", default="float32", choices=["float32", "bfloat16"])
    arguments = parser.parse_args()
    device, precision = choose_devices(arguments.device)[0], getattr(torch, arguments.precision)
    print(f"{device_name(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}, {precision}")
    print("The last two columns give conv / dense / engine.\n")
    print("| m, L, a, layer, P, width | conv ms | dense ms | engine ms | ratio | goal | first s | peak MB |")
    print("|---" * 8 + "|")
    for case in CASES[device.type]:
        results = []
        for contender in (conv, dense, engine):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                results.append(process.submit(measure, contender, case, device, precision).result())
        steps, firsts, peaks = zip(*results, strict=True)
        cells = [
            ", ".join(map(str, case[:-1])),
            *(f"{1e3 * seconds:.4g}" for seconds in steps),
            f"{steps[0] / steps[2]:.3g}",
            str(case[-1] or ""),
            " / ".join(f"{seconds:.2f}" for seconds in firsts),
            " / ".join(f"{peak / 1e6:.0f}" for peak in peaks),
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
