"""Take docs/img/report.png, the first screen of the security guide's report. It needs Chromium."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from fastrt.report import write_report
from scripts.examples import EXAMPLES
from scripts.pages import DOCS

if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        columns = {"person": "candidate", "responses": "answer_*", "times": "time_*"}
        rules = {"key": EXAMPLES / "key.csv", "scale": (100, 500), "cuts": {"pass": 450}}
        write_report(EXAMPLES / "autumn.csv", report, group="centre", **columns, **rules)
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.goto(report.as_uri(), wait_until="networkidle")
        page.screenshot(path=DOCS / "img/report.png")
