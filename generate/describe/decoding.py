"""The engine and its questions, set up from a recipe."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from torch import Tensor, nn

from builders.store.recipe import Recipe
from builders.store.record import Style
from generate.describe.engine import Engine, Question, sample
from generate.models.hardware import Hardware
from generate.target import Target


def make_engine(
    llama: Any, head: nn.Module, stop_tokens: Iterable[int], recipe: Recipe, hardware: Hardware, system_tokens: int = 0
) -> Engine:
    return Engine(
        llama,
        head,
        partial(sample, **recipe.sampling.model_dump()),
        frozenset(stop_tokens),
        hardware.free_bytes,
        hardware.max_slots,
        system_tokens,
        batch_invariant=hardware.device.type == "cpu",
        compiled=hardware.compiled,
    )


def ask(embeds: Tensor, recipe: Recipe, target: Target, style: Style) -> Question:
    prompt, seed = recipe.prompt(style), target.seed(recipe.seed, style)
    return Question(embeds, prompt.max_new_tokens, prompt.min_new_tokens, seed, stop_loops=True)
