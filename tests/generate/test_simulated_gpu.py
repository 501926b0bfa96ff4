"""The paper preset at its real size on fake CUDA tensors, and planted faults to show that they would be seen."""

import pytest
import torch

from generate.describe.engine import llama
from generate.describe.osprey.config import CONFIG_7B, memory_need
from generate.describe.osprey.describer import OspreyDescriber
from generate.models.memory import GIB
from generate.segment import attention
from perf.fake_gpu import CONTEXT, GpuFault
from perf.roofline import CARDS
from perf.simulate import simulation

pytestmark = pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="fake CUDA tensors need a CUDA build")

GAPS = GIB // 3  # left for what the simulation cannot see: the allocator's rounding and fragments


def card(gib):
    return CARDS["H100"]._replace(gib=gib)


def stated(precision):
    """A card that has just as much free as users are told they need."""
    return memory_need(CONFIG_7B).gib(precision, on_gpu=True) + CONTEXT / GIB


@pytest.mark.parametrize(
    ("gib", "dtype", "frames", "long"),
    [
        (stated("bfloat16"), torch.bfloat16, 12, 1024),
        (stated("float32"), torch.float32, 6, 1024),
        (18, torch.bfloat16, 24, 300),
        (24, torch.bfloat16, 40, 300),
        (80, torch.bfloat16, 128, 300),
    ],
)
def test_the_pipeline_fits_with_long_answers_in_the_mix(gib, dtype, frames, long):
    with simulation(card(gib), dtype) as simulated:
        texts = [
            text for outcome in simulated.pipeline(frames, long) if outcome.frame is not None for text in outcome.texts
        ]
    assert len(texts) == 2 * frames and long in [text.raw.count(",") + 1 for text in texts]
    assert simulated.gpu.peak + GAPS <= simulated.gpu.capacity
    assert simulated.gpu.peak >= simulated.gpu.capacity - 3 * GIB  # and what there is gets used


def leak(monkeypatch):
    kept, real = [], OspreyDescriber._request
    monkeypatch.setattr(OspreyDescriber, "_request", lambda *call: kept.append(call[2].repeat(32, 1)) or real(*call))


def before(module, name, mistake):
    """Make a function's first argument pass through `mistake`."""
    real = getattr(module, name)
    return lambda monkeypatch: monkeypatch.setattr(
        module, name, lambda first, *rest, **options: real(mistake(first), *rest, **options)
    )


@pytest.mark.parametrize(
    ("plant", "error", "message"),
    [
        (before(llama, "_rotate", lambda heads: heads + torch.ones(128)), GpuFault, "add of a host tensor"),
        (before(llama, "_rotate", lambda heads: heads.float()), GpuFault, "mixes the types"),
        (
            before(llama, "_rotate", lambda heads: heads * heads.max().item()),
            GpuFault,
            "read by the host.*inside a layer",
        ),
        (before(attention, "_attend", lambda query: query.cpu().cuda()), GpuFault, "wait inside a layer.*sam"),
        (before(torch, "stack", lambda each: [each[0].cpu(), *each[1:]]), RuntimeError, "device"),
        (leak, GpuFault, r"takes 17\.\d+ of 17\.50 GiB"),
    ],
    ids=["device in a layer", "type", "read in the Llama", "read in SAM", "device elsewhere", "memory"],
)
def test_a_planted_fault_is_caught(monkeypatch, plant, error, message):
    plant(monkeypatch)
    with pytest.raises(error, match=message), simulation(card(18)) as simulated:
        simulated.pipeline(16)
