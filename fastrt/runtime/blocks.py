"""Data in blocks. Scoring maps over them and calibration sums over them, wherever they live."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, islice
from operator import call
from typing import Any, Generic, Self, TypeVar

from fastrt.runtime.spool import Spool
from fastrt.runtime.threads import pool_map

T = TypeVar("T")
Steps = tuple[tuple[Callable[..., Any], tuple[Any, ...]], ...]


def run_steps(steps: Steps, block: Any) -> Any:
    for func, args in steps:
        block = func(block, *args)
    return block


def _add(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


@dataclass(frozen=True)
class Blocks(Generic[T]):
    """Inputs, and the steps still to be applied to each. Iterating runs them on all cores.

    `inputs` may be a one-off iterator; `keep` gives blocks that can be passed over again.
    """

    inputs: Iterable[Any]
    steps: Steps = ()

    @property
    def single(self) -> bool:
        return isinstance(self.inputs, list) and len(self.inputs) == 1

    def map(self, func: Callable[..., Any], *args: Any) -> "Blocks[Any]":
        return replace(self, steps=(*self.steps, (func, args)))

    def like(self, inputs: Iterable[Any]) -> Self:
        """Other inputs, to be worked on in the same place."""
        return replace(self, inputs=inputs, steps=())

    def __iter__(self) -> Iterator[T]:
        inputs = iter(self.inputs)
        head = list(islice(inputs, 2))
        # A lone block leaves the cores to its kernels.
        apply: Any = pool_map if len(head) > 1 and self.steps else map
        return apply(partial(run_steps, self.steps), chain(_drained(head), inputs))

    def keep(self) -> "Blocks[T]":
        if self.single:
            return Blocks([run_steps(self.steps, self.inputs[0])])  # type: ignore[index]
        stored = list(self.map(Spool().put))
        return Blocks([stored[0]()]) if len(stored) == 1 else Blocks(stored, ((call, ()),))

    def total(self, func: Callable[..., tuple[Any, ...]], *args: Any) -> Any:
        """The sum, in order, of the tuples that `func` gives for the blocks."""
        if self.single:
            return func(run_steps(self.steps, self.inputs[0]), *args)  # type: ignore[index]
        return reduce(_add, self.map(func, *args))


def _drained(items: list[T]) -> Iterator[T]:
    while items:
        yield items.pop(0)
