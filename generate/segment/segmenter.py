"""What is the same for every SAM: scaling, batching and the choice among its masks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from more_itertools import chunked
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate, pad

from builders.common.streams import mapped_ahead
from builders.media.geometry import Rect, Size
from generate.models.hardware import Hardware, halving
from generate.target import Mask, Pixels, Target

SIDE = 1024
AGREEMENT = 0.5
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Network(Protocol):
    @property
    def keeps_aspect(self) -> bool:
        """SAM pads the image to a square; SAM 2 stretches it."""

    def encode(self, pixels: Tensor) -> Any:
        """Features of (batch, 3, SIDE, SIDE) normalised pixels."""

    def decode(self, features: Any, boxes: Tensor, alternatives: bool) -> Tensor:
        """(batch, 1 or 3, 256, 256) mask logits for (batch, 4) corner boxes in those pixels."""


def choose_mask(rect: Rect, single: Pixels, alternatives: Callable[[], Iterable[Pixels]]) -> Mask:
    """SAM's single mask is sometimes only a part of the target, such as the glasses of a face."""
    best = Mask(single, "single", rect.iou(Rect.of_mask(single)))
    if best.iou < AGREEMENT:
        others = (Mask(pixels, "alternative", rect.iou(Rect.of_mask(pixels))) for pixels in alternatives())
        best = max(best, *others, key=lambda mask: mask.iou)
    if best.iou >= AGREEMENT:
        return best
    return Mask(rect.mask((single.shape[1], single.shape[0])), "box", best.iou)


@dataclass(frozen=True)
class SamSegmenter:
    network: Network
    hardware: Hardware

    def segment(self, targets: Iterable[Target]) -> Iterator[Target]:
        for batch in chunked(mapped_ahead(self._prepare, targets, self.hardware.ahead), self.hardware.vision_batch):
            yield from (target for target, image in batch if image is None)
            if unmasked := [(target, image) for target, image in batch if image is not None]:
                yield from halving(self._segment, unmasked)

    def _scaled(self, size: Size) -> Size:
        width, height = (max(1, int(side * SIDE / max(size) + 0.5)) for side in size)
        return (width, height) if self.network.keeps_aspect else (SIDE, SIDE)

    def _prepare(self, target: Target) -> tuple[Target, Tensor | None]:
        if target.mask:
            return target, None
        image = target.image.resize(self._scaled(target.image.size), Image.Resampling.BILINEAR)
        return target, torch.from_numpy(np.array(image))

    @torch.inference_mode()
    def _segment(self, batch: list[tuple[Target, Tensor]]) -> list[Target]:
        device = self.hardware.device
        mean, std = torch.tensor([MEAN, STD], device=device)
        pixels, boxes = [], []
        for target, image in batch:
            height, width, _ = image.shape
            pixels.append(pad((image.to(device) - mean) / std, (0, 0, 0, SIDE - width, 0, SIDE - height)))
            boxes.append(np.multiply(target.rect, [width / target.image.width, height / target.image.height] * 2))
        features = self.network.encode(torch.stack(pixels).permute(0, 3, 1, 2))
        prompts = torch.tensor(np.array(boxes), dtype=torch.float32, device=device)
        logits = {False: self.network.decode(features, prompts, alternatives=False)}

        def masks(index: int, alternatives: bool) -> Pixels:
            if alternatives not in logits:
                logits[alternatives] = self.network.decode(features, prompts, alternatives)
            return self._to_frame(logits[alternatives][index], batch[index][0].image.size)

        return [
            replace(target, mask=choose_mask(target.rect, masks(index, False)[0], partial(masks, index, True)))
            for index, (target, _) in enumerate(batch)
        ]

    def _to_frame(self, logits: Tensor, size: Size) -> Pixels:
        masks = logits[None]
        if self.network.keeps_aspect:
            width, height = self._scaled(size)
            masks = interpolate(masks, (SIDE, SIDE), mode="bilinear")[..., :height, :width]
        return (interpolate(masks, size[::-1], mode="bilinear")[0] > 0).cpu().numpy()
