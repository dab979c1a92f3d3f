"""The time that a training takes, from counts of its steps and of their arithmetic. All of it is heuristic.

The unit costs were fitted to 80 runs on one core of an AMD EPYC with native bfloat16, and the numbers of
steps to runs with m from 3 to 100 and L from 2 to 4. `pilots.py` corrects both for the case at hand.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zipf_rhm.empirics.architectures import architecture
from zipf_rhm.empirics.counts import distinct_subtrees
from zipf_rhm.empirics.memory import TESTED_TOKENS, weight_count
from zipf_rhm.empirics.settings import Recipe, Settings
from zipf_rhm.empirics.training.survey import MAX_SAMPLE, SUMMED_SENTENCES
from zipf_rhm.theory.grammar.tasks import as_task

# Seconds for each: a run, a layer's calls in one step, an updated weight, a gathered float, a sampled token.
RUN, LAYER, WEIGHT, GATHERED, TOKEN = 5e-3, 1.5e-4, 1.5e-9, 4e-10, 4e-8
# A layer takes this many times the calls if every step has new sentences.
MINIBATCH_CALLS = 3
# Seconds for each multiplication of a forward pass, with the two that its gradient adds.
PRODUCT = {"bfloat16": 1.1e-11, "float32": 3.4e-11, "float64": 7e-11}
# A module takes this many times longer than its products alone.
MODULE_OVERHEAD = 2
# A test as a share of a gradient on the same sentences. The engine must first find their subtrees.
ENGINE_TEST, MODULE_TEST = 1.3, 0.25
# What an adaptive test takes of a network that still makes mistakes.
USUAL_TEST_SIZE = 25_000
# t threads are t^0.8 times faster than one, on the work that they can share.
THREAD_POWER = 0.8
# Not measured: a ratio of peak speeds, which serves until a pilot has run.
GPU_SPEED = 100


@dataclass(frozen=True)
class Work:
    """Seconds on one core: those that threads cannot share, and those that they can."""

    serial: float
    parallel: float

    def seconds(self, threads: int = 1) -> float:
        return self.serial + self.parallel / math.pow(threads, THREAD_POWER)

    def __add__(self, other: "Work") -> "Work":
        return Work(self.serial + other.serial, self.parallel + other.parallel)

    def __mul__(self, factor: float) -> "Work":
        return Work(self.serial * factor, self.parallel * factor)


@dataclass(frozen=True)
class Correction:
    """Measured over counted: the number of steps, the time of one, and the time of sampling and testing."""

    steps: float = 1
    step: float = 1
    other: float = 1


def batch_size(run: Settings) -> int:
    return min(run.P, run.recipe.batch_size or run.P)


def fixed_steps(run: Settings) -> int | None:
    """The number of steps, where the settings alone decide it."""
    return math.ceil(run.P / batch_size(run)) if run.recipe.protocol == "online" else run.recipe.step_budget


def expected_steps(run: Settings) -> float:
    """Without regard to the step limit."""
    rhm, recipe, epoch = run.rhm, run.recipe, run.P / batch_size(run)
    if fixed := fixed_steps(run):
        return fixed
    sentences = distinct_subtrees(rhm, run.P)[-1]
    if not as_task(recipe.task).determined:
        return 30 + (40 * math.pow(epoch, 0.75) if recipe.batch_size else 6 * math.pow(sentences, 0.38))
    if recipe.protocol == "paper" or recipe.optimiser == "sgd":
        depth, target = math.pow(2 / rhm.L, 1.5), math.pow(0.01 / recipe.loss_target, 0.6)
        return 10 + 11 * math.sqrt(sentences * rhm.n_c) * depth * target
    noise = 1 if recipe.batch_size is None else 2.5 if epoch == 1 else 6 * math.pow(epoch, 0.4)
    steps = (11 if rhm.L <= 2 else 15 if rhm.L == 3 else 10) * math.pow(sentences, 0.22) * noise
    # A shallow network struggles with many sentences, and the sooner, the flatter the law of the rules.
    steepness = rhm.m * max(float(f.max()) for f in rhm.probabilities)
    return steps * (min(3.5, 1 + sentences / (8000 * steepness)) if rhm.L <= 2 else 1)


def steps_are_known(run: Settings) -> bool:
    """Whether they are fixed, or the run is of the kind that `expected_steps` was mostly fitted to."""
    usual = Recipe.resolve(run.rhm, {})
    harmless = {name: getattr(run.recipe, name) for name in ("precision", "test_size", "grammar_seed")}
    familiar = run.recipe == replace(usual, **harmless) and run.rhm.layer == 1 and run.rhm.alpha is not None
    return familiar or fixed_steps(run) is not None


def tested_sentences(run: Settings) -> int:
    rhm, recipe = run.rhm, run.recipe
    count = rhm.n_c * rhm.m ** min(rhm.nodes, 64)
    if recipe.test_size or count <= SUMMED_SENTENCES:
        return int(min(count, recipe.test_size or count))
    # A CNN that has seen even the rarest rule a few times per class makes so few mistakes that the test goes
    # on to its limit.
    sightings = min(rhm.choices(l) * f[f > 0].min() for l, f in enumerate(rhm.probabilities, 1))
    learnt = recipe.on_subtrees and not recipe.noisy and run.P / rhm.scale * sightings > 2.5
    return MAX_SAMPLE if learnt else USUAL_TEST_SIZE


def _gradient_seconds(run: Settings, P: float) -> float:
    """The arithmetic of a gradient on P sampled sentences."""
    rhm, recipe = run.rhm, run.recipe
    width, (*hidden, sentences) = float(recipe.width), distinct_subtrees(rhm, P)
    if not recipe.on_subtrees:
        products = sentences * architecture(recipe.network).products(rhm, width)
        return MODULE_OVERHEAD * products * PRODUCT.get(recipe.precision, PRODUCT["float32"])
    products = width * (rhm.s * sum(hidden) * width + sentences * rhm.n_c)
    gathered = width * rhm.s * (sum(hidden) + sentences)
    return products * PRODUCT.get(recipe.precision, PRODUCT["bfloat16"]) + gathered * GATHERED


def _test_work(run: Settings, P: float) -> Work:
    at_a_time = min(P, TESTED_TOKENS / run.rhm.length)
    share = ENGINE_TEST if run.recipe.on_subtrees else MODULE_TEST
    return Work(0, share * P / at_a_time * _gradient_seconds(run, at_a_time))


def _checking_work(run: Settings, steps: float) -> Work:
    """The tests by which a training decides whether to stop."""
    determined = as_task(run.recipe.task).determined
    if run.recipe.protocol == "online" or (determined and batch_size(run) == run.P):
        return Work(0, 0)
    if run.recipe.step_budget:
        return _test_work(run, run.P)
    epochs = steps * batch_size(run) / run.P
    if determined:
        return _test_work(run, run.P) * (1 + min(epochs, steps / 10))
    checks = 1 + min(steps / 2, 2 * epochs, 6 * math.log1p(steps / 5))
    return _test_work(run, sorted([1024, run.P / 2, 16_384])[1]) * checks + _test_work(run, run.P)


def _on_device(work: Work, gpu: bool) -> Work:
    return Work(work.serial + work.parallel / GPU_SPEED, 0) if gpu else work


def training_work(batch: Sequence[Settings], steps: float, gpu: bool) -> Work:
    """Of runs that take their steps together."""
    calls = LAYER * batch[0].rhm.L * (MINIBATCH_CALLS if batch[0].recipe.batch_size else 1)
    arithmetic = sum(WEIGHT * weight_count(run) + _gradient_seconds(run, batch_size(run)) for run in batch)
    return _on_device(
        sum((_checking_work(run, steps) for run in batch), Work(calls, arithmetic) * steps), gpu
    )


def other_work(run: Settings, gpu: bool, tests: float = 1) -> Work:
    """Sampling, the first gradient, and testing."""
    tested, sampled = tested_sentences(run), 0 if run.recipe.protocol == "online" else run.P
    start = Work(RUN + TOKEN * run.rhm.length * sampled, _gradient_seconds(run, batch_size(run)))
    test = Work(TOKEN * run.rhm.length * tested, 0) + _test_work(run, tested)
    return _on_device(start + test * tests, gpu)


def work_of(batch: Sequence[Settings], gpu: bool, correction: Correction, history: bool = False) -> Work:
    """The runs of an online batch are a single training, which is tested at each of their sizes."""
    trained = batch[-1:] if batch[0].recipe.protocol == "online" else batch
    steps = fixed_steps(batch[-1]) or min(
        batch[0].recipe.max_steps, correction.steps * max(map(expected_steps, trained))
    )
    # A history has two points for each doubling of the steps.
    tests = 1 + history * 2 * math.log2(1 + steps) * len(trained) / len(batch)
    training = training_work(trained, steps, gpu) * correction.step
    return sum((other_work(run, gpu, tests) * correction.other for run in batch), training)
