"""Instant models, so that tests of storage and commands need no weights. Run as a program, it is `generate`."""

import os
import time
from dataclasses import replace

from builders.media.geometry import Rect
from builders.store.recipe import ModelId
from generate import annotate, api, recipes
from generate.executor.pipeline import Pipeline
from generate.models.sources import Source
from generate.target import Caption, Mask
from tests import trees

GENERATE = "generate --segmenter sam --describer vlm --no-checks --every 2"


def write_model_folders():
    trees.write("sam/config.json", '{"model_type": "sam"}')
    trees.write("vlm/config.json", '{"model_type": "made-up"}')


class Executor:
    """Its texts name the image that it was shown."""

    def __init__(self):
        self.described, self.loads, self.notice = [], 0, None
        self.followed, self.interrupt_at = [], None

    def choose_precision(self, need, asked):
        return asked or "float32"

    def load(self, models):
        self.loads += 1
        self.pipeline = Pipeline(models.recipe, models.segmenter and self, self, models.checker and self)

    def run(self, task, jobs):
        for outcome in self.pipeline.run(task, jobs):
            named = (replace(text, source="stand-in") if text.recipe else text for text in outcome.texts)
            yield replace(outcome, texts=tuple(named))

    def close(self):
        pass

    def segment(self, targets):
        return (replace(target, mask=target.mask or Mask(target.pixels, "single", 1.0)) for target in targets)

    def describe(self, targets):
        for target in targets:
            time.sleep(float(os.environ.get("STAND_IN_SECONDS", 0)))
            context = target.tag.whole.tag
            self.described.append((context.header.key.name, context.work.keyframe.index))
            text = f"image {trees.number_of(target.image)}" + " up close" * target.closer
            texts = {"concise": text, "detailed": f"It is {text}, at x = {target.rect.left:g}."}
            yield replace(
                target, captions={each: Caption(texts.get(each, f"{each} of {text}")) for each in target.styles}
            )

    def follow(self, shots):
        """The target is one pixel right of the image's number, and hidden in image 30."""
        for image, given in shots:
            if (number := trees.number_of(image)) == self.interrupt_at:
                raise KeyboardInterrupt
            self.followed.append(number)
            yield given or (None if number == 30 else Rect(number + 1, 5, number + 31, 25))

    def check(self, targets):
        """Frame 2 never fits, and frame 4 fits only from close by."""
        for target in targets:
            frame = target.tag.work.keyframe.index
            fit = -1.0 if frame == 2 or (frame == 4 and not target.closer) else 1.0
            yield replace(target, captions={name: replace(each, fit=fit) for name, each in target.captions.items()})

    def in_sequence(self, texts, looks, category):
        return [replace(text, kind_gap=None if text.fit is None else 0.0) for text in texts]


def install(executor, patch=setattr):
    """Make `generate` use `executor`, and look for no checker on the Hub."""
    patch(api, "start_executor", lambda *_: executor)
    patch(api, "load_follower", lambda *_: executor)
    for module in (annotate, recipes):
        patch(module, "resolve", lambda name, _=None: Source(ModelId(id=name, revision="stand-in")))


if __name__ == "__main__":
    from generate.__main__ import app

    install(Executor())
    app()
