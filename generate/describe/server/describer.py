"""Targets as chat requests, many in flight at once."""

import base64
import io
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

from PIL import Image

from builders.common.errors import Refusal
from builders.common.streams import mapped_in_any_order
from builders.store.recipe import Recipe, Sampling
from generate.describe import views
from generate.describe.server.client import Client, RequestFailed
from generate.target import Caption, Target

_REMEDIES = {
    None: "Check the address, and that the server is up.",
    401: "Put its key in OPENAI_API_KEY.",
    403: "Put its key in OPENAI_API_KEY.",
}


@dataclass
class ServerDescriber:
    client: Client
    recipe: Recipe

    def __post_init__(self) -> None:
        self._probing, self._probed_at = Lock(), 0.0

    @classmethod
    def connect(cls, client: Client, recipe: Recipe) -> "ServerDescriber":
        """Refuses a wrong address, key or model name, and a model that cannot take the recipe's pictures."""
        describer, served = cls(client, recipe), client.models()
        listed = f" It serves: {', '.join(served[:20])}." if served else ""
        try:
            describer._probe()
        except RequestFailed as error:
            remedy = _REMEDIES.get(error.status, "Check the address and --describer.")
            raise Refusal(f"{client.server} cannot run {client.model}: {error}\n{remedy}{listed}") from None
        # A server of one model may answer to any name, and the recipe would then record a false one.
        if len(served) == 1 and client.model not in (served[0], served[0].removesuffix(":latest")):
            raise Refusal(f"{client.server} has no model {client.model!r}.{listed}")
        return describer

    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        self.client.stopped.clear()
        try:
            yield from mapped_in_any_order(self._describe, targets, self.client.server.concurrency)
        finally:
            self.client.stopped.set()

    def _describe(self, target: Target) -> Target:
        """Its styles go one after another, so that a server's prefix cache has the pictures for all but the first."""
        pictures = _content(views.pictures(target, self.recipe))
        try:
            return replace(target, captions={style: self._caption(target, pictures, style) for style in target.styles})
        except RequestFailed as error:
            self._require_server()
            return replace(target, failure=f"the server failed on it ({error})")

    def _caption(self, target: Target, pictures: list[dict[str, Any]], name: str) -> Caption:
        style = self.recipe.styles[name]
        settings = self._settings(style.max_new_tokens) | {"seed": target.seed(self.recipe.seed, name) % 2**31}
        reply = self.client.chat([*pictures, {"type": "text", "text": style.prompt}], settings)
        answer = reply.text.rpartition("</think>")[2].partition("<think>")[0].strip()  # not a model's reasoning
        if not answer:
            raise RequestFailed(
                f"no answer within styles.{name}.max_new_tokens" if reply.cut_off else "an empty answer"
            )
        return Caption(answer.encode(errors="replace").decode(), reply.cut_off, views.summary(self.recipe, name))

    def _settings(self, max_tokens: int) -> dict[str, Any]:
        """`top_k` is not part of OpenAI's interface, so it is sent only if the recipe sets it."""
        sampling = self.recipe.sampling
        extra = {"top_k": sampling.top_k} if sampling.top_k != Sampling().top_k else {}
        return {"max_tokens": max_tokens, "temperature": sampling.temperature, "top_p": sampling.top_p, **extra}

    def _probe(self) -> None:
        """A request of one token, with as many blank pictures as any style shows."""
        most = max(len(style.views) * len(style.frames) for style in self.recipe.styles.values())
        blank = _content([views.Picture("", Image.new("RGB", (64, 64), "grey"))] * most)
        self.client.chat([*blank, {"type": "text", "text": "What colour is this?"}], self._settings(1), attempts=3)

    def _require_server(self) -> None:
        """A keyframe's failure costs only itself. But if the server has gone, all the others would fail too."""
        with self._probing:
            if self.client.stopped.is_set() or time.monotonic() - self._probed_at < 10:
                return
            self._probed_at = time.monotonic()
            try:
                self._probe()
            except RequestFailed as error:
                self.client.stopped.set()
                raise Refusal(
                    f"{self.client.server} has stopped answering: {error}\n"
                    "Finished work is kept: run again when it is back."
                ) from None


def _content(pictures: list[views.Picture]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    for label, image in pictures:
        image.save(jpeg := io.BytesIO(), "JPEG", quality=90)
        url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        parts += [{"type": "text", "text": label}] * bool(label) + [{"type": "image_url", "image_url": {"url": url}}]
    return parts
