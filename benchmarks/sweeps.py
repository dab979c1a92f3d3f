"""Whole runs, whole sweeps, and growth with P.

python benchmarks/sweeps.py [--device cuda]
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from torch.nn import functional

from zipf_rhm import RHM
from zipf_rhm.empirics import CNN, encode, sweep, train
from zipf_rhm.empirics.dataset import stream
from zipf_rhm.empirics.devices import choose_devices, device_name


def timed(action, *arguments, **options):
    start = time.perf_counter()
    result = action(*arguments, **options)
    return time.perf_counter() - start, result


def plain_run(rhm, P, device):
    """The usual script: conv1d on every sentence, standard Adam, and 2e6 test sentences."""
    grammar, network = rhm.grammar(0), CNN(rhm).to(device)

    def tensors(trees):
        return encode(torch.from_numpy(trees.tokens).to(device), rhm.v), torch.from_numpy(trees.labels).to(
            device
        )

    inputs, labels = tensors(grammar.sample(P, stream(0, "train")))
    optimiser = torch.optim.Adam(network.parameters(), 0.1)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, (step + 1) / 100))
    while (loss := functional.cross_entropy(network(inputs), labels)) > 1e-3:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        blocks = map(
            tensors, grammar.sample_blocks(2_000_000, 1, rows=4096 if device.type == "cpu" else None)
        )
        return schedule.last_epoch, sum(int((network(x).argmax(1) != y).sum()) for x, y in blocks) / 2e6


def growth(P, device):
    """Uniform rules, so that almost nothing repeats and the work is greatest."""
    outcome = train(RHM(m=12, L=3, a=-1), P, width=64, max_steps=10, test_size=1000, device=device).outcome
    peak = torch.cuda.max_memory_allocated() if device.startswith("cuda") else 0
    return outcome.train_seconds / 11, peak or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    device = choose_devices(parser.parse_args().device)[0]
    name = str(device)
    print(f"{device_name(device)}, {torch.get_num_threads()} threads\n")

    # First, because a child process inherits its parent's peak memory.
    print("| P | s per step | peak MB |\n|---|---|---|")
    for P in (100_000, 1_000_000, 10_000_000):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, peak = process.submit(growth, P, name).result()
        print(f"| {P:.0e} | {seconds:.3g} | {peak / 1e6:.0f} |", flush=True)

    print("\n| Whole run | plain: s, steps, error | ours: s, steps, error | ratio |\n|---|---|---|---|")
    for rhm, P in [(RHM(m=10), 10_000), (RHM(m=8, L=3, a=2), 5000)]:
        theirs, (steps, error) = timed(plain_run, rhm, P, device)
        ours, run = timed(train, rhm, P, device=name)
        print(
            f"| m = {rhm.m}, L = {rhm.L}, a = {rhm.a}, P = {P} | {theirs:.1f}, {steps}, {error:.3f} "
            f"| {ours:.2f}, {run.outcome.steps}, {run.outcome.error:.3f} | {theirs / ours:.0f} |",
            flush=True,
        )

    models, sizes, seeds = [RHM(m=10, a=a) for a in (0.5, 1, 2)], (100, 300, 1000, 3000), range(10)
    with tempfile.TemporaryDirectory() as folder:
        together, runs = timed(sweep, models, sizes, seeds, folder, device=name, progress=False)
        again, _ = timed(sweep, models, sizes, seeds, folder, device=name, progress=False)
    apart = sum(timed(train, rhm, P, seed, device=name)[0] for rhm in models for P in sizes for seed in seeds)
    print(
        f"\n{len(runs)} small runs: {together:.1f} s swept, {apart:.1f} s one by one, {again:.2f} s stored."
    )


if __name__ == "__main__":
    main()
