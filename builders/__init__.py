"""Benchmark readers, the run store and the dataset's tables.

    rows = builders.load("dtllm-vlt", "lasot_dense_detailed", frames="path/to/LaSOT", split="test")

docs/python.md has more.
"""

from typing import TYPE_CHECKING

from builders.common.exports import lazy_exports

if TYPE_CHECKING:
    from builders.common.errors import Refusal
    from builders.release.builder import load

__all__ = ["Refusal", "load"]
__getattr__, __dir__ = lazy_exports(
    __name__, {"builders.common.errors": ["Refusal"], "builders.release.builder": ["load"]}
)
