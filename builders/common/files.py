"""Reading folders as people have them, and writing so that a crash loses nothing."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from builders.common.errors import DataError, Refusal

MAX_TEXT_BYTES = 64 * 2**20
_REGENERATED = re.compile(r"(^|/)(\.DS_Store|Thumbs\.db|__pycache__/.*)$")
INVENTORY = ".dtllm-vlt"
PICTURES_MARK = ".dtllm-vlt-pictures"  # in the review page's folder of pictures
LITTER = (".", "__MACOSX", "@eaDir", "~$", "$RECYCLE", "lost+found")


def children(folder: Path) -> list[Path]:
    """What a folder holds, without the litter of archivers and file managers. Empty if it cannot be listed."""
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(LITTER)]  # noqa: PTH208
    except OSError:
        return []


def subfolders(folder: Path) -> list[Path]:
    return [path for path in children(folder) if os.path.isdir(path)]  # noqa: PTH112 (never raises)


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` that the folder holds, in any case."""
    held = {path.name.casefold(): path for path in children(folder)}
    return next((held[name.casefold()] for name in names if name.casefold() in held), None)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file. Undecodable bytes become U+FFFD, which callers report."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise DataError("file too large", path, f"over the limit of {limit:,} bytes", "Is it the right file?")
            data = file.read()
    except OSError as error:
        raise DataError("unreadable file", path, str(error.strerror), "Restore the file.") from None
    if b"\0" in data:
        raise DataError("unreadable file", path, "not UTF-8 text (UTF-16?)", "Save it as UTF-8.")
    return data.decode("utf-8-sig", errors="replace")


def write_atomically(path: Path, data: bytes | str, *, sync: bool = True) -> None:
    """After a crash or a full disk, `path` holds the old content or the new. `sync` extends that to a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, busy: str, wait: float = 0) -> Iterator[None]:
    """Hold a lock that dies with the process. `busy` is the message for whoever comes second."""
    from filelock import FileLock, Timeout  # slow to import, and only writers need it

    lock = FileLock(path, timeout=wait)
    try:
        lock.acquire()
    except Timeout:
        raise Refusal(busy) from None
    except OSError as error:
        raise Refusal(f"Cannot write in {path.parent}: {error.strerror}. Choose another place.") from None
    try:
        yield
    finally:
        lock.release()


def files_under(folder: Path) -> list[str]:
    """Relative POSIX paths, sorted."""
    return sorted(
        Path(parent).relative_to(folder).joinpath(name).as_posix()
        for parent, _, names in os.walk(folder)
        for name in names
    )


def inventory(folder: Path) -> list[str] | None:
    """The files that `replacing` put in a folder, or None if it did not make it."""
    path = folder / INVENTORY
    return path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else None


def require_replaceable(folder: Path, sign: str) -> None:
    """Refuse unless all that replacing `folder` would discard is our own output, of the kind that has `sign`."""
    held = files_under(folder)
    if folder.is_file() or (held and sign not in (inventory(folder) or ())):
        raise Refusal(f"{folder} exists, and this command did not make it. Choose another place with --out.")
    ours = {INVENTORY, *(inventory(folder) or ())}
    if added := [name for name in held if name not in ours and not _REGENERATED.search(name)]:
        raise Refusal(
            f"{folder} is replaced whole, and it has {len(added)} files that are not ours, such as {added[0]}. "
            "Move them out, or choose another place with --out."
        )
    if Path.cwd().is_relative_to(folder.resolve()):
        raise Refusal(f"{folder.resolve()} is replaced whole, so run this from outside it.")
    if folder.resolve().is_mount():
        raise Refusal(f"{folder} is a mount point, which cannot be replaced whole. Name a folder inside it.")
    parent = next(each for each in folder.resolve().parents if each.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise Refusal(f"Cannot write in {parent}. Choose another place with --out.")


@contextmanager
def replacing(folder: Path, sign: str) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `folder` if the block succeeds. It must gain a file `sign`."""
    named, folder = folder, folder.resolve()
    if not folder.name:
        raise Refusal("The root of the file system cannot be replaced. Choose another place with --out.")
    draft, old, lock = (folder.with_name(f".{folder.name}.{kind}") for kind in ("new", "old", "lock"))
    with locked(lock, f"Another command has been writing {folder} for ten minutes.", wait=600):
        if old.exists() and not folder.exists():  # a crash fell between the two renames below
            old.rename(folder)
        require_replaceable(named, sign)
        try:
            for stale in (draft, old):
                shutil.rmtree(stale, ignore_errors=True)
            draft.mkdir()
            yield draft
            (draft / INVENTORY).write_text("".join(f"{name}\n" for name in files_under(draft)), encoding="utf-8")
            if folder.exists():
                folder.rename(old)
            draft.rename(folder)
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
