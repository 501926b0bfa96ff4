"""Ask short questions about a named target, keep the claims that hold, and word them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random

from builders.store.recipe import Composing, Recipe
from generate.compose import wording
from generate.compose.claims import Claim, claims, without_repeats
from generate.compose.colours import impossible_colours, missing_colours
from generate.compose.naming import Namer
from generate.compose.placement import Placement
from generate.describe.views import close_up, pictures
from generate.matcher import Matcher
from generate.nouns import COLOURS, PEOPLE
from generate.target import Caption, Picture, Query, Questioner, Reply, Target

ANSWER_TOKENS = 20
GAIN_WEIGHT = 60  # a gain in image-text similarity, in units of log-probability
# The image-text model can overrule the language model's doubt only about a colour, which the pixels vouch for too.
# It also favours whatever is typical of the kind, such as a basketball player's dribbling.
MOST_COLOUR_GAIN = 0.03
TINY, TINY_DOUBT = 64, 0.5  # pixels a side; below that, a feature is more often imagined than seen


@dataclass(frozen=True)
class Composer:
    questioner: Questioner
    matcher: Matcher
    recipe: Recipe

    @property
    def namer(self) -> Namer:
        return Namer(self.questioner, self.matcher)

    @property
    def settings(self) -> Composing:
        assert self.recipe.compose
        return self.recipe.compose

    def compose(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each named target, in any order, with captions for those of its styles that have a form."""
        for target, replies in self.questioner.ask(map(self._asked, targets), len(self.settings.questions)):
            yield self._composed(target, replies)

    def _asked(self, target: Target) -> tuple[Target, list[Picture], list[Query]]:
        assert target.name
        noun, style = target.name.words, next(name for name, each in self.recipe.styles.items() if each.form)
        queries = [
            Query(each.prompt.replace("{name}", noun), f"The {noun} {each.verb}", ANSWER_TOKENS, rank=0)
            for each in self.settings.questions.values()
        ]
        return target, pictures(replace(target, styles=(style,)), self.recipe), queries

    def _composed(self, target: Target, replies: list[Reply]) -> Target:
        assert target.name
        name, (look,) = target.name, self.matcher.images([self.matcher.pixels(close_up(target))])
        target = replace(target, look=look)
        answers = zip(self.settings.questions.items(), replies, strict=True)
        found = [claim for (topic, question), reply in answers for claim in claims(topic, question.verb, reply)]
        kept = without_repeats(self._supported(target, found), name.words)
        placement = Placement.of(target.rect, target.image.size, target.earlier)
        fit = self.matcher.fit(look, self.matcher.photos([name.part or name.words])[0])

        captions = {}
        for style in target.styles:
            if form := self.recipe.styles[style].form:
                draw = Random(target.seed(self.recipe.seed, style))
                said = (
                    wording.phrase(name, kept, placement)
                    if form == "phrase"
                    else wording.sentences(name, kept, placement, draw)
                )
                captions[style] = Caption(said, view="composed", fit=fit)
        return replace(target, captions=target.captions | captions)

    def _supported(self, target: Target, found: list[Claim]) -> list[Claim]:
        """Support is the language model's confidence, less how much worse the claim makes the name fit the target."""
        assert target.name and target.look is not None
        least, noun = self.settings.min_support, target.name.words
        missing, impossible = missing_colours(target.image, target.rect), impossible_colours(target.image, target.rect)
        if PEOPLE.fullmatch(noun):  # a person's own colour is not for us to name
            missing |= COLOURS
        found = [
            claim for claim in found if not claim.words & (missing | impossible if claim.is_colour else impossible)
        ]
        tiny = math.sqrt(target.rect.area) < TINY
        needed = {claim: least + claim.doubt + TINY_DOUBT * (tiny and claim.verb == "has") for claim in found}
        hopeful = [c for c in found if needed[c] <= (GAIN_WEIGHT * MOST_COLOUR_GAIN if c.is_colour else 0)]
        bare, *fits = self.matcher.photos([noun, *(claim.about(noun) for claim in hopeful)]) @ target.look
        return [claim for claim, fit in zip(hopeful, fits, strict=True) if GAIN_WEIGHT * (fit - bare) >= needed[claim]]
