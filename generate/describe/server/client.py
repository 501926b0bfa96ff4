"""Chat requests to one server, with retries that respect its pace."""

import os
import random
import ssl
import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, NamedTuple

import openai

from builders.common.cli import printable
from generate.models.sources import Server

ATTEMPTS = 5
FIRST_WAIT, LONGEST_BACKOFF, LONGEST_RETRY_AFTER = 0.5, 20, 600  # seconds
_TRANSIENT = (408, 409, 429)  # and every status from 500 on
_BUSY = (408, 429, 503)


class Reply(NamedTuple):
    text: str
    cut_off: bool


class RequestFailed(Exception):
    """With the server's own reason. `status` is None if there was no answer."""

    def __init__(self, reason: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.status, self.retry_after = status, retry_after

    @property
    def transient(self) -> bool:
        return self.status is None or self.status in _TRANSIENT or self.status >= 500


class Client:
    """Safe to share between threads. It follows no redirect and uses no proxy, so frames go to one address alone."""

    def __init__(self, server: Server, model: str) -> None:
        self.server, self.model = server, model
        self.stopped = threading.Event()  # ends every wait
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        self._successes, self._resume_at = 0, 0.0
        transport = openai.DefaultHttpxClient(
            follow_redirects=False, trust_env=False, verify=ssl.create_default_context()
        )
        self._api = openai.OpenAI(
            base_url=server.url, api_key=self._key or "none", max_retries=0, http_client=transport
        )

    def models(self) -> list[str]:
        """Empty if the server does not list them."""
        with suppress(openai.OpenAIError, AttributeError, TypeError, ValueError):
            return [model.id for model in self._api.models.list(timeout=10).data]
        return []

    def chat(self, content: list[dict[str, Any]], settings: dict[str, Any], attempts: int = ATTEMPTS) -> Reply:
        """While other requests get through, being told that the server is busy does not use up an attempt."""
        body = {"model": self.model, "messages": [{"role": "user", "content": content}], **settings}
        failures, successes = 0, self._successes
        for attempt in count():
            if self.stopped.wait(max(0, self._resume_at - time.monotonic())):
                break
            try:
                reply = self._send(body)
                self._successes += 1
                return reply
            except RequestFailed as error:
                failures += not (error.status in _BUSY and self._successes > successes)
                successes = self._successes
                if not error.transient or failures >= attempts or (error.retry_after or 0) > LONGEST_RETRY_AFTER:
                    raise
                self._wait(error, attempt)
        raise RequestFailed("the run has stopped")

    def _wait(self, error: RequestFailed, attempt: int) -> None:
        if error.retry_after is not None:  # it holds for every request, not only for this one
            self._resume_at = max(self._resume_at, time.monotonic() + error.retry_after)
        else:
            self.stopped.wait(min(LONGEST_BACKOFF, FIRST_WAIT * 2 ** min(attempt, 10)) * random.uniform(0.5, 1))

    def _send(self, body: dict[str, Any]) -> Reply:
        try:
            # `chat.completions.create` would first walk every picture's message, which costs more than sending it.
            answer: Any = self._api.post("/chat/completions", body=body, cast_to=object)
            choice = answer["choices"][0]
            return Reply(str(choice["message"].get("content") or ""), choice.get("finish_reason") == "length")
        except openai.APIStatusError as error:
            reason = f"status {error.status_code}: {self._shown(_reason(error))}"
            raise RequestFailed(reason, error.status_code, _retry_after(error.response.headers)) from None
        except openai.APITimeoutError as error:  # perhaps only because its queue is long
            waited = "Connect" not in type(error.__cause__).__name__
            raise RequestFailed("no answer in time", 408 if waited else None) from None
        except openai.APIConnectionError as error:
            raise RequestFailed(self._shown(str(error.__cause__ or "") or str(error))) from None
        except (LookupError, TypeError, AttributeError, ValueError):
            raise RequestFailed("its answer is not a chat completion") from None

    def _shown(self, reason: str) -> str:
        """Some servers quote the key that they refuse."""
        return printable(" ".join((reason.replace(self._key, "***") if self._key else reason).split())[:400])


def _reason(error: openai.APIStatusError) -> str:
    if location := error.response.headers.get("location"):
        return f"a redirect to {location}, which is not followed"
    body = error.body
    return str(body.get("message") or body.get("detail") or body) if isinstance(body, dict) else str(body or error)


def _retry_after(headers: Any) -> float | None:
    """Seconds, from a number or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, TypeError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
