"""Our Osprey against the numbers of upstream's code, on a synthetic checkpoint in the published format."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from builders.benchmarks.granularities import STYLES
from builders.common.errors import Refusal
from builders.media.geometry import Rect
from builders.store.run import Run
from generate.describe.osprey import checkpoint
from generate.describe.osprey.audit import audit
from generate.describe.osprey.config import is_osprey
from generate.describe.osprey.describer import Input, OspreyDescriber, load_tokenizer, make_input
from generate.describe.osprey.model import Osprey, prompt_ids
from generate.describe.osprey.vision import Region, pool, to_pixels
from generate.models.hardware import Hardware
from generate.presets import preset
from generate.target import Mask, Target
from perf.synthetic import recipe
from tests import trees
from tests.conftest import DATA, command
from tests.generate.test_engine import needs_gpu
from tests.generate.weight_rule import make_tensor

GOLDEN = DATA / "osprey"
CASES, KEYS = (json.loads((GOLDEN / name).read_text()) for name in ("cases.json", "keys.json"))
NAMES = dict(zip(STYLES, ("short", "detailed"), strict=True))
IDS = {style: CASES["prompt_ids"][name] for style, name in NAMES.items()}
CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("osprey")
    shutil.copy(GOLDEN / "config.json", folder)
    shards = {key: f"pytorch_model-0000{1 + (n >= 12)}-of-00002.bin" for n, key in enumerate(KEYS)}
    for shard in set(shards.values()):
        torch.save({key: make_tensor(key, KEYS[key]) for key in KEYS if shards[key] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    (folder / "generation_config.json").write_text('{"temperature": 0.9, "top_p": 0.6}')
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def loaded(request, folder):
    hardware = replace(CPU, device=torch.device(request.param, 0 if request.param == "cuda" else None))
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield checkpoint.load(folder, hardware), hardware


def target(name):
    case = CASES["cases"][name]
    pixels = np.array(Image.open(GOLDEN / case["mask"])) > 0
    image = Image.open(GOLDEN / case["image"]).convert("RGB")
    return Target(image, Rect.of_mask(pixels), STYLES, name, mask=Mask(pixels, "single", 1))


@pytest.mark.parametrize("name", CASES["cases"])
@torch.inference_mode()
def test_golden_arrays(loaded, name):
    (model, hardware), given = loaded, target(name)
    pixels, region = to_pixels(given.image).to(hardware.device), Region.of(given.mask.pixels)
    stages = []
    hooks = [stage.register_forward_hook(lambda *call: stages.append(call[2])) for stage in model.vision.tower.stages]
    (image_tokens,), (region_tokens,) = model.vision(pixels[None], [region])
    ours = {
        "pixels": pixels[:, 3::11, 5::11],
        "image_tokens": image_tokens[::7, ::64],
        "pooled": torch.cat([pool(s, c[None].to(s.device))[0] for s, c in zip(stages, region.cells, strict=True)]),
        "mask_token": region_tokens[0],
        "pos_token": region_tokens[1],
    }
    for level, (hook, stage) in enumerate(zip(hooks, stages, strict=True)):
        hook.remove()
        ours[f"res{level + 2}"] = stage[0, ::12, 1 :: 16 >> level, 1 :: 16 >> level]

    golden = np.load(GOLDEN / f"{name}.npz")
    for style, prompt in NAMES.items():
        embeds = model.splice(IDS[style], image_tokens, region_tokens)
        steps = model.language.model.embed_tokens(torch.tensor(golden[f"{prompt}_greedy"][:-1], device=embeds.device))
        logits = model.language(inputs_embeds=torch.cat([embeds, steps])[None], logits_to_keep=16).logits[0]
        ours[f"{prompt}_embeds"], ours[f"{prompt}_logits"] = embeds[:, ::1024], logits[0]
        ours[f"{prompt}_greedy"], ours[f"{prompt}_step_top2"] = logits.argmax(-1), logits.topk(2).values
    for key, expected in golden.items():
        error = np.linalg.norm(ours[key].cpu().numpy() - expected)
        assert error <= (0 if key.endswith("greedy") else 5e-5) * np.linalg.norm(expected), key


def test_golden_ids_through_the_engine(loaded, monkeypatch):
    # The goldens show the model even the mask that vanishes.
    monkeypatch.setattr(
        "generate.describe.osprey.describer.make_input",
        lambda each, recipe: Input(each, "frame", to_pixels(each.image), Region.of(each.mask.pixels)),
    )
    model, hardware = loaded
    styles = {name: style | {"max_new_tokens": 16} for name, style in preset("paper")["styles"].items()}
    greedy = recipe().changed(styles=styles, sampling={})
    describer = OspreyDescriber(model, IDS, json.dumps, greedy, hardware)
    describer.engine.max_slots = 3
    described = list(describer.describe(map(target, CASES["cases"])))
    assert len(described) == 4
    for each in described:
        for style, said in each.captions.items():
            assert (json.loads(said.raw), said.cut_off) == (CASES["cases"][each.identity][NAMES[style]]["greedy"], True)


def test_golden_prompt_ids(shared):
    encode = load_tokenizer(shared / "osprey").encode
    assert [prompt_ids(style.prompt, encode) for style in recipe().styles.values()] == list(IDS.values())


def test_golden_keys_of_the_7b_model():
    config = json.loads((GOLDEN / "config.json").read_text()) | {"num_hidden_layers": 32, "intermediate_size": 11008}
    published = json.loads((GOLDEN / "keys_7b_expected.json").read_text())
    with torch.device("meta"):
        tensors = {key: torch.empty(shape) for key, shape in published.items()}
        assert checkpoint.differences(Osprey(config), tensors) == checkpoint.unexpected(Osprey(config), tensors) == []


def test_a_mask_that_would_vanish_is_seen_in_a_crop():
    assert Region.of(target("gone").mask.pixels).vanished
    gone, tiny = (make_input(target(name), recipe()) for name in ("gone", "tiny"))
    assert (gone.region.vanished, gone.view, tiny.view) == (False, "rescue", "frame")


def test_golden_safetensors_and_what_differs_is_named(folder):
    tensors = dict(checkpoint.read_tensors(folder))
    gamma = f"{checkpoint.TOWER}trunk.stages.0.blocks.0.gamma"
    tensors[gamma.replace("gamma", "weight")] = expected = tensors.pop(gamma)
    shutil.copy(folder / "config.json", ".")
    save_file(tensors, "model.safetensors")
    model = checkpoint.load(Path(), replace(CPU, dtype=torch.bfloat16))
    assert torch.equal(model.vision.tower.stages[0].blocks[0].gamma, expected)
    assert model.vision.mask_extractor.res2.weight.dtype == torch.float32
    Path("model.safetensors").unlink()

    del tensors[gamma.replace("gamma", "weight")]
    faults = checkpoint.differences(model, tensors | {"extra": expected, "lm_head.weight": expected})
    assert faults == [f"missing: {gamma}", "lm_head.weight has shape [192], not [32000, 4096]"]
    save_file({"extra": expected}, "model.safetensors")
    with pytest.raises(Refusal, match=r"missing: model\.embed_tokens"):
        checkpoint.load(Path(), CPU)
    trees.write("model.safetensors", "cut short")
    with pytest.raises(Refusal, match=r"model\.safetensors is damaged"):
        checkpoint.load(Path(), CPU)


def test_the_loader_accepts_what_upstream_accepts(folder, capsys):
    config = json.loads((folder / "config.json").read_text()) | {"model_type": "llava", "mm_use_im_start_end": True}
    tensors = {name: each for name, each in checkpoint.read_tensors(folder) if "mm_projector.2" not in name}
    tensors = {name.replace("mm_projector.0", "mm_projector"): each for name, each in tensors.items()}  # `linear`
    torch.save(tensors | {"optimizer.step": torch.ones(1)}, "pytorch_model.bin")
    trees.write("config.json", json.dumps(config))
    assert is_osprey(Path())
    assert len(checkpoint.load(Path(), replace(CPU, dtype=torch.bfloat16)).vision.projector) == 1
    said = capsys.readouterr().err
    assert "such as optimizer.step" in said and "Loading: 1,206 of 1,206 MB" in said

    trees.write("config.json", json.dumps(config | {"tune_mm_mlp_adapter": True}))
    with pytest.raises(Refusal, match="tune_mm_mlp_adapter"):
        checkpoint.load(Path(), CPU)
    Path("pytorch_model.bin").unlink()

    trees.write("config.json", '{"model_type": "llama"}')
    assert not is_osprey(Path())
    shutil.copy(folder / "pytorch_model.bin.index.json", ".")
    assert is_osprey(Path())


def test_the_audit_only_notes_another_top_p(folder):
    for path in folder.glob("*"):
        if path.name != "generation_config.json":
            Path(path.name).symlink_to(path)
    assert [verdict for verdict, text in audit(Path(), None) if "top-p" in text] == ["note"]


@pytest.mark.models
def test_golden_checkpoint_runs_through_the_commands(folder, shared):
    short = "styles.concise.max_new_tokens = 4\nstyles.detailed.max_new_tokens = 4\n"  # random weights never stop
    motion = 'styles.motion = {prompt = "How is it moving?", start = "It is", max_new_tokens = 2, views = ["crop"]}'
    options = ["--describer", folder, "--device", "cpu", "--preset", "small", "--no-checks", trees.otb()]
    options += ["--recipe", trees.write("short.toml", short + motion)]
    assert "tokenizer.model is missing" in command("generate", *options, status=2).stderr
    shutil.copy(shared / "osprey/tokenizer.model", folder)
    command("generate", *options)
    run = Run.open(Path("dtllm-vlt-run"))
    assert run.recipe("otb99").sampling.model_dump() == {"temperature": 0.2, "top_k": 50, "top_p": 0.6}
    texts = next(run.records()).described
    assert [(text.cut_off, text.source) for text in texts] == [(True, folder.name)] * 3
    assert (texts[2].view, texts[2].raw[:6]) == ("zoom", "It is ")
    assert str(folder.parent) not in Path("dtllm-vlt/README.md").read_text()

    report = command("generate.osprey --no-demo", folder, status=1).stdout
    assert "num_hidden_layers: 2, expected 32" in report and "ok       tokenizer.model" in report
