"""A reviewer's verdicts, as the review page saves them."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from builders.benchmarks.sequence import Key
from builders.common.errors import Refusal
from builders.common.files import read_text, write_atomically
from builders.store.run import Run

FORMAT = 1
FILE = "corrections.json"

Place = tuple[Key, int, str]  # sequence, frame, style


class Correction(BaseModel):
    """`original` is the text that the reviewer saw. The verdict `withdrawn` takes back an earlier one."""

    benchmark: str
    split: str
    sequence: str
    frame: int
    style: str
    original: str
    verdict: Literal["accept", "edit", "reject", "withdrawn"]
    text: str = ""

    @model_validator(mode="after")
    def _one_line(self) -> Self:
        self.text = " ".join(self.text.split())
        if self.verdict == "edit" and not self.text:
            raise ValueError("an edit needs a text; to remove one, reject it")
        return self

    @property
    def place(self) -> Place:
        return Key(self.benchmark, self.split, self.sequence), self.frame, self.style


class _Version(BaseModel):
    dtllm_vlt_corrections: int


class _File(_Version):
    corrections: list[Correction]


def read(path: Path) -> dict[Place, Correction]:
    content = read_text(path)
    try:
        if _Version.model_validate_json(content).dtllm_vlt_corrections > FORMAT:
            raise Refusal(f"{path} is in a newer format than this release reads. Upgrade dtllm-vlt.")
        return {each.place: each for each in _File.model_validate_json(content).corrections}
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise Refusal(f"{path} is not a valid corrections file ({where}: {fault['msg']}).") from None


def stored(run: Run) -> dict[Place, Correction]:
    path = run.folder / FILE
    return read(path) if path.exists() else {}


def store(run: Run, new: dict[Place, Correction]) -> None:
    """Add to the run's corrections, so that every later build applies them."""
    with run.claim("corrections"):
        kept = [each for _, each in sorted((stored(run) | new).items()) if each.verdict != "withdrawn"]
        content = _File(dtllm_vlt_corrections=FORMAT, corrections=kept).model_dump_json(indent=1)
        write_atomically(run.folder / FILE, content + "\n")
