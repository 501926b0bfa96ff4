"""Exact frames of a video file, decoding only from the nearest key picture."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import NoReturn

import av
from av.container import InputContainer
from PIL import Image

from builders.common.errors import DataError
from builders.media.images import Loader, check_size

# Other containers (AVI, MPEG streams) guess their timestamps or seek loosely, so they are read from the start.
_SEEKABLE = {"mov", "matroska"}


@dataclass(frozen=True)
class _Index:
    count: int
    times: list[int]  # of each frame in display order; empty if seeking cannot be trusted
    key_times: list[int]


def count_frames(path: Path) -> int:
    return _index(path).count


def loaders(path: Path, positions: list[int]) -> Iterator[Loader]:
    done = 0
    try:
        index = _index(path)
        with _opened(path) as container:
            for frame in _seek(container, index, positions) if index.times else _scan(container, positions):
                yield partial(_to_image, frame)
                done += 1
        failure = _unreadable(path, "it is damaged, or ends early")
    except DataError as error:
        failure = error
    yield from [partial(_fail, failure)] * (len(positions) - done)


def _index(path: Path) -> _Index:
    with _opened(path) as container:
        stream = container.streams.video[0]
        check_size(path, stream.width, stream.height)
        packets = [(p.pts, p.is_keyframe, p.is_discard) for p in container.demux(stream) if p.size]
        count = sum(not discard for _, _, discard in packets)
        times = sorted({pts for pts, _, discard in packets if pts is not None and not discard})
        key_times = sorted(pts for pts, key, _ in packets if key and pts is not None)
        seekable = container.format.name.split(",")[0] in _SEEKABLE and len(times) == count and key_times
        return _Index(count, times if seekable else [], key_times)


def _seek(container: InputContainer, index: _Index, positions: list[int]) -> Iterator[av.VideoFrame]:
    stream = container.streams.video[0]
    frames, frame = container.decode(stream), None
    for position in takewhile(lambda position: position < index.count, positions):
        time = index.times[position]
        key_time = index.key_times[max(0, bisect_right(index.key_times, time) - 1)]
        if key_time > (index.times[0] if frame is None else frame.pts or 0):
            container.seek(key_time, stream=stream)
            frames = container.decode(stream)
        if frame is None or frame.pts != time:
            frame = next((each for each in frames if (each.pts or 0) >= time), None)
        if frame is None or frame.pts != time or frame.is_corrupt:
            return
        yield frame


def _scan(container: InputContainer, positions: list[int]) -> Iterator[av.VideoFrame]:
    frames, frame, at = container.decode(video=0), None, -1
    for position in positions:
        if position > at:
            frame, at = next(islice(frames, position - at - 1, None), None), position
        if frame is None or frame.is_corrupt:
            return
        yield frame


def _to_image(frame: av.VideoFrame) -> Image.Image:
    return frame.to_image().rotate(frame.rotation, expand=True)


def _fail(error: DataError) -> NoReturn:
    raise error


def _unreadable(path: Path, cause: str) -> DataError:
    return DataError("unreadable video", path, cause, "Restore or re-encode the file and run again.")


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist that poses as a video must not make FFmpeg fetch anything.
        with av.open(path.absolute(), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise _unreadable(path, "it has no video stream")
            container.streams.video[0].thread_type = "AUTO"
            yield container
    except av.FFmpegError as error:
        raise _unreadable(path, str(error.strerror)) from None
