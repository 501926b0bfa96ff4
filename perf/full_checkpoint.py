"""An Osprey checkpoint of the published size and layout, with random weights whose answers end."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import torch
from more_itertools import constrained_batches

from generate.describe.osprey import checkpoint
from generate.describe.osprey.config import CONFIG_7B
from generate.describe.osprey.describer import load_tokenizer
from generate.describe.osprey.model import EOS, prompt_ids
from generate.models.hardware import Hardware
from perf.synthetic import random_tensor

SHARD_BYTES = 10**10  # transformers 4's default
ANSWER_TOKENS = 50


def write_checkpoint(folder: Path, tokenizer: Path) -> None:
    """The layers barely change a token's embedding, and the head maps each token of one answer to the next."""
    folder.mkdir()
    shutil.copyfile(tokenizer, folder / "tokenizer.model")
    encode = load_tokenizer(folder).encode
    opening = encode("Random weights say nothing true")
    answer = [*opening, *range(20_000, 20_000 + ANSWER_TOKENS - len(opening)), EOS]
    chain = [prompt_ids("Any question ends with the same token.", encode)[-1], *answer]

    hardware = Hardware(torch.device("cpu"), torch.bfloat16)
    shapes = checkpoint.shapes(checkpoint.empty_model(CONFIG_7B, {}))
    embeddings = torch.randn(shapes["lm_head.weight"], dtype=torch.bfloat16) * 30
    head = random_tensor("lm_head.weight", shapes["lm_head.weight"], hardware)
    for token, following in pairwise(chain):
        head[following] = embeddings[token] / 1000
    special = {"model.embed_tokens.weight": embeddings, "lm_head.weight": head}

    shards = list(constrained_batches(shapes, SHARD_BYTES, get_len=lambda name: 2 * shapes[name].numel()))
    weight_map: dict[str, str] = {}
    for number, names in enumerate(shards, 1):
        file = f"pytorch_model-{number:05d}-of-{len(shards):05d}.bin"
        torch.save(
            {n: special[n] if n in special else random_tensor(n, shapes[n], hardware) for n in names}, folder / file
        )
        weight_map |= dict.fromkeys(names, file)
    files = {
        "pytorch_model.bin.index.json": {"weight_map": weight_map},
        "config.json": CONFIG_7B | {"model_type": "osprey", "architectures": ["OspreyLlamaForCausalLM"]},
        "generation_config.json": {"temperature": 0.9, "top_p": 0.6},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
