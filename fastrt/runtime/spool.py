"""A store that holds values in memory up to a budget, and in an Arrow IPC file beyond it."""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import IO, Any, TypeVar

import numpy as np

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
            start = self._file.tell()
            _write(self._file, views)
            return partial(self._get, self._file.fileno(), frame, start, self._file.tell())

    def _get(self, descriptor: int, frame: bytes, start: int, stop: int) -> Any:
        """Mapping costs no copy, but a small array that outlives its block would pin the whole
        mapping in memory. So small ones are copied."""
        import pyarrow as pa

        batch = pa.ipc.open_stream(pa.py_buffer(_mapped(descriptor, start, stop))).read_next_batch()
        mapped = [column[0].as_buffer() for column in batch]
        buffers = [bytes(own) if len(own) < _MAPPED_BYTES else own for own in mapped]
        return pickle.loads(frame, buffers=buffers)


def _write(file: IO[bytes], views: list[memoryview]) -> None:
    """A stream of one row, with a column for each view."""
    import pyarrow as pa

    columns = {}
    for number, view in enumerate(views):
        buffers = [None, pa.py_buffer(np.array([0, view.nbytes], np.int64)), pa.py_buffer(view)]
        columns[str(number)] = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    batch = pa.record_batch(columns)
    with pa.ipc.new_stream(file, batch.schema) as stream:
        stream.write_batch(batch)
    file.flush()


def _mapped(descriptor: int, low: int, high: int) -> memoryview:
    base = low - low % mmap.ALLOCATIONGRANULARITY
    mapping = mmap.mmap(descriptor, high - base, access=mmap.ACCESS_READ, offset=base)
    return memoryview(mapping)[low - base :]
