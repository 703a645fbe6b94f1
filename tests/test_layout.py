import ast
import re
from dataclasses import FrozenInstanceError

import pytest
from conftest import ROOT

import fastrt
from fastrt import simulate

# These may import io/ inside a function.
SAVING = {"data/results.py", "model/bank.py"}


def imported(node):
    if isinstance(node, ast.ImportFrom):
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    else:
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
    return {name.split(".")[1] for name in names if name.startswith("fastrt.")} - {"__version__"}


def test_imports_point_one_way():
    section = (ROOT / "docs/contributing.md").read_text().split("## Layout")[1].split("\n## ")[0]
    table = re.findall(r"^\| (`\w+/?`.*?) \|", section, re.M)
    layer = {name: at for at, row in enumerate(table) for name in re.findall(r"`(\w+)", row)}
    for file in (ROOT / "fastrt").rglob("*.py"):
        path, tree = file.relative_to(ROOT / "fastrt"), ast.parse(file.read_text())
        own = path.parts[0].removesuffix(".py")
        for node in ast.walk(tree) if own[0] != "_" else ():
            allowed = {"io"} if path.as_posix() in SAVING and node not in tree.body else set()
            for name in imported(node) - allowed:
                assert layer[name] <= layer[own], (path, name)


def test_results_cannot_be_changed():
    exam = simulate.exam(60, 6, 1)
    data, fit = fastrt.Data.from_arrays(exam.times), fastrt.fit_lognormal(exam.times)
    speed, table = fastrt.estimate_speed(data, fit.bank), fastrt.score(data, fit.bank)
    for result, name in ((data, "times"), (fit, "loglik"), (speed, "method"), (table, "notes")):
        with pytest.raises(FrozenInstanceError):
            setattr(result, name, None)
    for array in (data.times.values, fit.beta_se, speed.tau, speed.n_items, table.tau):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(TypeError):
        fit.set_aside["1"] = "no reason"
    assert exam.times.flags.writeable
