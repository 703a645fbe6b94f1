"""Chromium and Firefox behind one small interface, and a hand-made report for them to open."""

import base64
import csv
import io
import os
import shutil
import subprocess
import unicodedata

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from fastrt.charts.spec import Axis, Chart, Frame, Labels, Mark
from fastrt.report import document as doc

# A request that the page's policy blocks is a violation, so none can pass unseen.
WATCH = """() => {
  window.troubles = [];
  for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
    addEventListener(kind, (event) => troubles.push(`${kind} ${event.message ?? event.blockedURI}`), true);
  }
  for (const level of ["error", "warn"]) console[level] = (...words) => troubles.push(words.join(" "));
}"""  # noqa: E501


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip(f"{names[0]} is not on the PATH")
    return path


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium", "chromium-browser", "google-chrome")
    for flag in ["headless", "disable-background-networking", "disable-component-update"]:
        options.add_argument(f"--{flag}")
    if os.name == "posix" and os.getuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium has none for root.
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.enable_bidi = True
    # Given a driver's path, Selenium does not look for one on the internet.
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    options.enable_bidi = True
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Browser:
    def __init__(self, start, folder):
        self.folder, self.driver = folder, start(folder)
        self.driver.script.add_preload_script(WATCH)
        self.run = self.driver.execute_script

    def resize(self, width, height=800):
        size = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, size)

    def open(self, path, fragment="", width=1200):
        self.driver.get("about:blank")
        self.resize(width)
        self.driver.get(path.as_uri() + fragment)

    def troubles(self):
        requests = "performance.getEntriesByType('resource').map((entry) => entry.name)"
        return self.run(f"return [...troubles, ...{requests}]")

    def wait(self, condition):
        return WebDriverWait(self.driver, 20, 0.02).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression):
        """An expression in `it`, for each element that is shown."""
        shown = "[...document.querySelectorAll(arguments[0])].filter((it) => it.checkVisibility())"
        return self.run(f"return {shown}.map((it) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "it.textContent.trim()")

    def boxes(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def focused(self):
        return self.run("return document.activeElement.textContent.trim()")

    def tab_to(self, selector):
        for _ in range(60):
            self.press(webdriver.Keys.TAB)
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return
        pytest.fail(f"the Tab key does not reach {selector}")

    def download(self, listing):
        path = self.folder / f"{listing}.csv"
        self.find(f"#{listing} .download").send_keys(webdriver.Keys.ENTER)
        self.wait(lambda: path.exists() and path.read_bytes().endswith(b"\r\n"))
        content = path.read_bytes()
        path.unlink()
        assert content.startswith(b"\xef\xbb\xbf")
        return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))

    def printed(self):
        """The text of each page."""
        path = self.folder / "printed.pdf"
        path.write_bytes(base64.b64decode(self.driver.print_page()))
        text = subprocess.check_output([program("pdftotext"), "-layout", path, "-"])
        return unicodedata.normalize("NFKC", text.decode()).split("\f")[:-1]  # no ligatures


HOSTILE = [
    "<script>troubles.push('ran')</script>",
    "</script><!--<script>",
    "<img src=x onerror=troubles.push('ran')>",
    "=cmd()",
    "@SUM(A1);=1+1",
    "-2+3",
    'O\'Neil, "Bo"',
    "__proto__",
    "שלום עולם",
    "数学能力测试第一题",
    "a_name_of_thirty_two_characters_",
    "{{ 7 * 7 }} &amp;",
]
POSITIONS = 20


def _member_figure(persons):
    """Person 0 has no times at positions 6 to 10, and person 1 has no rows."""
    lengths = np.where(np.arange(persons) == 1, 0, POSITIONS)
    position = np.tile(np.arange(1, POSITIONS + 1), persons - 1)
    seconds = np.random.default_rng(1).lognormal(3.5, 1, len(position))
    seconds[5:10] = np.nan
    item = Labels((position - 1) % len(HOSTILE), HOSTILE)
    columns = {"Position": position, "Seconds": seconds, "Item": item, "Weight": position / 20}
    frame, x = Frame(columns, np.r_[0, lengths.cumsum()]), Axis("Position", whole=True)
    marks = [
        Mark("line", frame, "Position", "Seconds"),
        Mark("points", frame, "Position", "Seconds", tips=["Item", "Seconds"]),
    ]
    weights = Chart(x, Axis("Weight"), [Mark("bars", frame, "Position", "Weight")], strip=True)
    charts = [Chart(x, Axis("Seconds", log=True), marks), weights]
    return doc.Figure("Times", "One dot for each item.", charts, True, np.arange(persons) != 2)


