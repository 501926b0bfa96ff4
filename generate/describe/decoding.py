"""The engine, its sampler and its questions, set up from a recipe."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from torch import Tensor, nn

from builders.store.recipe import Recipe
from generate.describe.engine import Engine, Question, sample
from generate.models.hardware import Hardware
from generate.target import Target


def make_sampler(recipe: Recipe) -> Callable[[Tensor, Tensor], Tensor]:
    return partial(sample, **recipe.sampling.model_dump())


def make_engine(
    llama: Any, head: nn.Module, stop_tokens: Iterable[int], recipe: Recipe, hardware: Hardware, system_tokens: int = 0
) -> Engine:
    return Engine(
        llama,
        head,
        make_sampler(recipe),
        frozenset(stop_tokens),
        hardware.free_bytes,
        hardware.max_slots,
        system_tokens,
        batch_invariant=hardware.device.type == "cpu",
        max_questions=len(recipe.styles),
        compiled=hardware.compiled,
    )


def make_question(embeds: Tensor, recipe: Recipe, target: Target, name: str) -> Question:
    style, seed = recipe.styles[name], target.seed(recipe.seed, name)
    return Question(embeds, style.max_new_tokens, style.min_new_tokens, seed, stop_loops=True)
