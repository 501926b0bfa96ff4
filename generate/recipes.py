"""From options to the recipe of a run."""

from collections.abc import Callable
from typing import Any

from builders.common.errors import Refusal
from builders.release.flags import CHECKER
from builders.store.recipe import Precision, Recipe
from generate.describe import entry_for
from generate.executor.jobs import ModelSet
from generate.models.memory import MemoryNeed
from generate.models.sources import identify, resolve
from generate.options import Options, RecipeFile, naming_mistakes
from generate.presets import Tables, preset

ChoosePrecision = Callable[[Callable[[], MemoryNeed | None], Precision | None], Precision]


def prepare(options: Options, stored: Recipe | None, choose_precision: ChoosePrecision) -> ModelSet:
    """What the user leaves open is taken from the `stored` recipe, so that resuming needs no network or torch.

    For a new recipe, `choose_precision` may refuse the hardware. It is called before anything is downloaded.
    """
    changes = options.changes
    segmenter = identify(options.segmenter, stored.segmenter if stored else None) if options.segmenter else None
    describer = identify(options.describer, stored.describer if stored else None, options.server)
    precision = None
    if segmenter or describer.has_weights:
        precision = stored and (changes.precision or stored.precision)
        precision = precision or choose_precision(
            lambda: entry_for(describer).memory_need(describer), changes.precision
        )
    segmenter, describer = segmenter and segmenter.pinned(), describer.pinned()

    kept = stored.model_dump() if stored and stored.describer == describer.model else None
    has_tables = changes.sampling or changes.styles or changes.views or changes.compose
    defaults = entry_for(describer).defaults(describer, options.preset) if has_tables or not kept else {}
    if kept and not kept["compose"] and "compose" in defaults:  # a run keeps the method that it began with
        defaults = preset("plain")
    fields: dict[str, Any] = (
        stored.model_dump(include={"checker", "every", "seed", "compile", "follow"}) if stored else {}
    )
    fields |= changes.model_dump(include={"every", "seed", "compile"}, exclude_none=True)
    if changes.follow is not None and changes.follow is not bool(fields.get("follow")):
        follower = preset("small")["segmenter"] if changes.follow is True else changes.follow
        fields["follow"] = (
            {"model": resolve(follower, stored.follow.model if stored and stored.follow else None).model}
            if follower
            else None
        )
        if follower and fields["follow"]["model"].kind != "hub":
            raise Refusal(f"{options.origin}: follow is true, or the Hub id of a SAM 2 model.")
    if stored and stored.compile is None:
        fields["compile"] = None
    elif not describer.has_weights:
        fields["compile"] = False
    fields |= {"segmenter": segmenter and segmenter.model, "describer": describer.model, "precision": precision}
    if changes.compose and "compose" not in defaults and "questions" not in changes.compose:
        raise Refusal(
            f"{options.origin} has a [compose] table, which is for a new run of the small preset's own model."
        )
    with naming_mistakes(options.origin):
        recipe = Recipe.model_validate(fields | _tables(kept or defaults, defaults, changes))
    in_use = {name: recipe.views[name] for style in recipe.styles.values() for name in style.views}
    recipe, checker = recipe.changed(views=in_use), None
    if not any(map(recipe.uses_name, recipe.styles)):
        recipe = recipe.changed(compose=None)
    if (changes.compose or changes.checker) and not recipe.compose:
        raise Refusal(
            f"{options.origin} has a [compose] table or a checker, but no style here has a form or uses {{name}}."
        )
    if recipe.compose:
        if defaults and not entry_for(describer).composes:
            raise Refusal(f"{describer.model.id} cannot follow a [compose] table, which needs a local chat model.")
        checker = resolve(changes.checker or CHECKER, recipe.checker)
        recipe = recipe.changed(checker=checker.model)
    if defaults:
        entry_for(describer).check(recipe)
    return ModelSet(recipe, segmenter, describer, checker, compiled=bool(recipe.compile or changes.compile))


def _tables(base: Tables, defaults: Tables, changes: RecipeFile) -> Tables:
    """A table that the user names starts from its defaults, so that deleting a line from it counts as a change."""
    styles, views = dict(base["styles"]), defaults.get("views", {}) | base["views"]
    for name, keys in changes.views.items():
        views[name] = defaults["views"].get(name, {}) | keys
    for name, style in changes.styles.items():
        if style is False:
            styles.pop(name, None)
        else:
            styles[name] = _default_style(defaults, name, style) | style
    sampling = defaults.get("sampling", {}) | changes.sampling if changes.sampling else base.get("sampling", {})
    compose = defaults.get("compose", {}) | changes.compose if changes.compose else base.get("compose")
    return {"styles": styles, "views": views, "sampling": sampling, "compose": compose}


def _default_style(defaults: Tables, name: str, changed: Tables) -> Tables:
    """A composed style whose prompt or length the user sets becomes a prompted one."""
    views = {"views": defaults["styles"]["detailed"]["views"]}
    style = views if changed.get("form") else defaults["styles"].get(name, views)
    return preset("plain")["styles"][name] if "form" in style and changed.keys() - {"views"} else style
