"""Format 1's recipes, which had two fixed styles and left their views to the code."""

import hashlib
import json
from typing import Any

from builders.store.recipe import ModelId, Recipe

_OSPREY_VIEW = {"frame": {"window": "frame", "retry_margin": 1.0}}
_CHAT_VIEW = {"crop": {"margin": 0.5, "min_share": 0.3, "retry_margin": 0.15, "retry_min_share": 0.15}}
_STYLES = ("concise", "detailed")


def upgrade(stored: dict[str, Any]) -> Recipe:
    views = _OSPREY_VIEW if "<mask>" in stored["concise"]["question"] else _CHAT_VIEW
    styles = {}
    for name in _STYLES:
        rest = dict(stored[name])
        styles[name] = {"prompt": rest.pop("question"), "views": list(views), **rest}
    models = {
        role: {"id": model["id"], "revision": model["revision"], "kind": "local" if model["local"] else "hub"}
        for role in ("segmenter", "describer")
        for model in [stored[role]]
    }
    same = {name: stored[name] for name in ("sampling", "every", "seed", "precision")}
    return Recipe.model_validate(models | same | {"styles": styles, "views": views, "compile": None})


def digest(recipe: Recipe) -> str | None:
    """What format 1's sequence files call this recipe, or None if it could not have made them."""
    if recipe.segmenter is None or not recipe.styles.keys() >= set(_STYLES):
        return None
    stored: dict[str, Any] = {"segmenter": _model(recipe.segmenter), "describer": _model(recipe.describer)}
    for name in _STYLES:
        style = recipe.styles[name]
        lengths = {"max_new_tokens": style.max_new_tokens, "min_new_tokens": style.min_new_tokens}
        stored[name] = {"question": style.prompt, **lengths, "start": style.start}
    stored |= {"sampling": recipe.sampling.model_dump(), "every": recipe.every, "seed": recipe.seed}
    content = json.dumps(stored | {"precision": recipe.precision}, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _model(model: ModelId) -> dict[str, Any]:
    return {"id": model.id, "revision": model.revision, "local": model.kind == "local"}
