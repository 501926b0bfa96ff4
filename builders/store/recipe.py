"""Everything that changes the text, and nothing that does not."""

import hashlib
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Precision = Literal["float32", "bfloat16"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ModelId(_Frozen):
    """A Hub id with its commit, or the bare name of a local model with a fingerprint of its files."""

    id: str
    revision: str
    local: bool = False


class Sampling(_Frozen):
    """A temperature of 0 is greedy."""

    temperature: float = 0.0
    top_k: int = 50
    top_p: float = 1.0


class Prompt(_Frozen):
    """`start` begins the model's answer for it."""

    question: str
    max_new_tokens: int
    min_new_tokens: int = 0
    start: str = ""


class Recipe(_Frozen):
    segmenter: ModelId
    describer: ModelId
    concise: Prompt
    detailed: Prompt
    sampling: Sampling
    every: int
    seed: int
    precision: Precision

    def prompt(self, style: str) -> Prompt:
        return self.concise if style == "concise" else self.detailed

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    def differences(self, other: "Recipe") -> list[str]:
        ours, theirs = _flatten(self.model_dump()), _flatten(other.model_dump())
        return [f"{name}: {ours[name]!r}, not {theirs[name]!r}" for name in ours if ours[name] != theirs[name]]


def _flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= _flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
