from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import Sam2Model, Sam2Processor, SamModel

from builders.benchmarks.granularities import STYLES
from builders.common.errors import Refusal
from builders.media import masks
from builders.media.frames import Frame, loaders
from builders.media.geometry import Rect
from builders.media.images import load_image
from generate import demo
from generate.describe.osprey.describer import make_input
from generate.models.devices import best_precision
from generate.models.hardware import Hardware
from generate.models.sources import resolve
from generate.segment import attention, load_segmenter
from generate.segment.segmenter import choose_mask
from generate.target import Mask, Target
from perf.meta_weights import to_meta
from perf.rivals import Predictor, StockSam
from perf.synthetic import recipe
from tests import trees
from tests.generate.test_engine import needs_gpu

EXACT = Hardware(torch.device("cpu"), torch.float32)
USUAL = replace(EXACT, dtype=getattr(torch, best_precision(EXACT.device)))


def filled(*rect, size=(20, 20)):
    pixels = np.zeros(size, bool)
    pixels[Rect(*rect).slices] = True
    return pixels


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def bunny():
    return Target(next(loaders([Frame(demo.FOLDER / "bunny.mp4")]))(), Rect(235, 255, 530, 560), STYLES)


@pytest.mark.parametrize(
    ("single", "others", "source", "extent"),
    [
        ((0, 0, 10, 5), [(0, 0, 10, 10)], "single", (0, 0, 10, 5)),
        ((0, 0, 10, 4), [(0, 0, 20, 20), (0, 0, 10, 9), (0, 0, 10, 6)], "alternative", (0, 0, 10, 9)),
        ((0, 0, 0, 0), [(0, 0, 20, 20)], "box", (0, 0, 10, 10)),
    ],
)
def test_the_choice_of_mask(single, others, source, extent):
    mask = choose_mask(Rect(0, 0, 10, 10), filled(*single), lambda: [filled(*each) for each in others])
    assert (mask.source, Rect.of_mask(mask.pixels)) == (source, extent)
    assert np.array_equal(masks.decode(masks.encode(mask.pixels)), mask.pixels)


@given(st.integers(0, 1276), st.integers(0, 716), st.integers(1, 4), st.booleans())
def test_no_mask_reaches_osprey_unseen(x, y, side, closer):
    rect = Rect(x, y, x + side, y + side)
    mask = Mask(filled(*rect, size=(720, 1280)), "box", 0)
    assert not make_input(
        Target(trees.picture(0).resize((1280, 720)), rect, STYLES, closer=closer, mask=mask), recipe()
    ).region.vanished


def test_attention_in_blocks_is_attention():
    query, key, value = torch.randn(3, 2, 2, 600, 8, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value[..., :4], scale=1)
    assert torch.allclose(attention._attend_in_blocks(query, key, value[..., :4]), expected, atol=1e-4)


@pytest.mark.models
def test_sam_matches_segment_anything_and_covers_davids_face(shared):
    image = load_image(shared / "data/frames/OTB_sentences/OTB_videos/David/img/0300.jpg")
    david, folder = Target(image, Rect.of_box((129, 80, 64, 78), 1)), resolve("facebook/sam-vit-base").folder()
    meta = to_meta(SamModel.from_pretrained(folder))
    oracle = choose_mask(david.rect, *Predictor(meta).masks(david))
    torch.save(meta.state_dict(), "sam_vit_b.pth")
    for path, hardware in [(folder, EXACT), (Path("sam_vit_b.pth"), USUAL)]:
        (ours,) = load_segmenter(path, hardware).segment([david])
        assert ours.mask.source == oracle.source == "alternative"  # the single mask is his glasses
        assert iou(ours.mask.pixels, oracle.pixels) >= (0.999 if hardware == EXACT else 0.97)
        assert ours.mask.pixels[david.rect.slices].mean() > 0.6
    Path("sam_vit_b.pth").unlink()


@pytest.mark.models
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_sam2_matches_transformers(device):
    folder = resolve("facebook/sam2.1-hiera-tiny").folder()
    (stock,) = StockSam(Sam2Model.from_pretrained(folder), Sam2Processor.from_pretrained(folder)).segment([bunny()])
    hardware = USUAL if device == "cpu" else Hardware(torch.device("cuda", 0), torch.bfloat16)
    other = replace(bunny(), rect=Rect(790, 270, 1210, 440))
    _, ours = load_segmenter(folder, hardware)._segment(
        [load_segmenter(folder, hardware)._prepare(each) for each in (other, bunny())]
    )
    assert iou(ours.mask.pixels, stock.mask.pixels) > 0.97


def test_what_is_not_a_sam_is_refused():
    for path in (trees.write("model.pth", "rubbish"), trees.write("bert/config.json", '{"model_type": "bert"}').parent):
        with pytest.raises(Refusal, match="SAM"):
            load_segmenter(path, EXACT)
