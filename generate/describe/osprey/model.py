"""Osprey as its two parts, and the prompt that joins them."""

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import LlamaConfig, LlamaForCausalLM

from generate.describe.osprey.vision import Vision

BOS, EOS = 1, 2
IMAGE, MASK, POS = -200, 32000, 32001  # placeholders, outside the embedding table
_PLACEHOLDERS = {"<image>": IMAGE, "<mask>": MASK, "<pos>": POS}
_TEMPLATE = (
    "A chat between a curious human and an artificial intelligence assistant. The assistant gives helpful, "
    "detailed, and polite answers to the human's questions. "
    "USER: <image>\n\nThis provides an overview of the picture.\n{} ASSISTANT:{}"
)
_LLAMA_FIELDS = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "hidden_act",
    "rms_norm_eps",
    "max_position_embeddings",
    "rope_theta",
    "rope_scaling",
)


def prompt_ids(question: str, encode: Callable[[str], list[int]], start: str = "") -> list[int]:
    """Each piece between placeholders is encoded on its own by plain SentencePiece, as in training.

    transformers 5's tokenizer gives another id after `<pos>`.
    """
    if "<mask>" not in question:
        question = f"Look at <mask><pos>. {question}"
    ids = [BOS]
    for piece in filter(None, re.split("(<image>|<mask>|<pos>)", _TEMPLATE.format(question, start and f" {start}"))):
        ids += [_PLACEHOLDERS[piece]] if piece in _PLACEHOLDERS else encode(piece)
    return ids


class Osprey(nn.Module):
    def __init__(self, config: dict[str, Any], projector_depth: int = 2) -> None:
        """`config` is the published config.json, whose model type transformers does not know."""
        super().__init__()
        llama = LlamaConfig(**{name: config[name] for name in _LLAMA_FIELDS if config.get(name) is not None})
        self.language = LlamaForCausalLM(llama)
        self.vision = Vision(llama.hidden_size, projector_depth)

    def splice(self, ids: list[int], image_tokens: Tensor, region_tokens: Tensor) -> Tensor:
        """(positions, width) embeddings of `ids`, with the image's and region's vectors in their places."""
        stand_ins = {IMAGE: image_tokens, MASK: region_tokens[:1], POS: region_tokens[1:]}
        known = torch.tensor([0 if token in stand_ins else token for token in ids], device=image_tokens.device)
        rows = self.language.model.embed_tokens(known).split(1)
        return torch.cat([stand_ins.get(token, row) for token, row in zip(ids, rows, strict=True)])
