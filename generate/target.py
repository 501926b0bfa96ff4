"""The record that flows through generation, and the parts that models play."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from builders.media.geometry import Rect
from builders.store.record import Text

Pixels = NDArray[np.bool_]
Vectors = NDArray[np.float32]
Item = TypeVar("Item")

_OF = " of a "


@dataclass(frozen=True)
class Mask:
    """`pixels` is (height, width) and never empty. `iou` is between the box and SAM's best mask's extent."""

    pixels: Pixels
    source: str
    iou: float


@dataclass(frozen=True)
class Caption:
    """A model's own words. `builders.store.record.Text` explains the fields."""

    raw: str
    cut_off: bool = False
    view: str | None = "frame"
    fit: float | None = None

    def as_text(self, style: str, frame: int = 0) -> Text:
        return Text(style, frame, self.raw, "", cut_off=self.cut_off, view=self.view, fit=self.fit)


@dataclass(frozen=True)
class Name:
    """What a target is, such as `dog`; or with a `part`, whose. `certainty` is None if the benchmark says so."""

    words: str
    certainty: float | None
    part: str | None = None

    @classmethod
    def of(cls, text: Text) -> "Name":
        part, _, words = (text.name or "").rpartition(_OF)
        return cls(words, text.name_certainty, part or None)

    def __str__(self) -> str:
        return f"{self.part}{_OF}{self.words}" if self.part else self.words


class Picture(NamedTuple):
    """`label` is what to say before the image, if anything."""

    label: str
    image: Image.Image


class Query(NamedTuple):
    """A prompt, and the start of its answer. `generate.describe.engine.Question` explains the rest."""

    prompt: str
    start: str
    max_new_tokens: int
    min_new_tokens: int = 0
    seed: int = 0
    rank: int | None = None


class Reply(NamedTuple):
    """What follows a query's start. `tokens` has where each token ends in `text`, and its probability."""

    text: str
    cut_off: bool
    tokens: tuple[tuple[int, float], ...]

    def least_probability(self, start: int, stop: int) -> float:
        """Of the tokens that end in `text[start:stop]`."""
        return min((probability for end, probability in self.tokens if start < end <= stop), default=0.0)


class Neighbour(NamedTuple):
    """A frame near the keyframe. `rect` is None where the target's place is unknown."""

    image: Image.Image
    rect: Rect | None


@dataclass(frozen=True, eq=False)
class Target:
    """An object in an RGB image. It gains a mask, then captions, then their scores.

    Attributes:
        rect: Its box, inside the image.
        styles: The captions that are wanted.
        identity: Seeds its random draws.
        neighbours: By offset from this frame.
        earlier: Its box a little before this frame, if it was in view.
        closer: Describe it from a closer view than usual, as a second try.
        mask: None until it is segmented, and without a segmenter.
        name: None unless the recipe uses it.
        look: Its close-up as the image-text model's vector, once that has seen it.
        failure: Why it could not be described.
        tag: Whatever the caller wants back with it.
    """

    image: Image.Image
    rect: Rect
    styles: tuple[str, ...] = ()
    identity: str = ""
    neighbours: dict[int, Neighbour] = field(default_factory=dict)
    earlier: Rect | None = None
    closer: bool = False
    mask: Mask | None = None
    captions: dict[str, Caption] = field(default_factory=dict)
    name: Name | None = None
    look: Vectors | None = None
    failure: str | None = None
    tag: Any = None

    @property
    def pixels(self) -> Pixels:
        """(height, width): its mask, or without one its box."""
        return self.mask.pixels if self.mask else self.rect.mask(self.image.size)

    def seed(self, seed: int, style: str) -> int:
        """Depends on what is asked, and not on when or where."""
        return int.from_bytes(hashlib.sha256(f"{seed}/{self.identity}/{style}/{self.closer}".encode()).digest()[:8])


class Segmenter(Protocol):
    def segment(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target with a `mask`. One that has a mask keeps it."""


class Describer(Protocol):
    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target, in any order, with `captions` for its `styles` or else with a `failure`.

        All styles of one target have the same views and frames.
        """


class Questioner(Protocol):
    """A describer that can be asked anything, and knows how sure it is."""

    def ask(
        self, asked: Iterable[tuple[Item, list[Picture], list[Query]]], most: int
    ) -> Iterator[tuple[Item, list[Reply]]]:
        """Yield each item, in any order, with a reply to each of its queries: up to `most`, and all with a rank."""
