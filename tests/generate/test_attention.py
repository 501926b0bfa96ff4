"""Each call of attention, at its real shapes and precision, against torch's math backend in float32.

Only these reach the flash, memory-efficient and cuDNN kernels of a GPU.
"""

from functools import partial
from types import SimpleNamespace

import pytest
import torch
from segment_anything.modeling.image_encoder import Attention
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import LlamaConfig, LlamaModel

from generate.describe.engine import Engine, Question, Request, sample
from generate.segment.attention import hiera_attention, sam_attention
from tests.generate.test_engine import needs_gpu
from tests.generate.test_segment import USUAL

on_each_device = pytest.mark.parametrize(
    ("device", "dtype"), [("cpu", USUAL.dtype), pytest.param("cuda", torch.bfloat16, marks=needs_gpu)], ids=str
)


def is_fused(device, dtype, side):
    """In bfloat16, a CPU has its own way with long rows."""
    return (device, dtype, side) != ("cpu", torch.bfloat16, 64)


@pytest.fixture
def calls(monkeypatch):
    """Check every call as it is made, and list the queries' shapes."""
    shapes = []

    def checked(*tensors, **options):
        result = functional.scaled_dot_product_attention(*tensors, **options)
        with sdpa_kernel(SDPBackend.MATH):
            expected = functional.scaled_dot_product_attention(*(each.float() for each in tensors), **options)
        assert result.dtype == tensors[0].dtype
        assert ((result - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < 0.03  # in every row
        shapes.append(tuple(tensors[0].shape))
        return result

    monkeypatch.setattr("generate.describe.engine.attention.scaled_dot_product_attention", checked)
    monkeypatch.setattr("generate.segment.attention.attention", checked)
    torch.manual_seed(0)
    return shapes


@on_each_device
@pytest.mark.parametrize(("heads", "key_heads", "width", "prefix"), [(32, 32, 128, 1072), (15, 5, 64, 75)])
def test_the_engines_calls_for_osprey_and_smolvlm(calls, device, dtype, heads, key_heads, width, prefix):
    sizes = {"num_attention_heads": heads, "num_key_value_heads": key_heads, "head_dim": width}
    config = LlamaConfig(
        vocab_size=64, hidden_size=480 if heads == 15 else 512, intermediate_size=64, num_hidden_layers=2, **sizes
    )
    model = LlamaModel(config).to(device, dtype)
    head = torch.nn.Linear(config.hidden_size, 64).to(device, dtype)
    noise = partial(torch.randn, device=device, dtype=dtype)
    system = noise(35, config.hidden_size)

    def request(tokens):
        questions = Question(noise(21, config.hidden_size), 2), Question(noise(17, config.hidden_size), tokens)
        return Request(torch.cat([system, noise(prefix - 35, config.hidden_size)]), questions)

    engine = Engine(model, head, sample, frozenset(), lambda: 2**32, 4, 35, room=8, batch_invariant=False)
    assert len(list(engine.run(enumerate(map(request, (4, 30, 4)))))) == 3
    group = heads // key_heads
    assert {(1, heads, prefix, width), (1, key_heads, 38 * group, width), (3, key_heads, 2 * group, width)} <= set(
        calls
    )


@on_each_device
@pytest.mark.parametrize(("windows", "side"), [(25, 14), (1, 64)])
@torch.inference_mode()
def test_sams_calls(calls, device, dtype, windows, side):
    layer = Attention(768, 12, use_rel_pos=True, input_size=(side, side))
    for table in (layer.rel_pos_h, layer.rel_pos_w):
        table.normal_(std=0.2)
    hidden = torch.randn(windows, side, side, 768, device=device)
    expected = layer.to(device)(hidden)
    ours = sam_attention(layer.to(dtype), hidden.to(dtype))
    assert (ours - expected).norm() / expected.norm() < 0.02
    assert len(calls) == is_fused(device, dtype, side)


@on_each_device
@pytest.mark.parametrize(("windows", "side", "heads", "stride"), [(1024, 8, 1, None), (25, 14, 8, 2), (1, 64, 4, None)])
@torch.inference_mode()
def test_sam_2s_calls(calls, device, dtype, windows, side, heads, stride):
    qkv = torch.nn.Linear(96 * heads, 3 * 96 * heads).to(device, dtype)
    layer = SimpleNamespace(qkv=qkv, proj=lambda each: each, num_attention_heads=heads, query_stride=stride)
    mixed = hiera_attention(layer, torch.randn(windows, side, side, 96 * heads, device=device, dtype=dtype))
    assert mixed.shape[1] == side // (stride or 1) and len(calls) == is_fused(device, dtype, side)
