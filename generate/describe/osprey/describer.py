"""Osprey behind the `Describer` protocol: one vision pass and one prefill for all prompts."""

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
from generate.describe import views
from generate.describe.decoding import make_engine, make_query, make_question
from generate.describe.engine import Answer, Request
from generate.describe.osprey import checkpoint
from generate.describe.osprey.model import EOS, IMAGE, Osprey, prompt_ids
from generate.describe.osprey.vision import Region, to_pixels
from generate.models.hardware import Hardware, halving
from generate.target import Caption, Target

MAX_ASPECT = 64  # the first resize enlarges the short side to 512


class Input(NamedTuple):
    """What the model is shown of a target. `view` says how much of the frame that is."""

    target: Target
    view: str
    pixels: Tensor
    region: Region


def make_input(target: Target, recipe: Recipe) -> Input:
    """The recipe's view, or as much of it as leaves the mask visible."""
    size, mask = target.image.size, target.pixels
    window = views.window(recipe.views_of(target.styles[0])[0], target.rect, size, target.closer)
    region, seen = Region.of(mask[window.slices]), "frame" if window == (0, 0, *size) else "zoom"
    # At 128 pixels across, every pixel is read, so the loop ends if the window holds one of the mask's.
    while region.vanished or max(window.width, window.height) > MAX_ASPECT * min(window.width, window.height):
        y, x = (int(each[len(each) // 2]) for each in mask.nonzero())
        window = Rect(x, y, x + 1, y + 1).with_context(size, 0, max(window.width, window.height) / 2)
        region, seen = Region.of(mask[window.slices]), "rescue"
    return Input(target, seen, to_pixels(target.image.crop(window.pixels)), region)


def load_tokenizer(folder: Path) -> SentencePieceProcessor:
    try:
        return SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    except (OSError, RuntimeError):
        raise Refusal(f"{folder / 'tokenizer.model'} is missing or damaged. Download it again.") from None


@dataclass
class OspreyDescriber:
    """`ids` holds each style's whole prompt, with its placeholders."""

    model: Osprey
    ids: dict[str, list[int]]
    decode: Callable[[list[int]], str]
    recipe: Recipe
    hardware: Hardware

    def __post_init__(self) -> None:
        llama, head = self.model.language.model, self.model.language.lm_head
        system_tokens = next(iter(self.ids.values())).index(IMAGE)
        self.engine = make_engine(llama, head, [EOS], self.recipe, self.hardware, system_tokens)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, hardware: Hardware) -> "OspreyDescriber":
        tokenizer = load_tokenizer(folder)
        ids = {name: prompt_ids(style.prompt, tokenizer.encode, style.start) for name, style in recipe.styles.items()}
        return cls(checkpoint.load(folder, hardware), ids, tokenizer.decode, recipe, hardware)

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        inputs = mapped_ahead(partial(make_input, recipe=self.recipe), targets, self.hardware.ahead)
        batches = chunked(inputs, self.hardware.vision_batch)
        requests = (each for batch in batches for each in halving(self._requests, batch))
        for (target, view), answers in self.engine.run(requests):
            named = zip(target.styles, answers, strict=True)
            yield replace(target, captions={style: self._caption(style, answer, view) for style, answer in named})

    @torch.inference_mode()
    def _requests(self, batch: list[Input]) -> list[tuple[tuple[Target, str], Request]]:
        pixels = torch.stack([each.pixels for each in batch]).to(self.hardware.device, self.hardware.dtype)
        tokens = zip(*self.model.vision(pixels, [each.region for each in batch]), strict=True)
        return [
            ((each.target, each.view), self._request(each.target, *own))
            for each, own in zip(batch, tokens, strict=True)
        ]

    def _request(self, target: Target, image_tokens: Tensor, region_tokens: Tensor) -> Request:
        """Splicing copies the tokens, so a request does not keep its whole batch in memory."""
        embed = partial(self.model.splice, image_tokens=image_tokens, region_tokens=region_tokens)
        prefix = list(
            longest_common_prefix(self.ids[style][:-1] for style in target.styles)
        )  # a question needs a token
        endings = ((embed(self.ids[s][len(prefix) :]), make_query(self.recipe, target, s)) for s in target.styles)
        return Request(embed(prefix), tuple(make_question(*each) for each in endings))

    def _caption(self, style: str, answer: Answer, view: str) -> Caption:
        start = self.recipe.styles[style].start
        return Caption(f"{start} {self.decode(list(answer.tokens))}".strip(), answer.cut_off, view)
