"""What a named target's text is made from, and which recipes name it. No model runs."""

from pathlib import Path

import pytest

from builders.common.errors import Refusal
from builders.store.recipe import ModelId
from generate import recipes
from generate.compose.naming import proposed, tally
from generate.models.sources import Source
from generate.options import Options
from generate.survey.inspection import inspect
from generate.target import Reply
from tests import trees


@pytest.fixture
def recipe(monkeypatch):
    trees.write("vlm/config.json", '{"model_type": "smolvlm"}')
    monkeypatch.setattr(
        recipes, "resolve", lambda name, _: Source(ModelId(id=name.partition("@")[0], revision="0" * 40))
    )

    def make(file="", preset="small", stored=None):
        options = Options.parse(preset, trees.write("r.toml", file), describer="vlm", segmenter="none", every=10)
        return recipes.prepare(options, stored, lambda *_: "float32").recipe

    return make


def looked_at(recipe, rows=None):
    trees.images("clip", range(60))
    trees.boxes("clip/groundtruth.txt", 60, rows=rows)
    return inspect(trees.read("clip", benchmark="pets")["clip"], None, recipe)


def test_the_name_draws_on_the_largest_view_of_each_third(recipe):
    large = {10: "11,5,40,30", 30: "31,5,40,30"}
    before, after = looked_at(recipe()), looked_at(recipe(), large)
    assert [each.index for each in after.best_views] == [10, 30, 40]
    assert before.work[0].inputs != after.work[0].inputs
    assert (after.work[0].earlier, after.work[2].earlier) == (None, (11, 5, 40, 30))


def test_from_the_first_frame_initial_text_owes_nothing_to_later_ones(recipe):
    first = recipe('compose.name_from = "first frame"')
    before, after = looked_at(first), looked_at(first, {10: "11,5,40,30"})
    assert [each.index for each in after.best_views] == [0] and before.work[0].inputs == after.work[0].inputs


def test_a_benchmarks_class_is_the_name_unless_the_recipe_declines(recipe):
    trees.lasot(name="electricfan-1")
    trees.images("got/val/GOT-10k_Val_000001", [1], "{:08d}.jpg")
    for name, content in {"groundtruth.txt": "1,1,9,9", "absence.label": "0"}.items():
        trees.write(f"got/val/GOT-10k_Val_000001/{name}", content)
    trees.write("got/val/GOT-10k_Val_000001/meta_info.ini", "[METAINFO]\r\nobject_class: Sea Lion\r\nroot_class: a")
    fan, lion = (next(iter(trees.read(root).values())) for root in ("LaSOT", "got"))
    assert (fan.category, lion.category) == ("electric fan", "sea lion")
    assert not inspect(fan, None, recipe()).best_views
    assert inspect(fan, None, recipe("compose.use_class = false")).best_views


def test_a_run_begun_with_plain_captions_keeps_them(recipe):
    file = "[styles.motion]\nprompt = 'How does it move?'\n[styles.concise]\nviews = ['crop']"
    old = recipe(preset="plain")
    assert recipe(stored=old) == old and old.compose is None
    assert not old.conflicts(recipe(file, stored=old))


def test_a_prompt_makes_a_composed_style_a_prompted_one(recipe):
    mixed = recipe("styles.concise.prompt = 'What is it?'\nstyles.pose = {prompt = 'How does the {name} stand?'}")
    assert [mixed.uses_name(style) for style in ("concise", "detailed", "pose")] == [False, True, True]
    assert mixed.styles["concise"].start == "A"
    assert recipe("styles.concise.prompt = 'A?'\nstyles.detailed.prompt = 'B?'").compose is None


def test_the_published_recipe_file_gives_the_same_recipe(recipe):
    from cards.provenance import recipe_file

    for made in (recipe("compose.min_support = -1"), recipe(preset="plain")):
        assert recipe(recipe_file(made), preset=None).digests == made.digests


@pytest.mark.parametrize(
    ("file", "preset", "cause"),
    [
        ("compose.name_form = 'video'", "small", "Did you mean name_from"),
        ("compose.questions = {a = {promt = 'Why?'}}", "small", "Did you mean prompt"),
        ("styles.extra = {form = 'phrase', start = 'A'}", "small", "has no start"),
        ("styles.concise = {form = 'phrase'}", "plain", r"\[compose\] table"),
    ],
)
def test_mistakes_are_named(recipe, file, preset, cause):
    with pytest.raises(Refusal, match=cause):
        recipe(file, preset)
    assert not Path("dtllm-vlt-run").exists()


def test_a_finished_run_resumes_without_its_models_files(recipe, monkeypatch):
    stored = recipe()
    monkeypatch.setattr(recipes, "entry_for", lambda _: pytest.fail("it looked at the model's files"))
    assert stored.compose and recipe(stored=stored) == stored


@pytest.mark.parametrize(
    ("answer", "cut_off", "names"),
    [
        (" white bowl of broccoli.", False, ["bowl", "broccoli"]),
        (" giant rabbit.", False, ["rabbit"]),
        (" dog sitting on a", True, ["dog"]),
        (" shiny, round kettle.", False, ["kettle"]),
        (" shiny, metallic, cylindrical", True, []),
        (" very large brown leather base", True, []),
    ],
)
def test_only_whole_nouns_are_proposed(answer, cut_off, names):
    assert proposed(Reply(answer, cut_off, ())) == names


def test_a_target_among_its_like_is_named_in_the_singular():
    ballots = [("birds", 2), ("bird", 1), ("scissors", 1), ("face", 1), ("person", 1)]
    assert tally(ballots) == {"bird": 3, "scissors": 1, "person": 2}
