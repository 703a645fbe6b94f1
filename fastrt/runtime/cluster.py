"""Blocks on a Dask cluster. Workers run the same steps as local threads do."""

import asyncio
import errno
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any, TypeVar

from fastrt import __version__
from fastrt.errors import InputError, require
from fastrt.runtime import threads
from fastrt.runtime.blocks import Blocks, Steps, run_steps

T = TypeVar("T")

# Seconds for which the scheduler, or all workers, may be silent. Restarts take less.
PATIENCE = 30.0
_POLL = 0.5


def _check_version(worker: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        has = "no fastrt" if theirs is None else f"fastrt {theirs}"
        raise InputError(f"{worker} has {has}, but this is {ours}. Install the same everywhere.")


def _lost(what: str) -> ConnectionError:
    return ConnectionError(errno.ENOTCONN, f"Lost {what}; restart the cluster and run again")


@contextmanager
def _noticing_loss(client: Any) -> Iterator[None]:
    """Dask has many errors for a cluster that is gone. This makes them one."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise _lost("every Dask worker that tried a block, perhaps for lack of memory") from None
    except Exception as error:
        if client.status != "running" or isinstance(error, CancelledError | CommClosedError):
            raise _lost("the Dask scheduler") from None
        raise


def _started(client: Any, request: Callable[[], Awaitable[Any]]) -> Future[Any]:
    """Dask's blocking calls can wait for ever, so requests run on its loop and are watched."""

    async def answer() -> Any:
        return await request()

    return asyncio.run_coroutine_threadsafe(answer(), client.loop.asyncio_loop)


def _answer(client: Any, request: Callable[[], Awaitable[Any]]) -> Any:
    """The result of a request, however long it takes, as long as any worker's heart beats."""
    with _noticing_loss(client):
        pending, last_beat, heard = _started(client, request), None, time.monotonic()
        try:
            while not wait([pending], _POLL).done and not pending.cancelled():
                asked = _started(client, lambda: client.scheduler.identity(n_workers=-1))
                while not wait([asked], _POLL).done:
                    if client.status != "running" or time.monotonic() - heard > PATIENCE:
                        asked.cancel()
                        raise _lost("the Dask scheduler")
                workers = asked.result()["workers"].values()
                beat = max((worker["last_seen"] for worker in workers), default=last_beat)
                if beat != last_beat:
                    last_beat, heard = beat, time.monotonic()
                elif time.monotonic() - heard > PATIENCE:
                    raise _lost("the last Dask worker")
            return pending.result()
        finally:
            pending.cancel()


def _check_workers(client: Any) -> None:
    def version() -> str | None:  # Nested, so that it travels whole and needs no fastrt there.
        try:
            import fastrt
        except ImportError:
            return None
        return fastrt.__version__

    versions = _answer(client, lambda: client.run(version, on_error="ignore"))
    for address, theirs in versions.items():
        _check_version(f"The Dask worker at {address}", theirs, __version__)


@dataclass(frozen=True)
class _Watched:
    """A Dask future that does not wait for a cluster that is gone."""

    client: Any
    future: Any

    def result(self) -> Any:
        return _answer(self.client, self.future.result)

    def cancel(self) -> None:
        self.future.release()


@dataclass(frozen=True)
class _Task:
    """Opaque to Dask, which would otherwise search the steps for tasks of its own."""

    steps: Steps
    version: str

    def __call__(self, block: Any) -> Any:
        _check_version("A Dask worker that joined late", __version__, self.version)
        threads.state.pooled = True
        try:
            with threads.serial_blas:
                return run_steps(self.steps, block)
        finally:
            threads.state.pooled = False


@dataclass(frozen=True)
class ClusterBlocks(Blocks[T]):
    """Inputs travel with their tasks, so the scheduler can redo what a lost worker held."""

    client: Any = None
    # Shared by all the passes of a job, so that the cluster is asked once.
    _known: dict[str, int] = field(default_factory=dict)

    @property
    def single(self) -> bool:
        return False

    def _threads(self) -> int:
        if not self._known:
            _check_workers(self.client)
            self._known.update(_answer(self.client, self.client.nthreads))
        return sum(self._known.values())

    def _submit(self, block: Any) -> _Watched:
        with _noticing_loss(self.client):
            if hasattr(block, "dask"):  # a partition that is still to be computed
                block = self.client.compute(block)
            future = self.client.submit(_Task(self.steps, __version__), block, pure=False)
        return _Watched(self.client, future)

    def __iter__(self) -> Iterator[T]:
        return threads.in_order(self._submit, self.inputs, 2 * self._threads() + 2)

    def keep(self) -> Blocks[T]:
        self._threads()  # refuses other versions before they get any data
        return self.like([self._submit(block).future for block in self.inputs])


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A command's client. Its failures become one error, so Dask's own log is silenced."""
    distributed = require("distributed", "dask")
    for name in ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {address} has no workers. Start `dask worker`."
            ) from None
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=3)


def computed_partitions(frame: Any, client: Any) -> Blocks[Any]:
    """A Dask dataframe's partitions: on `client`, on the current one, or else on local threads."""
    try:
        client = client or require("distributed", "dask").get_client()
    except ValueError:
        return Blocks(frame.to_delayed()).map(methodcaller("compute", scheduler="synchronous"))
    return ClusterBlocks(frame.to_delayed(), client=client)
