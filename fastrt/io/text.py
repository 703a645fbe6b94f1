"""The one place where files become text. Nothing is guessed: text is Unicode, or as named."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from fastrt.errors import InputError

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_LIKELY = {"cp1252": "Western", "cp1250": "Central European", "cp1251": "Cyrillic"}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def open_text(path: Path, encoding: str | None) -> Any:
    """The file as a stream of UTF-8. A UTF-8 file passes unchecked: see `check_decoded`."""
    compression = _COMPRESSIONS.get(path.suffix.lower())
    with pa.input_stream(path, compression) as stream:
        start = stream.read(4)
    stream = pa.input_stream(path, compression)
    if start.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    # JSON's rule tells Unicode's encodings apart, by their marks and zero bytes.
    encoding = (encoding or json.detect_encoding(start)).removesuffix("-sig")
    return pa.transcoding_input_stream(stream, encoding, "utf-8")


def decoded(raw: bytes) -> str:
    """Bytes that are not UTF-8 are kept as they are, since they may be in text that nobody uses."""
    return raw.decode("utf-8", "surrogateescape").removeprefix("\ufeff")


def is_decoded(text: str) -> bool:
    return not _STRAY_BYTE.search(text)


def encoding_advice(text: str) -> str:
    raw = text[:60].encode("utf-8", "surrogateescape")
    readings = ", ".join(
        f"--encoding {name} ({region}) gives {raw.decode(name, 'replace')!r}"
        for name, region in _LIKELY.items()
    )
    return f"This text is not UTF-8. Name its encoding (encoding in read): {readings}."


def check_decoded(text: str, place: str) -> None:
    if not is_decoded(text):
        raise InputError(f"{place}: {encoding_advice(text)}")


def read_lines(path: Path, encoding: str | None) -> list[str]:
    with open_text(path, encoding) as stream:
        lines = decoded(stream.read()).splitlines()
    for number, line in enumerate(lines, 1):
        check_decoded(line, f"{path}, line {number}")
    return lines
