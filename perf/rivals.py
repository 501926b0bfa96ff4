"""What a competent user would write with the stock libraries, as segmenters and describers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from more_itertools import chunked
from segment_anything import SamPredictor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import CompileConfig, DynamicCache, StaticCache

from builders.benchmarks.granularities import STYLES
from builders.common.streams import mapped_ahead
from generate.describe.osprey.describer import Input, make_input
from generate.describe.osprey.model import Osprey
from generate.models.hardware import Hardware
from generate.segment.segmenter import choose_mask
from generate.target import Caption, Pixels, Target
from perf.synthetic import IDS, PREFIX, PROMPT_TOKENS, recipe
from perf.workload import Workload

Tokens = list[tuple[torch.Tensor, torch.Tensor]]  # each frame's image tokens and region tokens


def _masked(target: Target, single: Pixels) -> Target:
    """Rivals are spared the second decoding for alternatives."""
    return replace(target, mask=choose_mask(target.rect, single, lambda: [single]))


@dataclass
class Predictor:
    """`segment-anything`, an image at a time. Like ours, only its encoder may run in reduced precision."""

    model: Any
    dtype: torch.dtype = torch.float32

    def masks(self, target: Target) -> tuple[Pixels, Callable[[], Pixels]]:
        predictor, box = SamPredictor(self.model), np.array(target.rect)
        with torch.autocast(self.model.device.type, self.dtype, enabled=self.dtype != torch.float32):
            predictor.set_image(np.array(target.image))
        predictor.features = predictor.features.float()
        return predictor.predict(box=box, multimask_output=False)[0][0], lambda: predictor.predict(box=box)[0]

    def segment(self, targets: Iterable[Target]) -> Iterator[Target]:
        return (_masked(target, self.masks(target)[0]) for target in targets)


@dataclass
class StockSam:
    """A transformers SAM or SAM 2 with its own processor."""

    model: Any
    processor: Any
    batch: int = 1

    def segment(self, targets: Iterable[Target]) -> Iterator[Target]:
        def prepare(target: Target) -> tuple[Target, Any]:
            return target, self.processor(images=target.image, input_boxes=[[list(target.rect)]], return_tensors="pt")

        for batch in chunked(mapped_ahead(prepare, targets), self.batch):
            inputs = {
                name: torch.cat([each[name] for _, each in batch]).to(self.model.device, self.model.dtype)
                for name in ("pixel_values", "input_boxes")
            }
            with torch.inference_mode():
                logits = self.model(**inputs, multimask_output=False).pred_masks.float()
            for (target, each), low in zip(batch, logits, strict=True):
                sizes = [each[name] for name in ("original_sizes", "reshaped_input_sizes") if name in each]
                yield _masked(target, self.processor.post_process_masks([low], *sizes)[0][0, 0].cpu().numpy())


class Setting(NamedTuple):
    """How `generate` is run. A `backend` of None leaves the choice of attention kernel to torch."""

    batch: int
    backend: SDPBackend | None = None
    cache: Literal["dynamic", "static", "compiled"] = "dynamic"

    def __str__(self) -> str:
        attention = self.backend.name.lower() if self.backend else "default attention"
        return f"batches of {self.batch}, {attention}, {self.cache} cache"


@dataclass
class UpstreamOsprey:
    """Upstream's procedure: one text at a time, each with its own pass of the vision tower and the prompt."""

    model: Osprey
    workload: Workload
    hardware: Hardware

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        for each in mapped_ahead(partial(make_input, recipe=recipe()), targets):
            captions = {style: self.answer([each], self.encode([each]), style)[0] for style in STYLES}
            yield replace(each.target, captions=captions)

    @torch.inference_mode()
    def encode(self, inputs: list[Input]) -> Tokens:
        tokens: Tokens = []
        for part in chunked(inputs, self.hardware.vision_batch):
            pixels = torch.stack([each.pixels for each in part]).to(self.hardware.device, self.hardware.dtype)
            tokens += zip(*self.model.vision(pixels, [each.region for each in part]), strict=True)
        return tokens

    def embed(self, ids: list[int], tokens: Tokens) -> torch.Tensor:
        return torch.stack([self.model.splice(ids, *each) for each in tokens])

    @torch.inference_mode()
    def answer(self, inputs: list[Input], tokens: Tokens, style: str, **options: Any) -> list[Caption]:
        """A batch goes on until its longest answer ends."""
        lengths = [self.workload.length(each.target, style) for each in inputs]
        embeds = self.embed(IDS[style], tokens)
        settings = {"do_sample": True, "temperature": 0.2, "top_p": 0.6, "disable_compile": True} | options
        output = self.model.language.generate(
            inputs_embeds=embeds,
            attention_mask=torch.ones(embeds.shape[:2], dtype=torch.long, device=embeds.device),
            min_new_tokens=max(lengths),
            max_new_tokens=max(lengths),
            pad_token_id=0,
            **settings,
        )
        return [Caption(str(row[:length]), False) for row, length in zip(output.tolist(), lengths, strict=True)]


@dataclass
class BatchedOsprey(UpstreamOsprey):
    """Batched `generate`. The image is prefilled once, and the cache is wound back to it for the second question."""

    setting: Setting

    def __post_init__(self) -> None:
        longest = PROMPT_TOKENS + self.workload.longest
        self.static = None if self.setting.cache == "dynamic" else StaticCache(self.model.language.config, longest)
        self.options: dict[str, Any] = {}
        if self.setting.cache == "compiled":
            self.options = {"disable_compile": False, "compile_config": CompileConfig()}
            self.options["compile_config"]._compile_all_devices = True

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        backend = self.setting.backend
        for inputs in chunked(mapped_ahead(partial(make_input, recipe=recipe()), targets), self.setting.batch):
            with sdpa_kernel([backend, SDPBackend.MATH], set_priority=True) if backend else nullcontext():
                answers = self._answer_both(inputs)
            for each, *captions in zip(inputs, *answers, strict=True):
                yield replace(each.target, captions=dict(zip(STYLES, captions, strict=True)))

    @torch.inference_mode()
    def _answer_both(self, inputs: list[Input]) -> list[list[Caption]]:
        tokens, answers = self.encode(inputs), []
        cache = DynamicCache() if self.static is None else self.static
        prefix = self.embed(PREFIX, tokens)
        self._rewind(cache, 0)
        self.model.language.model(inputs_embeds=prefix, past_key_values=cache, use_cache=True)
        for style in STYLES:
            self._rewind(cache, prefix.shape[1])
            answers.append(self.answer(inputs, tokens, style, past_key_values=cache, **self.options))
        return answers

    def _rewind(self, cache: Any, length: int) -> None:
        if self.static is not None:
            for layer in cache.layers:
                layer.cumulative_length.fill_(length)
        elif cache.get_seq_length() > length:
            cache.crop(length - cache.get_seq_length())
