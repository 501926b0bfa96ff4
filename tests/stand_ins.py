"""Instant models, so that tests of storage and commands need no weights. Run as a program, it is `generate`."""

import os
import time
from dataclasses import replace

import numpy as np

from generate.executor.pipeline import Pipeline, process
from generate.target import Caption, Mask
from tests import trees

GENERATE = "generate --segmenter sam --describer vlm --no-checks --every 2"


def write_model_folders():
    trees.write("sam/config.json", '{"model_type": "sam"}')
    trees.write("vlm/config.json", '{"model_type": "made-up"}')


class Executor:
    """Its texts name the image that it was shown."""

    def __init__(self):
        self.described, self.loads, self.checker = [], 0, None

    def choose_precision(self, need, asked):
        return asked or "float32"

    def load(self, needs):
        self.loads += 1
        self.checker = self if needs.checks else None

    def run(self, task, jobs, advance):
        return process(task, jobs, Pipeline(self, self, self.checker, "stand-in"), advance)

    def segment(self, targets):
        for target in targets:
            pixels = np.zeros(target.image.size[::-1], bool)
            pixels[target.rect.slices] = True
            yield replace(target, mask=Mask(pixels, "single", 1.0))

    def describe(self, targets):
        for target in targets:
            time.sleep(float(os.environ.get("STAND_IN_SECONDS", 0)))
            self.described.append((target.key.name, target.frame))
            text = f"image {trees.number_of(target.image)}" + " up close" * target.closer
            said = {
                "concise": Caption(text, False),
                "detailed": Caption(f"It is {text}, at x = {target.rect.left:g}.", False),
            }
            yield replace(target, captions=said, view="frame")

    def check(self, targets):
        """Frame 2 never fits, and frame 4 fits only from close by."""
        for target in targets:
            fit = -1.0 if target.frame == 2 or (target.frame == 4 and not target.closer) else 1.0
            yield replace(target, fit=dict.fromkeys(target.captions, fit))

    def with_drift(self, texts):
        return texts


if __name__ == "__main__":
    import generate.__main__

    generate.__main__._start = lambda *_: Executor()
    generate.__main__.app()
