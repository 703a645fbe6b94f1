import ast
import re

from conftest import ROOT


def test_imports_point_one_way():
    table = re.findall(
        r"^\| (`\w+/?`.*?) \|",
        (ROOT / "docs/contributing.md").read_text().split("## Kernels")[0],
        re.M,
    )
    layer = {name: at for at, row in enumerate(table) for name in re.findall(r"`(\w+)", row)}
    for file in (ROOT / "fastrt").rglob("*.py"):
        own = file.relative_to(ROOT / "fastrt").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())) if own[0] != "_" else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fastrt"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert name == "__version__" or layer[name] <= layer[own], (file, name)
