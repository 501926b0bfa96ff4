"""Osprey-7b (Yuan et al., CVPR 2024), for inference only: a Llama that describes a masked region."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from builders.common.errors import Refusal
from builders.store.recipe import Recipe
from generate.describe.entry import Entry, refuse_keys
from generate.describe.osprey import config
from generate.models.memory import MemoryNeed
from generate.models.sources import Source, read_config
from generate.presets import Tables, preset
from generate.target import Describer

if TYPE_CHECKING:
    from generate.models.hardware import Hardware

MAX_NEW_TOKENS = 2048  # with the image and the prompt, within Llama 2's context


def _is_published(source: Source) -> bool:
    """What the published checkpoint is and needs is known without a download."""
    return source.model.kind == "hub" and source.model.id == config.HUB_ID


def _defaults(source: Source, _named: str | None) -> Tables:
    tables = preset("paper")
    return tables | {"sampling": config.inherited_sampling(source.folder(weights=False)) | tables["sampling"]}


def _memory_need(source: Source) -> MemoryNeed:
    return config.memory_need(config.CONFIG_7B if _is_published(source) else read_config(source.folder(weights=False)))


def _check(recipe: Recipe) -> None:
    refuse_keys(recipe, "Osprey, which sees one frame,", "frames")
    for name, style in recipe.styles.items():
        first, *others = recipe.views_of(name)
        if others or first.outline or first.label or first.side != 512:
            raise Refusal(f"styles.{name}: Osprey takes one view and its mask, with no outline, label or other side.")
        if "<image>" in style.prompt + style.start:
            raise Refusal(f"styles.{name} has <image>. Leave it out: Osprey is given its picture for you.")
        if style.max_new_tokens > MAX_NEW_TOKENS:
            raise Refusal(f"styles.{name}.max_new_tokens is over Osprey's limit of {MAX_NEW_TOKENS:,}.")


def _load(source: Source, recipe: Recipe, hardware: Callable[[], "Hardware"]) -> Describer:
    from generate.describe.osprey.describer import OspreyDescriber

    return OspreyDescriber.load(source.folder(), recipe, hardware())


ENTRY = Entry(
    detect=lambda source: _is_published(source) or config.is_osprey(source.folder(weights=False)),
    defaults=_defaults,
    load=_load,
    check=_check,
    memory_need=_memory_need,
    reads_mask=True,
)
