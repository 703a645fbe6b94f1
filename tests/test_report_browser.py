"""The report's page, opened from disk in each browser."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from browsing import HOSTILE, Browser, chromium, firefox, sample_document
from selenium.webdriver import ActionChains, Keys

from fastrt import simulate
from fastrt.report import write_report
from fastrt.report.page import render
from fastrt.report.page.encoding import encoded_numbers

PERSONS = 120
NAMES = "#persons tbody th"
SCORES = "#persons tbody td.numeric"
SEARCH = "#persons input[type=search]"
SMALLEST_TEXT = """Math.min(...[...it.querySelectorAll("text")].map(
  (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"""


@pytest.fixture(scope="module", params=[chromium, firefox])
def started(request, tmp_path_factory):
    browser = Browser(request.param, tmp_path_factory.mktemp("browser"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(started):
    yield started
    assert started.troubles() == []


def written(tmp_path_factory, persons):
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_bytes(render(sample_document(persons)).encode())
    return path


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return written(tmp_path_factory, PERSONS)


@pytest.fixture(scope="module")
def long_sample(tmp_path_factory):
    return written(tmp_path_factory, 1100)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Hostile names throughout. The last item is miskeyed. The first person has no times on items
    11 to 15, and rushes from item 21 on."""
    exam = simulate.exam(400, 30, 1, speeded=0.03, copiers=0.02)
    exam.responses[:, -1] = 1 - exam.responses[:, -1]
    exam.times[0, 10:15] = 0
    exam.times[0, 20:] /= 5
    ids = [*HOSTILE, *(f"p{row}" for row in range(len(HOSTILE), 400))]
    items = [*(f"q{item}" for item in range(len(HOSTILE), 30)), *HOSTILE[::-1]]
    rows, positions = np.indices(exam.times.shape).reshape(2, -1)
    columns = {"person": np.array(ids)[rows], "item": np.array(items)[positions]}
    columns |= {"group": np.array(HOSTILE)[[1, 3, 9]][rows % 3], "position": positions + 1}
    columns |= {"times": exam.times.ravel(), "responses": exam.responses.ravel()}
    path = tmp_path_factory.mktemp("page") / "real.html"
    options = {"method": "huber", "tuning": 2.5, "compromised": items[22:27], "include": HOSTILE}
    write_report(pd.DataFrame(columns), path, **{name: name for name in columns}, **options)
    return path


def scrolls_sideways(browser):
    return browser.run(
        "const all = document.documentElement; return all.scrollWidth > all.clientWidth"
    )


def test_numbers_keep_their_digits():
    values = np.array([np.pi, -0.0, np.nan, -np.inf, 1.23456789e-50, 123456789.0, -1 / 3])
    expected = [3.14159, 0, None, -np.inf, pytest.approx(1.23457e-50, abs=0), 123456789, -0.333333]
    assert json.loads(encoded_numbers(values, 6)) == expected
    assert encoded_numbers(np.float32([0.1, 1234.5678]), 3) == "[0.1,1235]"
    assert encoded_numbers(np.array([True, False]), 3) == "[1,0]"
    assert encoded_numbers(np.zeros(0), 3) == "[]"


def test_the_file_is_repeatable_and_can_be_searched(sample):
    page = sample.read_bytes().decode()
    assert page == render(sample_document(PERSONS))
    payload = re.search('id="page-payload">(.*?)</script>', page, re.DOTALL)[1]
    assert "<" not in payload and '"p119"' in payload and HOSTILE[9] in payload
    arrays = json.loads(payload)["arrays"]
    assert arrays.count(HOSTILE) == 1
    words = re.sub("<script.*?</script>", "", page, flags=re.DOTALL)
    assert "Some are by chance." in words and "Observable, Inc." in words


def test_the_first_screen(browser, sample):
    browser.open(sample)
    assert browser.texts(".state") == ["Hold", "Needs a look", "Nothing stands out"]
    assert len(set(browser.each(".state path", "it.getAttribute('d')"))) == 3
    assert browser.texts("#items .plot") == []  # Far charts wait.
    assert "There is no pair to list." in browser.texts("#empty p")
    assert browser.texts("#few input, #few button") == ["Download CSV", "Name"]


def test_the_policy_blocks_what_the_page_did_not_bring(started, sample):
    started.open(sample)
    started.run(
        """const script = document.createElement("script");
        script.textContent = "window.ran = true";
        document.body.append(script);"""
    )
    assert "securitypolicyviolation" in started.wait(started.troubles)[0]
    assert started.run("return window.ran") is None


def test_by_keyboard_alone(browser, sample):
    browser.open(sample)
    browser.tab_to(".answer li a")
    browser.press(Keys.ENTER)
    assert browser.texts("#persons .count") == ["24 of 120 rows"]
    assert browser.texts("#persons [aria-pressed=true]") == ["Odd answers 24"]
    browser.tab_to("#persons .filters button:nth-child(3)")
    browser.press(Keys.SPACE)
    browser.tab_to(SEARCH)
    browser.press("P1")
    browser.tab_to("#persons th.numeric button")
    browser.press(Keys.ENTER, Keys.ENTER)
    assert browser.texts("#persons [aria-sort=descending]") == ["Attainment"]
    rows = [row for row in range(12, PERSONS, 2) if str(row).startswith("1")]
    names = [f"p{row}" for row in sorted(rows, key=lambda row: -(row * 37 % 101))]
    assert browser.texts(NAMES) == names

    browser.press(Keys.TAB, Keys.TAB, Keys.TAB)
    assert browser.focused() == names[1]
    top = browser.run("return scrollY")
    browser.press(Keys.ENTER)
    assert browser.focused() == f"Person {names[1]}" and names[1] in browser.driver.title
    assert browser.texts(".reason .detail")[0] == f"Seen in row {names[1][1:]}."
    browser.run("document.querySelector('.back').focus()")
    browser.tab_to("#row-view .next")
    browser.press(Keys.ENTER, Keys.ENTER)
    assert browser.texts("h1") == [f"Person {names[3]}"]

    browser.driver.back()
    browser.wait(lambda: browser.texts(NAMES) == names)
    assert browser.focused() == names[1] and top > 0
    assert browser.run("return scrollY") == pytest.approx(top, abs=1)
    assert browser.driver.title.startswith("Test report")


def test_sorting_paging_and_finding_nothing(browser, sample):
    browser.open(sample, "#persons")
    browser.find("#persons th.numeric button").click()
    browser.find("#persons .pager .next").click()
    assert browser.texts("#persons .count") == ["120 rows, showing 26–50"]
    scores = sorted((row * 37 % 101 - 50) / 7 for row in range(PERSONS) if row != 3)
    assert browser.texts(SCORES) == [f"{score:.2f}".replace("-", "−") for score in scores[25:50]]
    browser.find("#persons .pager input").send_keys("9", Keys.ENTER)
    assert browser.texts(SCORES)[-2:] == ["7.14", ""]
    browser.find(SEARCH).send_keys("p13")
    browser.find("#persons .filters button:last-child").click()
    assert browser.texts(".no-match") == [] and "other matches" in browser.texts(".count")[0]
    browser.find(SEARCH).send_keys("x")
    assert browser.texts(".no-match") == ["Absence clears nobody."]


def test_users_text_stays_text(browser, sample):
    browser.open(sample)
    assert browser.texts(NAMES)[: len(HOSTILE)] == HOSTILE == browser.texts("#scores dt")
    assert browser.driver.title == f"Test report: {HOSTILE[1]}"
    assert browser.run("return [document.scripts.length, document.images.length]") == [3, 0]
    rows = browser.download("persons")
    defused = [f"'{name}" if name[0] in "=@-" else name for name in HOSTILE]
    assert [row["id"] for row in rows[: len(HOSTILE)]] == defused and len(rows) == PERSONS
    first = {"score": "-7.14286", "group": "", "p": "0.0003", "reasons": "Very fast; Odd answers"}
    assert rows[0] == {"id": HOSTILE[0], **first}
    assert (rows[3]["score"], rows[2]["group"]) == ("", HOSTILE[1])
    browser.find(SEARCH).send_keys("__proto__")
    assert [row["id"] for row in browser.download("persons")] == ["__proto__"]


def test_views(browser, sample):
    browser.open(sample, "#persons/row/1")
    assert browser.texts("h1") == [f"Person {HOSTILE[0]}"]
    assert browser.texts(".reason h2") == ["Very fast", "Odd answers"]
    assert browser.texts(".values .value")[1:] == ["−7.14", "–", "0.00030"]
    dots, bars = (browser.boxes(f"[aria-label={mark}] :not(g)") for mark in ("dot", "rect"))
    middles = [bar["x"] + bar["width"] / 2 for bar in bars[:5] + bars[10:]]
    assert [dot["x"] + dot["width"] / 2 for dot in dots] == pytest.approx(middles, abs=1.5)
    assert browser.each("[aria-label=line] path", "it.getAttribute('d').split('M').length") == [3]
    ticks = browser.texts(".plot:first-of-type [aria-label='y-axis tick label'] text")
    assert ticks == ["10", "20", "50"]
    dot = browser.find("[aria-label=dot] :nth-child(3)")
    ActionChains(browser.driver, duration=0).move_to_element(dot).perform()
    assert browser.wait(lambda: browser.texts(".tooltip div"))[0] == f"Item: {HOSTILE[2]}"

    browser.find("#row-view .next").click()
    assert browser.texts(".drawing, .no-reason") == ["No flags.", "There is nothing to draw."]
    browser.find("#row-view .next").click()
    assert browser.texts("figure") == []
    browser.find(".inset a").click()
    browser.find(".back").click()
    assert browser.focused() == "p117" and "showing 101–120" in browser.texts(".count")[0]


@pytest.mark.parametrize("fragment", ["#persons/row/999", "#__proto__/%E0%A4"])
def test_an_address_that_leads_nowhere_shows_the_report(browser, sample, fragment):
    browser.open(sample, fragment)
    assert browser.texts("h1") == ["Test report"]


def test_every_mark_on_a_wide_and_a_narrow_screen(browser, sample):
    browser.open(sample, "#empty")
    legend = ["Span", "Area", "Bars", "Ranges", *HOSTILE[1:2], *HOSTILE[9:11], "Points", "Cut"]
    assert browser.texts(".legend li") == [*legend, "Bounds", "Equal"]
    drawn = {"rect": 8, "area": 1, "rule": 9, "line": 7, "dot": 12}
    for mark, count in drawn.items():
        assert len(browser.boxes(f".plot [aria-label={mark}] :not(g)")) == count, mark
    assert browser.each(".plot", "it.ariaLabel")[0] == "Every mark: Upward by Across"
    assert HOSTILE[9] in browser.texts(".plot text")

    browser.resize(390)
    browser.run("document.querySelector('#items figure').scrollIntoView()")
    browser.wait(lambda: all(box["right"] <= 390 for box in browser.boxes(".plot, .legend li")))
    assert min(browser.each(".plot", SMALLEST_TEXT)) >= 11
    assert all(box["right"] <= 390 for box in browser.boxes("#persons td .tag"))
    assert not scrolls_sideways(browser)
    browser.find(f"{NAMES} a").click()
    assert not scrolls_sideways(browser)


def test_printing(browser, long_sample):
    browser.open(long_sample, width=390)
    pages = browser.printed()
    text = " ".join("".join(pages).split())
    listed = [page for page in pages if re.search(r"\bp\d+\b", page)]
    assert len(listed) > 10 and all("Attainment" in page for page in listed)
    assert "p999 " in text and "p1000" not in text and "The first 1,000 are printed" in text
    assert "Upward" in text and "Higher is better." in text
    assert "Download" not in text and "Next" not in text
    browser.wait(lambda: len(browser.texts(NAMES)) == 25)

    browser.open(long_sample, "#persons/row/21")
    page = "".join(browser.printed())
    assert "Seen in row 20." in page and "Seconds" in page and "A headline." not in page


def test_a_real_report_answers_on_its_first_screen(browser, real):
    browser.open(real)
    cards = browser.boxes(".answer")
    assert len(cards) == 3 and max(card["bottom"] for card in cards) <= 800
    addresses = set(browser.each("main a", "it.hash"))
    targets = {address[1:].split("/")[0] for address in addresses}
    names = browser.run("return [...document.querySelectorAll('[id]')].map((it) => it.id)")
    assert targets <= set(names) and len(names) == len(set(names))
    for address in addresses:
        if "/reason/" in address:
            browser.run("document.querySelector(`a[href='${arguments[0]}']`).click()", address)
            (chosen,) = browser.texts(f"{address.split('/')[0]} [aria-pressed=true]")
            assert not chosen.startswith("All "), address


def test_a_real_persons_view_draws_the_reason(browser, real):
    browser.open(real, "#person-list")
    ids = {row["person"] for row in browser.download("person-list")}
    assert {f"'{name}" if name[0] in "=@-" else name for name in HOSTILE} <= ids
    browser.find("#person-list input[type=search]").send_keys(HOSTILE[0][:12])
    browser.find("#person-list tbody a").click()
    assert browser.texts("h1 bdi") == HOSTILE[:1]
    assert "Change of pace" in browser.texts(".reason h2")
    assert {"Change of pace", "Compromised item"} <= set(browser.texts(".legend li"))
    dots = browser.boxes("#row-view .wide:first-child .plot:first-of-type [aria-label=dot] :not(g)")
    across = np.sort([dot["x"] + dot["width"] / 2 for dot in dots])
    positions = 1 + 29 * (across - across[0]) / np.ptp(across)
    assert positions.round().tolist() == [*range(1, 11), *range(16, 31)]


def test_a_real_report_on_a_phone(browser, real):
    browser.open(real, width=390)
    waiting = "document.querySelector('figure:not(:has(.plot))')"
    browser.wait(lambda: browser.run(f"{waiting}?.scrollIntoView(); return !{waiting}"))
    assert "Huber (2.5)" in browser.texts(".legend li")
    assert min(browser.each(".plot", SMALLEST_TEXT)) >= 11 and not scrolls_sideways(browser)
    tags = browser.boxes("#item-list td .tag")
    assert tags and all(tag["right"] <= 390 for tag in tags)
    browser.run("document.querySelector('#item-list tbody a').click()")
    assert browser.texts("h1 bdi") == HOSTILE[:1] and browser.texts(".reason h2")
    assert all(browser.each(".plot text", "it.textContent"))
    assert len(browser.boxes(".plot")) >= 2 and not scrolls_sideways(browser)
