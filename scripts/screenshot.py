"""Take docs/img/report.png, the first screen of the security guide's report. It needs Chromium."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from fastrt.report import write_report
from scripts.examples import EXAMPLES
from scripts.pages import DOCS

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        columns = {"person": "candidate", "responses": "answer_*", "times": "time_*"}
        rules = {"key": EXAMPLES / "key.csv", "scale": (100, 500), "cuts": {"pass": 450}}
        write_report(EXAMPLES / "autumn.csv", report, group="centre", **columns, **rules)
        flags = ["headless", "disable-background-networking", "disable-component-update"]
        flags += ["hide-scrollbars", "window-size=1200,800", f"user-data-dir={folder}/profile"]
        flags += [f"screenshot={DOCS / 'img/report.png'}", *["no-sandbox"] * (os.geteuid() == 0)]
        subprocess.run(["chromium", *(f"--{flag}" for flag in flags), report.as_uri()], check=True)
