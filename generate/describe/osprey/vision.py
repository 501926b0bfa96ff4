"""From an image and a mask to the vectors that Osprey's Llama reads."""

from typing import NamedTuple

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate

from generate.target import Pixels

SIDE = 512
GRIDS = (128, 64, 32, 16)
SHAPE_GRID = 112
MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Region(NamedTuple):
    """A mask as the model sees it: its (grid, grid) cells on each of `GRIDS`, and a flat, soft 112x112 copy."""

    cells: tuple[Tensor, ...]
    shape: Tensor

    @classmethod
    def of(cls, mask: Pixels) -> "Region":
        full = torch.from_numpy(mask).float()[None]
        return cls(tuple(_resample(full, grid)[0] > 0 for grid in GRIDS), _resample(full, SHAPE_GRID).flatten())

    @property
    def vanished(self) -> bool:
        """Resampling reads only the pixels around each cell's centre, and a small mask can fall between."""
        return not any(cells.any() for cells in self.cells)


def to_pixels(image: Image.Image) -> Tensor:
    """(3, 512, 512) float32. As in training, it is resized twice, and squashed rather than cropped."""
    width, height = (SIDE * side // min(image.size) for side in image.size)
    resized = np.array(image.resize((width, height), Image.Resampling.BICUBIC))
    mean, std = torch.tensor([MEAN, STD])
    return _resample(((torch.from_numpy(resized) / 255 - mean) / std).permute(2, 0, 1), SIDE)


def _resample(planes: Tensor, side: int) -> Tensor:
    return interpolate(planes[None], (side, side), mode="bilinear")[0]


def pool(features: Tensor, cells: Tensor) -> Tensor:
    """The mean of (batch, channels, g, g) features over (batch, g, g) cells, in float32; zero if there are none."""
    weights = cells.flatten(1).float()
    return torch.einsum("bcn,bn->bc", features.flatten(2).float(), weights) / (weights.sum(1, keepdim=True) + 1e-8)


class MaskExtractor(nn.Module):
    """Attribute names are the checkpoint's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.res2, self.res3, self.res4, self.res5 = (nn.Linear(n, 1024) for n in (192, 384, 768, 1536))
        self.feat_linear = nn.Linear(1024, width)
        layers = nn.ModuleList([nn.Linear(SHAPE_GRID**2, 1024), nn.Linear(1024, 1024), nn.Linear(1024, width)])
        self.mask_linear = nn.ModuleDict({"layers": layers})

    def forward(self, pooled: list[Tensor], shapes: Tensor) -> Tensor:
        """(batch, 2, width): what the region holds, and where it is."""
        levels = zip((self.res2, self.res3, self.res4, self.res5), pooled, strict=True)
        content = self.feat_linear(sum(linear(vector) for linear, vector in levels))
        first, second, third = self.mask_linear["layers"].children()
        return torch.stack([content, third(second(first(shapes).relu()).relu())], dim=1)


class Vision(nn.Module):
    def __init__(self, width: int, projector_depth: int) -> None:
        super().__init__()
        self.tower = timm.create_model("convnext_large", num_classes=0)
        self.tower.head = nn.Identity()
        self.projector = nn.Sequential(nn.Linear(768, width))
        for _ in range(projector_depth - 1):
            self.projector.extend([nn.GELU(), nn.Linear(width, width)])
        self.mask_extractor = MaskExtractor(width)

    def stages(self, pixels: Tensor) -> list[Tensor]:
        """The raw output of the tower's four stages, one for each of `GRIDS`."""
        features = [self.tower.stem(pixels.contiguous(memory_format=torch.channels_last))]
        for stage in self.tower.stages:
            features.append(stage(features[-1]))
        return features[1:]

    def forward(self, pixels: Tensor, regions: list[Region]) -> tuple[Tensor, Tensor]:
        """(batch, 1024, width) image tokens and (batch, 2, width) region tokens, of the pixels' type."""
        stages, device = self.stages(pixels), pixels.device
        grids = zip(*(region.cells for region in regions), strict=True)
        pooled = [pool(stage, torch.stack(cells).to(device)) for stage, cells in zip(stages, grids, strict=True)]
        region_tokens = self.mask_extractor(pooled, torch.stack([region.shape for region in regions]).to(device))
        return self.projector(stages[2].flatten(2).transpose(1, 2)), region_tokens.to(pixels.dtype)
