"""Recognise frames: by a quick look at their files, by their content, and across re-encoding."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from builders.common.errors import DataError, Problem, collecting
from builders.media.frames import is_video, loaders
from builders.media.images import load_reduced
from builders.store.plan import Keyframe
from builders.store.record import FrameId, Record, digest

SIGNATURE_SIDE = 4
TOLERANCE = 8  # of 255: the mean difference in a colour channel that another encoding may cause


def quick_look(root: str, footage: str, files: Iterable[str]) -> str:
    """Changes when one of the files does, or a frame is added to the footage's folder or taken from it."""
    seen = []
    for name in (footage, *sorted(set(files))):
        with suppress(OSError):
            status = os.stat(f"{root}/{name}")  # noqa: PTH116 (a Path for each of many files is slow)
            seen.append((name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return digest(root, seen)


def read_frames(
    root: str, frames: Iterable[Keyframe], problems: list[Problem], earlier: Record | None = None
) -> dict[int, FrameId]:
    """The ids of those that can be decoded. An image file that the `earlier` record vouches for is only hashed."""
    ordered, found = sorted(frames, key=lambda each: each.index), {}
    signatures = {each.content: each.signature for each in earlier.header.frames.values()} if earlier else {}
    # Format 1 described these without noting them. Only the first and the last need a signature.
    unnoted = set(list(earlier.by_frame)[1:-1]) if earlier and not signatures else set()
    places = [each.under(root) for each in ordered]
    for keyframe, place, load in zip(ordered, places, loaders(places), strict=True):
        with collecting(problems):
            if is_video(place.path):  # known by its pixels, so that cutting or remuxing the file keeps its text
                image = load()
                content, tiny = hashlib.sha256(image.tobytes()).hexdigest()[:16], signature(image)
            elif (content := file_content(place.path)) in signatures or keyframe.index in unnoted:
                tiny = signatures.get(content, "")
            else:
                tiny = signature(load_reduced(place.path, at_least=8 * SIGNATURE_SIDE, stretch=False)[0])
            found[keyframe.index] = FrameId(keyframe.file or "", content, tiny)
    return found


def file_content(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise DataError("unreadable frame", path, str(error.strerror), "Restore the file and run again.") from None


def shows(known: FrameId, path: Path, image: Image.Image) -> bool:
    """Whether `image`, from `path`, is that frame."""
    if known.signature and alike(known.signature, signature(image)):
        return True
    return not is_video(path) and known.content == file_content(path)


def signature(image: Image.Image) -> str:
    """The mean colours of a coarse grid."""
    return image.resize((SIGNATURE_SIDE, SIGNATURE_SIDE), Image.Resampling.BOX).tobytes().hex()


def alike(first: str, second: str) -> bool:
    """Whether two signatures could be of one frame."""
    ours, theirs = (np.frombuffer(bytes.fromhex(each), np.uint8).reshape(-1, 3).astype(int) for each in (first, second))
    return bool(np.abs(ours - theirs).mean(axis=0).max() <= TOLERANCE)


def inputs(frames: dict[int, Keyframe], ids: dict[int, FrameId], origin: int) -> str | None:
    """The digest of what a text is made from, given its frames by offset. None if one of them was not read."""
    parts = []
    for offset, frame in sorted(frames.items()):
        if frame.index not in ids:
            return None
        box = frame.box and [float(frame.box[0] - origin), float(frame.box[1] - origin), *map(float, frame.box[2:])]
        parts.append((offset, ids[frame.index].content, box, *filter(None, [frame.mask])))
    return digest(parts)
