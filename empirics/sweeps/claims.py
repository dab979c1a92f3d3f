"""Marking the runs that a sweep is working on, so that sweeps which share a folder share the work."""

import uuid
from contextlib import suppress

from filelock import Timeout

from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.storage import RunFolder


class Claims:
    """A claim is a file that names a sweep, and it counts only while that sweep holds its own lock.

    The system frees the lock of a sweep that is killed. A lock for each run would do too, but each is an open
    file, and macOS allows 256.
    """

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.name = folder, f"sweep-{uuid.uuid4().hex}"
        self.alive, self.turn = folder.lock(self.name), folder.lock("claims")
        self.alive.acquire()

    def take(self, run: Settings) -> bool:
        path = self.folder.locks / run.key
        with self.turn:
            with suppress(FileNotFoundError):
                if self._is_alive(path.read_text()):
                    return False
            path.write_text(self.name)
        return True

    def release(self, run: Settings) -> None:
        with self.turn:
            (self.folder.locks / run.key).unlink(missing_ok=True)

    def _is_alive(self, owner: str) -> bool:
        if not owner.removeprefix("sweep-").isalnum():
            return False
        try:
            with self.folder.lock(owner).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def close(self) -> None:
        with self.turn:
            self.alive.release()
            (self.folder.locks / self.name).unlink(missing_ok=True)
