import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from transformers import (
    AutoModelForImageTextToText,
    AutoTokenizer,
    CLIPConfig,
    CLIPImageProcessor,
    LlavaConfig,
    LlavaForConditionalGeneration,
    LlavaProcessor,
)

from builders.common.errors import Refusal
from builders.media.geometry import Rect
from builders.release.flags import CHECKER, Thresholds, flags
from builders.store.record import Text
from generate import demo
from generate.checker import Checker
from generate.describe.chat.describer import GenerateDescriber, SharedImageDescriber, load_chat_describer
from generate.describe.chat.template import Template, load_processor
from generate.executor.local import Worker
from generate.executor.pipeline import Pipeline
from generate.matcher import Matcher
from generate.models.sources import resolve
from generate.target import Caption
from perf.measure import preset_models
from tests import trees
from tests.conftest import command, finished, python
from tests.generate.test_command import rows
from tests.generate.test_segment import EXACT, USUAL, bunny

pytestmark = pytest.mark.models
TWO_VIEWS_SAMPLED = """
sampling.temperature = 0.7
styles.concise = {views = ["frame", "crop"], start = ""}
styles.detailed = {views = ["frame", "crop"], max_new_tokens = 30}
"""


def test_the_demo_prints_real_text(load):
    assert re.search(r"a \w* ?(rabbit|bunny).* on the left", command("generate --demo").stdout)
    assert len(load("dtllm-vlt-demo", f"{demo.BENCHMARK}_dense_detailed", split="test")) == 2


def test_the_small_preset_on_real_frames(shared, load):
    frames = shared / "data/frames"
    pose = "styles.pose = {prompt = 'Describe it.', start = 'The {name}', max_new_tokens = 4}"
    file = trees.write("pose.toml", f"{pose}\ncompose.name_from = 'first frame'")
    line = f"generate --preset small --recipe {file} --every 400 --sequences Man,airplane-1"
    command(line, frames / "OTB_sentences", frames / "LaSOT")
    (man,) = load("dtllm-vlt", "otb99_dense_concise", split="test")["text"]
    assert re.fullmatch("the (face|head) of a (man|person).* on the left", man)
    planes = {style: load("dtllm-vlt", f"lasot_dense_{style}", split="test") for style in ("detailed", "pose")}
    assert all(re.match(r"A (\w+ )?airplane ", text) for text in planes["detailed"]["text"])
    assert all(text.startswith("The airplane") for text in planes["pose"]["text"])
    assert "No model work" in command(line, frames / "OTB_sentences", frames / "LaSOT").output
    assert "The benchmark's class" in Path("dtllm-vlt/README.md").read_text()


def test_the_shared_image_path_says_what_generate_says():
    models = preset_models("plain", describer="HuggingFaceTB/SmolVLM-256M-Instruct")
    folder = models.describer.folder()
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    template = Template(load_processor(folder), models.recipe)
    (stock,) = GenerateDescriber(model, template).describe([bunny()])
    (ours,) = SharedImageDescriber(model, template, EXACT).describe([bunny()])
    assert ours.captions == stock.captions and ours.captions["concise"].raw.startswith("A ")


@pytest.mark.parametrize(("language", "path"), [("llama", SharedImageDescriber), ("qwen2", GenerateDescriber)])
@pytest.mark.parametrize("recipe", ["", TWO_VIEWS_SAMPLED], ids=["preset", "two views, sampled"])
def test_other_architectures_load_from_a_folder(language, path, recipe):
    """Tiny LLaVAs with random weights: they show that each path runs, and nothing about text."""
    tokenizer = AutoTokenizer.from_pretrained(resolve("HuggingFaceTB/SmolVLM-256M-Instruct").folder())
    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = LlavaConfig(
        vision_config=small | {"model_type": "clip_vision_model", "image_size": 224, "patch_size": 56},
        text_config=small | {"model_type": language, "vocab_size": len(tokenizer), "num_key_value_heads": 1},
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    torch.manual_seed(0)
    LlavaForConditionalGeneration(config).save_pretrained("llava")
    content = "{% for part in message.content %}{{ part.text or '<image>' }}{% endfor %}"
    template = "{% for message in messages %}{{ message.role }}: " + content + " {% endfor %}"
    options = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1, "chat_template": template}
    LlavaProcessor(CLIPImageProcessor(), tokenizer, patch_size=56, **options).save_pretrained("llava")

    models = preset_models("plain", describer="llava", recipe=trees.write("recipe.toml", recipe))
    describer = load_chat_describer(Path("llava"), models.recipe, EXACT)
    stock = GenerateDescriber(LlavaForConditionalGeneration.from_pretrained("llava"), describer.template)
    targets = [bunny(), replace(bunny(), rect=Rect(790, 270, 1210, 440))]
    assert isinstance(describer, path)
    assert [each.captions for each in describer.describe(targets)] == [
        next(stock.describe([each])).captions for each in targets
    ]


