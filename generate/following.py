"""Give sequences the boxes that they lack, by following their target from those that they have."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from builders.benchmarks.discovery import READERS
from builders.benchmarks.footage import pair
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Sequence
from builders.common.errors import DataError, Problem, collecting
from builders.common.streams import mapped_ahead
from builders.media.frames import loaders
from builders.media.geometry import Box, Rect
from builders.store import fingerprints
from builders.store.plan import Keyframe, Located, locate
from builders.store.recipe import Following, Recipe
from builders.store.record import digest
from builders.store.run import Run
from builders.store.trail import Trail
from generate.progress import progress
from generate.saving import SAVE_SECONDS

SAMPLES = 8  # frames by which the footage is recognised


class Follower(Protocol):
    def follow(self, shots: Iterable[tuple[Image.Image, Rect | None]]) -> Iterator[Rect | None]:
        """The target's box in each frame, or None where it is lost or absent. The first frame's must be given."""


class Leg(NamedTuple):
    """From a frame with a given box, the frames to visit on the way to the last keyframe before the next."""

    start: int
    frames: list[int]


@dataclass(frozen=True)
class Trails:
    """`load` is called only if there is something to follow."""

    run: Run
    load: Callable[[Following], Follower]

    def applied(self, entry: Entry, recipe: Recipe | None) -> Entry:
        """The entry, which now reads with its tracked boxes."""
        return replace(entry, read=partial(self._read, entry)) if recipe and recipe.follow else entry

    def complete(self, entries: list[Entry], recipes: dict[str, Recipe], problems: list[Problem]) -> None:
        unfinished = []
        for entry in (entry for entry in entries if recipes[entry.key.benchmark].follow):
            with collecting([]):  # the survey reports it
                if (given := _given(entry.read())).is_sparse:
                    located, recipe = locate(given), recipes[entry.key.benchmark]
                    if not (trail := self._current(located, recipe)).done:
                        unfinished.append((entry, trail, legs(located, recipe)))
        total = sum(frame not in trail.boxes for _, trail, own in unfinished for leg in own for frame in leg.frames)
        with progress("Following", total, "frames") if total else nullcontext(lambda _: None) as advance:
            for entry, trail, own in unfinished:
                with collecting(problems):
                    self._follow(locate(_given(entry.read())), recipes[entry.key.benchmark], trail, own, advance)

    def _read(self, entry: Entry) -> Sequence:
        given = _given(entry.read())
        if not given.is_sparse:
            return given
        if not (trail := Trail.read(self.run.trail_path(entry.key))).done:
            pair(given)  # which may raise the cause
            raise DataError("not followed", entry.key, "its target has not been followed", "Run `generate` again.")
        return _with_trail(given, trail.boxes)

    def _current(self, located: Located, recipe: Recipe) -> Trail:
        """The stored trail, or an empty one if the footage, its boxes or the recipe have changed."""
        sequence, path = located.sequence, self.run.trail_path(located.sequence.key)
        trail, settings = (
            Trail.read(path),
            (sequence.digest, located.length, recipe.follow and recipe.follow.model_dump(), recipe.every),
        )
        samples = [
            Keyframe(index, None, located.file(index))
            for index in range(0, located.length, -(-located.length // SAMPLES))
        ]
        look = digest(
            settings,
            fingerprints.quick_look(located.root, sequence.relative_footage, (each.file or "" for each in samples)),
        )
        if trail.look != look:
            inputs = digest(
                settings, [each.content for each in fingerprints.read_frames(located.root, samples, []).values()]
            )
            trail = replace(trail, look=look) if trail.inputs == inputs else Trail(inputs, look)
            trail.write(path)
        return trail

    def _follow(
        self, located: Located, recipe: Recipe, trail: Trail, own: list[Leg], advance: Callable[[int], None]
    ) -> None:
        assert recipe.follow
        path, due = self.run.trail_path(located.sequence.key), time.monotonic() + SAVE_SECONDS
        try:
            for leg in (leg for leg in own if leg.frames[-1] not in trail.boxes):
                for frame, box in _walk(self.load(recipe.follow), located, leg, trail.boxes):
                    trail.boxes[frame] = box
                    advance(1)
                    if time.monotonic() > due:
                        trail.write(path)
                        due = time.monotonic() + SAVE_SECONDS
            trail.done = True
        finally:
            trail.write(path)


def legs(located: Located, recipe: Recipe) -> list[Leg]:
    assert recipe.follow
    annotated, every, stride, found = located.sequence.annotated, recipe.every, recipe.follow.stride, []
    starts = [0] if annotated is None else np.flatnonzero(annotated).tolist()
    for start, stop in pairwise([*starts, located.length]):
        last = (stop - 1) // every * every
        if last > start and located.shows_target(start):
            steps = {frame for step in (stride, every) for frame in range(start - start % step + step, last + 1, step)}
            found.append(Leg(start, sorted(steps)))
    return found


def _walk(
    follower: Follower, located: Located, leg: Leg, done: dict[int, Box | None]
) -> Iterator[tuple[int, Box | None]]:
    """After an interruption, the model is reminded of the target by the given box and the last that it found."""
    assert located.footage
    origin, left = located.sequence.origin, [frame for frame in leg.frames if frame not in done]
    last_found = [(frame, box) for frame in leg.frames if (box := done.get(frame))][-1:]
    prompts = {leg.start: located.keyframe(leg.start).box} | dict(last_found)
    frames, seen = [*prompts, *left], []

    def shots() -> Iterator[tuple[Image.Image, Rect | None]]:
        images = mapped_ahead(_image_or_error, loaders(located.footage[frame] for frame in frames), ahead=1)  # type: ignore[index]
        for frame, image in zip(frames, images, strict=True):
            if isinstance(image, DataError) and frame == leg.start:
                raise image
            if not isinstance(image, DataError):
                seen.append(frame)
                given = prompts.get(frame)
                yield image, Rect.of_box(given, origin).inside(image.size) if given else None

    for rect in follower.follow(shots()):
        if seen[-1] not in prompts:
            box = rect and (rect.left + origin, rect.top + origin, rect.width, rect.height)
            yield seen[-1], box and tuple(round(each, 1) for each in box)  # type: ignore[misc]
    yield from ((frame, None) for frame in set(left).difference(seen))


def _image_or_error(load: Callable[[], Image.Image]) -> Image.Image | DataError:
    try:
        return load()
    except DataError as error:
        return error


def _given(sequence: Sequence) -> Sequence:
    """Of a known benchmark's boxes, only the first is used, so that its text owes nothing to a later one."""
    if sequence.key.benchmark not in READERS or sequence.withheld:
        return sequence
    first = np.arange(len(sequence)) == sequence.visible.argmax()
    boxes = np.where(first[:, None], sequence.boxes, np.nan)
    return replace(sequence, boxes=boxes, absent=None, cuts=None, annotated=first, ends_with_boxes=True)


def _with_trail(sequence: Sequence, found: dict[int, Box | None]) -> Sequence:
    length = max(len(sequence), max(found, default=0) + 1)
    boxes, annotated, tracked = np.full((length, 4), np.nan), np.zeros(length, bool), np.zeros(length, bool)
    boxes[: len(sequence)] = np.where(sequence.visible[:, None], sequence.boxes, np.nan)
    annotated[: len(sequence)] = np.arange(len(sequence)) == 0 if sequence.annotated is None else sequence.annotated
    tracked[list(found)] = True
    boxes[list(found)] = np.reshape([box or (np.nan,) * 4 for box in found.values()], (-1, 4))
    return replace(sequence, boxes=boxes, annotated=annotated | tracked, tracked=tracked, absent=None, withheld=False)
