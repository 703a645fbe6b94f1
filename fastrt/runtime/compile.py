"""Compile options, the disk cache and the parallel launch, shared by every kernel."""

import logging
import re
import zlib
from collections.abc import Callable
from functools import cache, cached_property, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core import event
from numba.extending import lower_builtin, type_callable

from fastrt.runtime.launch import DRIVE_TYPES, Launches, drive, launcher
from fastrt.runtime.numba_internals import Subroutine, c_address, cache_on_disk, raise_if_failed

F = TypeVar("F", bound=Callable[..., Any])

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


def _general(kind: Any) -> Any:
    """Without this, a function is compiled again for every constant that a caller passes."""
    if not isinstance(kind, types.BaseTuple):
        return types.unliteral(kind)
    members = list(map(_general, kind))
    named = getattr(kind, "instance_class", None)
    return types.BaseTuple.from_types(members, named) if named else types.Tuple(members)


def _subroutines(
    func: Callable[..., Any], allocates: bool, inline: bool = False
) -> Callable[[tuple[Any, ...]], Subroutine]:
    """What compiles `func`, once for each tuple of argument types."""
    return cache(lambda kinds: Subroutine(func, kinds, inline, _nrt=allocates, **_OPTIONS))


def _internal(func: F, allocates: bool, inline: bool = False) -> F:
    compiled_for = _subroutines(func, allocates, inline)

    @wraps(func)
    def typer(*kinds: Any) -> Any:
        return compiled_for(tuple(map(_general, kinds))).signature

    @lower_builtin(func, types.VarArg(types.Any))
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        status, result = compiled_for(signature.args).attempt(context, builder, args)
        raise_if_failed(context, builder, status)
        return result

    type_callable(func)(lambda _: typer)
    return func


def helper(func: F) -> F:
    """Compile a function that only kernels call, with all its arguments by position.

    It cannot allocate, and counts no references.
    """
    return _internal(func, allocates=False)


def inlined(func: F) -> F:
    """A `helper` small enough to be copied into its callers."""
    return _internal(func, allocates=False, inline=True)


def allocating(func: F) -> F:
    """A `helper` that creates arrays."""
    return _internal(func, allocates=True)


def serial(func: F, **options: Any) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    func.__qualname__ = _stamped(func.__qualname__, func.__module__)
    compiled = njit(_nrt=True, **_OPTIONS | options)(func)
    cache_on_disk(compiled)
    return cast(F, compiled)


@cache
def _driver() -> int:
    return c_address(_parallel, DRIVE_TYPES)


_parallel = serial(drive, parallel=True, no_cfunc_wrapper=False, no_cpython_wrapper=True)
_launch: Any = None  # Each Kernel compiles `_run` with its own launcher under this name.


def _run(driver: int, first: int, last: int, parts: int, args: tuple[Any, ...]) -> None:
    _launch(driver, first, last, parts, args)


def parts_for(size: int, each: int, most: int = 1 << 30) -> int:
    """How many parts make `each` or more of `size` apiece: 1, or an even number."""
    return min(size // each // 2 * 2, most) or 1


class Kernel:
    """A worker `(part, parts, *args)`, which the `@njit(parallel=True)` driver spreads.

    Callers derive `parts` from the data alone, and each part fills its own outputs, so
    results have the same bits on any number of threads.
    """

    def __init__(self, worker: Callable[..., None]) -> None:
        self._worker = worker

    @cached_property
    def _compiled(self) -> Callable[..., None]:
        worker = self._worker
        launch = launcher(_subroutines(worker, allocates=True))
        run = FunctionType(_run.__code__, {**globals(), "_launch": launch}, worker.__name__)
        run.__qualname__, run.__module__ = worker.__qualname__, worker.__module__
        return serial(run)

    def __call__(self, parts: int, *args: Any) -> None:
        if parts > 1 and Launches.claim():
            try:
                for first in range(0, parts, _PARTS_PER_LAUNCH):
                    last = min(first + _PARTS_PER_LAUNCH, parts)
                    self._compiled(_driver(), first, last, parts, args)
            finally:
                Launches.lock.release()
        else:
            for part in range(parts):
                self._compiled(0, part, part + 1, parts, args)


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
