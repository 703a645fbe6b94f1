"""Compile options, the disk cache and the parallel launch, shared by every kernel."""

import logging
import multiprocessing
import os
import re
import threading
import types
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import int64, njit, prange
from numba.core import cgutils, event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.types import BaseTuple, CPointer, Tuple, unliteral
from numba.extending import intrinsic

from fastrt.runtime import threads

F = TypeVar("F", bound=Callable[..., Any])

# Exceptions can vanish inside prange, so kernels report through status codes.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
# Python sees Ctrl-C only between launches.
_PARTS_PER_LAUNCH = 128


_PACKAGE = Path(__file__).parents[1]


@cache
def _sources(module: str) -> frozenset[int]:
    """Checksums of one of our modules, and of all that it imports from."""
    source = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    text = source.read_bytes() if source.exists() else b""
    imported = re.findall(rb"^from (fastrt\.[\w.]+) ", text, re.M)
    return frozenset([zlib.crc32(text)]).union(*(_sources(name.decode()) for name in imported))


def _stamped(name: str, module: str) -> str:
    """Numba's cache misses edits to other files, such as helpers and constants."""
    return f"{name}_{sum(_sources(module)) & 0xFFFFFFFF:08x}"


def _internal(func: F, **options: Any) -> F:
    compiled = njit(no_cpython_wrapper=True, **_OPTIONS, **options)(func)
    template = compiled.get_call_template
    # Numba would compile the function again for every constant that a caller passes.
    compiled.get_call_template = lambda args, kws: template(tuple(map(_general, args)), kws)
    return cast(F, compiled)


def _general(kind: Any) -> Any:
    if not isinstance(kind, BaseTuple):
        return unliteral(kind)
    members = list(map(_general, kind))
    named = getattr(kind, "instance_class", None)
    return BaseTuple.from_types(members, named) if named else Tuple(members)


def helper(func: F) -> F:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    return _internal(func, _nrt=False)


def inlined(func: F) -> F:
    """A `helper` small enough to be copied into its callers."""
    return _internal(func, _nrt=False, forceinline=True)


def allocating(func: F) -> F:
    """A `helper` that creates arrays."""
    return _internal(func, _nrt=True)


class _CheckedFiles(IndexDataCacheFile):
    """Damaged machine code would crash the process, so each file ends in a checksum."""

    def _dump(self, content: Any) -> bytes:
        pickled = super()._dump(content)
        return pickled + zlib.crc32(pickled).to_bytes(4)

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        intact = zlib.crc32(stored[:-4]).to_bytes(4) == stored[-4:]
        return super()._load_data(name) if intact else None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # Unpickling a damaged file can raise anything.
            return {}


class _Cache(FunctionCache):
    def __init__(self, func: Any) -> None:
        super().__init__(func)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's version first imports its whole compiler, which doubles the start-up time.
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def serial(func: F, **options: Any) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    func.__qualname__ = _stamped(func.__qualname__, func.__module__)
    compiled = njit(_nrt=True, **_OPTIONS, **options)(func)
    with suppress(RuntimeError):  # No folder is writable: compile in every process instead.
        compiled._cache = _Cache(func)
    return cast(F, compiled)


class _Launches:
    """Whether this thread may start Numba's threads now."""

    # The workqueue layer aborts the process when two launches overlap.
    lock = threading.Lock()
    # GNU OpenMP kills a forked child that uses the threads which its parent started.
    forbidden = False

    @classmethod
    def enter_child(cls) -> None:
        cls.lock = threading.Lock()
        cls.forbidden = threads.numba_layer() is not None

    @classmethod
    def claim(cls) -> bool:
        return not (cls.forbidden or threads.state.pooled) and cls.lock.acquire(blocking=False)


if multiprocessing.parent_process() is not None:
    _Launches.enter_child()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Launches.enter_child)

_worker: Any = None  # Each Kernel compiles `_drive` with its own worker under this name.


@intrinsic
def _pointer_to(typing_context: Any, kind: Any) -> Any:
    """Numba cannot hand nested tuples to its threads, but it can hand them a pointer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, context.get_value_as_data(builder, kind, args[0]))

    return CPointer(kind)(kind), emit


@intrinsic
def _pointed_at(typing_context: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = context.unpack_value(builder, pointer.dtype, args[0])
        context.nrt.incref(builder, pointer.dtype, value)
        return value

    return pointer.dtype(pointer), emit


@intrinsic
def _take_next(typing_context: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", args[0], context.get_constant(int64, 1), "monotonic")

    return int64(counter), emit


def _drive(first: int, last: int, parts: int, args: tuple[Any, ...]) -> None:
    shared, counter = _pointer_to(args), _pointer_to(first)
    for _ in prange(last - first):
        # Threads take parts as they come free; fixed shares would all wait for a busy core.
        for _turn in range(first, last):
            part = _take_next(counter)
            if part >= last:
                break
            _worker(part, parts, *_pointed_at(shared))


def parts_for(size: int, each: int, most: int = 1 << 30) -> int:
    """How many parts make `each` or more of `size` apiece: 1, or an even number."""
    return min(size // each // 2 * 2, most) or 1


class Kernel:
    """A worker `(part, parts, *args)` and the `@njit(parallel=True)` driver that spreads it.

    Callers derive `parts` from the data alone, and each part fills its own outputs, so
    results have the same bits on any number of threads.
    """

    def __init__(self, worker: Callable[..., None]) -> None:
        self.worker = serial(worker)
        self._name = worker.__qualname__

    @cached_property
    def _driver(self) -> Callable[..., None]:
        drive = types.FunctionType(_drive.__code__, {**globals(), "_worker": self.worker})
        drive.__qualname__ = f"drive_{self._name}"
        return serial(drive, parallel=True)

    def __call__(self, parts: int, *args: Any) -> None:
        if parts > 1 and _Launches.claim():
            try:
                for first in range(0, parts, _PARTS_PER_LAUNCH):
                    self._driver(first, min(first + _PARTS_PER_LAUNCH, parts), parts, args)
            finally:
                _Launches.lock.release()
        else:
            for part in range(parts):
                self.worker(part, parts, *args)


@cache
def _announce() -> None:
    logging.getLogger("fastrt").info("Compiling for this machine; later runs start at once.")


class _CompileListener(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("fastrt."):
            _announce()

    def on_end(self, ended: Any) -> None:
        """Numba requires this method."""


event.register("numba:compile", _CompileListener())
