import json
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import builders
import generate
from builders.store.run import Run
from tests import trees
from tests.conftest import DATA, command
from tests.generate.test_command import column, rows
from tests.stand_ins import GENERATE

MOTION = '[styles.motion]\nprompt = "How is the object moving?"\n'
TRACKER = """
class T:
    def init(self, image, box, text): self.box = box
    def set_text(self, text): open("told", "a").write(text + ";")
    def update(self, image): return self.box
"""


def test_a_style_added_to_a_finished_run_is_all_that_is_described_and_reaches_every_output(models, monkeypatch):
    trees.lasot()
    command(GENERATE, "LaSOT")
    before, asked, describe = rows(), [], models.describe
    monkeypatch.setattr(models, "describe", lambda targets: describe(asked.append(t.styles) or t for t in targets))
    for options in (["--recipe", trees.write("motion.toml", MOTION)], []):
        command(GENERATE, "LaSOT", *options)
    assert asked == [("motion",)] * 2 and before.items() <= rows().items()
    assert column("text", "lasot_initial_motion") == ["motion of image 1"]
    assert len(builders.load("dtllm-vlt", "lasot_dense_motion", frames="LaSOT", split="test", cache_dir="cache")) == 2

    card = Path("dtllm-vlt/README.md").read_text()
    assert all(words in card for words in ("| Dense motion |", "| Motion prompt | How is the object moving"))
    command("cards review")
    assert '"style":"motion"' in Path("review.html").read_text()
    command("builders export dtllm-vlt --out export")
    assert Path("export/lasot_test_motion/airplane-1.txt").read_text() == "0 motion of image 1\n2 motion of image 3\n"
    command("evaluation run LaSOT --tracker", f"{trees.write('t.py', TRACKER)}:T")
    assert "motion of image 3;" in Path("told").read_text()
    scores = json.loads(command("evaluation score LaSOT results/T/lasot_test --json").stdout)
    assert [(each["name"], each["oracle_assisted"]) for each in scores[5:7]] == [
        ("initial_motion", False),
        ("dense_motion", True),
    ]


def test_the_cards_command_and_recipe_file_make_the_same_recipe(models):
    recipe = "seed = 3\nsampling.temperature = 0.5\nstyles.detailed = false\nviews.crop.margin = 0.2\n"
    recipe += f"{MOTION}frames = [0, 1]"
    command(GENERATE, trees.lasot().parents[1], "--recipe", trees.write("mine.toml", recipe), "--compile")
    card = Path("dtllm-vlt/README.md").read_text()
    line = next(line for line in card.splitlines() if line.startswith("python -m generate"))
    assert "It sees later frames" in card
    line = line.replace("path/to/lasot", "LaSOT").replace("path/to/", "").replace("recipes/", "dtllm-vlt/recipes/")
    command("generate --no-checks --out again", *shlex.split(line)[3:])
    assert Run.open(Path("again-run")).recipe("lasot") == Run.open(Path("dtllm-vlt-run")).recipe("lasot")


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("[styles.motion]\npromt = 'How?'", "styles.motion.promt is not a known key. Did you mean prompt?"),
        ("[style.motion]\nprompt = 'How?'", "style is not a known key. Did you mean styles?"),
        ("views.crop.margn = 1", "views.crop.margn is not a known key"),
        ("sampling.temperature = -1", "sampling.temperature: Input should be greater"),
        ("temperature = 1", "temperature is not a known key. There are: segmenter"),
        ("[styles.motion]", "styles.motion: prompt is missing"),
        ("[styles]\nmotion = 'How?'", "styles.motion must be a table"),
        ("[styles.'../up']\nprompt = 'How?'", "a name has"),
        ("[styles.dense_x]\nprompt = 'How?'", "a name has"),
        (MOTION + "views = ['zoom']", "names the view 'zoom'"),
        (MOTION + "frames = [-5, 5]", "include 0"),
        ("styles.concise.prompt = 'What is in <image>?'", "styles.concise has <image>"),
        ("[styles.motion]\nprompt = \u201cHow?\u201d", "line 2"),
    ],
)
def test_a_mistake_is_named(models, recipe, message):
    said = command(GENERATE, trees.otb(), "--recipe", trees.write("mine.toml", recipe), status=2).stderr
    assert message in said and not Path("dtllm-vlt-run").exists()


def test_all_that_changes_the_text_is_in_the_recipe(models):
    file = trees.write("mine.toml", "\ufeff" + MOTION.replace("\n", "\r\n") + "max_new_tokens = 9")
    command(GENERATE.replace("--no-checks", ""), trees.otb(), "--recipe", file)
    assert Run.open(Path("dtllm-vlt-run")).recipe("otb99").checker.revision == "stand-in"
    assert "compile: False, not True" in command(GENERATE, "OTB", "--compile", status=2).stderr
    for recipe, conflict in [
        (MOTION, "max_new_tokens: 9, not 128"),
        ("views.crop.margin = 0.4", "margin: 0.5, not 0.4"),
    ]:
        assert conflict in command(GENERATE, "OTB", "--recipe", trees.write(file, recipe), status=2).stderr


def test_digests_never_change():
    """Stored texts are recognised by them."""
    recipe = Run.open(DATA / "format-1/run").recipe("lasot")
    assert recipe.digests == {"concise": "5881edc264496563", "detailed": "353a7657f540c9ac"}


@pytest.mark.parametrize("video", [False, True])
def test_a_style_sees_the_neighbouring_frames_that_exist(video):
    trees.video("mine/clip.mp4", 7) if video else trees.images("mine/clip", range(7))
    trees.boxes("mine/clip.txt", 7, rows={3: "nan,nan,nan,nan"})
    recipe = f"styles.concise = false\nstyles.detailed = false\n{MOTION}frames = [-3, 0, 1]\nviews = ['frame']"

    def describer(images, prompt):
        outlined = [image.getextrema()[0][1] == 255 for image in images]
        return " ".join(
            f"{trees.number_of(image.crop((400, 50, 410, 60)))}{'+' * has}"
            for image, has in zip(images, outlined, strict=True)
        )

    generate.run(
        "mine",
        benchmark="pets",
        every=2,
        segmenter="none",
        checks=False,
        describer=describer,
        recipe=trees.write("r.toml", recipe),
    )
    assert column("text", "pets_dense_motion") == ["0+ 1+", "2+ 3", "1+ 4+ 5+", "3 6+"]


def test_a_format_1_run_resumes_with_no_model_work_and_takes_a_new_style(models):
    shutil.copytree(DATA / "format-1/run", "dtllm-vlt-run")
    trees.lasot(count=7, occluded=[6])
    assert "No model work" in command(GENERATE, "LaSOT", "--compile").stderr
    command(GENERATE, "LaSOT", "--recipe", trees.write("motion.toml", MOTION))
    assert column("text") == ["a corrected text", "image 3", "image 5 up close"]
    assert column("text", "lasot_dense_motion") == ["motion of image 1", "motion of image 3", "motion of image 5"]
    assert "motion" in tomllib.loads(Path("dtllm-vlt/recipes/lasot.toml").read_text())["styles"]
