"""Writing a file so that it appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import IO, TypeAlias

from fastrt.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def check_output(output: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or would damage an input."""
    path = Path(output).resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {output}: name a file in a folder that exists.")
    for source in map(Path, inputs):
        if source.exists() and (
            (path.exists() and path.samefile(source)) or source.resolve() in path.parents
        ):
            raise InputError(f"The output {output} would change the input {source}. Rename it.")


def _open_nameless(folder: Path) -> IO[bytes] | None:
    """On Linux, a file without a name, which not even a kill can leave behind."""
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except (AttributeError, OSError):
        return None


def _keep_mode(earlier: Path, draft: PathLike) -> None:
    if earlier.exists():
        shutil.copymode(earlier, draft)


@contextmanager
def copied_to(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Hold the output back until it is complete."""
    with tempfile.TemporaryFile() as draft:
        yield draft
        draft.seek(0)
        shutil.copyfileobj(draft, stream)
        stream.flush()


@contextmanager
def replacing(output: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `output`, and keeps its permissions, on success."""
    if Path(output).exists() and not Path(output).is_file():  # a pipe or a device
        with Path(output).open("wb") as stream, copied_to(stream) as file:
            yield file
        return
    path = Path(output).resolve()
    draft = path.with_name(f".fastrt-{token_hex(6)}.part")
    nameless = _open_nameless(path.parent)
    try:
        with nameless or tempfile.TemporaryFile(dir=path.parent) as file:
            yield file
            file.flush()
            if nameless:
                handle = f"/proc/self/fd/{file.fileno()}"
                _keep_mode(path, handle)
                # A folder descriptor makes Python call linkat, which follows the /proc link.
                os.link(handle, draft, src_dir_fd=file.fileno())
            else:
                with draft.open("xb") as named:
                    _keep_mode(path, draft)
                    file.seek(0)
                    shutil.copyfileobj(file, named)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
