"""What a user asks of the models: a preset, a recipe file over it, and single options over that."""

import difflib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from builders.common.errors import Refusal
from builders.store.recipe import Composing, Precision, Question, Sampling, Style, StyleName, View
from generate.models.sources import CaptionFunction, Server
from generate.presets import Tables, preset, read_recipe


class RecipeFile(BaseModel):
    """Every key is optional. A style that is `false` is left out."""

    model_config = ConfigDict(extra="forbid")

    segmenter: str | None = None
    describer: str | None = None
    every: int | None = Field(default=None, ge=1)
    seed: int | None = None
    precision: Precision | None = None
    compile: bool | None = None
    checker: str | None = None
    follow: bool | str | None = None
    sampling: Tables = {}
    compose: Tables = {}
    styles: dict[StyleName, Tables | Literal[False]] = {}
    views: dict[str, Tables] = {}


@dataclass(frozen=True)
class Options:
    """`changes` holds only what the user set. `origin` names it in messages."""

    segmenter: str | None
    describer: str | CaptionFunction
    server: Server | None = None
    changes: RecipeFile = field(default_factory=RecipeFile)
    origin: str = "The options"
    preset: str | None = None

    @classmethod
    def parse(
        cls,
        preset_name: str | None = None,
        recipe: str | os.PathLike[str] | None = None,
        server: Server | None = None,
        **given: Any,
    ) -> "Options":
        """`given` has a recipe file's plain keys, each None if it is not set. The describer may be a function."""
        function = given.pop("describer") if callable(given.get("describer")) else None
        if function and server:
            raise Refusal("Give either a server or a function as the describer, not both.")
        given = {key: os.fspath(each) if isinstance(each, os.PathLike) else each for key, each in given.items()}
        given = {key: each for key, each in given.items() if each is not None}
        with naming_mistakes("The options"):
            RecipeFile.model_validate(given)
        origin = str(recipe or "The options")
        with naming_mistakes(origin):
            changes = RecipeFile.model_validate((_read(Path(recipe).expanduser()) if recipe else {}) | given)

        base = preset(preset_name or ("server" if server or function else "paper"))
        describer = function or changes.describer or (None if server else base.get("describer"))
        if describer is None:
            raise Refusal("Name the server and its model: --server URL --describer NAME.")
        segmenter = changes.segmenter or base["segmenter"]
        return cls(None if segmenter.lower() == "none" else segmenter, describer, server, changes, origin, preset_name)


@contextmanager
def naming_mistakes(origin: str) -> Iterator[None]:
    """Turn a failed validation into a message that names each key."""
    try:
        yield
    except ValidationError as error:
        raise Refusal(f"{origin}:\n  " + "\n  ".join(dict.fromkeys(map(_mistake, error.errors())))) from None


def _read(path: Path) -> Tables:
    tables = read_recipe(path)
    for role in ("segmenter", "describer"):  # a path is relative to the file
        if isinstance(name := tables.get(role), str) and name and os.path.exists(path.parent / name):  # noqa: PTH110
            tables[role] = name if name == "none" else str(path.parent / name)
    return tables


def _mistake(fault: Any) -> str:
    place = [str(part) for part in fault["loc"] if "[" not in str(part)]
    key = ".".join(place)
    if fault["type"] == "missing":
        return f"{key} is missing."
    if (fault["type"] == "literal_error" and place[0] == "styles") or fault["type"] == "dict_type":
        return f"{key} must be a table, headed [{key}]."
    if fault["type"] != "extra_forbidden":
        return f"{key}: {fault['msg'].removeprefix('Value error, ')}.".removeprefix(": ")
    tables: dict[str, type[BaseModel]] = {"styles": Style, "views": View, "sampling": Sampling, "compose": Composing}
    known = list((Question if "questions" in place[1:-1] else tables.get(place[0], RecipeFile)).model_fields)
    if close := difflib.get_close_matches(place[-1].lower(), known, 1):
        return f"{key} is not a known key. Did you mean {close[0]}?"
    return f"{key} is not a known key. There are: {', '.join(known)}."
