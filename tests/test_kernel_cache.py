"""The disk cache never serves damaged or outdated code, and the driver loses no part."""

import shutil

import numba
import numpy as np
import pytest
from conftest import ROOT

from fastrt.runtime import compile as compiling
from fastrt.runtime.launch import Launches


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


def test_the_key_covers_whatever_a_kernel_imports(tmp_path, monkeypatch):
    copy = tmp_path / "fastrt"
    shutil.copytree(ROOT / "fastrt", copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(compiling, "_PACKAGE", copy)

    def key():
        compiling._sources.cache_clear()
        return compiling._stamped("speeds", "fastrt.timing.kernels.speed")

    for name in ("timing/kernels/speed", "data/kernels/tiles", "data/statuses", "runtime/simd"):
        before, file = key(), copy / f"{name}.py"
        file.write_text(file.read_text() + "# edited\n")
        assert key() != before, name
    compiling._sources.cache_clear()


@pytest.fixture(scope="module")
def counting(tmp_path_factory):
    def count(part, parts, sizes, out):
        out[part] += len(np.empty(sizes[part])) + parts

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numba.config, "CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield compiling.Kernel(count)


@pytest.mark.parametrize("parts", [1, 2, 300])
def test_each_part_runs_once(counting, parts):
    sizes, out = np.arange(parts), np.zeros(parts, int)
    counting(parts, sizes, out)
    assert out.tolist() == list(range(parts, 2 * parts))


@pytest.mark.parametrize("parts", [1, 300])
def test_an_error_in_any_part_reaches_the_caller(counting, parts):
    sizes = np.ones(parts, int)
    sizes[parts // 2] = -1
    with pytest.raises(ValueError, match="negative dimensions"):
        counting(parts, sizes, np.zeros(parts, int))
    assert not Launches.lock.locked()
