"""Small pictures of keyframes: the frame with its box, and beside it the target with its mask."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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


def thumbnails(header: Header, shots: list[Shot], roots: list[Path]) -> Iterator[bytes | DataError]:
    """A JPEG for each shot, in ascending order of frames. `roots` are tried after the one that the run recorded."""
    frames = [Frame(_find(shot.file or "", [Path(header.root), *roots]), shot.frame) for shot in shots]
    for shot, frame, load in zip(shots, frames, loaders(frames), strict=True):
        rect = Rect.of_box(shot.box, header.origin) if shot.box else Rect(0, 0, 0, 0)
        try:
            if shot.file is None:
                raise DataError("no frames", header.key, "only its annotations were read", "Import it with frames.")
            if is_video(frame.path):
                image = load()
                size = image.size
            else:  # decoded no larger than the close-up needs
                image, size = load_reduced(frame.path, min(1, TALL / 2 / math.sqrt(rect.area or 1)), at_least=TALL)
            known = header.frames.get(shot.frame)
            if known and not shows(known, frame.path, image):
                remedy = "Run `generate` again, to describe the footage as it is now."
                raise DataError("changed frame", frame.path, "it is not the frame that was described", remedy)
            yield _draw(image, size, rect.inside(size), shot.mask)
        except DataError as error:
            yield error


def _find(file: str, roots: list[Path]) -> Path:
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
            alpha = Image.fromarray(pixels[window.slices]).resize(shape).convert("L").point(lambda on: on * 0.3)
            pane.paste(MASK_COLOUR, mask=alpha)
        if rect.area:
            corners = [(edge - start) * zoom for edge, start in zip(rect, window[:2] * 2, strict=True)]
            ImageDraw.Draw(pane).rectangle(corners, outline=BOX_COLOUR, width=2)
        sheet.paste(ImageOps.pad(pane, (width, TALL)), (left, 0))
    sheet.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()
