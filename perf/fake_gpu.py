"""Run CUDA code with no GPU. Host tensors stay real; device tensors have shapes and types, but no values.

It sees devices, types, synchronisation, memory and each kernel's work. It cannot see numerics,
the choice of kernels, or fragmentation.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from generate.models.memory import GIB
from perf.roofline import ATTENTION, Card, Kernel

CONTEXT = GIB // 2  # what CUDA itself takes of a card
_SINGLE_KERNELS = (ATTENTION, "_fused_rms_norm", "upsample_bilinear2d")  # on CUDA, though torch could decompose them
_NO_KERNEL = ("_unsafe_view", "empty", "empty_like", "empty_strided", "new_empty")
# Fake tensors promote the types of these operators' inputs, where CUDA refuses or leaves its fused kernel.
_ONE_TYPE = ("native_layer_norm", "_fused_rms_norm", "index_put_", "index_copy_", "scatter_")
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class GpuFault(Exception):
    """Something that would fail or stall on a real GPU. Unlike running out of memory, nothing recovers from it."""


class FakeGpu(TorchDispatchMode):
    """`seconds` adds up the modelled time by stage and kind of kernel. `peak` is the most bytes in use at once."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card, self.capacity = card, int(card.gib * GIB) - CONTEXT
        self.seconds: Counter[tuple[str, str]] = Counter()
        self.stage, self.layers_entered = "other", 0
        self.used = self.peak = 0
        self._storages: set[int] = set()

    @contextmanager
    def installed(self) -> Iterator["FakeGpu"]:
        make_tensor = torch.tensor
        with torch.device("meta"):  # on first use it notes the constructors for good, and must not note ours
            torch.empty(0)

        def tensor(data: Any, device: Any = None, **options: Any) -> Tensor:  # makes its copy to the device visible
            made = make_tensor(data, **options)
            return made.to(device) if device else made

        def tolist(tensor: Tensor) -> Any:
            self._synchronise("tolist")
            return torch.ones(tensor.shape, dtype=tensor.dtype).tolist()

        replacements: list[tuple[Any, str, Any]] = [
            (torch, "tensor", tensor),
            (FakeTensor, "tolist", tolist),
            (nn.Module, "_apply", _convert_module),
            (torch.cuda, "mem_get_info", lambda *_: (self.capacity - self.used, self.capacity + CONTEXT)),
            (torch.cuda, "memory_reserved", lambda *_: self.used),
            (torch.cuda, "get_per_process_memory_fraction", lambda *_: 1.0),
            (torch.cuda, "is_current_stream_capturing", lambda: False),
        ]
        with ExitStack() as stack:
            for replacement in replacements:
                stack.enter_context(patch.object(*replacement))
            stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
            yield stack.enter_context(self)

    def as_stage(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            outer, self.stage = self.stage, stage
            try:
                return function(*arguments)
            finally:
                self.stage = outer

        return call

    def as_layer(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Inside a layer, waiting for the device would keep Python from running ahead of it."""

        def call(*arguments: Any, **options: Any) -> Any:
            self.layers_entered += 1
            try:
                return function(*arguments, **options)
            finally:
                self.layers_entered -= 1

        return call

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.namespace != "aten":
            return func(*args, **kwargs)
        name, given = func.overloadpacket.__name__, tree_leaves((args, kwargs))
        on_device = [each for each in given if isinstance(each, FakeTensor)]
        to_device = {each.type == "cuda" for each in given if isinstance(each, torch.device)}
        if not on_device and True not in to_device:
            with unset_fake_temporarily():
                return func(*args, **kwargs)
        if name not in _SINGLE_KERNELS and func.has_kernel_for_dispatch_key(_COMPOSITE):
            with self:
                return func._op_dk(_COMPOSITE, *args, **kwargs)
        if name == "_local_scalar_dense" or (name == "_to_copy" and False in to_device):
            return self._read(name, args[0], kwargs.get("dtype"))
        if any(isinstance(each, Tensor) and each.is_cpu and each.dim() for each in given):
            self._synchronise(f"{name} of a host tensor")
        if name.startswith("index") and any(each.dtype == torch.bool for each in on_device[1:]):
            self._synchronise(f"{name} by a mask")
        result = func(*args, **kwargs)
        outputs = [each for each in tree_leaves(result) if isinstance(each, FakeTensor)]
        if outputs and not func.is_view:
            self._allocate(outputs)
            if name not in _NO_KERNEL and (on_device or name != "_to_copy"):
                named = dict(zip((each.name for each in func._schema.arguments), args, strict=False)) | kwargs
                self._launch(name, Kernel.of(name, named, [*on_device], [*outputs]), on_device)
        return result

    def _launch(self, name: str, kernel: Kernel, inputs: list[FakeTensor]) -> None:
        types = {str(each.dtype) for each in inputs if each.is_floating_point()}
        if len(types) > 1 and (kernel.flop or name in _ONE_TYPE):
            raise GpuFault(f"{name} mixes the types {' and '.join(sorted(types))}")
        self.seconds[self.stage, kernel.kind] += self.card.seconds(kernel)  # type: ignore[assignment]

    def _read(self, name: str, tensor: Tensor, dtype: torch.dtype | None) -> Any:
        """What the host reads from the device is made up."""
        self._synchronise("a read by the host")
        with unset_fake_temporarily():
            values = torch.ones(tensor.shape, dtype=dtype or tensor.dtype)
            return values if name == "_to_copy" else values.item()

    def _synchronise(self, cause: str) -> None:
        if self.layers_entered:
            raise GpuFault(f"{cause} makes the host wait inside a layer of the stage {self.stage!r}")

    def _allocate(self, tensors: list[FakeTensor]) -> None:
        for storage in (tensor.untyped_storage() for tensor in tensors):
            if storage._cdata not in self._storages:
                self._storages.add(storage._cdata)
                self.used += storage.nbytes()
                weakref.finalize(storage, self._free, storage._cdata, storage.nbytes())
        self.peak = max(self.peak, self.used)
        if self.used > self.capacity:
            raise GpuFault(f"the stage {self.stage!r} takes {self.used / GIB:.2f} of {self.capacity / GIB:.2f} GiB")

    def _free(self, storage: int, size: int) -> None:
        self._storages.discard(storage)
        self.used -= size


def _convert_module(module: nn.Module, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> nn.Module:
    """`Module.to` swaps each parameter's storage in place, which a fake tensor cannot do."""
    for part in module.modules():
        for name, parameter in part.named_parameters(recurse=False):
            setattr(part, name, nn.Parameter(convert(parameter.detach()), requires_grad=False))
        for name, buffer in part.named_buffers(recurse=False):
            setattr(part, name, convert(buffer))
    return module
