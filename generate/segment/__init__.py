"""From a box to a mask, with SAM or SAM 2."""

from pathlib import Path

from generate.models.hardware import Hardware
from generate.segment.sam import Sam
from generate.segment.segmenter import SamSegmenter


def load_segmenter(path: Path, hardware: Hardware) -> SamSegmenter:
    """`path` is a transformers folder or one of Meta's `.pth` files."""
    if path.is_file():
        from generate.segment.meta import MetaSam

        return SamSegmenter(MetaSam.load(path, hardware), hardware)
    return SamSegmenter(Sam.load(path, hardware), hardware)
