"""Exact frames of a video file, decoding only from the nearest key picture."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NoReturn

import av
from more_itertools import peekable

from builders.common.errors import DataError
from builders.media.images import Loader
from builders.media.video_index import Index, Video, index_of, opened, unreadable
from builders.media.video_pictures import to_image

# Key pictures to go back by. With intra refresh or an open group, the nearest does not give every frame after it.
_RUN_UPS = (0, 1, 3)


def count_frames(path: Path) -> int:
    return index_of(path).count


def loaders(path: Path, positions: list[int]) -> Iterator[Loader]:
    done = 0
    try:
        index = index_of(path)
        with opened(path) as video:
            for frame in _seek(video, index, positions) if index.times else _scan(video, positions):
                damage = unreadable(path, f"frame {positions[done]} is damaged, or past the end")
                yield partial(to_image, frame, index.turn) if frame else partial(_fail, damage)
                done += 1
    except DataError as error:
        yield from [partial(_fail, error)] * (len(positions) - done)


def _seek(video: Video, index: Index, positions: list[int]) -> Iterator[av.VideoFrame | None]:
    frames, reached = peekable(filter(None, _intact(video.decode_from_start()))), index.times[0]

    def advance_to(time: int) -> av.VideoFrame | None:
        while frames and (frames.peek().pts or 0) < time:
            next(frames)
        return frames.peek() if frames and frames.peek().pts == time else None

    for position in positions:
        if position >= index.count:
            yield None
            continue
        time = index.times[position]
        nearest = bisect_right(index.key_times, time) - 1
        frame = advance_to(time) if nearest < 0 or index.key_times[nearest] <= reached else None
        for back in _RUN_UPS:
            if frame is None:
                video.container.seek(index.key_times[max(0, nearest - back)], stream=video.stream)
                frames = peekable(filter(None, _intact(video.decode())))
                frame = advance_to(time)
        reached = time
        yield frame


def _scan(video: Video, positions: list[int]) -> Iterator[av.VideoFrame | None]:
    frames, frame, at = _intact(video.decode_from_start()), None, -1
    for position in positions:
        if position > at:
            frame, at = next(islice(frames, position - at - 1, None), None), position
        yield frame


def _intact(frames: Iterable[av.VideoFrame | None]) -> Iterator[av.VideoFrame | None]:
    """None for a damaged frame, and for those that are built on it: up to the next key picture."""
    damaged = False
    for frame in frames:
        damaged = frame is None or frame.is_corrupt or (damaged and not frame.key_frame)
        yield None if damaged else frame


def _fail(error: DataError) -> NoReturn:
    raise error
