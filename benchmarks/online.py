"""Online last-token training: its speed beside a plain PyTorch loop, its memory, and the authors' curve.

python benchmarks/online.py [speed] [memory] [authors] [--steps 65536] [--seed 0]
"""

import argparse
import resource
import tempfile
import time

import torch
from torch.nn import functional

from zipf_rhm import RHM, empirics

# The run stored in test_Init&Training.ipynb of github.com/fracagnetta/random-hierarchy-model, at c47b905.
MODEL, GRAMMAR_SEED, BATCH = RHM(n_c=16, v=16, m=4, s=2, L=4, a=-1), 2362346, 128
AUTHORS = {"width": 512, "optimiser": "sgd", "rate": 512, "whitening": "norm"}
LOSS_BY_STEP = {
    512: 1.4705,
    1024: 0.7102,
    2048: 0.3615,
    4096: 0.2356,
    8192: 0.2081,
    16384: 0.179,
    32768: 0.1663,
    65536: 0.1632,
}
ONLINE = {"task": "last_token", "protocol": "online", "batch_size": BATCH, "grammar_seed": GRAMMAR_SEED}


def plain_loop(network, optimiser, whitening, steps):
    """What a careful user would write: the data are sampled in advance, and not timed."""
    tokens = torch.from_numpy(MODEL.grammar(GRAMMAR_SEED).sample(steps * BATCH).tokens)
    targets, tokens[:, -1] = tokens[:, -1].clone(), MODEL.v
    started = time.perf_counter()
    for batch, target in zip(tokens.split(BATCH), targets.split(BATCH), strict=True):
        optimiser.zero_grad()
        functional.cross_entropy(network(empirics.encode(batch, MODEL.v, whitening)), target).backward()
        optimiser.step()
    return (time.perf_counter() - started) / steps


def our_loop(steps, **options):
    """Sampling is included."""
    run = empirics.train(MODEL, steps * BATCH, device="cpu", test_size=16, **ONLINE, **options)
    return run.outcome.train_seconds / steps


def speed(given):
    """Our runs are long enough to be given every thread, as the authors' run is."""
    cnn, transformer = empirics.CNN(MODEL, 512, "last_token"), empirics.Transformer(MODEL, task="last_token")
    sgd, adam = torch.optim.SGD(cnn.parameters(), 512), torch.optim.Adam(transformer.parameters(), 3e-3)
    cases = {
        "CNN": (lambda: plain_loop(cnn, sgd, "norm", 20), lambda: our_loop(1024, **AUTHORS), 4),
        "CNN in float32": (
            lambda: plain_loop(cnn, sgd, "norm", 20),
            lambda: our_loop(256, precision="float32", **AUTHORS),
            None,
        ),
        "transformer": (
            lambda: plain_loop(transformer, adam, "variance", 64),
            lambda: our_loop(128, network="transformer"),
            1,
        ),
    }
    print(f"ms a step on {torch.get_num_threads()} threads, best of 3")
    for name, (plain, ours, goal) in cases.items():
        theirs, own = map(min, zip(*((plain(), ours()) for _ in range(3)), strict=True))
        aim = f" (goal {goal})" if goal else ""
        print(f"{name}: plain {1e3 * theirs:.1f}, ours {1e3 * own:.1f}, {theirs / own:.2f} times faster{aim}")


def memory(given):
    for P in (2**14, 2**17, 2**20):
        empirics.train(MODEL, P, width=32, **ONLINE)
        print(f"P = {P}: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def authors(given):
    sizes = [step * BATCH for step in LOSS_BY_STEP if step <= given.steps]
    with tempfile.TemporaryDirectory() as out:
        runs = empirics.sweep(MODEL, sizes, [given.seed], out, test_size=2**16, **ONLINE, **AUTHORS)
    for run in runs.itertuples():
        gap = run.test_loss / LOSS_BY_STEP[run.steps] - 1
        print(f"step {run.steps}: loss {run.test_loss:.4f}, {gap:+.1%} from the authors' (goal 7%)")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, speed, authors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--steps", type=int, default=65536)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
