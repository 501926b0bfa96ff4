"""A small tracker that uses language. Correlation follows the target; now and then SigLIP 2 chooses among look-alikes.

It needs opencv-python-headless, and downloads 1.5 GB.
"""

from functools import lru_cache

import cv2
import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

MODEL = "google/siglip2-base-patch16-224"
LOOK_EVERY, RIVALS = 10, 2
TEXT_WEIGHT = 4  # texts match images far less closely than images do


class SiglipTracker:
    def __init__(self) -> None:
        self.model, self.processor = AutoModel.from_pretrained(MODEL).eval(), AutoProcessor.from_pretrained(MODEL)
        self.embed = lru_cache(4096)(self.embed)  # the runs under other texts see many of the same crops

    def init(self, image: Image.Image, box: np.ndarray, text: str) -> None:
        self.corner, self.size, self.age = box[:2].clip(0).astype(int), box[2:].clip(4).astype(int), 0
        self.template = np.float32(self.crop(image, self.corner))
        self.first = self.look(image, self.corner)
        self.set_text(text)

    @torch.inference_mode()
    def set_text(self, text: str) -> None:
        tokens = self.processor(
            text=text.lower(), padding="max_length", max_length=64, truncation=True, return_tensors="pt"
        )
        self.words = unit(self.model.get_text_features(**tokens))

    def update(self, image: Image.Image) -> np.ndarray:
        match = cv2.matchTemplate(np.float32(image), self.template, cv2.TM_CCOEFF_NORMED)
        self.corner, self.age = peak(match - 0.3 * self.distances(match.shape, self.corner)), self.age + 1
        if self.age % LOOK_EVERY == 0:
            corners = [self.corner]
            for _ in range(RIVALS):
                match[self.distances(match.shape, corners[-1]) < 1] = -1
                corners.append(peak(match))
            self.corner = max(corners, key=lambda at: self.look(image, at) @ (self.first + TEXT_WEIGHT * self.words))
        self.template += 0.05 * (np.float32(self.crop(image, self.corner)) - self.template)
        return np.concatenate([self.corner, self.size])

    def distances(self, shape: tuple[int, ...], corner: np.ndarray) -> np.ndarray:
        """From `corner`, in sizes of the target."""
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        return np.hypot((columns - corner[0]) / self.size[0], (rows - corner[1]) / self.size[1])

    def crop(self, image: Image.Image, corner: np.ndarray) -> Image.Image:
        return image.crop(np.concatenate([corner, corner + self.size]).tolist())

    def look(self, image: Image.Image, corner: np.ndarray) -> np.ndarray:
        crop = self.crop(image, corner)
        return self.embed(crop.size, crop.tobytes())

    @torch.inference_mode()
    def embed(self, size: tuple[int, int], pixels: bytes) -> np.ndarray:
        inputs = self.processor(images=Image.frombytes("RGB", size, pixels), return_tensors="pt")
        return unit(self.model.get_image_features(**inputs))


def peak(match: np.ndarray) -> np.ndarray:
    return np.array(cv2.minMaxLoc(match)[3])


def unit(output: object) -> np.ndarray:
    return torch.nn.functional.normalize(output.pooler_output)[0].numpy()
