"""What can be known of an Osprey checkpoint before its weights are downloaded. No torch."""

from pathlib import Path
from typing import Any

from generate.models.memory import MemoryNeed
from generate.models.sources import read_config

HUB_ID = "sunshine-lwt/Osprey-7b"
CONFIG_7B: dict[str, Any] = {
    "vocab_size": 32000,
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 32,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "max_position_embeddings": 4096,
    "rope_scaling": None,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
_OTHER_WEIGHTS = 720_000_000  # the vision tower, SAM ViT-B and the checker
_ACTIVATIONS = 640_000_000
_CACHED_TOKENS = 3 * 1280  # three slots hold a prompt and two answers of 1,024 tokens


def is_osprey(folder: Path) -> bool:
    """Upstream never reads the model type, so copies name it in either of two places, or only by their tensors."""
    config = read_config(folder)
    tensors = (name for index in folder.glob("*.index.json") for name in _tensors(index))
    return (
        config.get("model_type") == "osprey"
        or "OspreyLlamaForCausalLM" in (config.get("architectures") or ())
        or any(name.startswith("mask_extractor.") for name in tensors)
    )


def _tensors(index: Path) -> list[str]:
    return list(read_config(index.parent, index.name).get("weight_map", ()))


def inherited_sampling(folder: Path) -> dict[str, Any]:
    """Osprey's demo sets the temperature alone, and inherits the rest from the checkpoint."""
    name = "generation_config.json"
    inherited = read_config(folder, name) if (folder / name).exists() else {}
    return {"top_k": inherited.get("top_k") or 50, "top_p": inherited.get("top_p") or 1.0}


def memory_need(config: dict[str, Any]) -> MemoryNeed:
    vocabulary, width, inner, layers = (
        config.get(name) or CONFIG_7B[name]
        for name in ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers")
    )
    llama = 2 * vocabulary * width + layers * (4 * width + 3 * inner) * width
    return MemoryNeed("Osprey", llama + _OTHER_WEIGHTS + 2 * layers * width * _CACHED_TOKENS + _ACTIVATIONS)
