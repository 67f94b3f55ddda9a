"""Working on several batches at once. Arrow, NumPy and our compiled loops release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = 2  # for each of reading and counting; each holds a batch, so this bounds memory


def threaded_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, in order, with at most `THREADS` items under way."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    with ThreadPoolExecutor(THREADS, "robomdp") as pool:
        under_way: deque[Future[Result]] = deque()
        for item in chain((first.pop(0) for _ in range(2)), items):
            under_way.append(pool.submit(function, item))
            if len(under_way) == THREADS:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
