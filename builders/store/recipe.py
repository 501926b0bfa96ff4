"""Everything that changes the text, and nothing that does not.

Digests leave out fields that have their default. So a new field keeps stored texts valid, and no default may change.
"""

import hashlib
import json
import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

Precision = Literal["float32", "bfloat16"]


def _style_name(name: str) -> str:
    """It ends a config's name, which must split in only one way."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name) or {"official", "initial", "dense"} & set(name.split("_")):
        raise ValueError("a name has up to 40 of a-z, 0-9 and _, and not the words official, initial or dense")
    return name


StyleName = Annotated[str, AfterValidator(_style_name)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ModelId(_Frozen):
    """A Hub id with its commit, a served model's name, or a local model's or function's with a fingerprint."""

    id: str
    revision: str = ""
    kind: Literal["hub", "local", "server", "function"] = "hub"


class Sampling(_Frozen):
    """A temperature of 0 is greedy."""

    temperature: float = Field(default=0.0, ge=0)
    top_k: int = Field(default=50, ge=1)
    top_p: float = Field(default=1.0, gt=0, le=1)


class View(_Frozen):
    """One picture of the target.

    Attributes:
        margin: Around a crop's box, as a share of the box's mean side.
        min_share: A crop is at least this share of the frame's short side across.
        retry_margin, retry_min_share: The crop for a second try. Without a margin, that has the same view.
        side: The picture's longer side, in pixels.
        outline: Draw a red line around the mask.
        label: Said before the picture.
    """

    window: Literal["frame", "crop"] = "crop"
    margin: float = Field(default=0.5, ge=0, le=100)
    min_share: float = Field(default=0.3, ge=0, le=1)
    retry_margin: float | None = Field(default=None, ge=0, le=100)
    retry_min_share: float = Field(default=0.0, ge=0, le=1)
    side: int = Field(default=512, ge=16, le=4096)
    outline: bool = False
    label: str = ""


class Style(_Frozen):
    """One kind of text.

    Attributes:
        form: In place of a prompt: the text is composed, as one phrase or as sentences.
        start: Begins the model's answer for it. Here and in the prompt, `{name}` is the target's name.
        views: Names of the recipe's views, each shown for each of `frames`.
        frames: Offsets from the keyframe. One that lies outside the sequence is left out.
    """

    prompt: str = Field(default="", max_length=10_000)
    form: Literal["phrase", "sentences"] | None = None
    start: str = Field(default="", max_length=1000)
    min_new_tokens: int = Field(default=0, ge=0)
    max_new_tokens: int = Field(default=128, ge=1, le=8192)
    views: tuple[str, ...] = Field(min_length=1, max_length=4)
    frames: tuple[Annotated[int, Field(ge=-300, le=300)], ...] = Field(default=(0,), max_length=16)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.form and not self.prompt.strip():
            raise ValueError("prompt is missing")
        if self.form and (keys := self.model_dump(exclude_defaults=True).keys() - {"form", "views"}):
            raise ValueError(f"a style with a form has no {min(keys)}")
        if self.min_new_tokens > self.max_new_tokens:
            raise ValueError(f"min_new_tokens is {self.min_new_tokens}, above max_new_tokens")
        if 0 not in self.frames or list(self.frames) != sorted(set(self.frames)):
            raise ValueError("frames must ascend and include 0, the keyframe itself, as in [-10, -5, 0]")
        return self


class Question(_Frozen):
    """Its answer is begun `The <name> <verb>`."""

    prompt: str = Field(pattern=r"\S", max_length=1000)
    verb: Literal["is", "has"] = "is"


class Composing(_Frozen):
    """How a target is named, and what is asked about it.

    Attributes:
        name_from: The name draws on the best views in the whole "video", or only on its "first frame".
        use_class: Where the benchmark gives the target's class, that is its name.
        min_support: A claim with less is left out.
    """

    name_from: Literal["video", "first frame"] = "video"
    use_class: bool = True
    min_support: float = -1.35
    questions: dict[str, Question] = Field(min_length=1, max_length=16)


class Following(_Frozen):
    """SAM 2 sees every `stride`th frame, stretched to `side` pixels square."""

    model: ModelId
    side: int = 768
    stride: int = 10


class Recipe(_Frozen):
    """How one benchmark's text is made.

    Attributes:
        segmenter: None if the box serves as the mask.
        checker: None until the checks first run, unless it helps to compose the text.
        compose: None if no style uses the target's name.
        follow: None if only given boxes are used.
        precision: None if neither model runs in this process.
        compile: None if the run began before that was recorded.
    """

    segmenter: ModelId | None
    describer: ModelId
    checker: ModelId | None = None
    styles: dict[StyleName, Style] = Field(min_length=1, max_length=16)
    views: dict[str, View]
    compose: Composing | None = None
    follow: Following | None = None
    sampling: Sampling = Sampling()
    every: int = Field(default=100, ge=1)
    seed: int = 0
    precision: Precision | None = None
    compile: bool | None = False

    @model_validator(mode="after")
    def _views_exist(self) -> Self:
        for name, style in self.styles.items():
            if missing := set(style.views) - self.views.keys():
                raise ValueError(f"styles.{name} names the view {min(missing)!r}; there are {', '.join(self.views)}")
            if style.form and not self.compose:
                raise ValueError(f"styles.{name} has a form, which needs the questions of a [compose] table")
        if len({style.views for style in self.styles.values() if style.form}) > 1:
            raise ValueError("the styles that have a form share their answers, so they must have the same views")
        return self

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of all that a style's text depends on, so that other styles can come and go."""
        shared = self.model_dump(
            include={"segmenter", "describer", "sampling", "seed", "precision"}, exclude_defaults=True
        )
        shared["compile"] = bool(self.compile)
        digests = {}
        for name, style in self.styles.items():
            views = [view.model_dump(exclude_defaults=True) for view in self.views_of(name)]
            own = {"name": name, **style.model_dump(exclude_defaults=True), "views": views}
            if self.uses_name(name):
                own |= self.model_dump(include={"compose", "checker"}, exclude_defaults=True)
            digests[name] = hashlib.sha256(json.dumps(shared | own, sort_keys=True).encode()).hexdigest()[:16]
        return digests

    @property
    def draws_outline(self) -> bool:
        return any(view.outline for view in self.views.values())

    def uses_name(self, style: str) -> bool:
        own = self.styles[style]
        return bool(self.compose and (own.form or "{name}" in own.prompt + own.start))

    def views_of(self, style: str) -> list[View]:
        return [self.views[name] for name in self.styles[style].views]

    def changed(self, **fields: Any) -> "Recipe":
        return Recipe.model_validate(self.model_dump() | fields)

    def conflicts(self, later: "Recipe") -> list[str]:
        """What `later` says otherwise. It may add styles, views, following and the checker."""
        ours, theirs = _flatten(self.model_dump(mode="json")), _flatten(later.model_dump(mode="json"))
        skipped: tuple[str, ...] = ("checker",) if None in (self.checker, later.checker) else ()
        skipped += ("follow",) * (self.follow is None)
        return [
            f"{name}: {value!r}, not {theirs.get(name)!r}"
            for name, value in ours.items()
            if (value != theirs.get(name) or name not in theirs) and not name.startswith(skipped)
        ]


def _flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= _flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
