"""A recipe in a card's words, and as the file and the command that make its text again."""

import shlex

import tomli_w

from builders.benchmarks.discovery import READERS
from builders.benchmarks.granularities import STYLES
from builders.store.recipe import Composing, ModelId, Recipe, Style, View

_KINDS = {
    "hub": "revision {}",
    "local": "a local model with the fingerprint {}",
    "server": "on a server, whose revision of it is not known",
    "function": "a Python function with the fingerprint {}",
}


def model_words(model: ModelId) -> str:
    return f"{model.id}, {_KINDS[model.kind].format(model.revision)}"


def view_words(recipe: Recipe, name: str) -> str:
    """What the describer is shown for a style."""
    style = recipe.styles[name]
    words = " and ".join(map(_view, recipe.views_of(name)))
    if style.frames != (0,):
        words += f", at the offsets {', '.join(map(str, style.frames))} from the keyframe"
    return words + ". It sees later frames, in its initial text too" * (max(style.frames) > 0)


def style_words(style: Style) -> str:
    if style.form:
        return f"None: the text is composed from the name, checked answers and the boxes ({style.form})"
    begun = f"the answer begins “{style.start}”; " * bool(style.start)
    return f"{style.prompt} ({begun}{style.min_new_tokens} to {style.max_new_tokens} new tokens)"


def name_words(compose: Composing) -> str:
    """Where a target's name comes from."""
    seen = (
        "the first frame" if compose.name_from == "first frame" else "the whole video's best views, in initial text too"
    )
    chosen = f"hosen once a sequence from {seen}"
    return f"The benchmark's class, where it gives one; otherwise c{chosen}" if compose.use_class else f"C{chosen}"


def recipe_path(benchmark: str) -> str:
    return f"recipes/{benchmark}.toml"


def recipe_file(recipe: Recipe) -> str:
    """Its tables in full, and the models that have no option, so that a later release's presets change nothing."""
    tables = recipe.model_dump(mode="json", include={"sampling", "styles", "views", "compose"}, exclude_none=True)
    composed = {name: {"form": each.form, "views": each.views} for name, each in recipe.styles.items() if each.form}
    tables["styles"] = dict.fromkeys(STYLES, False) | tables["styles"] | composed
    helpers = {"checker": recipe.compose and recipe.checker, "follow": recipe.follow and recipe.follow.model}
    return tomli_w.dumps(
        {name: _argument(model) for name, model in helpers.items() if isinstance(model, ModelId)} | tables
    )


def command(benchmark: str, recipe: Recipe) -> str | None:
    """None if only the publisher's own program can make it."""
    if recipe.describer.kind == "function":
        return None
    options = {
        "benchmark": None if benchmark in READERS else benchmark,
        "recipe": recipe_path(benchmark),
        "segmenter": _argument(recipe.segmenter) if recipe.segmenter else "none",
        "server": "URL" if recipe.describer.kind == "server" else None,
        "describer": _argument(recipe.describer),
        "every": recipe.every,
        "seed": recipe.seed,
        "precision": recipe.precision,
    }
    words = [word for name, value in options.items() if value is not None for word in (f"--{name}", str(value))]
    words += ["--compile"] * bool(recipe.compile)
    return " ".join(shlex.join(["python", "-m", "generate", f"path/to/{benchmark}", *words]).splitlines())


def _argument(model: ModelId) -> str:
    return f"path/to/{model.id}" if model.kind == "local" else f"{model.id}@{model.revision}".removesuffix("@")


def _view(view: View) -> str:
    window = "the whole frame" if view.window == "frame" else f"a crop with a margin of {view.margin:.0%}"
    return window + " with the target outlined" * view.outline