def _persons(count):
    rows = np.arange(count)
    names = [*HOSTILE, *(f"p{row}" for row in rows[len(HOSTILE) :])]
    score = np.where(rows == 3, np.nan, (rows * 37 % 101 - 50) / 7)
    columns = [
        doc.Column("id", "Person", names, "text", shown="always"),
        doc.Column("score", "Attainment", score, meaning="Higher is better.", shown="always"),
        doc.Column("group", "Group", Labels(rows % 3 - 1, HOSTILE[:2]), "text"),
        doc.Column("p", "Chance", 0.0003 / (rows + 1), "p", "How rare it is.", "view"),
    ]
    details = [f"Seen in row {row}." for row in rows]
    reasons = [
        doc.Reason("fast", "Very fast", rows % 2 == 0, "Faster than most.", "Ask why.", details),
        doc.Reason("odd/one", "Odd answers", rows % 5 == 0, "Unlike the model."),
    ]
    partner = doc.Column("partner", "Partner", names[::-1], links=("persons", rows[::-1]))
    view = [_member_figure(count), doc.Inset("Partners", [partner], np.arange(count + 1))]
    return doc.Listing(
        "persons",
        "Persons",
        "person",
        columns,
        reasons,
        view,
        "No flags.",
        "Absence clears nobody.",
    )


def _every_mark():
    x = np.arange(1.0, 7)
    series = Labels(np.arange(6) // 2, [HOSTILE[1], HOSTILE[9], HOSTILE[10]])
    frame = Frame({"x": x, "y": x / 2, "top": x, "series": series})
    marks = [
        Mark("x_spans", Frame({"x": x[:1]}), "x", label="Span", look=3),
        Mark("area", frame, "x", "y", "top", "Area", "faint"),
        Mark("bars", frame, "x", "y", label="Bars", look=1, width=0.5),
        Mark("ranges", frame, "x", "y", "top", "Ranges"),
        Mark("line", frame, "x", "top", series="series", looks=[1, 2, "alert"]),
        Mark("line", frame, "x", "y", apart="series", look="faint"),
        Mark("points", frame, "x", "y", label="Points", look=4, size="top"),
        Mark("x_rules", Frame({"x": x[2:3]}), "x", label="Cut"),
        Mark("y_rules", Frame({"y": x[:2]}), y="y", label="Bounds", look=2),
        Mark("diagonal", Frame({}), label="Equal"),
        Mark("points", Frame({"x": x[:0]}), "x", "x", label="Absent"),
    ]
    by_name = Chart(Axis("Name"), Axis("Top"), [Mark("points", frame, "series", "top")])
    return [
        doc.Figure("Every mark", "", [Chart(Axis("Across"), Axis("Upward", limits=(0, 8)), marks)]),
        doc.Figure("By name", "", [by_name]),
    ]


def sample_document(persons):
    findings = [
        doc.Statement([doc.Link("Odd ones", "persons", reason="odd/one")], "Some are by chance."),
        doc.Statement(["See ", doc.Link(HOSTILE[0], "persons", 0)]),
    ]
    few = doc.Listing("few", "Few", "item", [doc.Column("name", "Name", ["b", "a"], "text")])
    empty = doc.Listing("empty", "Pairs", "pair", [doc.Column("name", "Name", [], "text")])
    facts = doc.Facts([doc.Fact(name, [doc.Strong(name)], name) for name in HOSTILE])
    chapters = {
        "hold": doc.Section("scores", "Scores", [facts]),
        "look": doc.Section("records", "Records", [_persons(persons)]),
        "clear": doc.Section("items", "Items", [few, empty, facts, *_every_mark()]),
    }
    return doc.Document(
        "Test report",
        HOSTILE[1],
        [
            doc.Chapter(doc.Answer(f"{own.title}?", state, "A headline.", findings), own)
            for state, own in chapters.items()
        ],
    )
