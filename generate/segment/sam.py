"""SAM and SAM 2 through transformers."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import Sam2Model, SamModel

from builders.common.errors import Refusal
from generate.models.hardware import Hardware
from generate.models.loading import load_strictly
from generate.models.sources import read_config
from generate.segment.attention import hiera_attention, sam_attention


@dataclass(frozen=True)
class Sam:
    """Only the encoder runs in reduced precision: in the prompt and the decoder it moves the masks."""

    model: Any
    keeps_aspect: bool

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> "Sam":
        kind = read_config(folder).get("model_type")
        if kind not in ("sam", "sam2", "sam2_video"):
            raise Refusal(f"--segmenter needs a SAM or SAM 2 model, and {folder} has the type {kind!r}.")
        return cls.tuned(load_strictly(SamModel if kind == "sam" else Sam2Model, folder, torch.float32), hardware)

    @classmethod
    def tuned(cls, model: Any, hardware: Hardware) -> "Sam":
        encoder = model.eval().to(hardware.device).vision_encoder.to(hardware.dtype)
        encoder.register_forward_pre_hook(lambda _, inputs: (inputs[0].to(hardware.dtype),))
        if isinstance(model, SamModel):
            for layer in encoder.layers:
                layer.attn.forward = partial(_with_no_weights, layer.attn)
        else:
            tune_hiera(encoder.backbone)
            encoder.register_forward_hook(_widen_features)
        return cls(model, keeps_aspect=isinstance(model, SamModel))

    def encode(self, pixels: Tensor) -> Any:
        features = self.model.get_image_embeddings(pixels)
        return features.float() if self.keeps_aspect else features

    def decode(self, features: Any, boxes: Tensor, alternatives: bool) -> Tensor:
        output = self.model(image_embeddings=features, input_boxes=boxes[:, None], multimask_output=alternatives)
        return output.pred_masks[:, 0]


def tune_hiera(backbone: Any) -> None:
    for block in backbone.blocks:
        block.attn.forward = partial(hiera_attention, block.attn)
    backbone._get_pos_embed = cache(backbone._get_pos_embed)


def _with_no_weights(layer: Any, hidden_states: Tensor) -> tuple[Tensor, None]:
    return sam_attention(layer, hidden_states), None


def _widen_features(_encoder: Any, _inputs: Any, output: Any) -> None:
    output.fpn_hidden_states = tuple(level.float() for level in output.fpn_hidden_states)
