"""Any Python function of pictures and a prompt as the describer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from builders.common.errors import Refusal
from builders.store.recipe import Recipe
from generate.describe import views
from generate.describe.entry import Entry, prompt_only_defaults, refuse_keys
from generate.models.sources import CaptionFunction
from generate.target import Caption, Picture, Target


@dataclass(frozen=True)
class FunctionDescriber:
    """The function is called from one thread, and its exceptions end the run."""

    function: CaptionFunction
    recipe: Recipe

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        for target in targets:
            pictures = views.pictures(target, self.recipe)
            yield replace(target, captions={style: self._caption(pictures, style) for style in target.styles})

    def _caption(self, pictures: list[Picture], style: str) -> Caption:
        text = self.function([picture.image.copy() for picture in pictures], self.recipe.styles[style].prompt)
        if not isinstance(text, str):
            raise Refusal(f"The describer must return a string, and it returned {type(text).__name__}.")
        return Caption(text, view=views.summary(self.recipe, style))


ENTRY = Entry(
    detect=lambda source: source.function is not None,
    defaults=prompt_only_defaults,
    load=lambda source, recipe, _: FunctionDescriber(source.function, recipe),  # type: ignore[arg-type]
    check=lambda recipe: refuse_keys(recipe, "A function", "start", "min_new_tokens"),
)
