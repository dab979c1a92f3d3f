"""Writing results into a user's folder, where only files that we wrote, unedited, are replaced or removed."""

import hashlib
import itertools
import json
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import TypedDict

from zipf_rhm.errors import InputError
from zipf_rhm.files import StrPath, atomic_writer, write_text

LEDGERS = ".zipf-rhm"


class Entry(TypedDict):
    digests: list[str]  # of the contents that we put there: two while one replaces the other
    made_from: str | None


def digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


class OutputFolder:
    """The files that one `writer`, such as "report", keeps in the folder `path`.

    A ledger in `.zipf-rhm/` holds the digest of each. A file that does not match it is the user's.
    """

    def __init__(self, path: StrPath, writer: str) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file: give a folder for the results.")
        self.ledger = self.path / LEDGERS / f"{writer}.ledger"

    def write(
        self,
        files: Mapping[str, bytes | str],
        *,
        made_from: Mapping[str, str] | None = None,
        remove_others: bool = False,
    ) -> None:
        """Write `files`, by relative name. A user's file in their way is moved aside, with a message.

        `made_from` holds a fingerprint of the inputs of each file, for `unchanged`. With `remove_others`,
        this writer's earlier files go, unless they were edited.
        """
        from filelock import FileLock

        contents = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
        new = {
            name: Entry(digests=[digest(data)], made_from=(made_from or {}).get(name))
            for name, data in contents.items()
        }
        self.ledger.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.ledger.with_suffix(".lock")):
            old = self._entries()
            found = {name: self._digest_on_disk(name) for name in (old | new if remove_others else new)}
            ours = {
                name: found[name] for name in found if name in old and found[name] in old[name]["digests"]
            }
            changed = [name for name in new if found[name] not in new[name]["digests"]]
            self._move_aside([name for name in changed if name not in ours])
            if changed:
                # Both versions are entered first, so that a kill leaves none of our files unaccounted for.
                either = {name: new[name]["digests"] + [ours.get(name) or ""] for name in changed}
                self._enter(old | {name: Entry(digests=either[name], made_from=None) for name in changed})
            for name in changed:
                with atomic_writer(self.path / name) as file:
                    file.write(contents[name])
            for name in ours.keys() - new.keys():
                (self.path / name).unlink()
            if changed or (new if remove_others else old | new) != old:
                self._enter(new if remove_others else old | new)

    def adopt(self, name: str, text: str) -> None:
        """Count a file as this writer's own if it holds exactly `text`."""
        if self._read(name) == text.encode():
            self.write({name: text})

    def unchanged(self, name: str, made_from: str) -> bytes | None:
        """The contents of a file that was made from the same inputs and not edited since, or else None."""
        entry = self._entries().get(name)
        if entry is None or entry["made_from"] != made_from:
            return None
        contents = self._read(name)
        return contents if contents is not None and digest(contents) in entry["digests"] else None

    def intact(self) -> bool:
        """Whether this writer has files here, and each is still as it was written."""
        entries = self._entries()
        return bool(entries) and all(
            self._digest_on_disk(name) in entries[name]["digests"] for name in entries
        )

    def _entries(self) -> dict[str, Entry]:
        """A missing or damaged ledger is an empty one: every file then counts as the user's."""
        try:
            return {
                name: Entry(digests=list(entry["digests"]), made_from=entry["made_from"])
                for name, entry in json.loads(self.ledger.read_bytes()).items()
                if not PurePath(name).anchor and ".." not in PurePath(name).parts
            }
        except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
            return {}

    def _enter(self, entries: dict[str, Entry]) -> None:
        write_text(self.ledger, json.dumps(entries, indent=1))

    def _read(self, name: str) -> bytes | None:
        """None unless it is a plain file: we write no links and no folders."""
        path = self.path / name
        try:
            return path.read_bytes() if path.is_file() and not path.is_symlink() else None
        except (FileNotFoundError, PermissionError):
            return None

    def _digest_on_disk(self, name: str) -> str | None:
        return None if (contents := self._read(name)) is None else digest(contents)

    def _move_aside(self, names: list[str]) -> None:
        # A file called `figures` is in the way of figures/curves.png too.
        parents = {parent for name in names for parent in PurePath(name).parents[:-1]}
        blocking = [*(str(parent) for parent in parents if not (self.path / parent).is_dir()), *names]
        if not (moved := [name for name in blocking if os.path.lexists(self.path / name)]):
            return
        folders = (self.path / f"kept-{number}" for number in itertools.count(1))
        (kept := next(folder for folder in folders if not os.path.lexists(folder))).mkdir()
        for name in moved:
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.path / name, kept / name)
        listed = ", ".join(moved[-4:]) + f" and {len(moved) - 4} more" * (len(moved) > 4)
        print(
            f"Edited, or not written by this release, and moved aside to {kept}: {listed}.", file=sys.stderr
        )
