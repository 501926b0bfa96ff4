"""A sequence's frames, whether they are image files or in a video."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from builders.media.images import Loader, load_image

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".wmv")


class Frame(NamedTuple):
    """An image file, or the frame of a video that is shown at `position`, from 0."""

    path: Path
    position: int = 0


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def loaders(frames: Iterable[Frame]) -> Iterator[Loader]:
    """For each frame a function that gives its image or raises DataError, in any thread.

    A video's frames must come in ascending order: it is read in one pass, as this iterator advances.
    """
    for path, group in groupby(frames, key=lambda frame: frame.path):
        if is_video(path):
            from builders.media import video  # slow to import, and most benchmarks are images

            yield from video.loaders(path, [frame.position for frame in group])
        else:
            yield from (partial(load_image, path) for _ in group)
