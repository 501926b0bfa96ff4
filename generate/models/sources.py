"""From what the user typed to a model's identity and files. No torch, so that a finished run resumes at once."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from PIL import Image

from builders.common.errors import Refusal
from builders.store.recipe import ModelId
from generate.models.fingerprints import describe_function, fingerprint_files

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]


CaptionFunction = Callable[[list[Image.Image], str], str]


@dataclass(frozen=True)
class Server:
    """An OpenAI-compatible server, and how many requests it is sent at once. Neither is ever stored."""

    url: str
    concurrency: int = 64

    @classmethod
    def parse(cls, url: str | None, concurrency: int | None) -> "Server | None":
        if concurrency is not None and (url is None or not 1 <= concurrency <= 1000):
            raise Refusal("--concurrency counts the requests to a --server, from 1 to 1,000.")
        if url is None:
            return None
        try:
            parts = urlsplit(url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
                raise ValueError(url)
        except ValueError:
            raise Refusal("--server needs an address such as http://localhost:8000/v1.") from None
        if parts.username:
            raise Refusal("Take the password out of --server, and put the server's key in OPENAI_API_KEY.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return cls(f"{parts.scheme}://{parts.netloc}{path}", concurrency or cls.concurrency)

    def __str__(self) -> str:
        return f"The server at {self.url}"


@dataclass(frozen=True)
class Source:
    """A model's identity, which is stored, and the way to it, which is not. `name` is what a server calls it."""

    model: ModelId
    path: Path | None = None
    server: Server | None = None
    name: str = ""
    function: CaptionFunction | None = None

    @property
    def has_weights(self) -> bool:
        return self.model.kind in ("hub", "local")

    def pinned(self) -> "Source":
        """With a revision: for a Hub model that has none yet, that of its main branch."""
        if self.model.kind != "hub" or self.model.revision:
            return self
        with _reaching(self.model.id):
            return Source(ModelId(id=self.model.id, revision=_download(self.model.id, None, ["config.json"]).name))

    def folder(self, *, weights: bool = True) -> Path:
        """Its files, downloaded if need be."""
        if self.path:
            return self.path
        with _reaching(self.model.id):
            folder = _download(self.model.id, self.model.revision or None, _SMALL_FILES)
            patterns = ["*.safetensors", "pytorch_model*.bin"]
            if [index.name for index in folder.glob("*.index.json")] == ["pytorch_model.bin.index.json"]:
                patterns.reverse()
            for pattern in patterns if weights else ():
                if any(_download(self.model.id, self.model.revision or None, [pattern]).glob(pattern)):
                    break
        return folder


def resolve(name: str, pinned: ModelId | None = None) -> Source:
    return identify(name, pinned).pinned()


def identify(name: str | CaptionFunction, pinned: ModelId | None, server: Server | None = None) -> Source:
    """Needs no network. A run that has begun stays on its `pinned` revision, wherever the Hub's main branch moves."""
    if callable(name):
        label, fingerprint = describe_function(name)
        return Source(ModelId(id=label, revision=fingerprint, kind="function"), function=name)
    if server:  # a server may name its model by a path, which is not ours to publish
        public = Path(name).name if name.startswith(("/", ".", "~")) else name
        return Source(ModelId(id=public, kind="server"), server=server, name=name)
    path = Path(name).expanduser()
    if name and path.exists():
        path = path.resolve()
        return Source(ModelId(id=path.name, revision=fingerprint_files(path), kind="local"), path)
    name, _, revision = name.partition("@")
    like_an_id = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and path.suffix not in (".pth", ".pt")
    if not like_an_id or (path.parent.is_dir() and not (revision or _used_before(name, pinned))):
        hint = f"If that is a Hub id, run from a place with no folder {path.parent}." if like_an_id else ""
        raise Refusal(f"There is no file or folder {name!r}. {hint or 'A Hub id has the form OWNER/NAME.'}")
    if revision and not re.fullmatch(r"[0-9a-f]{40}", revision):
        raise Refusal(f"After the @ in {name}@{revision}, give a whole commit hash of 40 digits.")
    resumed = pinned and pinned.kind == "hub" and pinned.id == name and not revision
    return Source(pinned if pinned and resumed else ModelId(id=name, revision=revision))


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        cause = getattr(error, "strerror", "not valid JSON")
        raise Refusal(f"Cannot read {folder / name}: {cause}. A model is the folder that holds config.json.") from None


def _used_before(name: str, pinned: ModelId | None) -> bool:
    """For `models/osprey` beside a folder `models`, a typing slip is likelier than a Hub id.

    So that such a path is not sent anywhere, only an id that was used before counts.
    """
    from huggingface_hub import try_to_load_from_cache

    return bool(pinned and pinned.id == name) or isinstance(try_to_load_from_cache(name, "config.json"), str)


def _download(repo: str, revision: str | None, patterns: list[str]) -> Path:
    """A download that takes a while shows its bytes: as a bar on a terminal, and now and then in a log."""
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            shown = options.get("unit") == "B" and str(options.get("desc")).startswith("Download")
            pace = {"delay": 2} if sys.stderr.isatty() else {"delay": 10, "mininterval": 30, "maxinterval": 30}
            super().__init__(*arguments, **options | pace | {"disable": not shown, "position": 0})

        def refresh(self, *arguments: Any, **options: Any) -> None:
            if not self.disable and self.format_dict["elapsed"] >= self.delay:  # the client forces early ones
                super().refresh(*arguments, **options)

    return Path(
        snapshot_download(repo, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"], tqdm_class=Bar)
    )


@contextmanager
def _reaching(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's transport errors have no common base across its releases
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise Refusal(
            f"{repo} is not a local file or folder, and downloading it as a Hub id failed: {cause}\n"
            "If it is a path, check its spelling. If it is an id, check the network, free space and "
            "`hf auth login`, then run again."
        ) from None
