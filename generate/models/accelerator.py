"""The device of this process, and whether a model fits on it."""

import torch

from builders.common.errors import Refusal
from builders.store.recipe import Precision
from generate.models.devices import best_precision, choose_device, why_no_gpu
from generate.models.hardware import Hardware, available_bytes
from generate.models.memory import GIB, MemoryNeed

_SMALL = "--preset small, which runs on a laptop's CPU"


class Accelerator:
    """Without a `name`, a GPU if one is usable. `gpu_fault` says why one that is here is not."""

    def __init__(self, name: str | None) -> None:
        self.device = choose_device(name)
        self.fell_back = name is None and self.device.type == "cpu"
        self.gpu_fault = why_no_gpu() if self.fell_back else None
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)

    def hardware(self, precision: Precision | None, compiled: bool = False) -> Hardware:
        return Hardware(self.device, getattr(torch, precision or best_precision(self.device)), compiled)

    def choose_precision(self, need: MemoryNeed | None, asked: Precision | None) -> Precision:
        precision = asked or best_precision(self.device)
        if need:
            self._require(need, precision)
        return precision

    def _require(self, need: MemoryNeed, precision: Precision) -> None:
        if self.fell_back:
            raise Refusal(
                f"{need.model} needs a CUDA GPU with {need.gib('bfloat16', on_gpu=True)} GiB of free memory. "
                f"{self.gpu_fault or 'There is none here.'}\nAdd {_SMALL}, or --device cpu to run {need.model} slowly."
            )
        on_gpu = self.device.type == "cuda"
        needed, free = need.gib(precision, on_gpu), available_bytes(self.device) / GIB
        if free < needed:
            where = torch.cuda.get_device_name(self.device) if on_gpu else "this machine"
            halved = need.gib("bfloat16", on_gpu)
            slow = f" With --precision bfloat16 it needs {halved} GiB, but may be slow." if free >= halved else ""
            raise Refusal(
                f"{need.model} needs {needed} GiB of free memory in {precision}, and {where} has {free:.1f} GiB free."
                f"{slow}\nFree some, or add {_SMALL}."
            )
