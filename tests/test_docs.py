import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```(sh|python|text)\n(.*?)```", page.read_text(), re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_and_print_what_is_quoted(page, folder, capfd):
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", "examples")
    path, names = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]), {}
    printed = ""
    for language, code in examples(page):
        if language == "text":
            for line in code.splitlines():
                assert line.strip("… ") in printed
            continue
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["sh", "-ec", code], env={**os.environ, "PATH": path}, check=True)
        for output in re.findall(r"-o (\S+)", code):
            assert Path(output).stat().st_size > 100
        captured = capfd.readouterr()
        printed = captured.out + captured.err
        assert captured.out or "print(" not in code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    for page in (ROOT / "docs").glob("*.md"):
        assert f"(docs/{page.name}" in readme


def test_each_generated_table_has_one_place():
    scripts = "".join(file.read_text() for file in (ROOT / "scripts").glob("*.py"))
    parts = re.findall(r'rewrite\(\s*"(\S+)",\s*"(\S+)"', scripts)
    assert len(set(parts)) == len(parts) > 20
    for page, part in parts:
        assert (ROOT / "docs" / page).read_text().count(f"<!-- {part} -->") == 1
