"""How many cores may work, and a thread pool that keeps its results in order."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _ThreadState(threading.local):
    # A pool already fills the cores, so kernels launched from it stay on their thread.
    pooled = False


state = _ThreadState()


def numba_layer() -> str | None:
    """The threading layer that Numba has started, if any. Does not import or start it."""
    try:
        return str(sys.modules["numba"].threading_layer())
    except (KeyError, AttributeError, ValueError):
        return None


def available() -> int:
    """The cores to use: Numba's limit, which `NUMBA_NUM_THREADS` and `set_num_threads` set."""
    if numba_layer():
        return int(sys.modules["numba"].get_num_threads())
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or cores or 1)


def in_order(submit: Callable[[T], Any], inputs: Iterable[T], ahead: int) -> Iterator[Any]:
    """Yield the results of the futures that `submit` returns, with at most `ahead` pending."""
    futures = map(submit, inputs)
    pending = deque(islice(futures, ahead))
    try:
        while pending:
            result = pending.popleft().result()
            pending.extend(islice(futures, 1))
            yield result
    finally:
        for future in pending:
            future.cancel()


def pool_map(func: Callable[[T], R], inputs: Iterable[T]) -> Iterator[R]:
    """`map` on all cores, in order and in bounded memory."""
    cores = available()
    if cores == 1:
        yield from map(func, inputs)
        return
    with ThreadPoolExecutor(cores, initializer=setattr, initargs=(state, "pooled", True)) as pool:
        yield from in_order(lambda item: pool.submit(func, item), inputs, cores + 2)
