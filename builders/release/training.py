"""Pairs of frames with their boxes and text, for training a tracker. No torch."""

import math
import multiprocessing
import operator
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from builders.benchmarks.reader import split_named
from builders.common.dtllm_texts import Texts
from builders.common.errors import Refusal
from builders.media.frames import Frame, loaders
from builders.media.images import load_image
from builders.release.dataset import Dataset
from builders.release.exporting import timelines
from builders.release.joining import find_sequences
from builders.store.plan import Located

Sample = dict[str, Any]
ROLES = ("template", "search")


@dataclass(frozen=True)
class Clip:
    """A sequence's frames with a visible target, in arrays, which a loader's workers share without copying.

    `frames` is (n,), `boxes` (n, 4) from pixel 0, and `files` (n,) encoded names, or None for a video.
    """

    name: str
    footage: Path
    frames: NDArray[np.int64]
    boxes: NDArray[np.float32]
    files: NDArray[np.bytes_] | None

    @classmethod
    def of(cls, located: Located) -> "Clip":
        assert located.footage
        sequence, names = located.sequence, located.footage.names
        frames = np.flatnonzero(located.visible)
        frames = frames[~np.isin(frames, located.footage.missing)]
        boxes = (sequence.boxes[frames] - [sequence.origin, sequence.origin, 0, 0]).astype(np.float32)
        files = np.array([name.encode(errors="surrogateescape") for name in names])[frames] if names else None
        return cls(sequence.key.name, located.footage.path, frames, boxes, files)

    def images(self, *places: int) -> list[Image.Image]:
        if self.files is None:
            return [load() for load in loaders(Frame(self.footage, int(self.frames[at])) for at in places)]
        # Making a Path would cost a twentieth of decoding a small frame.
        return [load_image(f"{self.footage}/{self.files[at].decode(errors='surrogateescape')}") for at in places]


class Pairs:
    """A map-style dataset, from `builders.pairs`. A sample depends only on the seed, the epoch and its index."""

    def __init__(
        self,
        clips: list[Clip],
        texts: dict[str, Texts],
        weights: Mapping[str, float],
        length: int,
        max_gap: int,
        text_of: str,
        seed: int,
        transform: Callable[[Sample], Any] | None,
    ) -> None:
        self._texts, self._weights, self._length, self._transform = texts, dict(weights), length, transform
        self._max_gap, self._text_of, self._seed = max_gap, text_of, seed
        self._epoch: Any = multiprocessing.RawValue("q", 0)  # so that persistent workers see it change
        self._choices = {name: _with_text(clips, texts[name]) for name in weights}
        if empty := [name for name, choices in self._choices.items() if not choices]:
            raise Refusal(f"No sequence has two frames with a box and {empty[0]} text.")

    def set_epoch(self, epoch: int) -> None:
        """Call it before each pass, for other samples."""
        self._epoch.value = epoch

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        index = range(self._length)[operator.index(index)]
        draw = random.Random(f"{self._seed}/{self._epoch.value}/{index}")
        (granularity,) = draw.choices(list(self._weights), list(self._weights.values()))
        clip, first = draw.choice(self._choices[granularity])
        template = draw.randrange(first, len(clip.frames) - 1)
        reach = clip.frames.searchsorted(clip.frames[template] + self._max_gap, "right")
        search = draw.randrange(template + 1, max(int(reach), template + 2))

        sample: Sample = {"sequence": clip.name, "granularity": granularity}
        for role, at, image in zip(ROLES, (template, search), clip.images(template, search), strict=True):
            sample |= {role: image, f"{role}_box": clip.boxes[at].copy(), f"{role}_frame": int(clip.frames[at])}
        sample["text"] = self._texts[granularity].text_at(clip.name, sample[f"{self._text_of}_frame"])
        return self._transform(sample) if self._transform else sample

    def __getstate__(self) -> dict[str, Any]:
        """Shared memory can go only to a new process."""
        return vars(self) if get_spawning_popen() else vars(self) | {"_epoch": self._epoch.value}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self._epoch, int):
            self._epoch = multiprocessing.RawValue("q", self._epoch)


def pairs(
    dataset: str | Path,
    benchmark: str,
    *,
    frames: str | Path,
    split: str = "train",
    weights: Mapping[str, float] | None = None,
    length: int = 60_000,
    max_gap: int = 200,
    text_of: Literal["search", "template"] = "search",
    seed: int = 0,
    transform: Callable[[Sample], Any] | None = None,
    skip_flagged: bool = False,
    token: str | bool | None = None,
    revision: str | None = None,
) -> Pairs:
    """Random pairs of a template frame and a later search frame, in both of which the target is visible.

        builders.pairs("dtllm-vlt", "lasot", frames="path/to/LaSOT", weights={"official": 1, "dense_concise": 3})

    A sample has `template` and `search` as PIL images, `template_box` and `search_box` as x, y, w, h from pixel 0,
    `template_frame`, `search_frame`, `text`, `granularity` and `sequence`.

    Args:
        frames: Your copy of the benchmark.
        weights: How often each granularity is drawn. By default, all of them equally.
        length: Samples in an epoch.
        max_gap: The most frames between the two, unless the target is away for longer.
        text_of: The frame whose text is given.
        transform: Applied to each sample, in the loader's workers.

    Raises:
        FileNotFoundError, builders.Refusal: As `builders.load` does.
    """
    opened = Dataset.open(dataset, skip_flagged=skip_flagged, token=token, revision=revision)
    parts = [part for part in opened.files if (part.benchmark, part.split) == (benchmark, split_named(split))]
    if not parts:
        held = ", ".join(dict.fromkeys(f"{part.benchmark} {part.split}" for part in opened.files))
        raise Refusal(f"The dataset has no {benchmark} {split}. It has: {held}.")
    found = {name: each for part in parts for name, each in timelines(opened, part).items()}
    weights = {name: 1 for name in found if not name.startswith("official_")} if weights is None else weights
    if unknown := weights.keys() - found.keys():
        raise Refusal(f"There is no {min(unknown)} text. Choose from: {', '.join(found)}.")
    if not all(0 <= each < math.inf for each in weights.values()) or not any(weights.values()):
        raise Refusal("weights are numbers of 0 or more, and one must be above 0.")
    if text_of not in ROLES or min(length, max_gap) < 1:
        raise Refusal('text_of is "search" or "template", and length and max_gap are 1 or more.')
    weights = {name: weight for name, weight in weights.items() if weight}
    used = [part for part in parts if any(name.startswith(part.granularity) for name in weights)]
    clips = find_sequences(opened, used, Path(frames).expanduser().absolute(), lambda located, _: Clip.of(located))
    texts = {name: Texts(found[name], exact=True) for name in weights}
    return Pairs(clips, texts, weights, length, max_gap, text_of, seed, transform)


def _with_text(clips: list[Clip], texts: Texts) -> list[tuple[Clip, int]]:
    """Each that has two frames with a text in force, and the place of the first."""
    firsts = (
        (clip, np.searchsorted(clip.frames, texts.updates(clip.name)[0][0])) for clip in clips if clip.name in texts
    )
    return [(clip, int(first)) for clip, first in firsts if first < len(clip.frames) - 1]
