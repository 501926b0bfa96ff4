"""What the rest of generation needs to know of a kind of describer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from builders.common.errors import Refusal
from builders.store.recipe import Recipe
from generate.models.memory import MemoryNeed
from generate.models.sources import Source
from generate.presets import Tables, preset
from generate.target import Describer

if TYPE_CHECKING:
    from generate.models.hardware import Hardware


@dataclass(frozen=True)
class Entry:
    """A row of the table of describers.

    Attributes:
        defaults: Its styles, views and sampling, as in a recipe file, given the preset that the user named.
        load: Gets a function for the hardware, because only a model that runs here should call it and import torch.
        check: Refuses a recipe that asks for what it cannot do.
        memory_need: If it is so large that free memory is worth checking before a download.
        reads_mask: It is given the mask itself. The others see it only in a view with an outline.
        composes: What it loads may be a `Questioner`, which a recipe's [compose] table needs.
    """

    detect: Callable[[Source], bool]
    defaults: Callable[[Source, str | None], Tables]
    load: Callable[[Source, Recipe, Callable[[], "Hardware"]], Describer]
    check: Callable[[Recipe], None] = lambda _: None
    memory_need: Callable[[Source], MemoryNeed | None] = lambda _: None
    reads_mask: bool = False
    composes: bool = False

    def uses_mask(self, recipe: Recipe) -> bool:
        return self.reads_mask or bool(recipe.compose) or recipe.draws_outline


def prompt_only_defaults(_: Source, named: str | None) -> Tables:
    """For a describer whose answer cannot be begun or drawn out for it."""
    tables = preset("plain" if named in ("small", "plain") else "server")
    styles = {name: style | {"start": "", "min_new_tokens": 0} for name, style in tables["styles"].items()}
    return tables | {"styles": styles}


def refuse_keys(recipe: Recipe, describer: str, *keys: str) -> None:
    """For keys of a style that `describer` would ignore."""
    for name, style in recipe.styles.items():
        for key in set(keys) & style.model_dump(exclude_defaults=True).keys():
            raise Refusal(f"{describer} cannot follow styles.{name}.{key}. Take it out of the recipe.")
