"""Load the published checkpoint as it is. No weight may be missing."""

import pickle
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from builders.common.cli import say
from builders.common.errors import Refusal
from generate.describe.osprey.model import Osprey
from generate.models.hardware import Hardware
from generate.models.sources import read_config
from generate.progress import progress

TOWER = "model.vision_tower.vision_tower.visual."
LAION = "open_clip_pytorch_model.bin of laion/CLIP-convnext_large_d_320.laion2B-s29B-b131K-ft-soup"
_PUBLISHED_PREFIXES = {
    "language.": "",
    "vision.tower.": f"{TOWER}trunk.",
    "vision.projector.": "model.mm_projector.",
    "vision.mask_extractor.": "mask_extractor.",
}
_UNUSED = re.compile(rf".*\.rotary_emb\.inv_freq|{re.escape(TOWER)}(trunk\.)?head\..*")


def load(folder: Path, hardware: Hardware) -> Osprey:
    config, tensors = read_config(folder), dict(read_tensors(folder))
    if fault := unsupported(config):
        raise Refusal(f"{folder / 'config.json'}: {fault}.")
    model = empty_model(config, tensors)
    if faults := differences(model, tensors):
        hint = f"\nThe vision tower's weights are also in {LAION}." if TOWER in "".join(faults) else ""
        shown = "\n  ".join(faults[:20])
        raise Refusal(f"{folder} differs from Osprey in {len(faults)} tensors:\n  {shown}{hint}")
    if extra := unexpected(model, tensors):
        say(f"warning: {folder} has {len(extra)} tensors that Osprey does not use, such as {extra[0]}.")
    tensors = {name: tensors[name] for name in shapes(model)}  # a shard is unmapped once all of these are taken
    with progress("Loading", sum(each.nbytes // 10**6 for each in tensors.values()), "MB") as advance:

        def take(name: str, _: torch.Size) -> Tensor:
            advance(tensors[name].nbytes // 10**6)
            return tensors.pop(name)

        return fill(model, hardware, take)


def unsupported(config: dict[str, Any]) -> str | None:
    """Upstream's inference reads `mm_use_im_start_end` only beside `tune_mm_mlp_adapter`."""
    if config.get("mm_use_im_start_end") and config.get("tune_mm_mlp_adapter"):
        return "mm_use_im_start_end with tune_mm_mlp_adapter asks for another prompt, which is not supported"
    return None


def empty_model(config: dict[str, Any], tensors: dict[str, Tensor]) -> Osprey:
    """On the meta device. The projector is as deep as the checkpoint's, whatever the config calls it."""
    depth = sum(bool(re.fullmatch(r"model\.mm_projector\.\d+\.weight", name)) for name in tensors)
    with torch.device("meta"):
        return Osprey(config, depth or 2)


def fill(model: Osprey, hardware: Hardware, tensor: Callable[[str, torch.Size], Tensor]) -> Osprey:
    """Give a model on the meta device its weights, which `tensor` finds by published name and shape."""
    weights = {}
    for name, empty in model.state_dict().items():
        dtype = torch.float32 if name.startswith("vision.mask_extractor.") else hardware.dtype
        # Copied on a CPU too: mapped weights would count as free memory, and be read again and again.
        weights[name] = tensor(_published(name), empty.shape).to(hardware.device, dtype, copy=True)
    model.load_state_dict(weights, assign=True)
    llama = model.language.model
    llama.rotary_emb = type(llama.rotary_emb)(llama.config).to(hardware.device)  # computed, not stored
    model.vision.tower.to(memory_format=torch.channels_last)
    return model.eval().requires_grad_(False)


def differences(model: Osprey, tensors: dict[str, Tensor]) -> list[str]:
    """What keeps the model from running."""
    wanted = shapes(model)
    return [
        *(f"missing: {name}" for name in wanted if name not in tensors),
        *(
            f"{name} has shape {list(tensors[name].shape)}, not {list(shape)}"
            for name, shape in wanted.items()
            if name in tensors and tensors[name].shape != shape
        ),
    ]


def unexpected(model: Osprey, tensors: dict[str, Tensor]) -> list[str]:
    """Tensors that neither the model nor the published checkpoint has. Upstream ignores them too."""
    wanted = shapes(model)
    return [name for name in tensors if name not in wanted and not _UNUSED.fullmatch(name)]


def read_tensors(folder: Path) -> Iterator[tuple[str, Tensor]]:
    """Every tensor by name, mapped from disk rather than read."""
    for path in _shards(folder):
        try:
            shard = (
                load_file(path)
                if path.suffix == ".safetensors"
                else torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            )
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError, SafetensorError):
            cause = "damaged" if path.exists() else "missing"
            raise Refusal(f"{path} is {cause}. Download it again (with Git, `git lfs pull`).") from None
        for name, tensor in shard.items():
            # transformers 4 renames `gamma` to `weight` on loading, so a saved copy may have either.
            name = re.sub(r"(\.blocks\.\d+)\.weight$", r"\1.gamma", name)
            yield re.sub(r"(mm_projector)\.(weight|bias)$", r"\1.0.\2", name), tensor  # a `linear` projector


def _shards(folder: Path) -> list[Path]:
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / f"{name}.index.json").exists():
            files = read_config(folder, f"{name}.index.json").get("weight_map", {}).values()
            shards = [folder / Path(file).name for file in sorted(set(files))]
            if any(shard.exists() for shard in shards):
                return shards
        if (folder / name).exists():
            return [folder / name]
    raise Refusal(f"{folder} has no weights: expected pytorch_model*.bin or model*.safetensors with their index.")


def shapes(model: Osprey) -> dict[str, torch.Size]:
    """By published name."""
    return {_published(name): each.shape for name, each in model.state_dict().items()}


def _published(name: str) -> str:
    ours = next(prefix for prefix in _PUBLISHED_PREFIXES if name.startswith(prefix))
    return _PUBLISHED_PREFIXES[ours] + name.removeprefix(ours)
