"""Blocks on a Dask cluster. Workers run the same steps as local threads do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from fastrt import threads
from fastrt.blocks import Blocks, Steps, run_steps
from fastrt.data import Data
from fastrt.errors import InputError, require
from fastrt.io.columns import plan_columns
from fastrt.io.frames import frame_piece
from fastrt.io.options import ReadOptions
from fastrt.io.reader import blocks_of

T = TypeVar("T")


@dataclass(frozen=True)
class _Task:
    """Opaque to Dask, which would otherwise search the steps for tasks of its own."""

    steps: Steps

    def __call__(self, block: Any) -> Any:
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

    @property
    def single(self) -> bool:
        return False

    def _submit(self, block: Any) -> Any:
        if hasattr(block, "dask"):  # a partition that is still to be computed
            block = self.client.compute(block)
        return self.client.submit(_Task(self.steps), block, pure=False)

    def __iter__(self) -> Iterator[T]:
        ahead = 2 * sum(self.client.nthreads().values()) + 2
        return threads.in_order(self._submit, self.inputs, ahead)

    def keep(self) -> Blocks[T]:
        return self.like(list(map(self._submit, self.inputs)))


def connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=30)
    except TimeoutError:
        client.close()
        raise InputError(
            f"The scheduler at {address} has no workers. Start `dask worker`."
        ) from None
    return client


def _computed(partition: Any) -> Any:
    return partition.compute(scheduler="synchronous")


def frame_blocks(frame: Any, options: ReadOptions, client: Any) -> Blocks[Data]:
    """A Dask dataframe's partitions: on `client`, on the current one, or else on local threads."""
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    plan = plan_columns(frame.columns, options, "the frame")
    try:
        client = client or require("distributed", "dask").get_client()
    except ValueError:
        partitions: Blocks[Any] = Blocks(frame.to_delayed()).map(_computed)
    else:
        partitions = ClusterBlocks(frame.to_delayed(), client=client)
    return blocks_of(partitions.map(partial(frame_piece, options=options)), plan.item is not None)
