"""A folder of masks, as in DAVIS and YouTube-VOS: a PNG named as its frame is, with a value for each target."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from builders.benchmarks.formats.track import Track, Tracks
from builders.benchmarks.numbering import image_names, in_order
from builders.benchmarks.sequence import GivenMasks
from builders.common.errors import DataError
from builders.common.streams import mapped_ahead
from builders.media import masks
from builders.media.geometry import Box, Rect
from builders.media.images import opened

MAX_TARGETS = 64  # in one mask; more values are soft edges or a photograph
VOID = 255  # in a palette, pixels that belong to nothing


def read(folder: Path, footage: Path) -> Tracks:
    places = {Path(name).stem: frame for frame, name in enumerate(in_order(image_names(footage)))}
    paths = [folder / name for name in image_names(folder) if name.lower().endswith(".png")]
    if stray := next((path for path in paths if path.stem not in places), None) or not paths:
        raise DataError(
            "bad annotation file", stray or folder, f"no frame in {footage} has such a mask's name", "Rename it."
        )
    files = dict(sorted((places[path.stem], path) for path in paths))
    extents = dict(zip(files, mapped_ahead(_extents, files.values()), strict=True))
    if not (targets := sorted({target for boxes in extents.values() for target in boxes})):
        raise DataError("bad annotation file", folder, "every mask is empty", "A target's pixels are not 0.")
    return {str(target): partial(_track, folder, files, extents, target) for target in targets}


def _track(folder: Path, files: dict[int, Path], extents: dict[int, dict[int, Box]], target: int) -> Track:
    track = Track.at_frames(folder, list(files), [boxes.get(target, (np.nan,) * 4) for boxes in extents.values()])
    look = str(max(path.stat().st_mtime_ns for path in files.values()))
    given = GivenMasks(lambda frame: masks.Patch(0, 0, masks.encode(_labels(files[frame]) == target)), look)
    return replace(track, masks=given)


def _labels(path: Path) -> NDArray[np.integer]:
    """(height, width): 0 for the background. In colour, a target's value is its RGB number."""
    with opened(path) as image:
        if image.mode == "P":
            return np.where((pixels := np.asarray(image)) == VOID, 0, pixels)
        if len(image.getbands()) == 1:
            return np.asarray(image) * 1
        return np.asarray(image.convert("RGB")) @ np.array([2**16, 2**8, 1])


def _extents(path: Path) -> dict[int, Box]:
    labels = _labels(path)
    if len(values := np.unique(labels[labels != 0]).tolist()) > MAX_TARGETS:
        remedy = "Give each target one value, and no soft edges."
        raise DataError("bad annotation file", path, f"the mask has {len(values)} values", remedy)
    rects = {value: Rect.of_mask(labels == value) for value in values}
    return {value: (rect.left, rect.top, rect.width, rect.height) for value, rect in rects.items()}
