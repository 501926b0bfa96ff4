"""A user's tracker, and its way through one sequence."""

import inspect
import os
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from builders.benchmarks.boxes import Boxes
from builders.benchmarks.footage import pair
from builders.benchmarks.sequence import Sequence
from builders.common.errors import DataError, Refusal
from builders.common.streams import mapped_ahead
from builders.media.frames import loaders
from evaluation.conditions import NEUTRAL
from evaluation.watch import Watch


class Tracker:
    """got10k's `init(image, box)` and `update(image)`, with text where it takes any.

    `init` may have a parameter `text`, and `set_text(text)` receives each later one.
    """

    def __init__(self, name: str) -> None:
        self.module, _, self.short_name = name.rpartition(":")
        if not self.module:
            raise Refusal(f"--tracker {name!r} is not MODULE:CLASS or FILE.py:CLASS.")
        self._watch = Watch()
        try:
            self.model: Any = (self._from_file() if self.is_file else pkgutil.resolve_name(name))()
            self.starts_with_text = "text" in inspect.signature(self.model.init).parameters
            self.model.update  # noqa: B018 (fail now rather than on the first frame)
        except Exception as error:
            raise Refusal(f"Cannot make the tracker {name}: {_explained(error)}") from None
        finally:
            self._watch.pause(True)
        self.takes_new_text = hasattr(self.model, "set_text")
        self.reads_text = self.starts_with_text or self.takes_new_text
        self.files()

    @property
    def is_file(self) -> bool:
        return self.module.endswith(".py")

    def files(self) -> dict[str, str]:
        """Its code and weights, as far as they have been used.

        Compiled code reads files unseen, so those that the tracker or its module names in a variable count too.
        """
        modules = [sys.modules.get(kind.__module__) for kind in type(self.model).__mro__]
        scopes = [getattr(each, "__dict__", {}) for each in (self.model, type(self.model))]
        scopes.append(getattr(self.model.update, "__globals__", {}))
        named = [value for scope in scopes for value in scope.values() if isinstance(value, str | Path)]
        named += [*filter(None, (getattr(module, "__file__", None) for module in modules)), self.module]
        paths = {os.path.abspath(each) for each in named if "\0" not in str(each)}  # noqa: PTH100
        return self._watch.files(path for path in paths if not path.endswith(".pyc"))

    def track(self, sequence: Sequence, updates: dict[int, str]) -> Boxes:
        """(frames, 4). Tracking starts at the first visible frame; boxes before it are zero."""
        footage, start = pair(sequence), int(sequence.visible.argmax())
        boxes = np.zeros((footage.length, 4))
        text = updates.get(max((frame for frame in updates if frame <= start), default=start), NEUTRAL)
        images = mapped_ahead(lambda load: load(), loaders(footage[n] for n in range(start, footage.length)), 4, 2)
        for frame, image in enumerate(images, start):
            with self._running(sequence, frame):
                if frame == start:
                    boxes[frame] = sequence.boxes[frame]
                    self.model.init(image, boxes[frame].copy(), **({"text": text} if self.starts_with_text else {}))
                    if self.takes_new_text and not self.starts_with_text:
                        self.model.set_text(text)
                    continue
                if self.takes_new_text and updates.get(frame, text) != text:
                    self.model.set_text(text := updates[frame])
                boxes[frame] = np.asarray(self.model.update(image), float).reshape(4)
        return boxes

    def _from_file(self) -> Any:
        """As when it is run, it may import the files beside it."""
        sys.path.insert(0, str(Path(self.module).absolute().parent))
        return runpy.run_path(self.module)[self.short_name]

    @contextmanager
    def _running(self, sequence: Sequence, frame: int) -> Iterator[None]:
        self._watch.pause(False)
        try:
            yield
        except Exception as error:
            self._watch.pause(True)  # explaining it reads source files
            message = f"at frame {frame}: {_explained(error)}"
            raise DataError("tracker failed", sequence.key, message, "Mend the tracker and run again.") from None
        finally:
            self._watch.pause(True)


def _explained(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
