"""The one exception for requests that cannot be met, and the checks that several modules share."""

import difflib
from collections.abc import Collection


class InputError(ValueError):
    """A request that cannot be met. Its message is one line: the value, the limit and the remedy."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        close = difflib.get_close_matches(str(value).lower(), choices, n=1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        raise InputError(f"{name} = {value!r} is unknown{hint}: choose one of {', '.join(choices)}.")


def require_memory(what: str, needed: float, remedy: str, available: float | None = None) -> None:
    """Refuse work that needs more bytes than are `available` (by default, the free main memory)."""
    if available is None:
        from zipf_rhm.machine import free_memory

        available = free_memory()
    if needed > available:
        raise InputError(
            f"{what} needs about {needed / 1e9:.3g} GB, but {available / 1e9:.3g} GB are free: {remedy}."
        )
