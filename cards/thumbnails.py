"""Small pictures of keyframes: the frame with its box, and beside it the target with its mask's outline."""

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from builders.common.errors import DataError
from builders.media import masks
from builders.media.frames import Frame, is_video, loaders
from builders.media.geometry import Box, Rect, Size
from builders.media.images import load_reduced
from builders.store.fingerprints import shows
from builders.store.record import Header

WIDE, TALL = 288, 162
BOX_COLOUR, MASK_COLOUR = (255, 214, 10), (0, 200, 255)


@dataclass(frozen=True)
class Shot:
    frame: int
    file: str | None
    box: Box | None
    mask: str | None = None


class Thumbnail(NamedTuple):
    jpeg: bytes
    frame: Image.Image | None


def thumbnails(
    header: Header, shots: list[Shot], roots: list[Path], whole: Callable[[Path], bool] = lambda _: False
) -> Iterator[Thumbnail | DataError]:
    """One for each shot, in ascending order of frames. `roots` are tried after the one that the run recorded.

    It comes with its frame if `whole` says so of that frame's file.
    """
    frames = [Frame(find_file(shot.file or "", [Path(header.root), *roots]), shot.frame) for shot in shots]
    for shot, frame, load in zip(shots, frames, loaders(frames), strict=True):
        rect = Rect.of_box(shot.box, header.origin) if shot.box else Rect(0, 0, 0, 0)
        try:
            if shot.file is None:
                raise DataError("no frames", header.key, "only its annotations were read", "Import it with frames.")
            if is_video(frame.path) or whole(frame.path):
                image = load()
                size = image.size
            else:  # decoded no larger than the close-up needs
                image, size = load_reduced(frame.path, min(1, TALL / 2 / math.sqrt(rect.area or 1)), at_least=TALL)
            known = header.frames.get(shot.frame)
            if known and not shows(known, frame.path, image):
                remedy = "Run `generate` again, to describe the footage as it is now."
                raise DataError("changed frame", frame.path, "it is not the frame that was described", remedy)
            yield Thumbnail(_draw(image, size, rect.inside(size), shot.mask), image if whole(frame.path) else None)
        except DataError as error:
            yield error


def find_file(file: str, roots: list[Path]) -> Path:
    return next((root / file for root in roots if (root / file).is_file()), roots[-1] / file)


def _draw(image: Image.Image, size: Size, rect: Rect, mask: str | None) -> bytes:
    sheet = Image.new("RGB", (WIDE + TALL, TALL))
    panes: list[tuple[Rect, int, int, str | None]] = [(Rect(0, 0, *size), WIDE, 0, None)]
    if rect.area:
        panes.append((rect.with_context(size, margin=0.25), TALL, WIDE, mask))
    for window, width, left, shown_mask in panes:
        zoom = min(width / window.width, TALL / window.height)
        shape = (max(1, round(window.width * zoom)), max(1, round(window.height * zoom)))
        reduction = min(image.width / size[0], image.height / size[1])
        pane = image.resize(shape, Image.Resampling.BILINEAR, tuple(edge * reduction for edge in window))  # type: ignore[arg-type]
        if shown_mask and (pixels := masks.decode(shown_mask)).shape == size[::-1]:
            inside = np.asarray(Image.fromarray(pixels[window.slices]).resize(shape))
            around = np.pad(inside, 1)  # the line runs outside the target, so that it tints none of it
            line = (around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:]) & ~inside
            pane.paste(MASK_COLOUR, mask=Image.fromarray(line))
        if rect.area:
            corners = [(edge - start) * zoom for edge, start in zip(rect, window[:2] * 2, strict=True)]
            ImageDraw.Draw(pane).rectangle(
                np.add(corners, [-2, -2, 1, 1]).tolist(), outline=BOX_COLOUR, width=2 - bool(left)
            )
        sheet.paste(ImageOps.pad(pane, (width, TALL)), (left, 0))
    sheet.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()
