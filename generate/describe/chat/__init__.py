"""Any transformers image-text-to-text model. It takes whatever no other describer recognises."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from builders.common.errors import Refusal
from builders.store.recipe import Recipe
from generate.describe.entry import Entry
from generate.models.sources import Source, read_config
from generate.presets import Tables, preset
from generate.target import Describer

if TYPE_CHECKING:
    from generate.models.hardware import Hardware

# Model types that were trained on several pictures at once and follow long instructions.
_CAPABLE = ("qwen", "gemma3", "internvl", "llava_onevision", "mistral3", "llama4", "glm4v")
_COMPOSING = ("smolvlm",)  # the questions and thresholds of the small preset were chosen on it


def _defaults(source: Source, named: str | None) -> Tables:
    kind = str(read_config(source.folder(weights=False)).get("model_type"))
    if named == "server" or (kind.startswith(_CAPABLE) and named not in ("small", "plain")):
        return preset("server")
    return preset("small" if kind in _COMPOSING and named != "plain" else "plain")


def _check(recipe: Recipe) -> None:
    for name, style in recipe.styles.items():
        words = " ".join([style.prompt, style.start, *(view.label for view in recipe.views_of(name))])
        if token := re.search(r"<\|?(image|video|mask|pos)\w*\|?>", words):
            raise Refusal(f"styles.{name} has {token[0]}. Leave it out: this describer is given its pictures for you.")


def _load(source: Source, recipe: Recipe, hardware: Callable[[], "Hardware"]) -> Describer:
    from generate.describe.chat.describer import load_chat_describer

    return load_chat_describer(source.folder(), recipe, hardware())


ENTRY = Entry(detect=lambda _: True, defaults=_defaults, load=_load, check=_check, composes=True)
