"""How many cores may work, and a thread pool that keeps its results in order."""

import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _ThreadState(threading.local):
    # A pool already fills the cores, so kernels launched from it stay on their thread.
    pooled = False
    pool: Callable[[], ThreadPoolExecutor | None] = staticmethod(lambda: None)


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


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas(ContextDecorator):
    """Keeps BLAS on one thread while any fit runs. Its idle threads spin, and halve our speed."""

    _lock = threading.Lock()
    _users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [(library, library.num_threads) for library in _blas_libraries()]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            for library, threads in () if self._users else self._before:
                library.set_num_threads(threads)


serial_blas = _SerialBlas()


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
    if cores == 1 or state.pooled:
        return map(func, inputs)
    # The stages of a pipeline share one pool, which stops when the last lets go of it.
    pool = state.pool()
    if pool is None:
        pool = ThreadPoolExecutor(cores, initializer=setattr, initargs=(state, "pooled", True))
        state.pool = weakref.ref(pool)
    return in_order(lambda item: pool.submit(func, item), inputs, cores + 2)
