"""Choosing devices, and how much of their memory a run may take."""

import platform
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch

from zipf_rhm.empirics.memory import (
    CPU_TABLE_BYTES,
    GPU_TABLE_SHARE,
    Gpu,
    gpus_with_room,
    require_host_memory,
)
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.errors import InputError

QUERY_SECONDS = 30


def choose_devices(device: str | None) -> list[torch.device]:
    """`auto` or None is every GPU, or else the CPU; `cuda` is every GPU; `cuda:1` and `cpu` are as named."""
    name, gpus = str(device or "auto").lower(), torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not gpus):
        return [torch.device("cpu")]
    if not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", name)):
        raise InputError(f"device = {device!r} is unknown: choose auto, cpu, cuda or cuda:N.")
    if int(match[1] or 0) >= gpus:
        raise InputError(f"device = {device!r} is missing, as torch sees {gpus} GPUs: use auto or cpu.")
    return [torch.device("cuda", index) for index in ([int(match[1])] if match[1] else range(gpus))]


def table_budget(device: torch.device) -> int:
    """Bytes for the activations of one chunk. It ignores what is free, so that results do not vary."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory) // GPU_TABLE_SHARE
    return CPU_TABLE_BYTES


def _ask_driver(field: str, pattern: str) -> dict[str, str]:
    """By uuid, each GPU's `field` where it matches `pattern`. The driver's own tool opens no context."""
    query = ["nvidia-smi", f"--query-gpu=uuid,{field}", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=QUERY_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return dict(re.findall(rf"GPU-(\S+), ({pattern})", lines))


@cache
def _shareable_uuids() -> frozenset[str]:
    return frozenset(_ask_driver("compute_mode", "Default"))


def chosen_gpus(device: str | None) -> list[Gpu]:
    """The GPUs among `choose_devices(device)`, with their memory. One that cannot be asked counts as empty.

    `mem_get_info` opens a lasting context, which takes memory and shuts workers out of a GPU in exclusive
    mode. So it is used only where this process has one already.
    """
    held = {gpu: torch.cuda.memory_reserved(gpu) for gpu in choose_devices(device) if gpu.type == "cuda"}
    mebibytes = {} if all(held.values()) else _ask_driver("memory.free", r"\d+")
    gpus = []
    for gpu, cached in held.items():
        properties = torch.cuda.get_device_properties(gpu)
        uuid, total = str(properties.uuid), properties.total_memory
        if cached:
            torch.cuda.empty_cache()  # workers cannot use what this process keeps in reserve
            free = torch.cuda.mem_get_info(gpu)[0]
        else:
            free = int(mebibytes[uuid]) * 2**20 if uuid in mebibytes else total
        gpus.append(Gpu(str(gpu), total, free, uuid in _shareable_uuids()))
    return gpus


def device_with_room(batch: Sequence[Settings], device: str | None) -> torch.device:
    """The first of `choose_devices(device)` that can take `batch`. Refuse if none can."""
    require_host_memory([batch])
    gpus = chosen_gpus(device)
    return torch.device(gpus_with_room([batch], gpus)[0].name if gpus else "cpu")


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """With None, the process keeps the number that it has."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"cpu ({platform.machine()})"
