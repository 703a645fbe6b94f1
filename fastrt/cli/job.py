"""What surrounds every command: messages, progress, the cluster, and exit codes."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from fastrt.errors import InputError
from fastrt.runtime import threads
from fastrt.runtime.atomic import check_output

if TYPE_CHECKING:
    from fastrt.data.core import Data
    from fastrt.io.sitting import Overrides
    from fastrt.model.bank import ItemBank
    from fastrt.runtime.blocks import Blocks
    from fastrt.scoring import Settings
    from fastrt.scoring.scores import Prepared

DATA_ERROR, SYSTEM_ERROR, INTERRUPTED = 1, 3, 130  # click gives 2 for usage errors
_MODEL_OPTIONS = ("model", "guessing", "trait", "dimensions", "reference", "joint")
_METHODS = ("time_method", "response_method")
_RAPID_OPTIONS = ("rapid", "rapid_threshold")
_TABLE_OPTIONS = ("scaling", "layout", "ability_sd", "lowest_code", "ignore_columns", "encoding")


def say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def usage(option: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise click.BadParameter(str(error), param_hint=option) from None


@contextmanager
def guarded() -> Iterator[None]:
    """Turn every expected failure into one line and an exit code."""
    log, handler = logging.getLogger("fastrt"), _Say()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(DATA_ERROR)
    except BrokenPipeError:
        raise
    except (OSError, MemoryError) as error:
        say(f"Error: {getattr(error, 'strerror', None) or repr(error)}. Nothing was written.")
        sys.exit(SYSTEM_ERROR)
    except KeyboardInterrupt:
        say("Interrupted. Nothing was written.")
        sys.exit(INTERRUPTED)
    finally:
        log.removeHandler(handler)


def open_bank(path: Path, given: dict[str, Any], **more: Any) -> "ItemBank":
    """A stored bank, or a parameter table under the command's options. Says how it was read."""
    from fastrt.model.bank import ItemBank

    if path.suffix.lower() == ".json":
        return ItemBank.load(path)
    options = {name: given[name] for name in _TABLE_OPTIONS if given[name] is not None}
    bank = ItemBank.from_table(path, **options, **more)
    say(*bank.notes)
    return bank


def rules_of(given: dict[str, Any]) -> "Overrides":
    from fastrt.io.sitting import Overrides

    return Overrides(*(given[name] for name in Overrides._fields))


class _NoPandas:
    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _start_arrow() -> None:
    import pyarrow as pa

    pa.set_cpu_count(threads.available())
    # pyarrow imports pandas on first use, and has no switch for that. It adds 0.1 to 0.25 s to the
    # second in which 200,000 × 50 are scored.
    sys.meta_path.insert(0, _NoPandas())
    pa.array([])
    del sys.meta_path[0]


class Job(ExitStack):
    """A command that reads files. `given` are its options."""

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__()
        self.given, self.output = given, given["output"]
        self._show: Callable[[str], None] = lambda _: None

    def __enter__(self) -> Self:
        given = self.given
        if self.output is not None:
            with usage("--output"):
                banks = filter(None, (given.get("bank"), given["anchors"]))
                check_output(self.output, [*given["files"], *banks])
        if given["threads"]:
            os.environ["NUMBA_NUM_THREADS"] = str(min(given["threads"], threads.available()))
        _start_arrow()
        with ExitStack() as stack:
            stack.enter_context(guarded())
            self.client = None
            if given["scheduler"]:
                from fastrt.runtime.cluster import connect

                self.client = stack.enter_context(connect(given["scheduler"]))
            if sys.stderr.isatty():
                from rich.console import Console

                self._show = stack.enter_context(Console(stderr=True).status("Reading")).update
            self.push(stack.pop_all())
        return self

    def progress(self, stage: str) -> Callable[[int], None]:
        self._show(stage)
        return lambda persons: self._show(f"{stage}: {persons:,} persons")

    def _reading(self) -> dict[str, Any]:
        from fastrt.io.options import ReadOptions

        names = ["scored", *(field.name for field in fields(ReadOptions))]
        options = {name: self.given[name] for name in names if name in self.given}
        return options | {"client": self.client}

    def sitting(self, bank: "ItemBank", **overrides: Any) -> "Prepared":
        """The files, for one pass, and this bank under the rules that the command gives."""
        from fastrt.scoring.scores import prepare, with_covariates

        chosen = {name: self.given[name] for name in _MODEL_OPTIONS} | overrides
        chosen["rapid_threshold"] = self.given.get("rapid_threshold")
        files, reading = self.given["files"], self._reading()
        if self.given.get("plausible"):
            reading = with_covariates(files, reading, bank)
        return prepare(files, bank, reading, rules_of(self.given), chosen)

    def kept(self, blocks: "Blocks[Data] | None" = None) -> tuple["Blocks[Data]", list[str]]:
        """Blocks for many passes, and the summary of reading them; by default, to calibrate."""
        from fastrt.io.inputs import as_blocks, kept_blocks
        from fastrt.io.ledger import Ledger
        from fastrt.io.marking import with_marking

        ledger, notes = Ledger(self.progress("Reading")), list[str]()
        if blocks is None:
            files, options, notes = with_marking(self.given["files"], self._reading(), self.anchors)
            blocks = as_blocks(files, options)
        return kept_blocks(blocks, {}, ledger=ledger), ledger.summary() + notes

    @cached_property
    def anchors(self) -> "ItemBank | None":
        return self.bank("anchors")

    def bank(self, option: str = "bank") -> "ItemBank | None":
        path = self.given[option]
        if path and path.suffix.lower() == ".json" and self.given["scaling"] != 1:
            raise click.BadParameter(
                "applies to parameter tables, not to JSON banks", param_hint="--scaling"
            )
        try:
            return open_bank(path, self.given) if path else None
        except InputError as error:
            if "--decimal" not in str(error):
                raise
            raise InputError(
                f"{error} Here --decimal describes the data, so first give the table and its own "
                "--decimal to `fastrt convert`."
            ) from None

    def calibrate(self, blocks: "Blocks[Data]", nulls: bool, to_keep: bool = False) -> "ItemBank":
        from fastrt.calibration import calibrate
        from fastrt.scoring.scores import own_calibration

        given = self.given
        self.progress("Calibrating")
        chosen = {name: given[name] for name in (*_MODEL_OPTIONS, *_METHODS, "seed")}
        chosen |= {name: given[name] for name in _RAPID_OPTIONS if name in given}
        chosen |= rules_of(given)._asdict()
        chosen["joint"] |= given.get("use_times", False)
        fit = calibrate if to_keep else own_calibration
        return fit(blocks, anchors=self.anchors, nulls=nulls, **chosen)

    def settings(self, screen: bool) -> "Settings":
        from fastrt.scoring import Settings

        names: tuple[str, ...] = (
            "method",
            "tuning",
            "ability_method",
            "level",
            "compromised",
            "raw",
        )
        names += ("use_times", "plausible", "seed", "rapid")
        chosen = {name: self.given[name] for name in names if self.given.get(name) is not None}
        model_nulls = self.given["model_nulls"]
        screen = screen or model_nulls or "level" in chosen or "compromised" in chosen
        return Settings(screen=screen, model_nulls=model_nulls, **chosen)
