"""Keep the models fed: work on the next items in threads while this one is in use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, islice, takewhile
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def mapped_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16, workers: int = 8
) -> Iterator[Result]:
    """`map`, in order, with at most `ahead` results waiting."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, with the iterator itself advanced by another thread."""
    iterator = iter(items)
    for taken in takewhile(bool, mapped_ahead(lambda _: list(islice(iterator, 1)), count(), workers=1)):
        yield from taken
