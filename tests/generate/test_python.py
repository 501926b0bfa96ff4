import pydoc
import re
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import builders
import generate
from generate.models.fingerprints import describe_function
from tests import trees
from tests.conftest import REPOSITORY, command
from tests.generate.mock_server import Server
from tests.generate.test_command import column
from tests.generate.test_segment import bunny

PLAIN = {"segmenter": "none", "checks": False}


def number(images, prompt):
    return f"image {trees.number_of(images[1])}"


def test_a_function_describes_and_errors_are_exceptions():
    trees.lasot(count=3)
    broken = trees.write(trees.lasot(name="airplane-9") / "groundtruth.txt", "words")
    with pytest.raises(generate.Incomplete, match="airplane-9") as caught:
        generate.run("LaSOT", describer=number, every=2, **PLAIN)
    assert (caught.value.result.keyframes, column("text"), column("source")) == (
        2,
        ["image 1", "image 3"],
        ["number"] * 2,
    )

    trees.boxes(broken, 3)
    result = generate.run([Path("LaSOT")], describer=number, **PLAIN)
    assert (result.dataset, result.keyframes, result.problems) == (Path("dtllm-vlt"), 2, ())
    with pytest.raises(generate.Refusal, match=r"describer\.id: 'number', not 'lambda'"):
        generate.run("LaSOT", describer=lambda images, prompt: "a kite", **PLAIN)
    with pytest.raises(ZeroDivisionError):
        generate.run("LaSOT", out="other", describer=lambda images, prompt: 1 / 0, **PLAIN)
    with pytest.raises(generate.Refusal, match="returned NoneType"):
        generate.run("LaSOT", out="third", describer=lambda images, prompt: None, **PLAIN)
    for wrong in ({"every": 0}, {"preset": "tiny"}, {"precision": "half"}, {"shard": "2/2"}):
        with pytest.raises(generate.Refusal, match=next(iter(wrong))):
            generate.run("LaSOT", describer=number, **PLAIN, **wrong)


def test_a_function_is_known_by_its_code_and_strings():
    def saying(word):
        return lambda images, prompt: word

    same = [eval(f"{blank}lambda images, prompt: 'a kite'") for blank in ("", "\n\n")]
    others = [lambda images, prompt: "a cat", saying("a"), saying("b"), partial(number, prompt="a"), number, print]
    assert len({describe_function(each) for each in [*same, *others]}) == 1 + len(others)


def test_single_pictures():
    captioner = generate.load(describer=number, segmenter="none")
    trees.picture(7).save("seven.png")
    images = [trees.picture(5), np.array(trees.picture(6)), "seven.png", trees.picture(8).convert("RGBA")]
    texts = captioner.describe_batch(iter(images), np.array([[10, 5, 30, 20]] * 4))
    assert texts == [dict.fromkeys(("concise", "detailed"), f"image {n}") for n in (5, 6, 7, 8)]
    for image, box in [("none.png", [1, 1, 5, 5]), (np.zeros((3, 9, 9)), [1, 1, 5, 5]), ("seven.png", [1, 2, 3])]:
        with pytest.raises(generate.Refusal):
            captioner.describe(image, box)
    for box in ([400, 0, 9, 9], [0.1, 0.1, 0.5, 0.5], [0, 0, np.nan, 5]):
        with pytest.raises(generate.Refusal, match="covers nothing"):
            captioner.describe("seven.png", box)


@pytest.mark.parametrize(("package", "call"), [(generate, "run(*roots"), (builders, "load(dataset")])
def test_dir_and_help_show_what_is_public(package, call):
    assert dir(package) == sorted(package.__all__)
    assert call in re.sub(r"\s+", "", pydoc.render_doc(package, renderer=pydoc.plaintext))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.models
def test_the_examples_of_the_python_page():
    bunny().image.save("frame.jpg")
    for name in ("1.jpg", "2.jpg"):
        trees.write(f"path/to/footage/bunny/{name}", Path("frame.jpg").read_bytes())
    trees.write("path/to/footage/bunny/groundtruth.txt", "235,255,295,305\nnan,nan,nan,nan\n")
    names = {}
    for block in blocks("python.md", "python"):
        exec(block, names)
    assert "rabbit" in names["texts"]["concise"] and names["rows"][0]["image"].size == (1280, 720)
    assert Path("mine/README.md").exists() and len(names["both"]) == 2


def test_the_examples_of_the_recipes_page():
    trees.lasot("path/to/LaSOT")
    with Server() as server:
        for number, (recipe, line) in enumerate(product(blocks("recipes.md", "toml")[:2], blocks("recipes.md", "sh"))):
            trees.write("motion.toml", recipe)
            line = re.sub(r"http://\S+ --describer \S+", f"{server.url} --describer lab/vlm", line)
            command(line.removeprefix("python -m "), "--segmenter", "none", "--no-checks", "--out", f"out-{number}")
            assert Path(f"out-{number}/data/lasot_dense_motion").exists() == ("--recipe" in line)
    assert number == 3
