"""Which files a tracker is made of, and whether they have changed."""

import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from builders.media.frames import VIDEO_SUFFIXES
from builders.media.images import IMAGE_SUFFIXES

SMALL = 2**20  # bytes; a larger file is known by its size and time
_NOT_THE_TRACKERS = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".pyc", ".lock", ".log")


def file_digest(path: str) -> str:
    """Empty if it has gone."""
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        if status.st_size > SMALL:
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]
    return ""


class Watch:
    """Notes the files that Python reads or imports from now on, apart from libraries' and frames."""

    current: "Watch | None" = None

    def __init__(self) -> None:
        self.read, self.written, self.modules, self.digests = set[str](), set[str](), set(sys.modules), dict[str, str]()
        Watch.current = self
        _listen()

    def files(self, also: Iterable[str]) -> dict[str, str]:
        """Each has the digest that it had when first seen: an edit during a run is not in the code that runs."""
        imported = (
            getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in sys.modules.keys() - self.modules
        )
        seen = {os.path.abspath(each) for each in (*self.read, *imported) if isinstance(each, str)}  # noqa: PTH100
        own = {
            path for path in seen if not path.startswith(_libraries()) and not path.lower().endswith(_NOT_THE_TRACKERS)
        }
        paths = sorted(filter(os.path.isfile, (own - self.written).union(also)))
        self.digests |= {path: file_digest(path) for path in paths if path not in self.digests}
        return {path: self.digests[path] for path in paths}

    def pause(self, paused: bool) -> None:
        Watch.current = None if paused else self


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (watch := Watch.current) and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            (watch.written if arguments[2] & (os.O_WRONLY | os.O_RDWR) else watch.read).add(path)

    sys.addaudithook(hook)


@cache
def _libraries() -> tuple[str, ...]:
    ours = (str(Path(__file__).parent.with_name(name)) for name in ("builders", "evaluation"))
    folders = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"), *ours)
    return tuple(folder + os.sep for folder in (*folders, "/proc", "/sys", "/dev", "/etc", "/usr/share"))
