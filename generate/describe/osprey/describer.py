"""Osprey behind the `Describer` protocol: one vision pass and one prefill for both questions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from more_itertools import chunked, longest_common_prefix
from sentencepiece import SentencePieceProcessor
from torch import Tensor

from builders.common.errors import Refusal
from builders.common.streams import mapped_ahead
from builders.media.geometry import Rect
from builders.store.recipe import Recipe
from builders.store.record import STYLES, Style
from generate.describe.decoding import ask, make_engine
from generate.describe.engine import Request
from generate.describe.osprey import checkpoint
from generate.describe.osprey.model import EOS, IMAGE, Osprey, prompt_ids
from generate.describe.osprey.vision import Region, to_pixels
from generate.models.hardware import Hardware, halving
from generate.target import Caption, Target

CLOSER_MARGIN = 1.0
MAX_ASPECT = 64  # the first resize enlarges the short side to 512


class View(NamedTuple):
    target: Target
    pixels: Tensor
    region: Region


def view(target: Target) -> View:
    """What the model is shown: the whole frame, or as much of it as leaves the mask visible."""
    assert target.mask is not None
    size, mask = target.image.size, target.mask.pixels
    window = target.rect.with_context(size, CLOSER_MARGIN) if target.closer else Rect(0, 0, *size)
    region, seen = Region.of(mask[window.slices]), "zoom" if target.closer else "frame"
    # At 128 pixels across, every pixel is read, so the loop ends if the window holds one of the mask's.
    while region.vanished or max(window.width, window.height) > MAX_ASPECT * min(window.width, window.height):
        y, x = (int(each[len(each) // 2]) for each in mask.nonzero())
        window = Rect(x, y, x + 1, y + 1).with_context(size, 0, max(window.width, window.height) / 2)
        region, seen = Region.of(mask[window.slices]), "rescue"
    return View(replace(target, view=seen), to_pixels(target.image.crop(window.pixels)), region)


def load_tokenizer(folder: Path) -> SentencePieceProcessor:
    try:
        return SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    except (OSError, RuntimeError):
        raise Refusal(f"{folder / 'tokenizer.model'} is missing or damaged. Download it again.") from None


@dataclass
class OspreyDescriber:
    """`ids` holds each style's whole prompt, with its placeholders."""

    model: Osprey
    ids: dict[Style, list[int]]
    decode: Callable[[list[int]], str]
    recipe: Recipe
    hardware: Hardware

    def __post_init__(self) -> None:
        self.prefix = list(longest_common_prefix(self.ids.values()))
        llama, head = self.model.language.model, self.model.language.lm_head
        self.engine = make_engine(llama, head, [EOS], self.recipe, self.hardware, self.prefix.index(IMAGE))

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, hardware: Hardware) -> "OspreyDescriber":
        tokenizer = load_tokenizer(folder)
        ids = {style: prompt_ids(recipe.prompt(style).question, tokenizer.encode) for style in STYLES}
        return cls(checkpoint.load(folder, hardware), ids, tokenizer.decode, recipe, hardware)

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        batches = chunked(mapped_ahead(view, targets, self.hardware.ahead), self.hardware.vision_batch)
        requests = (each for batch in batches for each in halving(self._requests, batch))
        for target, answers in self.engine.run(requests):
            said = [Caption(self.decode(list(answer.tokens)), answer.cut_off) for answer in answers]
            yield replace(target, captions=dict(zip(STYLES, said, strict=True)))

    @torch.inference_mode()
    def _requests(self, views: list[View]) -> list[tuple[Target, Request]]:
        targets, pixels, regions = zip(*views, strict=True)
        tokens = self.model.vision(torch.stack(pixels).to(self.hardware.device, self.hardware.dtype), list(regions))
        return [(target, self._request(target, *own)) for target, *own in zip(targets, *tokens, strict=True)]

    def _request(self, target: Target, image_tokens: Tensor, region_tokens: Tensor) -> Request:
        """Splicing copies the tokens, so a request does not keep its whole batch in memory."""
        embed = partial(self.model.splice, image_tokens=image_tokens, region_tokens=region_tokens)
        questions = (ask(embed(ids[len(self.prefix) :]), self.recipe, target, style) for style, ids in self.ids.items())
        return Request(embed(self.prefix), tuple(questions))
