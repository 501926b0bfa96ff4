"""Image files, decoded to 8-bit RGB the way a viewer shows them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from builders.common.errors import DataError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
MAX_PIXELS = 80_000_000  # 8K video has 33 million

_DEEP = ("I", "F")
LEAST_LEVELS = 64  # of 256

Loader = Callable[[], Image.Image]


def load_image(path: Path | str) -> Image.Image:
    with opened(path) as image:
        return to_rgb(image)


def load_reduced(
    path: Path, scale: float = 0, at_least: int = 1, stretch: bool = True
) -> tuple[Image.Image, tuple[int, int]]:
    """The image and its true size. A JPEG is decoded faster, at no less than `scale` and `at_least` a side."""
    with opened(path) as image:
        size = _upright_size(image)
        image.draft("RGB", (max(at_least, int(scale * image.width)), max(at_least, int(scale * image.height))))
        return to_rgb(image, stretch), size


def image_size(path: Path) -> tuple[int, int]:
    with opened(path) as image:
        return _upright_size(image)


def is_deep(path: Path) -> bool:
    """Whether it has more than 8 bits a pixel of grey, which other programs clip."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return False
    with opened(path) as image:
        return image.mode.startswith(_DEEP)


def _upright_size(image: Image.Image) -> tuple[int, int]:
    return image.size[::-1] if image.getexif().get(ExifTags.Base.Orientation, 1) > 4 else image.size


def check_size(path: Path | str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        message = f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels"
        raise DataError("frame too large", path, message, "Scale the frames and their boxes down.")


@contextmanager
def opened(path: Path | str) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            check_size(path, *image.size)
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or str(error).removesuffix(f" {str(path)!r}")
        raise DataError("unreadable frame", path, cause, "Restore the file and run again.") from None


def to_rgb(image: Image.Image, stretch: bool = True) -> Image.Image:
    """Turns `image` upright in place."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(_DEEP):  # Pillow would clip it to white or black
        image = Image.fromarray(_eight_bits(np.asarray(image), stretch))
    if image.mode == "RGB":
        image.load()
        return image
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")


def _eight_bits(pixels: np.ndarray, stretch: bool) -> np.ndarray:
    """A thermal or 10-bit camera uses little of its file's range. That little is stretched, frame by frame."""
    is_float, values = pixels.dtype.kind == "f", np.nan_to_num(pixels, posinf=0, neginf=0)
    levels = values if is_float else values // 256
    low, high = float(values.min()), float(values.max())
    span = (high - low) / (1 if is_float else 256)
    if stretch and low < high and (span < LEAST_LEVELS or levels.min() < 0 or levels.max() > 255):
        levels = (values - low) * (255 / (high - low))
    return levels.clip(0, 255).astype(np.uint8)
