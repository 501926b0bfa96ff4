"""Benchmark readers, the run store and the dataset's tables.

    rows = builders.load("dtllm-vlt", "lasot_dense_detailed", frames="path/to/LaSOT", split="test")
    samples = builders.pairs("dtllm-vlt", "lasot", frames="path/to/LaSOT")

docs/python.md has more.
"""

from typing import TYPE_CHECKING

from builders.common.exports import lazy_exports

if TYPE_CHECKING:
    from builders.common.errors import Refusal
    from builders.release.builder import load
    from builders.release.training import pairs

__all__ = ["Refusal", "load", "pairs"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "builders.common.errors": ["Refusal"],
        "builders.release.builder": ["load"],
        "builders.release.training": ["pairs"],
    },
)
