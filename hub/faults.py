"""Which of the Hub's faults will pass, how long to wait for them, and what to tell the user of the rest."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.errors import HfHubHTTPError
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from builders.common.cli import say
from builders.common.errors import Refusal

ATTEMPTS = 6
FIRST_WAIT = 1.0
WINDOW, LONGEST_WAIT = 300, 3600  # seconds; the Hub counts requests in windows of five minutes
_TRANSIENT = {408, 409, 412, 429, 500, 502, 503, 504}  # 409 and 412: another commit came first


def retrying() -> Retrying:
    return Retrying(
        retry=retry_if_exception(_is_transient), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True
    )


@contextmanager
def plain_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        status, reason = _status(error), _reason(error)
        if _is_transient(error):
            raise Refusal(
                f"The Hub did not take the push in {ATTEMPTS} tries: {reason}\n"
                "The repository is wholly old or wholly new. Run the same command again later."
            ) from None
        if status in (401, 403) and not re.search("quota|storage|limit", reason, re.IGNORECASE):
            raise Refusal(
                f"The Hub refused access to {repo} ({status}): {reason}\nRun `hf auth login` with a token that may "
                f"write to {repo.partition('/')[0]}, and check the owner's spelling."
            ) from None
        if status or isinstance(error, ValueError):
            raise Refusal(f"The Hub refused the push: {reason}") from None
        raise


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    answer = _answer(error)
    headers = answer.response.headers if answer else {}
    asked = re.fullmatch(r"(\d+)", headers.get("Retry-After", "")) or re.search(
        r"\bt=(\d+)", headers.get("RateLimit", "")
    )
    if asked:
        seconds = min(int(asked[1]), LONGEST_WAIT) + FIRST_WAIT
    else:
        seconds = FIRST_WAIT * (WINDOW / (ATTEMPTS - 2) if _status(error) == 429 else 2 ** (state.attempt_number - 1))
    if seconds > 10 and state.attempt_number < ATTEMPTS:
        say(f"The Hub is not ready ({_status(error)}). Trying again in {seconds:.0f} s.")
    return seconds


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _answer(error: BaseException | None) -> HfHubHTTPError | None:
    return next((each for each in _causes(error) if isinstance(each, HfHubHTTPError)), None)


def _status(error: BaseException | None) -> int | None:
    """Xet's errors have it only in their words."""
    if answer := _answer(error):
        return answer.response.status_code
    found = re.search(r"HTTP status \w+ error \((\d{3})", str(error))
    return int(found[1]) if found else None


def _reason(error: BaseException) -> str:
    answer = _answer(error)
    return (answer and answer.server_message) or " ".join(str(error).split())[:400]


def _is_transient(error: BaseException) -> bool:
    """A gateway's HTML page arrives as a JSON error. The HTTP library differs between the client's releases."""
    if status := _status(error):
        return status in _TRANSIENT
    return any(
        isinstance(each, (ConnectionError, TimeoutError, json.JSONDecodeError))
        or any(kind.__name__ == "TransportError" for kind in type(each).__mro__)
        for each in _causes(error)
    )
