import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import torch
from transformers import (
    AutoModelForImageTextToText,
    AutoTokenizer,
    CLIPImageProcessor,
    LlavaConfig,
    LlavaForConditionalGeneration,
    LlavaProcessor,
)

from builders.media.geometry import Rect
from builders.release.flags import CHECKER, Thresholds, flags
from builders.store.record import Text
from builders.store.run import Run
from generate import demo
from generate.checker import Checker
from generate.describe.chat.describer import GenerateDescriber, SharedImageDescriber, load_chat_describer
from generate.describe.chat.template import Template, load_processor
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
    assert "rabbit" in command("generate --demo").stdout
    assert len(load("dtllm-vlt-demo", f"{demo.BENCHMARK}_dense_detailed", split="test")) == 2


def test_the_small_preset_on_real_frames(shared, load):
    frames = shared / "data/frames"
    command("generate --preset small", frames / "OTB_sentences", frames / "LaSOT")
    assert len({config for config, _ in rows()}) == 10
    assert load("dtllm-vlt", "lasot_dense_detailed").num_rows == {"test": 5}
    concise = load("dtllm-vlt", "otb99_dense_concise", split="train+test")
    assert len(concise) == 23 and max(concise["words"]) <= 12
    assert all("man" in row["text"] or "person" in row["text"] for row in concise if row["sequence"] == "David")
    assert "plane" in load("dtllm-vlt", "lasot_dense_concise", split="test")[4]["text"]


def test_the_shared_image_path_says_what_generate_says():
    models = preset_models("small", describer="HuggingFaceTB/SmolVLM-256M-Instruct")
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

    models = preset_models("small", describer="llava", recipe=trees.write("recipe.toml", recipe))
    describer = load_chat_describer(Path("llava"), models.recipe, EXACT)
    stock = GenerateDescriber(LlavaForConditionalGeneration.from_pretrained("llava"), describer.template)
    targets = [bunny(), replace(bunny(), rect=Rect(790, 270, 1210, 440))]
    assert isinstance(describer, path)
    assert [each.captions for each in describer.describe(targets)] == [
        next(stock.describe([each])).captions for each in targets
    ]


def test_both_paths_stop_a_loop_at_the_same_token():
    models = preset_models("small", describer="HuggingFaceTB/SmolVLM-256M-Instruct")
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
    checker = Checker.load(resolve(CHECKER).folder(), USUAL)
    lines = ["a grey rabbit in the grass", "a rabbit by some rocks", "a red car on a road", "a big rabbit in a field"]
    scored = checker.check(replace(bunny(), captions={"concise": Caption(line, False)}) for line in lines)
    texts = [
        Text("concise", n, each.captions["concise"].raw, "", fit=each.captions["concise"].fit)
        for n, each in enumerate(scored)
    ]
    assert [flags(text, text.raw, Thresholds()) for text in checker.with_drift(texts)] == [
        [],
        [],
        ["off_target", "drift"],
        [],
    ]


def test_ray_with_a_worker_killed_gives_the_rows_of_one_process():
    for number in range(4):
        trees.write(f"clips/{number}.mp4", (demo.FOLDER / "bunny.mp4").read_bytes())
        trees.write(f"clips/{number}.txt", f"{235 + 90 * number},255,295,305")
    line = "generate clips --benchmark clips --preset small --no-checks --device cpu"
    process = python("-m", *line.split(), "--ray", "local", "--workers", "2")
    while not any(Run(Path("dtllm-vlt-run")).records()) and process.poll() is None:
        time.sleep(0.05)
    busy = [
        each
        for each in psutil.Process(process.pid).children(recursive=True)
        if "_Actor.run" in " ".join(each.cmdline())
    ]
    os.kill(busy[0].pid, signal.SIGKILL)
    finished(process)
    command(line, "--out", "single")
    assert rows() == rows("single")
