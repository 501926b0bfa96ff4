"""From a job's keyframes to targets, decoded in threads ahead of the models."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from PIL import Image

from builders.common.errors import DataError, Problem
from builders.common.streams import mapped_ahead, read_ahead
from builders.media.frames import loaders
from builders.media.geometry import Rect
from builders.media.images import Loader
from builders.release.flags import Thresholds
from builders.store.record import Header, Text
from generate.executor.jobs import Job, Work
from generate.target import Mask, Neighbour, Target

FULL_HD = 1920 * 1080


@dataclass(frozen=True)
class Context:
    """A target's `tag` in the pipeline: where it is from, and by style the texts that its keyframe has already."""

    header: Header
    work: Work
    stored: dict[str, Text]
    thresholds: Thresholds


def decode(jobs: Iterable[Job]) -> Iterator[Target | tuple[Context, Problem]]:
    """A target for each keyframe, in order, or else why it cannot be read."""
    return mapped_ahead(_decode, read_ahead((each for job in jobs for each in _open(job)), 2), weigh=_weight)


def identity(header: Header, work: Work) -> str:
    """What seeds a keyframe's draws: its content and its box, so that a name or a place changes no text."""
    frame = header.frames.get(work.keyframe.index)
    return f"{frame.content if frame else (header.key, work.keyframe.index)}/{work.keyframe.box}"


def _open(job: Job) -> Iterator[tuple[Context, dict[int, Loader]]]:
    """A video is read once, from start to end, though keyframes may share neighbours."""
    header, stored = job.record.header, job.record.by_frame
    frames = {each.index: each for work in job.work for each in (work.keyframe, *work.neighbours.values())}
    reach = min((offset for work in job.work for offset in (0, *work.neighbours)), default=0)
    coming = zip(sorted(frames), loaders(frames[index].under(header.root) for index in sorted(frames)), strict=True)
    opened: dict[int, Loader] = {}
    for work in job.work:
        at, offsets = work.keyframe.index, (0, *work.neighbours)
        opened = {index: load for index, load in opened.items() if index >= at + reach}
        while at + max(offsets) not in opened:
            index, load = next(coming)
            opened[index] = _once(load)
        yield (
            Context(header, work, stored.get(at, {}), job.thresholds),
            {offset: opened[at + offset] for offset in offsets},
        )


def _weight(decoded: Target | tuple[Context, Problem]) -> float:
    """In full HD frames."""
    if not isinstance(decoded, Target):
        return 0
    return decoded.image.width * decoded.image.height * (1 + len(decoded.neighbours)) / FULL_HD


def _once(load: Loader) -> Loader:
    lock, cached = threading.Lock(), cache(load)

    def locked() -> Image.Image:
        with lock:
            return cached()

    return locked


def _decode(opened: tuple[Context, dict[int, Loader]]) -> Target | tuple[Context, Problem]:
    context, loads = opened
    header, keyframe, neighbours = context.header, context.work.keyframe, {}
    try:
        image = loads[0]()
        for offset, other in context.work.neighbours.items():
            seen = loads[offset]()
            place = Rect.of_box(other.box, header.origin).inside(seen.size) if other.box else None
            neighbours[offset] = Neighbour(seen, place if place and place.area else None)
    except DataError as error:
        return context, error.problem
    rect = Rect.of_box(keyframe.box or (0, 0, 0, 0), header.origin).inside(image.size)
    if not rect.area:
        message = f"the box of frame {keyframe.index} is outside its {image.width}x{image.height} image"
        path = str(keyframe.under(header.root).path)
        return context, Problem("error", "box outside frame", path, message, "Mend the box.")
    work, pixels = context.work, keyframe.mask.on_frame(image.size) if keyframe.mask else None
    mask = Mask(pixels, "given", 1.0) if pixels is not None and pixels.any() else None
    earlier = work.earlier and Rect.of_box(work.earlier, header.origin).inside(image.size)
    return Target(image, rect, work.styles, identity(header, work), neighbours, earlier, mask=mask, tag=context)
