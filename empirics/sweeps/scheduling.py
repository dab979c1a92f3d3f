"""Computing the runs that a folder lacks, on every core, GPU or cluster worker."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

import psutil
import torch

from zipf_rhm.empirics.costs import (
    core_seconds,
    devices_with_room,
    host_bytes,
    in_batches,
    require_within_limits,
    trainings,
)
from zipf_rhm.empirics.devices import choose_devices
from zipf_rhm.empirics.networks.factories import Factory
from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.dispatch import Batch, Dispatcher
from zipf_rhm.empirics.sweeps.pools import Cluster, LocalWorkers, Pool, ThisProcess
from zipf_rhm.empirics.sweeps.progress import progress_report
from zipf_rhm.empirics.sweeps.storage import RunFolder

# A worker takes about two seconds to import torch, so less work than this is done sooner without any.
MIN_SECONDS_FOR_WORKERS = 6.0


def _local_stages(
    batches: list[Batch], factory: Factory, devices: list[torch.device], stack: ExitStack
) -> Iterator[tuple[Pool, list[Batch]]]:
    """Runs side by side use the cores best, but one that would outlast all the others gets them all."""
    cores, costs = torch.get_num_threads(), [sum(map(core_seconds, batch)) for batch in batches]
    alone = 0
    if devices[0].type == "cpu":
        while alone < len(costs) and costs[alone] > sum(costs[alone:]) / min(cores, len(costs) - alone):
            alone += 1
        devices = devices * cores
    largest = max(map(host_bytes, batches[alone:]), default=1)
    devices = devices[: max(1, min(len(batches) - alone, int(psutil.virtual_memory().available / largest)))]
    if len(devices) == 1 or sum(costs[alone:]) < MIN_SECONDS_FOR_WORKERS:
        alone = len(batches)
    if shared := batches[alone:]:
        workers = LocalWorkers(factory, devices, max(1, cores // len(devices)))
        yield stack.enter_context(closing(workers)), shared
        workers.close()
    # Smallest first: an interrupted sweep then has the most to show.
    yield ThisProcess(factory, devices[0]), batches[:alone][::-1]


def compute(
    runs: Sequence[Settings],
    folder: RunFolder,
    factory: Factory,
    device: str | None,
    scheduler: str | None,
    keep: Keep,
    progress: bool,
) -> None:
    """Store every one of `runs` that `folder` lacks. All are checked before the first starts."""
    missing = [run for run in runs if not folder.holds(run, keep)]
    for run in missing:
        require_within_limits(run)
    devices = [] if scheduler else choose_devices(device)
    on_gpus = str(devices[0] if devices else device).startswith("cuda")
    batches = in_batches(missing) if on_gpus else trainings(missing)
    if devices and batches:
        devices = devices_with_room(batches, devices)
    costs = {run: core_seconds(run) for run in missing}
    batches.sort(key=lambda batch: -sum(costs[run] for run in batch))
    with ExitStack() as stack:
        if scheduler and missing:
            stages: Iterator[tuple[Pool, list[Batch]]] = iter(
                [(stack.enter_context(closing(Cluster(factory, scheduler, device))), batches)]
            )
        else:
            stages = _local_stages(batches, factory, devices, stack) if missing else iter([])
        folder.create()
        report = stack.enter_context(progress_report(costs, len(runs) - len(missing), progress))
        for pool, share in stages:
            Dispatcher(folder, pool, keep, report).complete(share)
