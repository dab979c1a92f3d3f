"""Computing the runs that a folder lacks, on every core, GPU or cluster worker."""

import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from zipf_rhm.empirics.memory import require_within_limits
from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps import worker
from zipf_rhm.empirics.sweeps.layout import Layout, in_order, jobs_of, on_cores, on_gpus
from zipf_rhm.empirics.sweeps.pools import Cluster, LocalWorkers, Pool, ThisProcess
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.errors import InputError
from zipf_rhm.machine import usable_cores

if TYPE_CHECKING:
    from zipf_rhm.empirics.networks.factories import Factory

# Started before it is known whether there are GPUs, which would make most workers needless.
MAX_EARLY_WORKERS = 8


@dataclass(frozen=True)
class Request:
    """The `runs` of a sweep, which share one `network`, and where they are computed and stored."""

    runs: Sequence[Settings]
    folder: RunFolder
    network: "str | Factory" = "cnn"
    device: str | None = None
    scheduler: str | None = None
    keep: Keep = Keep()  # noqa: RUF009  (it is frozen)

    def missing(self) -> list[Settings]:
        self.folder.require_no_file()
        # A damaged record is better named now than after hours of training.
        self.folder.read()
        missing = [run for run in self.runs if not self.folder.holds(run, self.keep)]
        for run in missing:
            require_within_limits(run)
        return missing


def require_torch() -> None:
    if not find_spec("torch"):
        raise InputError("training needs torch, which is missing: install the extra `train`.")


def available_cores() -> int:
    """A script that has lowered torch's threads is taken at its word."""
    torch = sys.modules.get("torch")
    return min(usable_cores(), torch.get_num_threads()) if torch else usable_cores()


def _local_pool(
    request: Request, missing: list[Settings], stack: ExitStack, meanwhile: Callable[[], object] | None
) -> tuple[Pool, Layout]:
    require_torch()
    cores, can_spawn = available_cores(), find_spec("loky") is not None
    layout = on_cores(jobs_of(missing, request.keep, gpu=False), cores)
    workers = stack.enter_context(closing(LocalWorkers(request.network, layout)))
    # If workers will train, this process has no use for torch, and they need not wait for it to import it.
    wanted = can_spawn and cores > 1 and (meanwhile or layout.gains_from_workers)
    if early := wanted and "torch" not in sys.modules:
        asked = workers.start(min(len(layout.devices), MAX_EARLY_WORKERS), request.device)
        _in_background(meanwhile, stack)
    if gpus := asked.result() if early else worker.gpus(request.device):
        layout = on_gpus(jobs_of(missing, request.keep, gpu=True), gpus, cores)
    if not early and not (can_spawn and layout.gains_from_workers):
        return ThisProcess(request.network, layout.devices[0]), layout.alone()
    if not early:
        _in_background(meanwhile, stack)
    workers.use(layout)
    return workers, layout


def _in_background(action: Callable[[], object] | None, stack: ExitStack) -> None:
    if action:
        thread = threading.Thread(target=action)
        thread.start()
        stack.callback(thread.join)


def _compute(
    request: Request, missing: list[Settings], visible: bool, meanwhile: Callable[[], object] | None
) -> None:
    from zipf_rhm.empirics.sweeps.dispatch import Dispatcher
    from zipf_rhm.empirics.sweeps.progress import Progress

    with ExitStack() as stack:
        pool: Pool
        if request.scheduler:
            pool = stack.enter_context(closing(Cluster(request.network, request.scheduler, request.device)))
            gpu = str(request.device).startswith("cuda")
            jobs, seconds = in_order(jobs_of(missing, request.keep, gpu=gpu)), None
        else:
            pool, layout = _local_pool(request, missing, stack, meanwhile)
            jobs, seconds = layout.jobs, layout.seconds
        request.folder.create()
        stack.callback(request.folder.write_table)
        with Progress(jobs, len(request.runs) - len(missing), seconds, visible=visible) as progress:
            Dispatcher(request.folder, pool, request.keep, progress).complete(jobs)


def fulfil(request: Request, *, progress: bool, meanwhile: Callable[[], object] | None = None) -> None:
    """Store the runs that the folder lacks, and update its table. All are checked before the first starts.

    `meanwhile` is done in this process if others train, and is otherwise left out.
    """
    if missing := request.missing():
        _compute(request, missing, progress, meanwhile)
        return
    request.folder.write_table()
    if progress:
        print(f"0 runs to compute, {len(request.runs)} already stored.", file=sys.stderr)
