"""Masks as COCO run-length encodings, in JSON."""

import json
import warnings

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco


def encode(pixels: NDArray[np.bool_]) -> str:
    rle = coco.encode(np.asfortranarray(pixels, dtype=np.uint8))
    return json.dumps({"size": rle["size"], "counts": rle["counts"].decode()})


def decode(stored: str) -> NDArray[np.bool_]:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pycocotools on NumPy 2
        return coco.decode(json.loads(stored)).view(bool)
