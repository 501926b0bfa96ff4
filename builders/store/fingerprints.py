"""Recognise frames: by a quick look at their files, by their content, and across re-encoding."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from PIL import Image

from builders.common.errors import Problem, collecting
from builders.media.frames import Frame, is_video, loaders
from builders.media.images import Loader, load_reduced
from builders.store.plan import Keyframe
from builders.store.record import FrameId, digest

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


def read_frames(root: str, frames: Iterable[Keyframe], problems: list[Problem]) -> dict[int, FrameId]:
    """The ids of those that can be decoded."""
    ordered, found = sorted(frames, key=lambda each: each.index), {}
    places = [each.under(root) for each in ordered]
    for keyframe, place, load in zip(ordered, places, loaders(places), strict=True):
        with collecting(problems):
            found[keyframe.index] = FrameId(keyframe.file or "", *_identify(place, load))
    return found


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
        parts.append((offset, ids[frame.index].content, box))
    return digest(parts)


def _identify(frame: Frame, load: Loader) -> tuple[str, str]:
    """A video's frame is known by its pixels, so that cutting or remuxing the file keeps its text."""
    if is_video(frame.path):
        image = load()
        content = ascii(image.size).encode() + image.tobytes()
    else:
        image, content = load_reduced(frame.path, at_least=8 * SIGNATURE_SIDE)[0], frame.path.read_bytes()
    return hashlib.sha256(content).hexdigest()[:16], signature(image)
