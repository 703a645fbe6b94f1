import shutil

import numpy as np
import pytest
from helpers import long, wide
from playwright.sync_api import sync_playwright

import fastrt
from fastrt import simulate
from fastrt.item_checks import item_fit
from fastrt.report import write_report
from scripts.family_samples import answers, family_bank, models_of

NAMES = ["<script>alert(1)</script>", "$x_1$", "_a&b"]


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


def test_in_a_browser(browser, run, folder):
    exam = simulate.exam(300, 12, 1, speeded=0.05, warm_up=0.05, missing=0.05)
    exam.responses[:, :3] = 1 - exam.responses[:, :3]
    exam.times[0, :] *= np.tile([30, 1 / 30], 6)
    frame = long(exam).replace(
        {"item": dict(zip("123", NAMES, strict=True)), "id": {"p0": "<img src=x>"}}
    )
    frame.to_csv("exam.csv", index=False)
    run("report", folder / "exam.csv", "-o", "report.html")
    page, troubles, requests = browser.new_page(viewport={"width": 1200, "height": 800}), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())

    summary = page.locator("#summary")
    assert all(
        text in summary.inner_text()
        for text in ["300 persons", "check the key", "$x_1$", "By chance"]
    )
    assert summary.bounding_box()["y"] + summary.bounding_box()["height"] < 800
    assert set(NAMES) <= set(page.locator("#times-table td:first-child").all_inner_texts())
    assert "$x_1$" in [text.strip() for text in page.locator("svg text").all_text_contents()]
    assert "<img src=x>" in page.locator(".person h3").all_inner_texts()
    for descending in (False, True):
        page.locator("#responses-table").get_by_role("button", name="Intercept").click()
        cells = page.locator("#responses-table td:nth-child(6)").all_inner_texts()
        assert cells == sorted(cells, key=float, reverse=descending)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1200
    assert troubles == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert str(folder) not in page.content()


@pytest.mark.parametrize("columns", ["id|rt_", "id|resp_", ""])
def test_with_a_bank_and_awkward_persons(folder, columns):
    exam = simulate.exam(2000, 8, 2)
    exam.times[:, 2] *= 2
    exam.times[0] = exam.responses[0] = np.nan
    frame = wide(exam).filter(regex=columns or ".")
    write_report(frame, "report.html", exam.bank)
    text = (folder / "report.html").read_text()
    assert ("Length drifted (1)" in text) == ("rt_3" in frame)
    assert "fitted to this sitting" in text
    assert fastrt.__version__ in text
    write_report(frame[:2], "report.html", exam.bank)
    text = (folder / "report.html").read_text()
    assert all(part in text for part in ("not tested", "--model-nulls", "0 flagged"))
    assert "rushed the end</li>" not in text


@pytest.mark.parametrize(
    ("model", "guessing", "present", "absent"),
    [
        (
            "graded",
            None,
            ["Step 4", "iRBM step 4", "each answer to item"],
            ["Intercept", "the key"],
        ),
        ("rasch", None, ["iRBM intercept", "intercepts too extreme"], ["iRBM slope"]),
        ("mixed", 0.2, ["Guessing", "<td>partial<td>", "ML step 4", "<td>0.200<td>0.200"], []),
    ],
)
def test_each_family_is_described_as_what_it_is(
    folder, monkeypatch, model, guessing, present, absent
):
    monkeypatch.setattr("fastrt.report.overview.UNUSUAL", 1)
    truth = family_bank(model, 6, 3)
    codes = answers(truth, 400, (0, 1), 4)
    write_report(codes, "report.html", model=models_of(truth), guessing=guessing)
    text = (folder / "report.html").read_text()
    assert [part for part in present if part not in text] == []
    assert [part for part in [*absent, "barely tells"] if part in text] == []


def test_a_banks_key_marks_the_sitting(folder, monkeypatch):
    monkeypatch.setattr("fastrt.report.overview.UNUSUAL", 1)
    exam = simulate.exam(1100, 6, 5)
    options = wide(exam).filter(regex="id|resp_").replace({1.0: "A", 0.0: "B"})
    bank = fastrt.calibrate(options, key=dict.fromkeys(exam.bank.names, "A"), unscored=["6"])
    fit = item_fit(options, bank)
    np.testing.assert_allclose(fit.share_right, exam.responses.mean(axis=0), atol=1e-6)
    write_report(options, "report.html", bank)
    assert f"<td>1,100<td>{fit.share_right[5]:.3f}" in (folder / "report.html").read_text()
