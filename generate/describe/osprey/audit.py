"""Compare a checkpoint with what this implementation assumes of the published Osprey-7b."""

import hashlib
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from builders.common.errors import Refusal
from generate.describe.osprey import checkpoint
from generate.describe.osprey.config import CONFIG_7B, inherited_sampling
from generate.models.sources import read_config

Finding = tuple[Literal["ok", "note", "DIFFERS", "skipped"], str]

TOKENIZER_SHA256 = "9e556afd44213b6bd1be2b850ebbbd98f5481437a8021afaf58ee7fb1818d347"  # Llama 2's


def audit(folder: Path, laion: Path | None) -> Iterator[Finding]:
    config, tensors = read_config(folder), dict(checkpoint.read_tensors(folder))
    wrong = [
        f"{name}: {config[name]!r}, expected {value!r}"
        for name, value in CONFIG_7B.items()
        if config.get(name, value) != value
    ]
    yield from _verdicts("config.json", [*wrong, *filter(None, [checkpoint.unsupported(config)])])
    published = checkpoint.empty_model(CONFIG_7B, {})
    yield from _verdicts(f"{len(tensors)} tensors", checkpoint.differences(published, tensors))
    if extra := checkpoint.unexpected(published, tensors):
        yield "note", f"{len(extra)} tensors are not used, such as {extra[0]}"
    tokenizer = folder / "tokenizer.model"
    digest = hashlib.sha256(tokenizer.read_bytes()).hexdigest() if tokenizer.exists() else "nothing: it is missing"
    yield from _verdicts(tokenizer.name, [f"hashes to {digest}, not as Llama 2's"] * (digest != TOKENIZER_SHA256))
    top_p = inherited_sampling(folder)["top_p"]
    yield ("ok", "top-p") if top_p == 0.6 else ("note", f"top-p is {top_p}, not 0.6; the checkpoint's value is used")

    gammas = {name: tensor for name, tensor in tensors.items() if name.endswith(".gamma")}
    untrained = [f"{name} has its untrained value" for name, tensor in gammas.items() if tensor.abs().max() < 2e-6]
    yield from _verdicts(f"{len(gammas)} layer scales", untrained)
    if laion:
        yield from _verdicts("layer scales against LAION's", _unlike_laion(gammas, laion))
    else:
        yield "skipped", f"layer scales against LAION's: add --laion with {checkpoint.LAION}"


def _unlike_laion(gammas: dict[str, Tensor], path: Path) -> list[str]:
    """Upstream's loader drops the checkpoint's layer scales and runs with LAION's, so the two must be equal."""
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
        theirs = {name: weights["visual." + name.removeprefix(checkpoint.TOWER)] for name in gammas}
    except (OSError, RuntimeError, EOFError, LookupError, pickle.UnpicklingError):
        raise Refusal(f"{path} is not {checkpoint.LAION}.") from None
    return [f"{name} differs" for name in gammas if not torch.equal(gammas[name].bfloat16(), theirs[name].bfloat16())]


def _verdicts(subject: str, faults: list[str]) -> Iterator[Finding]:
    if not faults:
        yield "ok", subject
    for fault in faults[:20]:
        yield "DIFFERS", f"{subject}: {fault}"
    if faults[20:]:
        yield "DIFFERS", f"{subject}: and {len(faults) - 20} more"
