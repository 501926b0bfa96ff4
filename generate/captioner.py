"""`generate.load`: models that describe single pictures, with nothing stored."""

import hashlib
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from builders.common.errors import DataError, Refusal
from builders.media.geometry import Rect
from builders.media.images import load_image, to_rgb
from builders.release.cleanup import clean
from builders.store.recipe import Precision
from generate.api import Location
from generate.describe import entry_for
from generate.executor.local import Worker, enough_memory
from generate.executor.pipeline import Pipeline
from generate.models.sources import CaptionFunction, Server
from generate.options import Options
from generate.recipes import prepare
from generate.target import Target

AnyImage = Image.Image | np.ndarray | Location


class Captioner:
    """Loaded models, from `generate.load`. `styles` names the texts that it makes."""

    def __init__(self, pipeline: Pipeline) -> None:
        assert pipeline.recipe
        self._pipeline, self.styles = pipeline, tuple(pipeline.recipe.styles)

    def describe(self, image: AnyImage, box: Sequence[float]) -> dict[str, str]:
        """The text of each style for one object, cleaned as in a dataset.

        Args:
            image: A PIL image, a file, or a (height, width, 3) uint8 array in RGB order.
            box: x, y, width, height in pixels, from 0 at the top left.
        """
        return self.describe_batch([image], [box])[0]

    def describe_batch(self, images: Iterable[AnyImage], boxes: Iterable[Sequence[float]]) -> list[dict[str, str]]:
        """`describe` for each image with its box, in order, and faster than one by one. Both may be generators."""
        pairs = enumerate(zip(images, boxes, strict=True))
        texts = {}
        with enough_memory():
            for target in self._pipeline.caption(self._target(number, *pair) for number, pair in pairs):
                if target.failure:
                    raise Refusal(f"Image {target.tag} was not described: {target.failure}.")
                texts[target.tag] = {style: clean(each.as_text(style)) for style, each in target.captions.items()}
        return [texts[number] for number in range(len(texts))]

    def _target(self, number: int, given: AnyImage, box: Sequence[float]) -> Target:
        image = _image(given)
        try:
            x, y, width, height = map(float, box)
        except (TypeError, ValueError):
            raise Refusal(f"A box is four numbers: x, y, width, height. This one is {box!r}.") from None
        rect = Rect.of_box((x, y, width, height), 0).inside(image.size)
        if not math.isfinite(x + y + width + height) or not rect.area or max(width, height) <= 1:
            raise Refusal(f"The box {box!r} covers nothing of its {image.width}x{image.height} image. It is in pixels.")
        return Target(image, rect, self.styles, f"{hashlib.sha256(image.tobytes()).hexdigest()}/{rect}", tag=number)


def load(
    preset: str | None = None,
    *,
    recipe: Location | None = None,
    segmenter: Location | None = None,
    describer: Location | CaptionFunction | None = None,
    server: str | None = None,
    concurrency: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    precision: Precision | None = None,
    compile: bool | None = None,
) -> Captioner:
    """Load the models that `generate.run` would use with the same keywords.

        generate.load(preset="small").describe("frame.jpg", [235, 255, 295, 305])["concise"]

    Raises:
        Refusal: With the cause and the remedy.
    """
    given = {"segmenter": segmenter, "describer": describer, "precision": precision, "compile": compile, "seed": seed}
    worker = Worker(device)
    models = prepare(
        Options.parse(preset, recipe, Server.parse(server, concurrency), **given), None, worker.choose_precision
    )
    assert models.recipe and models.describer
    uses_mask = entry_for(models.describer).uses_mask(models.recipe)
    worker.load(models if uses_mask else replace(models, segmenter=None))
    return Captioner(worker.pipeline)


def _image(given: Any) -> Image.Image:
    if isinstance(given, str | os.PathLike):
        try:
            return load_image(Path(given).expanduser())
        except DataError as error:
            raise Refusal(f"{error.problem.path}: {error.problem.message}.") from None
    if (
        isinstance(given, np.ndarray)
        and given.dtype == np.uint8
        and given.shape[2:] in ((), (3,), (4,))
        and given.ndim > 1
    ):
        given = Image.fromarray(given)
    if not isinstance(given, Image.Image):
        raise Refusal("An image is a PIL image, a file, or a (height, width, 3) uint8 array.")
    return to_rgb(given.copy())
