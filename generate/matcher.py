"""An image-text model: pictures and lines as unit vectors, whose dot product says how well they match."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from more_itertools import chunked
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel, AutoProcessor

from generate.models.hardware import Hardware, halving
from generate.models.loading import load_strictly, loading
from generate.nouns import with_article
from generate.target import Pixels, Vectors

TOKENS = 64  # the model was trained on exactly this length
MAX_REMEMBERED = 20_000
# Raw similarity varies with the image's quality, so a text is measured against the best of these.
EVERYDAY_THINGS = (
    "person man woman child face animal dog cat bird horse fish insect car truck motorcycle bicycle airplane "
    "boat train ball toy bottle cup book tool sign box bag hat building wall tree plant rock road sky water "
    "furniture door light"
)


@dataclass
class Matcher:
    model: Any
    processor: Any
    hardware: Hardware
    _remembered: dict[str, Vectors] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> "Matcher":
        with loading(folder):
            processor = AutoProcessor.from_pretrained(folder)
        return cls(load_strictly(AutoModel, folder, hardware.dtype).to(hardware.device).eval(), processor, hardware)

    @property
    def batch(self) -> int:
        """On a CPU an input goes alone, so that its result cannot depend on its neighbours."""
        return 32 if self.hardware.device.type == "cuda" else 1

    @property
    def has_regions(self) -> bool:
        """Whether `region` works. It needs SigLIP's pooling head, over a square of patches."""
        return bool(self.model.config.model_type == "siglip")

    def pixels(self, image: Image.Image) -> Tensor:
        """The model's input. Any thread may prepare it."""
        return self.processor.image_processor(image, return_tensors="pt").pixel_values[0]

    def images(self, pixels: Iterable[Tensor]) -> Vectors:
        return np.stack([each for part in chunked(pixels, self.batch) for each in halving(self._images, part)])

    @torch.inference_mode()
    def region(self, image: Image.Image, mask: Pixels) -> Vectors:
        """Of what a mask covers. The mask spans the image, at any size.

        Every patch sees the whole image, and only the masked ones are pooled. So the setting helps to recognise
        the region, but is not itself what is matched.
        """
        tower = self.model.vision_model
        patches = tower(self.pixels(image)[None].to(self.hardware.device, self.hardware.dtype)).last_hidden_state
        side = math.isqrt(patches.shape[1])
        cover = np.asarray(Image.fromarray(mask).convert("F").resize((side, side), Image.Resampling.BOX)).ravel()
        covered = np.flatnonzero(cover >= cover.max() / 2).tolist()
        return _unit(tower.head(patches[:, covered]))[0]

    def lines(self, lines: Iterable[str]) -> Vectors:
        if len(self._remembered) > MAX_REMEMBERED:
            self._remembered.clear()
        wanted = [line.lower() for line in lines]
        for part in chunked(dict.fromkeys(line for line in wanted if line not in self._remembered), self.batch):
            self._remembered.update(zip(part, halving(self._lines, part), strict=True))
        return np.stack([self._remembered[line] for line in wanted])

    def photos(self, phrases: Iterable[str]) -> Vectors:
        """Of noun phrases that have no article."""
        return self.lines(f"a photo of {with_article(phrase)}." for phrase in phrases)

    def fit(self, image: Vectors, line: Vectors) -> float:
        """Above 0, the line beats every everyday word."""
        return round(float(image @ line - (self.photos(EVERYDAY_THINGS.split()) @ image).max()), 4)

    @torch.inference_mode()
    def _images(self, pixels: list[Tensor]) -> list[Vectors]:
        batch = torch.stack(pixels).to(self.hardware.device, self.hardware.dtype)
        return _unit(self.model.get_image_features(batch).pooler_output)

    @torch.inference_mode()
    def _lines(self, lines: list[str]) -> list[Vectors]:
        tokens = self.processor.tokenizer(
            lines, padding="max_length", max_length=TOKENS, truncation=True, return_tensors="pt"
        )
        return _unit(self.model.get_text_features(tokens.input_ids.to(self.hardware.device)).pooler_output)


def _unit(vectors: Tensor) -> list[Vectors]:
    return list(normalize(vectors.float()).cpu().numpy())
