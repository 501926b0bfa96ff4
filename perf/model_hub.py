"""A stand-in for the Hub on loopback, which serves local folders as model repositories."""

import hashlib
import json
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

COMMIT = "5" * 40


@contextmanager
def serving(repositories: dict[str, Path]) -> Iterator[str]:
    """Yield its address, for `HF_ENDPOINT`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, repositories)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, repositories: dict[str, Path], *arguments: Any) -> None:
        self.repositories = repositories
        super().__init__(*arguments)

    def do_GET(self) -> None:
        match = re.fullmatch(
            r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", unquote(urlsplit(self.path).path)
        )
        if not match or match[1] not in self.repositories:
            return self.send_error(404)
        repository, action, name = match.groups()
        files = {path.name: path for path in self.repositories[repository].iterdir() if path.is_file()}
        if action == "resolve":
            return self._send_file(files[name]) if name in files else self.send_error(404)
        listing = [{"type": "file", "path": n, "size": p.stat().st_size, "oid": _etag(p)} for n, p in files.items()]
        info = {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        body = json.dumps(listing if action == "tree" else info).encode()
        self._begin({"Content-Length": len(body)})
        self.wfile.write(body)
        return None

    do_HEAD = do_GET

    def _send_file(self, path: Path) -> None:
        self._begin({"Content-Length": path.stat().st_size, "ETag": f'"{_etag(path)}"', "X-Repo-Commit": COMMIT})
        if self.command == "GET":
            with path.open("rb") as file:
                shutil.copyfileobj(file, self.wfile, 2**22)

    def _begin(self, headers: dict[str, Any]) -> None:
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


def _etag(path: Path) -> str:
    return hashlib.sha1(str(path).encode()).hexdigest()
