"""Doing without a fast CUDA path: at the user's wish, or after it has failed."""

import os
import warnings
from typing import TYPE_CHECKING, Literal

from zipf_rhm.errors import InputError

if TYPE_CHECKING:
    import torch

FastPath = Literal["kernels", "graphs"]


def variable(path: FastPath) -> str:
    return f"ZIPF_RHM_{path.upper()}"


def enabled(path: FastPath) -> bool:
    return os.environ.get(variable(path)) != "0"


def give_up(path: FastPath, reason: object, device: "torch.device") -> None:
    """Go on without `path`, unless its fault has made the device unusable for this process."""
    import torch

    try:
        torch.get_device_module(device).synchronize(device)
    except RuntimeError as error:
        raise InputError(
            f"the CUDA {path} left {device} unusable ({str(error).splitlines()[0]}): set {variable(path)}=0 "
            "and repeat the command. Please report this, with the file that `zipf-rhm selftest` writes."
        ) from None
    warnings.warn(f"Training without CUDA {path} ({reason}).", stacklevel=1)
