"""Working on several batches at once. Arrow, NumPy and our compiled loops release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice, repeat
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = 2  # for reading, and again for counting. Each holds a batch, so this bounds memory


def threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int = THREADS
) -> Iterator[Result]:
    """Like `map`, in order, with at most `THREADS` items in progress.

    With one thread, the calls are made in order too, while the next items are being produced.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:  # not worth starting threads for
        yield from map(function, first)
        return
    with ThreadPoolExecutor(threads, "robomdp") as pool:
        running: deque[Future[Result]] = deque()
        # Popping lets the first two items be freed once they are done.
        for item in chain((first.pop(0) for _ in range(2)), items):
            running.append(pool.submit(function, item))
            if len(running) == THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def prefetched(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, which another thread produces ahead of their use. None may not be one."""
    for item in threaded_map(lambda _: next(items, None), repeat(None), threads=1):
        if item is None:
            return
        yield item
