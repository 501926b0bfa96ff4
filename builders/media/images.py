"""Image files, decoded to 8-bit RGB the way a viewer shows them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from builders.common.errors import DataError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
MAX_PIXELS = 80_000_000  # 8K video has 33 million

Loader = Callable[[], Image.Image]


def load_image(path: Path) -> Image.Image:
    with _opened(path) as image:
        return to_rgb(image)


def load_reduced(path: Path, scale: float = 0, at_least: int = 1) -> tuple[Image.Image, tuple[int, int]]:
    """The image and its true size. A JPEG is decoded faster, at no less than `scale` and `at_least` a side."""
    with _opened(path) as image:
        size = image.size
        if image.getexif().get(ExifTags.Base.Orientation, 1) > 4:
            size = size[::-1]
        image.draft("RGB", (max(at_least, int(scale * image.width)), max(at_least, int(scale * image.height))))
        return to_rgb(image), size


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        message = f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels"
        raise DataError("frame too large", path, message, "Scale the frames and their boxes down.")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            check_size(path, *image.size)
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or str(error).removesuffix(f" {str(path)!r}")
        raise DataError("unreadable frame", path, cause, "Restore the file and run again.") from None


def to_rgb(image: Image.Image) -> Image.Image:
    """Turns `image` upright in place."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
