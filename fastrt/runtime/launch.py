"""One parallel driver for all kernels. It reaches their workers through a pointer.

A driver for each kernel would take seconds to compile, since it optimises the worker again.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import int64, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from fastrt.runtime import threads
from fastrt.runtime.numba_internals import Subroutine, raise_if_failed

_WORD = ir.IntType(64)
# entry(job, part, parts), where a job is the address of the worker's arguments and status.
_ENTRY = ir.FunctionType(ir.VoidType(), [_WORD] * 3)
_DRIVE = ir.FunctionType(cgutils.voidptr_t, [_WORD] * 5)
DRIVE_TYPES = (int64,) * 5


class Launches:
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
    Launches.enter_child()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Launches.enter_child)


@intrinsic
def _new_counter(typing_context: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return types.CPointer(int64)(int64), emit


@intrinsic
def _take_parts(
    typing_context: Any, entry: Any, job: Any, counter: Any, last: Any, parts: Any
) -> Any:
    """Run parts until none is left. With fixed shares, all would wait for a busy core."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entry, job, counter, last, parts = args
        take, run, done = (builder.append_basic_block(name) for name in ("take", "run", "done"))
        builder.branch(take)
        with builder.goto_block(take):
            part = builder.atomic_rmw("add", counter, _WORD(1), "monotonic")
            builder.cbranch(builder.icmp_signed("<", part, last), run, done)
        with builder.goto_block(run):
            builder.call(builder.inttoptr(entry, _ENTRY.as_pointer()), [job, part, parts])
            builder.branch(take)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.none(int64, int64, counter, int64, int64), emit


def drive(entry: int, job: int, first: int, last: int, parts: int) -> None:
    counter = _new_counter(first)
    for _ in prange(last - first):
        _take_parts(entry, job, counter, last, parts)


def _emit_entry(context: Any, module: Any, worker: Subroutine, packed: Any) -> tuple[Any, Any]:
    """The worker's entry, and a status that shows which fields a job has after `packed`."""
    entry = ir.Function(module, _ENTRY, "entry")
    entry.linkage = "internal"
    builder = ir.IRBuilder(entry.append_basic_block())
    address, part, parts = entry.args
    args = builder.load(builder.inttoptr(address, packed.as_pointer()), typ=packed)
    status, _ = worker.attempt(
        context, builder, [part, parts, *cgutils.unpack_tuple(builder, args)]
    )
    with builder.if_then(status.is_error, likely=False):
        job = cgutils.make_anonymous_struct(builder, [args, *status])
        builder.store(job, builder.inttoptr(address, job.type.as_pointer()))
    builder.ret_void()
    return entry, status


def launcher(worker_for: Callable[[tuple[Any, ...]], Subroutine]) -> Any:
    """launch(driver, first, last, parts, args) runs these parts through the compiled `drive` at
    that address, or, if it is 0, the first of them here. It raises what a part has raised."""

    @intrinsic
    def launch(
        typing_context: Any, driver: Any, first: Any, last: Any, parts: Any, args: Any
    ) -> Any:
        worker = worker_for((int64, int64, *args))

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            driver, first, last, parts, args = values
            entry, status = _emit_entry(context, builder.module, worker, args.type)
            fields = [args, *(field.type(None) for field in status)]
            job = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, fields))
            address = builder.ptrtoint(job, _WORD)
            with builder.if_else(cgutils.is_null(builder, driver)) as (here, on_threads):
                with here:
                    builder.call(entry, [address, first, parts])
                with on_threads:
                    handed = [builder.ptrtoint(entry, _WORD), address, first, last, parts]
                    builder.call(builder.inttoptr(driver, _DRIVE.as_pointer()), handed)
            _, *outcome = cgutils.unpack_tuple(builder, builder.load(job), len(fields))
            raise_if_failed(context, builder, status._make(outcome))
            return context.get_dummy_value()

        return types.none(int64, int64, int64, int64, args), emit

    return launch
