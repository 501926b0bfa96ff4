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

from builders.common.errors import Refusal
from builders.common.streams import mapped_ahead
from builders.store.recipe import Recipe
from generate.describe.chat.template import Template, load_processor
from generate.describe.decoding import make_engine, make_query, make_question, make_sampler
from generate.describe.engine import Answer, Engine, Request, is_looping
from generate.describe.views import pictures
from generate.models.hardware import Hardware, halving
from generate.models.loading import load_strictly
from generate.target import Caption, Describer, Item, Picture, Query, Reply, Target

BATCH = 8
ROWS_A_SLOT = 5  # more questions about each picture mean fewer pictures at once
# These put image vectors in place of tokens and change nothing else, so a Llama inside can use the engine.
_SPLICING = ("idefics3", "smolvlm", "llava")


def load_chat_describer(folder: Path, recipe: Recipe, hardware: Hardware) -> Describer:
    model = load_strictly(AutoModelForImageTextToText, folder, hardware.dtype).to(hardware.device).eval()
    template = Template(load_processor(folder), recipe)
    if model.config.model_type in _SPLICING and model.config.text_config.model_type == "llama" and template.has_chat:
        return SharedImageDescriber(model, template, hardware)
    if recipe.compose:
        raise Refusal(f"{folder} cannot compose text, which needs a SmolVLM, Idefics3 or LLaVA chat model.")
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
        def prepare(target: Target) -> tuple[Target, Any, list[Tensor], list[Query]]:
            queries = [make_query(self.recipe, target, style) for style in target.styles]
            return self._prepare((target, pictures(target, self.recipe), queries))

        for (target, queries), answers in self._run(self.engine, mapped_ahead(prepare, targets, self.hardware.ahead)):
            named = zip(target.styles, queries, answers, strict=True)
            captions = {s: self.template.caption(s, query.start, a.tokens, a.cut_off) for s, query, a in named}
            yield replace(target, captions=captions)

    def ask(
        self, asked: Iterable[tuple[Item, list[Picture], list[Query]]], most: int
    ) -> Iterator[tuple[Item, list[Reply]]]:
        """Each call has an engine of its own, so that one stream may feed another."""
        slots = min(self.engine.max_slots, max(1, ROWS_A_SLOT * self.engine.max_slots // most))
        engine = replace(self.engine, max_questions=most, max_slots=slots)
        for (item, _), answers in self._run(engine, mapped_ahead(self._prepare, asked, self.hardware.ahead)):
            yield item, [self.template.reply(each.tokens, each.probabilities, each.cut_off) for each in answers]

    def _prepare(self, asked: tuple[Item, list[Picture], list[Query]]) -> tuple[Item, Any, list[Tensor], list[Query]]:
        item, shown, queries = asked
        return item, *self.template.shared_inputs(shown, queries, self.model.config.image_token_id), queries

    def _run(
        self, engine: Engine, prepared: Iterable[tuple[Item, Any, list[Tensor], list[Query]]]
    ) -> Iterator[tuple[tuple[Item, list[Query]], list[Answer]]]:
        return engine.run(
            ((item, queries), self._request(inputs, ids, queries)) for item, inputs, ids, queries in prepared
        )

    def _request(self, inputs: Any, ids: list[Tensor], queries: list[Query]) -> Request:
        shared = ilen(longest_common_prefix([each[:-1].tolist() for each in ids]))  # a question needs a token
        ids, embed = [each.to(self.model.device) for each in ids], self.model.get_input_embeddings()
        prefix = embed(ids[0][:shared])
        prefix[ids[0][:shared] == self.model.config.image_token_id] = self._image_tokens(inputs)
        endings = zip(ids, queries, strict=True)
        return Request(prefix, tuple(make_question(embed(each[shared:]), query) for each, query in endings))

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
        inputs = _moved(self.template.inputs(shown, Query(style.prompt, style.start, style.max_new_tokens)), self.model)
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
            cut_off = len(kept) >= style.max_new_tokens or looping(kept)
            captions.append(self.template.caption(name, style.start, kept, cut_off))
        return captions


def _moved(inputs: Any, model: Any) -> Any:
    return inputs.to(model.device, dtype=model.dtype)  # only floats change type
