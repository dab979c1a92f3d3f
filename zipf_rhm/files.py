"""Writing files whole or not at all, and reading the package's versioned JSON documents."""

import filecmp
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from zipf_rhm.errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_writer(path: StrPath, *, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """A binary file that replaces `path` only once it is complete and on disk."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder: give the name of a file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not overwrite and target.exists() and not filecmp.cmp(partial, target, shallow=False):
            raise InputError(
                f"{target} exists with other contents: choose another name, or pass --overwrite."
            )
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text.encode())


def stamp(kind: str, version: int) -> dict[str, Any]:
    """The fields that open every stored document."""
    return {"format": f"zipf-rhm {kind}", "format_version": version}


def read_document(path: StrPath, kind: str, version: int) -> dict[str, Any]:
    """The JSON document at `path`, if it is a `kind` in a format version that this release knows."""
    try:
        document = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(
            f"{path} is not valid JSON ({error}): check the name, or restore the file."
        ) from None
    if not isinstance(document, dict) or document.get("format") != stamp(kind, version)["format"]:
        raise InputError(f"{path} is not a zipf-rhm {kind}: give a file that zipf-rhm saved.")
    if (found := document.get("format_version")) not in range(1, version + 1) or type(found) is not int:
        raise InputError(
            f"{path} has format version {found!r}, but this release reads up to {version}: upgrade zipf-rhm."
        )
    return document
