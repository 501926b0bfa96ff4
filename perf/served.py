"""The speed of describing through a server, against a mock."""

import asyncio
import json
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from perf import corpus
from perf.commands import measure

_ANSWER = json.dumps({"choices": [{"message": {"content": "A made-up answer."}, "finish_reason": "stop"}]}).encode()


def against_a_mock(keyframes: int) -> dict[str, Any]:
    """The whole command on 720p files, against a server that takes 1 s a request and 64 requests at once."""
    with tempfile.TemporaryDirectory() as folder, _mock() as url:
        corpus.write_clips(Path(folder, "clips"), keyframes)
        line = "-m generate clips --benchmark clips --every 1 --segmenter none --no-checks --describer mock --server "
        result = measure((line + url).split(), Path(folder))
    return result | {"keyframes_per_second": keyframes / result["seconds"], "limit_per_second": 64 / 2}


@contextmanager
def _mock() -> Iterator[str]:
    """As light as can be, because it shares the processor with what is timed."""
    loop, places = asyncio.new_event_loop(), asyncio.Semaphore(64)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                if head.startswith(b"post"):
                    await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                    async with places:
                        await asyncio.sleep(1)
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n")
                writer.write(b"content-length: %d\r\n\r\n%s" % (len(_ANSWER), _ANSWER))

    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    loop.call_soon_threadsafe(loop.stop)
