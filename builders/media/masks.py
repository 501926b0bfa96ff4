"""Masks as COCO run-length encodings, in JSON."""

import json
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as coco

from builders.media.geometry import Size


def encode(pixels: NDArray[np.bool_]) -> str:
    rle = coco.encode(np.asfortranarray(pixels, dtype=np.uint8))
    return json.dumps({"size": rle["size"], "counts": rle["counts"].decode()})


def decode(stored: str) -> NDArray[np.bool_]:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pycocotools on NumPy 2
        return coco.decode(json.loads(stored)).view(bool)


class Patch(NamedTuple):
    """A mask that an annotation gives: its encoded pixels, and where their top left corner is in the frame."""

    left: int
    top: int
    encoded: str

    def on_frame(self, size: Size) -> NDArray[np.bool_]:
        """(height, width)."""
        frame = Image.new("1", size)
        frame.paste(Image.fromarray(decode(self.encoded)), (self.left, self.top))
        return np.array(frame)
