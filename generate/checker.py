"""Score texts with an image-text model: does each fit its target, and agree with its sequence?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from more_itertools import chunked
from numpy.typing import NDArray
from torch.nn.functional import normalize
from transformers import AutoModel, AutoProcessor

from builders.common.streams import mapped_ahead
from builders.release.cleanup import clean, subject
from builders.store.record import Text
from generate.models.hardware import Hardware, halving
from generate.models.loading import load_strictly, loading
from generate.target import Target

Vectors = NDArray[np.float32]

MARGIN, LEAST_SHARE = 0.5, 0.15
TOKENS = 64  # the model was trained on exactly this length
NEIGHBOURS = 50
MAX_REMEMBERED = 20_000
# Raw similarity varies with the image's quality, so a text is measured against the best of these.
EVERYDAY_THINGS = (
    "person man woman child face animal dog cat bird horse fish insect car truck motorcycle bicycle airplane "
    "boat train ball toy bottle cup book tool sign box bag hat building wall tree plant rock road sky water "
    "furniture door light"
)


@dataclass
class Checker:
    model: Any
    processor: Any
    hardware: Hardware
    _subjects: dict[str, Vectors] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> "Checker":
        with loading(folder):
            processor = AutoProcessor.from_pretrained(folder)
        return cls(load_strictly(AutoModel, folder, hardware.dtype).to(hardware.device).eval(), processor, hardware)

    @property
    def batch(self) -> int:
        """Texts wait for a batch to fill, and an interruption loses those that wait."""
        return 32 if self.hardware.device.type == "cuda" else 1

    def check(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target with the `fit` of its texts: above 0, a text beats every everyday word."""
        prepared = mapped_ahead(self._prepare, targets, self.hardware.ahead)
        for batch in chunked(prepared, self.batch):
            yield from halving(self._check, batch)

    def with_drift(self, texts: list[Text]) -> list[Text]:
        """A sequence's texts, each with the distance from its subject to the nearest quarter of its neighbours'."""
        drifts: dict[Text, float] = {}
        for style in dict.fromkeys(text.kind for text in texts):
            own = [text for text in texts if text.kind == style]
            if len(own) < 3:  # of two that differ, neither is the odd one
                continue
            vectors = self._subject_vectors([subject(clean(text)) for text in own])
            for at, text in enumerate(own):
                others = np.concatenate([vectors[max(0, at - NEIGHBOURS) : at], vectors[at + 1 : at + 1 + NEIGHBOURS]])
                drifts[text] = _rounded(1 - np.quantile(others @ vectors[at], 0.75, method="higher"))
        return [replace(text, drift=drifts.get(text)) for text in texts]

    def _prepare(self, target: Target) -> tuple[Target, torch.Tensor]:
        window = target.rect.with_context(target.image.size, MARGIN, LEAST_SHARE * min(target.image.size))
        inputs = self.processor.image_processor(target.image.crop(window.pixels), return_tensors="pt")
        return target, inputs.pixel_values

    @torch.inference_mode()
    def _check(self, batch: list[tuple[Target, torch.Tensor]]) -> list[Target]:
        targets, pixels = zip(*batch, strict=True)
        images = _unit(self.model.get_image_features(torch.cat(pixels).to(self.hardware.device, self.hardware.dtype)))
        everyday = self._subject_vectors([f"a {thing}" for thing in EVERYDAY_THINGS.split()])
        lines = [clean(caption.as_text(style)) for target in targets for style, caption in target.captions.items()]
        if not lines:  # none could be described
            return list(targets)
        # The subject gets half the weight, so that a right setting cannot excuse a wrong object.
        texts = iter((self._text_vectors(lines) + self._subject_vectors(list(map(subject, lines)))) / 2)
        scored = []
        for target, image in zip(targets, images, strict=True):
            baseline = (everyday @ image).max()
            captions = {s: replace(c, fit=_rounded(image @ next(texts) - baseline)) for s, c in target.captions.items()}
            scored.append(replace(target, captions=captions))
        return scored

    def _subject_vectors(self, subjects: list[str]) -> Vectors:
        if len(self._subjects) > MAX_REMEMBERED:
            self._subjects.clear()
        new = [each for each in dict.fromkeys(subjects) if each not in self._subjects]
        for part in chunked(new, self.batch):
            self._subjects.update(zip(part, self._text_vectors([f"a photo of {each}." for each in part]), strict=True))
        return np.stack([self._subjects[each] for each in subjects])

    @torch.inference_mode()
    def _text_vectors(self, lines: list[str]) -> Vectors:
        tokens = self.processor.tokenizer(
            [line.lower() for line in lines],
            padding="max_length",
            max_length=TOKENS,
            truncation=True,
            return_tensors="pt",
        )
        return _unit(self.model.get_text_features(tokens.input_ids.to(self.hardware.device)))


def _unit(output: Any) -> Vectors:
    return normalize(output.pooler_output.float()).cpu().numpy()


def _rounded(score: Any) -> float:
    return round(float(score), 4)
