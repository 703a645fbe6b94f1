"""A store that holds values in memory up to a budget, and in a temporary file beyond it."""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import IO, Any, TypeVar

T = TypeVar("T")

MEMORY_BYTES = 128 << 20


def identity(value: T) -> T:
    return value


class Spool:
    """The file has no name, so it vanishes with the process."""

    def __init__(self, memory: int | None = None) -> None:
        self._room = MEMORY_BYTES if memory is None else memory
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, value: T) -> Callable[[], T]:
        """Store a value, and return the function that gets it back, with read-only arrays."""
        buffers: list[pickle.PickleBuffer] = []
        frame = pickle.dumps(value, 5, buffer_callback=buffers.append)
        views = [buffer.raw() for buffer in buffers]
        with self._lock:
            self._room -= sum(view.nbytes for view in views)
            if self._room >= 0 or not any(view.nbytes for view in views):
                return partial(identity, value)
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            spans = []
            for view in views:
                start = self._file.tell()
                self._file.write(view)
                spans.append((start, self._file.tell()))
                self._file.write(bytes(-view.nbytes % 64))
            self._file.flush()
        return partial(self._get, self._file.fileno(), frame, spans)

    def _get(self, descriptor: int, frame: bytes, spans: list[tuple[int, int]]) -> Any:
        # Mapping costs no copy, and only the pages that a pass touches are read.
        base = spans[0][0] - spans[0][0] % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(descriptor, spans[-1][1] - base, access=mmap.ACCESS_READ, offset=base)
        view = memoryview(mapped)
        return pickle.loads(frame, buffers=[view[low - base : high - base] for low, high in spans])
