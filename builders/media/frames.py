"""A sequence's frames, whether they are image files or in a video."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from more_itertools import split_when

from builders.media.images import Loader, load_image

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .3gp .mkv .webm .avi .mpg .mpeg .vob .ts .mts .m2ts "
    ".wmv .asf .flv .ogv .mxf .dv .y4m .h264 .hevc".split()
)


class Frame(NamedTuple):
    """An image file, or the frame of a video that is shown at `position`, from 0."""

    path: Path
    position: int = 0


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def loaders(frames: Iterable[Frame]) -> Iterator[Loader]:
    """For each frame a function that gives its image or raises DataError, in any thread.

    A video is read in one pass for each ascending run of its frames, as this iterator advances.
    """
    for group in split_when(frames, lambda last, frame: frame.path != last.path or frame.position < last.position):
        if is_video(path := group[0].path):
            from builders.media import video  # slow to import, and most benchmarks are images

            yield from video.loaders(path, [frame.position for frame in group])
        else:
            yield from (partial(load_image, path) for _ in group)
