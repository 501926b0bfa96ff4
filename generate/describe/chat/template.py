"""A recipe's prompts and pictures in one model's own format."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from more_itertools import always_iterable
from torch import Tensor
from transformers import AutoProcessor

from builders.common.errors import Refusal
from builders.store.recipe import Recipe
from generate.describe import views
from generate.models.loading import loading
from generate.target import Caption, Picture, Query, Reply


def load_processor(folder: Path) -> Any:
    with loading(folder):
        processor = AutoProcessor.from_pretrained(folder)
    if not (hasattr(processor, "tokenizer") and hasattr(processor, "image_processor")):
        raise Refusal(f"{folder} has no processor for both images and text, which --describer needs.")
    processor.tokenizer.padding_side = "left"
    images = processor.image_processor
    if getattr(images, "do_image_splitting", False) and hasattr(images, "max_image_size"):
        # A picture is one tile. Enlarged and split, it would cost 17 times as much.
        images.do_image_splitting, images.size = False, type(images.size)(**dict(images.max_image_size))
    return processor


@dataclass(frozen=True)
class Template:
    processor: Any
    recipe: Recipe

    def __post_init__(self) -> None:
        several = any(len(style.views) * len(style.frames) > 1 for style in self.recipe.styles.values())
        if several and not self.has_chat:
            raise Refusal("This describer has no chat template, so each style can show it only one view of one frame.")

    @property
    def has_chat(self) -> bool:
        return bool(getattr(self.processor, "chat_template", None))

    def inputs(self, batch: list[list[Picture]], query: Query) -> Any:
        """The model's inputs for one query, from the pictures of each target."""
        images = [[picture.image for picture in pictures] for pictures in batch]
        if self.has_chat:
            texts = [self._chat(pictures, query) for pictures in batch]
        elif token := getattr(self.processor, "image_token", None):
            texts = [f"{token}{query.prompt}"] * len(batch)
        else:  # a plain captioner takes no question
            return self.processor(images=[first for first, *_ in images], return_tensors="pt")
        return self.processor(
            text=texts,
            images=images,
            padding=len(batch) > 1,  # switching it on is not safe beside other threads
            add_special_tokens=not texts[0].startswith(self.processor.tokenizer.bos_token or "\0"),
            return_tensors="pt",
        )

    def shared_inputs(
        self, pictures: list[Picture], queries: list[Query], image_token: int
    ) -> tuple[Any, list[Tensor]]:
        """The first query's inputs, and each query's token ids. The pictures are processed only once."""
        inputs, endings = self.inputs([pictures], queries[0]), {}
        for query in dict.fromkeys(each._replace(rank=None) for each in queries):
            ids = self.processor.tokenizer.encode(self._chat(pictures, query), add_special_tokens=False)
            endings[query] = torch.tensor(ids[len(ids) - ids[::-1].index(image_token) :])
        own = [endings[each._replace(rank=None)] for each in queries]
        return inputs, [torch.cat([inputs["input_ids"][0, : -len(own[0])], ending]) for ending in own]

    def reply(self, tokens: tuple[int, ...], probabilities: tuple[float, ...], cut_off: bool) -> Reply:
        growing = [
            self.processor.tokenizer.decode(tokens[: at + 1], skip_special_tokens=True) for at in range(len(tokens))
        ]
        text = growing[-1] if growing else ""
        return Reply(
            text if cut_off else f"{text}.", cut_off, tuple(zip(map(len, growing), probabilities, strict=True))
        )

    def caption(self, name: str, begun: str, tokens: Iterable[int], cut_off: bool) -> Caption:
        """The start is decoded with the answer, because a tokenizer may drop a space that leads."""
        tokenizer = self.processor.tokenizer
        start = tokenizer.encode(begun if self.has_chat else "", add_special_tokens=False)
        raw = tokenizer.decode([*start, *tokens], skip_special_tokens=True)
        return Caption(raw, cut_off, views.summary(self.recipe, name))

    def stop_tokens(self, model: Any) -> set[int]:
        return {
            *always_iterable(model.generation_config.eos_token_id),
            *always_iterable(self.processor.tokenizer.eos_token_id),
        }

    def _chat(self, pictures: list[Picture], query: Query) -> str:
        content: list[dict[str, str]] = []
        for label, _ in pictures:
            content += [{"type": "text", "text": label}] * bool(label) + [{"type": "image"}]
        messages = [{"role": "user", "content": [*content, {"type": "text", "text": query.prompt}]}]
        if not query.start:
            return self.processor.apply_chat_template(messages, add_generation_prompt=True)
        messages.append({"role": "assistant", "content": [{"type": "text", "text": query.start}]})
        return self.processor.apply_chat_template(messages, continue_final_message=True)
