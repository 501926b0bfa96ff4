"""Meta's own SAM checkpoints, through the `segment-anything` package."""

import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from segment_anything import sam_model_registry
from torch import Tensor

from builders.common.errors import Refusal
from generate.models.hardware import Hardware
from generate.segment.attention import sam_attention

_SIZES = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}


@dataclass(frozen=True)
class MetaSam:
    model: Any
    dtype: torch.dtype
    keeps_aspect: bool = True

    @classmethod
    def load(cls, path: Path, hardware: Hardware) -> "MetaSam":
        try:
            weights = torch.load(path, map_location="cpu", weights_only=True)
            model = sam_model_registry[_SIZES[weights["image_encoder.pos_embed"].shape[-1]]]()
            model.load_state_dict(weights)
        except (pickle.UnpicklingError, EOFError, RuntimeError, LookupError, TypeError):
            raise Refusal(
                f"{path} is not a whole SAM checkpoint such as sam_vit_b_01ec64.pth. Download it again; "
                "for SAM 2, give a transformers id such as facebook/sam2.1-hiera-tiny."
            ) from None
        for block in model.to(hardware.device).image_encoder.to(hardware.dtype).blocks:
            block.attn.forward = partial(sam_attention, block.attn)
        return cls(model, hardware.dtype)

    def encode(self, pixels: Tensor) -> Tensor:
        return self.model.image_encoder(pixels.to(self.dtype)).float()

    def decode(self, features: Tensor, boxes: Tensor, alternatives: bool) -> Tensor:
        prompts, decoder = self.model.prompt_encoder, self.model.mask_decoder
        masks = [  # its decoder takes one image at a time
            decoder(image[None], prompts.get_dense_pe(), *prompts(None, box[None], None), alternatives)[0]
            for image, box in zip(features, boxes, strict=True)
        ]
        return torch.cat(masks)
