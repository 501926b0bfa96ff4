"""Which frames a video has. They are counted as they decode, and from its packets where that is the same."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from PIL import Image

from builders.common.errors import DataError
from builders.media.images import check_size
from builders.media.video_pictures import orientation

# Other containers (AVI, MPEG streams) guess their timestamps or seek loosely, so they are read from the start.
_SEEKABLE = {"mov", "matroska"}
_STILLS = {"mjpeg", "png", "bmp"}  # beside another stream, these are covers, marked so or not
_HIDES_FRAMES = {"vp8"}  # in packets of their own
# Before release 19, PyAV refuses a tag that is not UTF-8. Since then it refuses this option.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
LARGE = 3840 * 2160  # pixels; each of a decoder's threads holds several frames


@dataclass(frozen=True)
class Index:
    """`times` has each frame's, in display order. It is empty if seeking cannot be trusted."""

    count: int
    times: list[int]
    key_times: list[int]
    turn: Image.Transpose | None


class Video(NamedTuple):
    container: InputContainer
    stream: av.VideoStream

    def decode(self) -> Iterator[av.VideoFrame | None]:
        """From where the container stands. None is a damaged packet."""
        for packet in self.container.demux(self.stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None

    def decode_from_start(self) -> Iterator[av.VideoFrame | None]:
        """A clip that was cut between key pictures begins with packets that give no frame."""
        frames = self.decode()
        if first := next(filter(None, frames), None):
            yield first
            yield from frames


def index_of(path: Path) -> Index:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        raise unreadable(path, str(error.strerror)) from None
    return _index(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(512)
def _index(path: Path, *_version: int) -> Index:
    with opened(path) as video:
        decoder = video.stream.codec_context
        check_size(path, decoder.width, decoder.height)
        frames = video.decode_from_start()
        if not (head := list(islice(frames, 2))):
            raise unreadable(path, "none of its frames can be decoded")
        assert head[0]
        first, turn = head[0].pts, orientation(head[-1] or head[0])  # players ignore a turn of the first frame alone
        seekable = video.container.format.name.split(",")[0] in _SEEKABLE
        if not seekable or decoder.name in _HIDES_FRAMES:
            decoded = [(frame.pts, frame.key_frame) if frame else (None, False) for frame in chain(head, frames)]
            return _seekable_if_ordered(decoded, turn) if seekable else Index(len(decoded), [], [], turn)
    with opened(path) as video:
        packets = [(p.pts, p.is_keyframe, p.is_discard) for p in video.container.demux(video.stream) if p.size]
    shown = sorted(pts for pts, _, discard in packets if pts is not None and not discard and pts >= (first or 0))
    key_times = sorted(pts for pts, key, _ in packets if key and pts is not None)
    if key_times and len(set(shown)) == len(shown) and all(pts is not None for pts, _, _ in packets):
        return Index(len(shown), shown, key_times, turn)
    with opened(path) as video:
        return Index(sum(1 for _ in video.decode_from_start()), [], [], turn)


def _seekable_if_ordered(decoded: list[tuple[int | None, bool]], turn: Image.Transpose | None) -> Index:
    times = sorted({time for time, _ in decoded if time is not None})
    key_times = [time for time, key in decoded if key and time is not None]
    return Index(len(decoded), times if len(times) == len(decoded) and key_times else [], key_times, turn)


def unreadable(path: Path, cause: str) -> DataError:
    return DataError("unreadable video", path, cause, "Restore or re-encode the file and run again.")


@contextmanager
def opened(path: Path) -> Iterator[Video]:
    try:
        # A playlist that poses as a video must not make FFmpeg fetch anything.
        with av.open(path.absolute(), options={"protocol_whitelist": "file"}, **ANY_TAGS) as container:
            stream = _main_stream(path, container)
            decoder = stream.codec_context
            decoder.thread_type = "AUTO"
            decoder.thread_count = 2 if decoder.width * decoder.height > LARGE else 0
            yield Video(container, stream)
    except av.FFmpegError as error:
        raise unreadable(path, str(error.strerror)) from None


def _main_stream(path: Path, container: InputContainer) -> av.VideoStream:
    cover = av.stream.Disposition.attached_pic
    streams = [each for each in container.streams.video if each.codec_context and not each.disposition & cover]
    if not streams:
        raise unreadable(path, "it has no video stream that can be decoded")
    moving = (each for each in streams if each.frames != 1 and each.codec_context.name not in _STILLS)
    return next(moving, streams[0])
