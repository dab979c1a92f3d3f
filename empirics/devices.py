"""Choosing devices, and how much of their memory a run may take."""

import platform
import re

import torch

from zipf_rhm.errors import InputError

CPU_TABLE_BYTES = 2**29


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
        return int(torch.cuda.get_device_properties(device).total_memory) // 8
    return CPU_TABLE_BYTES


def free_gpu_bytes(device: torch.device) -> int:
    """What torch holds in its cache is free to us too."""
    return (
        torch.cuda.mem_get_info(device)[0]
        + torch.cuda.memory_reserved(device)
        - torch.cuda.memory_allocated(device)
    )


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"cpu ({platform.machine()})"
