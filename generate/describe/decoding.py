"""The engine, its sampler and its questions, set up from a recipe."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from torch import Tensor, nn

from builders.store.recipe import Recipe
from generate.describe.engine import Engine, Question, sample
from generate.models.hardware import Hardware
from generate.target import Query, Target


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


def make_query(recipe: Recipe, target: Target, name: str) -> Query:
    style = recipe.styles[name]
    prompt, start = style.prompt, style.start
    if target.name and recipe.uses_name(name):
        prompt, start = (each.replace("{name}", str(target.name)) for each in (prompt, start))
    return Query(prompt, start, style.max_new_tokens, style.min_new_tokens, target.seed(recipe.seed, name))


def make_question(embeds: Tensor, query: Query) -> Question:
    return Question(embeds, query.max_new_tokens, query.min_new_tokens, query.seed, stop_loops=True, rank=query.rank)
