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
_MAPPED_BYTES = 1 << 20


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
        """Mapping costs no copy, but a small array that outlives its block would pin the whole
        mapping in memory. So large arrays get one each, and small ones are copied."""
        whole, buffers = _mapped(descriptor, spans[0][0], spans[-1][1]), list[Any]()
        for low, high in spans:
            if high - low < _MAPPED_BYTES:
                buffers.append(bytes(whole[low - spans[0][0] : high - spans[0][0]]))
            else:
                buffers.append(_mapped(descriptor, low, high))
        return pickle.loads(frame, buffers=buffers)


def _mapped(descriptor: int, low: int, high: int) -> memoryview:
    base = low - low % mmap.ALLOCATIONGRANULARITY
    mapping = mmap.mmap(descriptor, high - base, access=mmap.ACCESS_READ, offset=base)
    return memoryview(mapping)[low - base :]
