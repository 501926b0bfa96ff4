"""Any transformers image-text-to-text model as a `Describer`.

Such models take no mask. They name the target best when shown an unblurred crop with some
context, and given the first word of their answer.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from more_itertools import always_iterable, chunked, ilen, longest_common_prefix
from PIL import Image, ImageOps
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

from builders.common.errors import Refusal
from builders.common.streams import mapped_ahead
from builders.store.recipe import Recipe
from builders.store.record import STYLES, Style
from generate.describe.decoding import ask, make_engine
from generate.describe.engine import Request, is_looping
from generate.models.hardware import Hardware, halving
from generate.models.loading import load_strictly, loading
from generate.target import Caption, Describer, Target

SIDE = 512
MARGIN, CLOSER_MARGIN = 0.5, 0.15
LEAST_SHARE, CLOSER_LEAST_SHARE = 0.3, 0.15  # of the frame's short side: a tiny target is known by its setting
BATCH = 8
# These put image vectors in place of tokens and change nothing else, so a Llama inside can use the engine.
_SPLICING = ("idefics3", "smolvlm", "llava")


def load_chat_describer(folder: Path, recipe: Recipe, hardware: Hardware) -> Describer:
    model = load_strictly(AutoModelForImageTextToText, folder, hardware.dtype).to(hardware.device).eval()
    chat = Chat(load_processor(folder), recipe)
    if model.config.model_type in _SPLICING and model.config.text_config.model_type == "llama" and chat.templated:
        return SharedImageDescriber(model, chat, hardware)
    return GenerateDescriber(model, chat)


def load_processor(folder: Path) -> Any:
    with loading(folder):
        processor = AutoProcessor.from_pretrained(folder)
    if not (hasattr(processor, "tokenizer") and hasattr(processor, "image_processor")):
        raise Refusal(f"{folder} has no processor for both images and text, which --describer needs.")
    processor.tokenizer.padding_side = "left"
    images = processor.image_processor
    if getattr(images, "do_image_splitting", False) and hasattr(images, "max_image_size"):
        # A crop is one tile. Enlarged and split, it would cost 17 times as much.
        images.do_image_splitting, images.size = False, type(images.size)(**dict(images.max_image_size))
    return processor


def crop(target: Target) -> Image.Image:
    margin, share = (CLOSER_MARGIN, CLOSER_LEAST_SHARE) if target.closer else (MARGIN, LEAST_SHARE)
    return ImageOps.contain(target.crop(margin, share), (SIDE, SIDE), Image.Resampling.LANCZOS)


@dataclass(frozen=True)
class Chat:
    """The recipe's prompts in one model's own format."""

    processor: Any
    recipe: Recipe

    @property
    def templated(self) -> bool:
        return bool(getattr(self.processor, "chat_template", None))

    def inputs(self, images: list[Image.Image], style: Style) -> Any:
        prompt = self.recipe.prompt(style)
        if self.templated:
            messages = [
                {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt.question}]},
                {"role": "assistant", "content": [{"type": "text", "text": prompt.start}]},
            ]
            text = self.processor.apply_chat_template(messages, continue_final_message=True)
        elif token := getattr(self.processor, "image_token", None):
            text = f"{token}{prompt.question}"
        else:  # a plain captioner takes no question
            return self.processor(images=images, return_tensors="pt")
        begun = text.startswith(self.processor.tokenizer.bos_token or "\0")
        return self.processor(
            text=[text] * len(images),
            images=[[image] for image in images],
            padding=len(images) > 1,  # switching it on is not safe beside other threads
            add_special_tokens=not begun,
            return_tensors="pt",
        )

    def caption(self, style: Style, tokens: Iterable[int], cut_off: bool) -> Caption:
        """The start is decoded with the answer, because a tokenizer may drop a space that leads."""
        tokenizer = self.processor.tokenizer
        start = tokenizer.encode(self.recipe.prompt(style).start if self.templated else "", add_special_tokens=False)
        return Caption(tokenizer.decode([*start, *tokens], skip_special_tokens=True), cut_off)

    def stop_tokens(self, model: Any) -> set[int]:
        return {
            *always_iterable(model.generation_config.eos_token_id),
            *always_iterable(self.processor.tokenizer.eos_token_id),
        }


@dataclass
class SharedImageDescriber:
    """The image is encoded and prefilled once for both questions, and answers are batched continuously."""

    model: Any
    chat: Chat
    hardware: Hardware

    def __post_init__(self) -> None:
        llama, head = self.model.get_decoder(), self.model.get_output_embeddings()
        self.engine = make_engine(llama, head, self.chat.stop_tokens(self.model), self.chat.recipe, self.hardware)

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        prepared = mapped_ahead(self._prepare, targets, self.hardware.ahead)
        for target, answers in self.engine.run((target, self._request(target, inputs)) for target, inputs in prepared):
            said = {s: self.chat.caption(s, a.tokens, a.cut_off) for s, a in zip(STYLES, answers, strict=True)}
            yield replace(target, captions=said, view="crop")

    def _prepare(self, target: Target) -> tuple[Target, list[Any]]:
        image = crop(target)
        return target, [self.chat.inputs([image], style) for style in STYLES]

    def _request(self, target: Target, inputs: list[Any]) -> Request:
        ids = [each["input_ids"][0].to(self.model.device) for each in inputs]
        shared = ilen(longest_common_prefix([each[:-1].tolist() for each in ids]))  # a question needs a token
        embed = self.model.get_input_embeddings()
        prefix = embed(ids[0][:shared])
        prefix[ids[0][:shared] == self.model.config.image_token_id] = self._image_tokens(inputs[0])
        questions = (
            ask(embed(each[shared:]), self.chat.recipe, target, style) for style, each in zip(STYLES, ids, strict=True)
        )
        return Request(prefix, tuple(questions))

    def _image_tokens(self, inputs: Any) -> Tensor:
        pixels = {name: value for name, value in _moved(inputs, self.model).items() if name.startswith("pixel_")}
        features = self.model.get_image_features(**pixels, return_dict=True).pooler_output
        return torch.cat([each.flatten(0, -2) for each in features])


@dataclass(frozen=True)
class GenerateDescriber:
    """The model's own `generate`. A batch stays within a sequence, so that sharding cannot change the text."""

    model: Any
    chat: Chat

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        for _, sequence in groupby(targets, key=lambda target: target.key):
            for batch in chunked(sequence, BATCH):
                yield from halving(self._describe, batch)

    def _describe(self, targets: list[Target]) -> list[Target]:
        images = list(map(crop, targets))
        answers = zip(*(self._answers(images, style) for style in STYLES), strict=True)
        return [
            replace(target, captions=dict(zip(STYLES, said, strict=True)), view="crop")
            for target, said in zip(targets, answers, strict=True)
        ]

    @torch.inference_mode()
    def _answers(self, images: list[Image.Image], style: Style) -> list[Caption]:
        prompt, stops = self.chat.recipe.prompt(style), self.chat.stop_tokens(self.model)
        inputs = _moved(self.chat.inputs(images, style), self.model)
        echoed = (
            inputs["input_ids"].shape[1] if "input_ids" in inputs and not self.model.config.is_encoder_decoder else 1
        )

        def looping(tokens: list[int]) -> bool:
            return len(tokens) >= prompt.min_new_tokens and is_looping(tokens)

        def stop_loops(ids: Tensor, *_: Any, **__: Any) -> Tensor:
            return torch.tensor(list(map(looping, ids[:, echoed:].tolist())), device=ids.device)

        output = self.model.generate(
            **inputs,
            max_new_tokens=prompt.max_new_tokens,
            min_new_tokens=prompt.min_new_tokens,
            do_sample=False,
            stopping_criteria=[stop_loops],
        )
        answers = []
        for tokens in output[:, echoed:].tolist():  # each is padded to the longest
            ends = (at for at, token in enumerate(tokens) if token in stops or looping(tokens[:at]))
            kept = tokens[: next(ends, len(tokens))]
            answers.append(self.chat.caption(style, kept, cut_off=len(kept) >= prompt.max_new_tokens or looping(kept)))
        return answers


def _moved(inputs: Any, model: Any) -> Any:
    return inputs.to(model.device, dtype=model.dtype)  # only floats change type
