"""What a worker does. Torch is imported inside the functions, so that the caller can do without it."""

import gc
import os
import signal
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from zipf_rhm.empirics.memory import Gpu
from zipf_rhm.empirics.results import Keep, Result
from zipf_rhm.empirics.settings import Settings, TrainingOptions, fingerprint
from zipf_rhm.errors import InputError

if TYPE_CHECKING:
    from zipf_rhm.empirics.networks.factories import Factory

PARENT_POLL_SECONDS = 0.5


def start(parent_id: int) -> None:
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow, args=(parent_id,), daemon=True).start()
    # Torch's objects all stay, so collecting garbage among them is wasted time, now and later.
    gc.disable()
    import zipf_rhm.empirics.training.run  # noqa: F401

    gc.freeze()
    gc.enable()


def _follow(parent_id: int) -> None:
    """Exit when the parent has, even if it was killed. On Windows, `os.getppid` would never tell."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_POLL_SECONDS)
    os._exit(1)


def gpus(device: str | None) -> list[Gpu]:
    from zipf_rhm.empirics.devices import chosen_gpus

    return chosen_gpus(device)


def measure(
    batch: list[Settings], network: "str | Factory", device: str | None, keep: Keep, threads: int | None
) -> list[Result]:
    """With `threads` None, the process keeps the number that it has."""
    from zipf_rhm.empirics.devices import torch_threads
    from zipf_rhm.empirics.networks.factories import as_factory
    from zipf_rhm.empirics.training.run import measure_batch

    with torch_threads(threads):
        return measure_batch(batch, as_factory(network), device, keep)


def measure_for_caller(
    key: str,
    batch: list[Settings],
    network: "str | Factory",
    device: str | None,
    keep: Keep,
    threads: int | None,
) -> list[Result]:
    """`measure` in another process, which may hold other code than the caller, who named the first run `key`.

    A Dask worker keeps the modules that it has imported, and a new local one imports them as they are now.
    """
    from zipf_rhm.empirics.networks.factories import as_factory, resolve_recipe

    run = batch[0]
    if fingerprint(run.to_dict()) != key:
        raise InputError("a worker has another release of zipf-rhm: install the same one everywhere.")
    if run.recipe.fingerprint:
        options: TrainingOptions = {"width": run.recipe.width, "task": run.recipe.task}

        def built() -> str | None:
            return resolve_recipe(run.rhm, as_factory(network), options).fingerprint

        # A factory that draws from a generator of its own never builds the same network twice.
        if run.recipe.fingerprint != built() == built():
            raise InputError(
                f"a worker builds another network than {run.recipe.network}, as if its code was edited: "
                "restart Python and any Dask workers, and repeat the sweep. Finished runs are stored."
            )
    return measure(batch, network, device, keep, threads)
