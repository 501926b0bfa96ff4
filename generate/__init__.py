"""Describe tracking targets: frames to masks to text.

    generate.run("path/to/LaSOT", preset="small")                 # what `python -m generate` does
    generate.load(preset="small").describe(image, [x, y, w, h])   # one picture

docs/python.md has more.
"""

from typing import TYPE_CHECKING

from builders.common.exports import lazy_exports

if TYPE_CHECKING:
    from builders.common.errors import Refusal
    from generate.api import Incomplete, Result, run
    from generate.captioner import Captioner, load

__all__ = ["Captioner", "Incomplete", "Refusal", "Result", "load", "run"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "builders.common.errors": ["Refusal"],
        "generate.api": ["Incomplete", "Result", "run"],
        "generate.captioner": ["Captioner", "load"],
    },
)
