"""Two ways to run an image-text-to-text model: through our engine if it fits that, or else its own `generate`."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from more_itertools import chunked, ilen, longest_common_prefix, map_reduce
from torch import Tensor
from transformers import AutoModelForImageTextToText

from builders.common.streams import mapped_ahead
from builders.store.recipe import Recipe
from generate.describe.chat.template import Template, load_processor
from generate.describe.decoding import make_engine, make_question, make_sampler
from generate.describe.engine import Request, is_looping
from generate.describe.views import Picture, pictures
from generate.models.hardware import Hardware, halving
from generate.models.loading import load_strictly
from generate.target import Caption, Describer, Target

BATCH = 8
# These put image vectors in place of tokens and change nothing else, so a Llama inside can use the engine.
_SPLICING = ("idefics3", "smolvlm", "llava")


def load_chat_describer(folder: Path, recipe: Recipe, hardware: Hardware) -> Describer:
    model = load_strictly(AutoModelForImageTextToText, folder, hardware.dtype).to(hardware.device).eval()
    template = Template(load_processor(folder), recipe)
    if model.config.model_type in _SPLICING and model.config.text_config.model_type == "llama" and template.has_chat:
        return SharedImageDescriber(model, template, hardware)
    return GenerateDescriber(model, template)


@dataclass
class SharedImageDescriber:
    """The pictures are encoded and prefilled once for all prompts, and answers are batched continuously."""

    model: Any
    template: Template
    hardware: Hardware

    def __post_init__(self) -> None:
        llama, head, self.recipe = self.model.get_decoder(), self.model.get_output_embeddings(), self.template.recipe
        self.engine = make_engine(llama, head, self.template.stop_tokens(self.model), self.recipe, self.hardware)

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        prepared = mapped_ahead(self._prepare, targets, self.hardware.ahead)
        for target, answers in self.engine.run((target, self._request(target, inputs)) for target, inputs in prepared):
            named = zip(target.styles, answers, strict=True)
            yield replace(target, captions={s: self.template.caption(s, a.tokens, a.cut_off) for s, a in named})

    def _prepare(self, target: Target) -> tuple[Target, list[Any]]:
        shown = pictures(target, self.recipe)
        return target, [self.template.inputs([shown], style) for style in target.styles]

    def _request(self, target: Target, inputs: list[Any]) -> Request:
        ids = [each["input_ids"][0].to(self.model.device) for each in inputs]
        shared = ilen(longest_common_prefix([each[:-1].tolist() for each in ids]))  # a question needs a token
        embed = self.model.get_input_embeddings()
        prefix = embed(ids[0][:shared])
        prefix[ids[0][:shared] == self.model.config.image_token_id] = self._image_tokens(inputs[0])
        named = zip(target.styles, ids, strict=True)
        return Request(prefix, tuple(make_question(embed(each[shared:]), self.recipe, target, s) for s, each in named))

    def _image_tokens(self, inputs: Any) -> Tensor:
        pixels = {name: value for name, value in _moved(inputs, self.model).items() if name.startswith("pixel_")}
        features = self.model.get_image_features(**pixels, return_dict=True).pooler_output
        return torch.cat([each.flatten(0, -2) for each in features])


@dataclass(frozen=True)
class GenerateDescriber:
    """The model's own `generate`. Padding a batch can change its rounding."""

    model: Any
    template: Template

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        for part in chunked(targets, BATCH):
            for batch in map_reduce(part, lambda target: target.styles).values():
                yield from halving(self._describe, batch)

    def _describe(self, targets: list[Target]) -> list[Target]:
        shown, styles = [pictures(target, self.template.recipe) for target in targets], targets[0].styles
        answers = zip(*(self._answers(targets, shown, style) for style in styles), strict=True)
        return [
            replace(target, captions=dict(zip(styles, captions, strict=True)))
            for target, captions in zip(targets, answers, strict=True)
        ]

    @torch.inference_mode()
    def _answers(self, targets: list[Target], shown: list[list[Picture]], name: str) -> list[Caption]:
        recipe, stops = self.template.recipe, self.template.stop_tokens(self.model)
        style, sample = recipe.styles[name], make_sampler(recipe)
        inputs = _moved(self.template.inputs(shown, name), self.model)
        has_prompt = "input_ids" in inputs and not self.model.config.is_encoder_decoder
        echoed = inputs["input_ids"].shape[1] if has_prompt else 1
        generators = [random.Random(target.seed(recipe.seed, name)) for target in targets]

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            """Leave only the token that each target's own draw picks, as in the engine."""
            tokens = sample(logits, torch.tensor([each.random() for each in generators], device=logits.device))
            return torch.full_like(logits, -torch.inf).scatter_(1, tokens[:, None], 0)

        def looping(tokens: list[int]) -> bool:
            return len(tokens) >= style.min_new_tokens and is_looping(tokens)

        def stop_loops(ids: Tensor, *_: Any, **__: Any) -> Tensor:
            return torch.tensor(list(map(looping, ids[:, echoed:].tolist())), device=ids.device)

        output = self.model.generate(
            **inputs,
            max_new_tokens=style.max_new_tokens,
            min_new_tokens=style.min_new_tokens,
            do_sample=False,
            num_beams=1,
            logits_processor=[choose],
            stopping_criteria=[stop_loops],
        )
        captions = []
        for tokens in output[:, echoed:].tolist():  # each is padded to the longest
            ends = (at for at, token in enumerate(tokens) if token in stops or looping(tokens[:at]))
            kept = tokens[: next(ends, len(tokens))]
            captions.append(self.template.caption(name, kept, len(kept) >= style.max_new_tokens or looping(kept)))
        return captions


def _moved(inputs: Any, model: Any) -> Any:
    return inputs.to(model.device, dtype=model.dtype)  # only floats change type
