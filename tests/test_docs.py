import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.S)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, folder, capsys):
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", "examples")
    path, names = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]), {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["sh", "-ec", code], env={**os.environ, "PATH": path}, check=True)
        for output in re.findall(r"-o (\S+)", code):
            assert Path(output).stat().st_size > 100
        assert ("print(" in code) == bool(capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)]+)\)", page.read_text()):
        assert (page.parent / target).exists()
