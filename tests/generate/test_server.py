import socket
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from builders.common.files import files_under
from tests import trees
from tests.conftest import command, finished, python
from tests.generate.mock_server import Server
from tests.generate.real_server import real_server
from tests.generate.test_command import column

SERVED = "generate LaSOT --segmenter none --no-checks --every 2 --describer lab/vlm --server"


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr("generate.describe.server.client.FIRST_WAIT", 0.005)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    trees.lasot(count=5)
    with ExitStack() as servers:
        yield lambda **options: servers.enter_context(Server(**options))


def test_a_served_model_sees_the_outlined_frame_and_a_crop_without_torch_or_a_trace(serve):
    server, proxy = serve(key="sk-secret"), serve()
    environment = {"OPENAI_API_KEY": "sk-secret", "HTTP_PROXY": proxy.url, "NO_PROXY": "", "no_proxy": ""}
    output = finished(
        python("-X", "importtime", "-m", *SERVED.split(), server.url.removesuffix("/v1"), env=environment)
    )
    assert "| torch" not in output.replace("  ", "") and not proxy.requests
    assert (column("text"), column("source"), column("flags")) == (
        ["image 1", "image 3", "image 5"],
        ["lab/vlm"] * 3,
        [""] * 3,
    )

    frame, crop = (np.array(each).astype(int) for each in server.requests[-1]["images"])
    red = [(each[..., 0] - each[..., 1] > 120).sum() for each in (frame, crop)]
    assert (frame.shape, max(crop.shape)) == ((115, 768, 3), 448) and red[0] > 200 and red[1] == 0
    for folder in map(Path, ("dtllm-vlt", "dtllm-vlt-run")):
        stored = b"".join((folder / name).read_bytes() for name in files_under(folder))
        assert b"lab/vlm" in stored and b"sk-secret" not in stored and b"127.0.0.1" not in stored

    server.__exit__()
    assert "No model work" in command(SERVED, server.url).stderr


def test_a_wrong_address_key_or_name_is_refused_before_any_work(serve, monkeypatch):
    def refusal(*arguments):
        message = command(SERVED, *arguments, status=2).stderr
        assert not Path("dtllm-vlt-run").exists()
        return message

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "refused" in refusal(f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert "such as http://" in refusal("localhost:8000")
    assert "Not Found" in refusal(serve().url + "/api")
    assert "`typo` does not exist" in refusal(serve().url, "--describer", "typo")
    assert "It serves: lab/vlm" in refusal(serve(any_name=True).url, "--describer", "typo")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong")
    assert "Incorrect key: Bearer ***\nPut its key in OPENAI_API_KEY" in refusal(serve(key="sk-right").url)
    elsewhere = serve()
    assert "not followed" in refusal(
        serve(fault=lambda *_: (307, {"Location": elsewhere.url + "/chat/completions"})).url
    )
    assert not elsewhere.requests


@pytest.mark.parametrize("status", [500, 429, None, 400], ids=["error", "busy", "dropped", "refused"])
def test_a_failing_keyframe_costs_only_itself(serve, status):
    server = serve(fault=lambda number, count: (status, {}) if number == 3 else (502, {}) if count == 1 else None)
    assert "airplane-1, frame 2: the server failed on it" in command(SERVED, server.url, status=1).stderr
    assert column("frame") == [0, 4]
    server.fault, server.requests = lambda *_: None, []
    command(SERVED, server.url)
    assert column("frame") == [0, 2, 4] and {each["number"] for each in server.requests} == {None, 3}


def test_the_small_preset_shows_a_served_model_one_plain_crop(serve):
    command(SERVED, (server := serve()).url, "--preset", "small")
    assert {len(each["images"]) for each in server.requests} == {1}


def test_retry_after_holds_back_every_request(serve):
    server = serve(fault=lambda number, count: (429, {"Retry-After": "0.5"}) if (number, count) == (1, 1) else None)
    command(SERVED, server.url, "--concurrency", "1")
    first, second = (each["time"] for each in server.requests[1:3])
    assert second - first >= 0.5


@pytest.mark.parametrize(("at_once", "most"), [(1000, 64), (2, 2)])
def test_a_server_is_filled_but_not_overrun(serve, at_once, most):
    trees.lasot(count=140 if most == 64 else 60)
    server = serve(seconds=0.02, at_once=at_once, wait_for=most)
    command(SERVED, server.url)
    assert server.most == most and len(column("text")) == (70 if most == 64 else 30)


def test_a_server_that_goes_away_ends_the_run(serve):
    trees.lasot(name="airplane-9", count=99)
    gone = []
    server = serve(fault=lambda number, _: (gone.append(time) if number == 7 else None) or (gone and (None, {})))
    assert "has stopped answering" in command(SERVED, server.url, "--concurrency", "1", status=2).stderr
    assert max(each["number"] or 0 for each in server.requests) == 7


@pytest.mark.models
def test_real_frames_through_a_real_server(shared, load):
    recipe = """
    styles.concise.max_new_tokens = 16
    styles.detailed = false
    [styles.motion]
    prompt = "How is the object moving?"
    views = ["crop"]
    frames = [-10, 0]
    max_new_tokens = 16
    """
    with real_server() as (url, model):
        options = ["--server", url, "--describer", model, "--recipe", trees.write("recipe.toml", recipe)]
        command("generate --segmenter none --no-checks --every 400", shared / "data/frames/LaSOT", *options)
    assert "plane" in load("dtllm-vlt", "lasot_dense_concise", split="test")[1]["text"].lower()
    assert len(load("dtllm-vlt", "lasot_dense_motion", split="test")) == 2
    assert set(column("source")) == {"SmolVLM2-500M"} and model not in Path("dtllm-vlt/README.md").read_text()
