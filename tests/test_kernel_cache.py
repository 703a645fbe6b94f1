"""The disk cache never serves damaged or outdated code."""

import ast
import shutil

import numba
import pytest
from conftest import ROOT

from fastrt.kernels import compile as compiling


def fresh_kernel():
    def double(number):
        return 2 * number

    return compiling.serial(double)


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: stored[::-1],
        lambda stored: stored[:100] + b"?" * 64 + stored[164:],
    ],
)
def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, ending, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    fresh_kernel()(1)
    [file] = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(damage(file.read_bytes()))
    for hits in (0, 1):
        kernel = fresh_kernel()
        assert kernel(4) == 8
        assert sum(kernel.stats.cache_hits.values()) == hits


def modules_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module == "fastrt":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("fastrt."):
            yield node.module.split(".")[1]


def test_the_key_covers_whatever_kernels_import(tmp_path, monkeypatch):
    copy = tmp_path / "fastrt"
    shutil.copytree(ROOT / "fastrt", copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(compiling, "__file__", str(copy / "kernels" / "compile.py"))
    files = [file for file in (copy / "kernels").glob("*.py") if file.name != "compile.py"]
    for file in files:  # which grows by what each file imports
        found = {copy / f"{name}.py" for name in modules_imported_by(file) if name != "kernels"}
        files += found - set(files)
        before = compiling._sources_key()
        file.write_text(file.read_text() + "# edited\n")
        assert compiling._sources_key() != before, file.name
    assert copy / "statuses.py" in files
