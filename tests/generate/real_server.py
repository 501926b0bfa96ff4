"""`transformers serve` on loopback, with SmolVLM2."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from generate.models.sources import resolve
from generate.presets import preset


@contextmanager
def real_server():
    """Yields its address and its model's name. Pictures are not split into tiles, which would take a CPU minutes."""
    model = Path("SmolVLM2-500M").absolute()
    model.mkdir()
    for file in resolve(preset("small")["describer"]).folder().iterdir():
        if file.name == "preprocessor_config.json":
            whole = {"do_image_splitting": False, "size": {"longest_edge": 512}}
            (model / file.name).write_text(json.dumps(json.loads(file.read_text()) | whole))
        else:
            (model / file.name).symlink_to(file)
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with Path("server.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while not _listening(port):
                assert server.poll() is None, Path("server.log").read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1", str(model)
        finally:
            server.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
