"""Rectangles in image coordinates."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # x, y, width, height
Size = tuple[int, int]  # width, height


class Rect(NamedTuple):
    """Edges in pixels from the image's top left corner; right and bottom are exclusive."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of_box(cls, box: Box, origin: int) -> "Rect":
        x, y, w, h = box
        return cls(x - origin, y - origin, x - origin + w, y - origin + h)

    @classmethod
    def of_mask(cls, mask: NDArray[np.bool_]) -> "Rect":
        """The extent of a (height, width) mask; empty if the mask is."""
        columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
        return cls(*map(int, (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))) if len(rows) else cls(0, 0, 0, 0)

    @property
    def width(self) -> float:
        return max(0, self.right - self.left)

    @property
    def height(self) -> float:
        return max(0, self.bottom - self.top)

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def pixels(self) -> tuple[int, int, int, int]:
        """The edges of every pixel that it touches."""
        return math.floor(self.left), math.floor(self.top), math.ceil(self.right), math.ceil(self.bottom)

    @property
    def slices(self) -> tuple[slice, slice]:
        left, top, right, bottom = self.pixels
        return slice(top, bottom), slice(left, right)

    def mask(self, size: Size) -> NDArray[np.bool_]:
        """(height, width): the pixels that it touches."""
        pixels = np.zeros(size[::-1], bool)
        pixels[self.slices] = True
        return pixels

    def __and__(self, other: "Rect") -> "Rect":
        return Rect(max(self[0], other[0]), max(self[1], other[1]), min(self[2], other[2]), min(self[3], other[3]))

    def inside(self, size: Size) -> "Rect":
        return self & Rect(0, 0, *size)

    def iou(self, other: "Rect") -> float:
        shared = (self & other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def with_context(self, size: Size, margin: float, least: float = 0) -> "Rect":
        """A roughly square view of it: `margin` times its mean side all round, and `least` pixels or more across."""
        pad = 2 * margin * math.sqrt(self.area)
        width = max(self.width + pad, 0.8 * self.height, least)
        height = max(self.height + pad, 0.8 * self.width, least)
        x, y = self.centre
        return Rect(x - width / 2, y - height / 2, x + width / 2, y + height / 2).inside(size)