def test_both_paths_stop_a_loop_at_the_same_token():
    models = preset_models("plain", describer="HuggingFaceTB/SmolVLM-256M-Instruct")
    model = AutoModelForImageTextToText.from_pretrained(models.describer.folder(), dtype=torch.float32)
    template = Template(load_processor(models.describer.folder()), models.recipe)
    (dog,) = template.processor.tokenizer.encode(" dog", add_special_tokens=False)
    model.lm_head.register_forward_hook(lambda *call: call[2].index_fill(-1, torch.tensor(dog), 99))
    for describer in (GenerateDescriber(model, template), SharedImageDescriber(model, template, EXACT)):
        (target,) = describer.describe([bunny()])
        assert target.captions["detailed"] == Caption("A" + " dog" * 32, cut_off=True, view="crop")
    text = Text("detailed", 0, target.captions["detailed"].raw, "", cut_off=True)
    assert flags(text, text.raw, Thresholds()) == ["repetitive", "cut_off"]


def test_the_checks_flag_a_wrong_text():
    checker = Checker(Matcher.load(resolve(CHECKER).folder(), USUAL))
    lines = ["a grey rabbit in the grass", "a bunny by some rocks", "a red car on a road", "a rock beside a rabbit"]
    lines += ["There is a big rabbit in a field."]
    scored = list(checker.check(replace(bunny(), captions={"concise": Caption(line, False)}) for line in lines))
    texts = [each.captions["concise"].as_text("concise", n) for n, each in enumerate(scored)]
    for category in ("rabbit", ""):
        found = checker.in_sequence(texts, {n: each.look for n, each in enumerate(scored)}, category)
        raised = [flags(text, text.raw, Thresholds()) for text in found]
        assert ["wrong_kind" in each for each in raised] == [False, False, True, True, False]
        assert "off_target" in raised[2] and not raised[0] and found[0].name in ("rabbit", "bunny")
    assert checker.in_sequence(texts, {0: scored[0].look}, "")[0].name is None  # until every frame has been seen


def test_a_region_is_matched_as_what_its_mask_covers():
    matcher, image = Matcher.load(resolve(CHECKER).folder(), USUAL), bunny().image
    names = matcher.photos(["rabbit", "rock"])
    for best, rect in enumerate([bunny().rect, Rect(790, 270, 1210, 440)]):
        assert (names @ matcher.region(image, rect.mask(image.size))).argmax() == best
    speck = Rect(300, 300, 301, 301).mask(image.size)
    assert np.linalg.norm(matcher.region(image, speck)) == pytest.approx(1, abs=0.01)


def test_a_checker_that_cannot_see_regions_is_refused():
    worker, models = Worker("cpu"), preset_models("small")
    clip = SimpleNamespace(config=CLIPConfig())
    worker.models, worker.pipeline = models, Pipeline(models.recipe, checker=Checker(Matcher(clip, None, USUAL)))
    with pytest.raises(Refusal, match="needs a SigLIP model"):
        worker.load(models)


def kill_a_busy_worker(process):
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # Ray's idle workers and helpers come and go
            if "_Actor.run" in " ".join(child.cmdline()):
                child.kill()
                return True
    return False


def test_ray_with_a_worker_killed_gives_the_rows_of_one_process():
    for number in range(4):
        trees.write(f"clips/{number}.mp4", (demo.FOLDER / "bunny.mp4").read_bytes())
        trees.write(f"clips/{number}.txt", f"{235 + 90 * number},255,295,305")
    short = trees.write("short.toml", "styles.detailed = {min_new_tokens = 0, max_new_tokens = 8}")
    line = f"generate clips --benchmark clips --preset plain --recipe {short} --no-checks --device cpu"
    line += " --segmenter none --describer HuggingFaceTB/SmolVLM-256M-Instruct"
    process = python("-m", *line.split(), "--ray", "local", "--workers", "2")
    while not kill_a_busy_worker(process):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.05)
    finished(process)
    command(line, "--out", "single")
    assert rows() == rows("single")
