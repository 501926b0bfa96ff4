"""Remember the last build, so that resuming a finished run need not build again."""

import hashlib
from contextlib import suppress
from pathlib import Path

import builders
import cards
from builders.common.files import files_under, write_atomically
from builders.store.run import Run

FILE = ".last-build"


def listing(*folders: Path) -> str:
    """Changes when a file does, apart from hidden ones and Python's caches."""
    digest = hashlib.sha256()
    for folder in folders:
        for name in files_under(folder):
            if "/." not in f"/{name}" and not name.endswith(".pyc"):
                with suppress(FileNotFoundError):
                    status = (folder / name).stat()
                    digest.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def note(run: Run, out: Path, run_listing: str) -> None:
    with suppress(OSError):  # a read-only run still builds
        write_atomically(run.folder / FILE, _state(run_listing, out))


def is_current(run: Run, out: Path) -> bool:
    with suppress(OSError, ValueError):
        return (run.folder / FILE).read_text() == _state(listing(run.folder), out)
    return False


def _state(run_listing: str, out: Path) -> str:
    code = (Path(str(module)).parent for module in (builders.__file__, cards.__file__, __file__))
    return run_listing + listing(out, *code)
