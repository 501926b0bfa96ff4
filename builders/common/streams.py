"""Keep the models fed: work on the next items in threads while this one is in use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, islice, takewhile
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def mapped_ahead(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int = 16,
    workers: int = 8,
    weigh: Callable[[Result], float] | None = None,
) -> Iterator[Result]:
    """`map`, in order, with at most `ahead` results waiting. A result that `weigh` finds heavier counts as more."""
    depth = min(1, ahead) if weigh else ahead
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                while len(pending) > depth:
                    if weigh:
                        depth = int(ahead / max(1, weigh(pending[0].result())))
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterable[Item], ahead: int = 16) -> Iterator[Item]:
    """The same items, with the iterator itself advanced by another thread."""
    iterator = iter(items)
    for taken in takewhile(bool, mapped_ahead(lambda _: list(islice(iterator, 1)), count(), ahead, workers=1)):
        yield from taken


def mapped_in_any_order(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """`map` with `workers` calls under way, so that a slow one holds up no other. Leaving early waits for none."""
    finished: SimpleQueue[Callable[[], Result]] = SimpleQueue()

    def call(item: Item) -> None:
        future: Future[Result] = Future()
        try:
            future.set_result(work(item))
        except Exception as error:
            future.set_exception(error)
        finished.put(future.result)

    running = 0
    for item in items:
        while running == workers or not finished.empty():
            running -= 1
            yield finished.get()()
        Thread(target=call, args=(item,), daemon=True).start()  # a pool's threads would be joined at exit
        running += 1
    for _ in range(running):
        yield finished.get()()
