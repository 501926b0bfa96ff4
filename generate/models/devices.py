"""Choose a device that this PyTorch can really use, and say why it cannot use a card."""

import os
import re
import shutil
import subprocess
import warnings

import torch

from builders.common.errors import Refusal
from builders.store.recipe import Precision

_OLDER_BUILD = "install a PyTorch that was built for an older CUDA, such as 12.6"


def choose_device(name: str | None) -> torch.device:
    """The named device, or else the first usable GPU, or else the CPU."""
    if name is None:
        usable = (index for index in range(_gpu_count()) if not _missing_kernels(index))
        return next((torch.device("cuda", index) for index in usable), torch.device("cpu"))
    if name == "cpu":
        return torch.device("cpu")
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", name)):
        raise Refusal(f"--device {name!r} is not supported. Use cpu, cuda or cuda:N.")
    index = int(match[1] or 0)
    if not _gpu_count():
        raise Refusal(f"--device {name}: {why_no_gpu() or 'There is no CUDA GPU here.'}")
    if index >= _gpu_count():
        raise Refusal(f"--device {name}: PyTorch sees {_gpu_count()} CUDA devices, counted from 0.")
    if fault := _missing_kernels(index):
        raise Refusal(f"--device {name}: {fault}")
    return torch.device("cuda", index)


def why_no_gpu() -> str | None:
    """Where no GPU is usable: the cause and the remedy, or None if there is simply no card."""
    if _gpu_count():
        return _missing_kernels(0)
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    card = _card_and_driver() or ("An NVIDIA GPU" if torch.cuda.device_count() else None)
    if card is None:
        return None
    if torch.version.cuda is None:
        return f"{card} is here, but PyTorch {torch.__version__} was built without CUDA. Install a CUDA build."
    return (
        f"{card} is here, but PyTorch {torch.__version__}, built for CUDA {torch.version.cuda}, cannot start on it "
        f"({_start_failure()}). Update the NVIDIA driver (CUDA 13 needs 580 or later), or {_OLDER_BUILD}."
    )


def best_precision(device: torch.device) -> Precision:
    """bfloat16 where the processor multiplies it natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bfloat16" if native else "float32"


def _gpu_count() -> int:
    """`device_count` alone also counts cards whose driver is too old."""
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _missing_kernels(index: int) -> str | None:
    """Machine code runs on later cards of its own major version, and PTX on all later cards."""
    with warnings.catch_warnings(action="ignore"):
        card, name = torch.cuda.get_device_capability(index), torch.cuda.get_device_name(index)
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    built = [(kind, (int(major), int(minor))) for kind, major, minor in targets]
    if not built or any(version <= card and (kind == "compute" or version[0] == card[0]) for kind, version in built):
        return None
    versions = sorted({version for _, version in built})
    remedy = _OLDER_BUILD if card < versions[-1] else "install a newer PyTorch"
    return (
        f"{name} has compute capability {card[0]}.{card[1]}, and PyTorch {torch.__version__} has kernels only for "
        f"{', '.join(f'{major}.{minor}' for major, minor in versions)}. To use the card, {remedy}."
    )


def _card_and_driver() -> str | None:
    """From the driver's own tool, which answers where PyTorch cannot."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    return lines[0].replace(", ", " with driver ") if lines else None


def _start_failure() -> str:
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().split(". ")[0]
    return "it sees no device"
