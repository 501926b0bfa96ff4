"""Remember the last build, so that resuming a finished run need not build again."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import builders
import cards
from builders.common.files import files_under, write_atomically
from builders.release.flags import Thresholds
from builders.store.run import Run

FILE = ".built.json"


def listing(*folders: Path) -> str:
    """Changes when a file does, apart from hidden ones and Python's caches."""
    digest = hashlib.sha256()
    for folder in folders:
        for name in files_under(folder):
            if not name.rpartition("/")[2].startswith(".") and not name.endswith(".pyc"):
                with suppress(FileNotFoundError):
                    status = (folder / name).stat()
                    digest.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def note(run: Run, out: Path, run_listing: str, thresholds: Thresholds) -> None:
    changed = {name: value for name, value in asdict(thresholds).items() if value != getattr(Thresholds, name)}
    with suppress(OSError):  # a read-only run still builds
        write_atomically(run.folder / FILE, json.dumps({"state": _state(run_listing, out), "thresholds": changed}))


def is_current(run: Run, out: Path) -> bool:
    return bool(_read(run).get("state") == _state(listing(run.folder), out))


def last_thresholds(run: Run) -> Thresholds:
    return Thresholds(**_read(run).get("thresholds", {}))


def _state(run_listing: str, out: Path) -> str:
    code = (Path(str(module)).parent for module in (builders.__file__, cards.__file__, __file__))
    return run_listing + listing(out, *code)


def _read(run: Run) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return dict(json.loads((run.folder / FILE).read_bytes()))
    return {}
