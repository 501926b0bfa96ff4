"""Random weights at real shapes. They show speed, and nothing about text."""

import math
from types import SimpleNamespace
from typing import Any

import torch
from transformers import SamConfig, SamModel, SiglipConfig, SiglipImageProcessor, SiglipModel
from transformers.initialization import no_init_weights

from builders.store.recipe import ModelId, Recipe
from generate.checker import Checker
from generate.describe.osprey import checkpoint
from generate.describe.osprey.config import CONFIG_7B
from generate.describe.osprey.describer import OspreyDescriber
from generate.describe.osprey.model import BOS, IMAGE, MASK, POS, Osprey
from generate.matcher import TOKENS, Matcher
from generate.models.hardware import Hardware
from generate.presets import preset
from generate.segment.sam import Sam
from generate.segment.segmenter import SamSegmenter

PREFIX = [BOS, *range(100, 134), IMAGE, *range(200, 213)]
# As long as the real prompts, whose tokenizer cannot be had offline.
IDS: dict[str, list[int]] = {
    "concise": [*PREFIX, *range(300, 308), MASK, POS, *range(400, 411)],
    "detailed": [*PREFIX, *range(500, 509), MASK, POS, *range(600, 606)],
}
PROMPT_TOKENS = 1110  # the prefix with its image, and both questions


def random_tensor(name: str, shape: torch.Size, hardware: Hardware) -> torch.Tensor:
    values = torch.empty(shape, device=hardware.device, dtype=hardware.dtype)
    if len(shape) == 1:
        return values.fill_(1 if name.endswith(".weight") else 0.01)
    bound = math.prod(shape[1:]) ** -0.5
    return values.uniform_(-bound, bound)


def osprey(layers: int, hardware: Hardware) -> Osprey:
    model = checkpoint.empty_model(CONFIG_7B | {"num_hidden_layers": layers}, {})
    return checkpoint.fill(model, hardware, lambda name, shape: random_tensor(name, shape, hardware))


def sam_and_siglip() -> tuple[Any, Any]:
    """SAM ViT-B and the checker's model, on the CPU."""
    return SamModel(SamConfig()), SiglipModel(SiglipConfig(text_config={"vocab_size": 256_000}))


def uninitialised_sam_and_siglip() -> tuple[Any, Any]:
    with no_init_weights():
        return sam_and_siglip()


def segmenter(sam: Any, hardware: Hardware) -> SamSegmenter:
    return SamSegmenter(Sam.tuned(sam, hardware), hardware)


def recipe() -> Recipe:
    name = ModelId(id="random-weights")
    models = {"segmenter": name, "describer": name, "precision": "bfloat16"}
    return Recipe.model_validate(preset("paper") | models | {"sampling": {"temperature": 0.2, "top_p": 0.6}})


def describer(model: Osprey, hardware: Hardware) -> OspreyDescriber:
    return OspreyDescriber(model, IDS, str, recipe(), hardware)


def checker(siglip: Any, hardware: Hardware) -> Checker:
    def tokenizer(lines: list[str], **_: Any) -> SimpleNamespace:
        return SimpleNamespace(input_ids=torch.ones(len(lines), TOKENS, dtype=torch.long))

    model = siglip.to(hardware.device, hardware.dtype).eval()
    processor = SimpleNamespace(image_processor=SiglipImageProcessor(), tokenizer=tokenizer)
    return Checker(Matcher(model, processor, hardware))
