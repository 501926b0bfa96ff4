"""Reviewers' verdicts, and the files in which the review page saves them."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from builders.benchmarks.sequence import Key
from builders.common.errors import Refusal
from builders.common.files import read_text
from builders.store.record import Text, digest

FORMAT = 2
EPOCH = datetime.fromtimestamp(0, UTC)

Content = TypeVar("Content", bound=BaseModel)


class Output(NamedTuple):
    """Digests of a model's own words, and of the frame and box that they are about. `content` may be unknown."""

    words: str
    content: str
    box: str

    @classmethod
    def of(cls, text: Text) -> "Output":
        return cls(digest(text.kind, text.raw), text.content or "", digest(text.box))


class Verdict(BaseModel):
    """What a reviewer made of one text. `withdrawn` takes back earlier verdicts.

    Attributes:
        original: The cleaned text that was shown.
        output: What it is about. Without it, it is about the text in its place that reads as `original`.
        time: Without one, it is given that of its file, and is then `dated_by_file`.
        author: A random name for the reviewer's browser.
        seen: The time of the verdict that the reviewer was shown on this text, if any.
    """

    model_config = ConfigDict(frozen=True)

    benchmark: str
    split: str
    sequence: str
    frame: int
    style: str
    original: str
    verdict: Literal["accept", "edit", "reject", "withdrawn"]
    text: str = ""
    output: Output | None = None
    time: AwareDatetime = EPOCH
    dated_by_file: bool = False
    author: str = ""
    seen: AwareDatetime | None = None

    @field_validator("text")
    @classmethod
    def _one_line(cls, text: str) -> str:
        return " ".join(text.split())

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if self.verdict == "edit" and not self.text:
            raise ValueError("an edit needs a text; to remove one, reject it")
        return self

    @property
    def key(self) -> Key:
        return Key(self.benchmark, self.split, self.sequence)

    @property
    def effect(self) -> tuple[str, str]:
        return self.verdict, self.text if self.verdict == "edit" else ""


class _Version(BaseModel):
    dtllm_vlt_corrections: int


class _File(_Version):
    corrections: list[Verdict]


def read(path: Path) -> list[Verdict]:
    """Of several verdicts with no time on one text, the file's last counts."""
    if parse(_Version, path, "corrections file").dtllm_vlt_corrections > FORMAT:
        raise Refusal(f"{path} is in a newer format than this release reads. Upgrade dtllm-vlt.")
    verdicts = parse(_File, path, "corrections file").corrections
    return list({(each.key, each.frame, each.style, each.output, each.time): each for each in verdicts}.values())


def parse(model: type[Content], path: Path, kind: str) -> Content:
    try:
        return model.model_validate_json(read_text(path))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise Refusal(f"{path} is not a valid {kind} ({where}: {fault['msg']}).") from None
