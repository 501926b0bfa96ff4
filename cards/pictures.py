"""The review page's pictures. Each is named by what it shows, so that it is drawn only once."""

import io
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from PIL import Image

from builders.common.errors import DataError, Problem, warning
from builders.common.files import PICTURES_MARK, write_atomically
from builders.store.fingerprints import quick_look
from builders.store.record import Record, digest
from cards.thumbnails import Shot, Thumbnail, find_file, thumbnails

DRAWING = 2  # the version of their look
LARGEST = 1920  # pixels across, for a copy of a frame
_BROWSERS_SHOW = (".jpg", ".jpeg", ".png", ".bmp", ".webp")


class Pictures(NamedTuple):
    """`small` is within the folder. `large` is the address of the frame's own file, or of a copy.

    A copy's name is relative to the page, and `scaled` is then the frame's own width.
    """

    small: str
    large: str
    scaled: int | None


def draw_pictures(record: Record, folder: Path, roots: list[Path]) -> tuple[dict[int, Pictures], list[Problem]]:
    header, shots, names = record.header, {}, {}
    for frame, texts in record.by_frame.items():
        text = next((each for each in texts.values() if each.mask), next(iter(texts.values())))
        shots[frame] = Shot(frame, text.frame_file, text.box, text.mask)
        content = text.content or quick_look(header.root, text.frame_file or "", ())
        name = digest(content, header.origin, text.box, text.mask, DRAWING)
        names[frame] = f"{name[:2]}/{name[2:]}.jpg"
    missing, problems = [shots[frame] for frame in sorted(shots) if not (folder / names[frame]).exists()], []
    for shot, drawn in zip(missing, thumbnails(header, missing, roots, whole=_needs_copy), strict=True):
        if isinstance(drawn, DataError):
            remedy = "Such keyframes have no picture. If the benchmark has moved, add --frames ROOT."
            problems.append(warning("no picture", drawn.problem.path, drawn.problem.message, remedy))
            del names[shot.frame]
        else:
            _store(drawn, folder, names[shot.frame])
    return {
        frame: _pictures(shots[frame], folder, name, [Path(header.root), *roots]) for frame, name in names.items()
    }, problems


def _needs_copy(file: Path) -> bool:
    return file.suffix.lower() not in _BROWSERS_SHOW


def _store(drawn: Thumbnail, folder: Path, name: str) -> None:
    if not (folder / PICTURES_MARK).exists():
        write_atomically(folder / ".gitignore", "*\n")
        write_atomically(folder / PICTURES_MARK, "")
    if frame := drawn.frame:
        width = frame.width
        frame.thumbnail((LARGEST, LARGEST))
        frame.save(jpeg := io.BytesIO(), "JPEG", quality=88, comment=str(width))
        write_atomically(folder / _copy_name(name), jpeg.getvalue(), sync=False)
    write_atomically(folder / name, drawn.jpeg, sync=False)


def _pictures(shot: Shot, folder: Path, name: str, roots: list[Path]) -> Pictures:
    if not _needs_copy(Path(shot.file or "")):
        return Pictures(name, find_file(shot.file or "", roots).absolute().as_uri(), None)
    try:
        with Image.open(folder / _copy_name(name)) as copy:
            return Pictures(name, f"{quote(folder.name)}/{_copy_name(name)}", int(copy.info["comment"]))
    except OSError:
        return Pictures(name, "", None)


def _copy_name(name: str) -> str:
    return name.replace(".jpg", "-whole.jpg")
