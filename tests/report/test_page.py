"""The pages, as Chromium shows them."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from semiprior.report.findings import Calibration
from semiprior.report.periods import of_even_sizes

NASTY = "<img src=x onerror=alert(1)> $x^$ 鳥"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture
def show(tmp_path):
    """Opens a page, and checks that it stands alone, draws its plots and fits a phone."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        def open_page(name):
            page, requests = browser.new_page(viewport={"width": 400, "height": 800}), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto((tmp_path / name).as_uri())
            assert [url for url in requests if not url.startswith("data:")] == [page.url]
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 400
            return page

        yield open_page
        browser.close()


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(0)
    classes = random.integers(0, 3, 200)
    table = pd.DataFrame(random.normal(size=(200, 2)) + classes[:, None], columns=["x", "z"])
    table = table.assign(kind=np.array([NASTY, "b", "c"])[classes], odd=classes == 0).astype(object)
    table.loc[80:, ["kind", "odd"]] = None
    table.to_csv(tmp_path / "t.csv", index=False)
    rules = f'label kind in {{"{NASTY}", b, c}}\nlabel odd\nodd <-> kind = "{NASTY}"\n'
    (tmp_path / "a.rules").write_text(rules)


@pytest.mark.slow
def test_the_report_of_a_fit(run, table, show):
    printed = run("fit t.csv --rules a.rules --out m --steps 40 --report r.html").out
    page = show("r.html")
    estimate, *_, answer = page.locator(".answer").all_inner_texts()
    assert answer in printed
    assert estimate.split(" on ")[1].removesuffix(" of new rows.") in printed
    assert page.locator("img").count() == 6
    assert page.locator("#thresholds tr").count() == 11
    assert set(page.locator("#importances td:first-child").all_inner_texts()) == {"x", "z"}
    assert page.locator("#scores tr").count() == 3
    for section in ("#confusions", "#proportions", "#rules"):
        assert NASTY in page.inner_text(section)


def test_a_fit_without_folds_says_what_is_missing(run, table, show):
    run("fit t.csv --rules a.rules --out m --steps 5 --method entropy --report r.html")
    text = show("r.html").inner_text("body")
    assert "untested" in text and "No rows were held out" in text
    assert "Each label's score" not in text and "over time" not in text


@pytest.mark.slow
def test_each_period_has_its_score_and_empty_sections_are_left_out(run, show):
    days, x = pd.date_range("2024-01-02", "2024-08-30"), np.random.default_rng(0).normal(size=242)
    x += np.sign(x)
    table = pd.DataFrame({"day": days, "x": x})
    table.assign(y=(x > 0) != (days.month == 8)).to_csv("t.csv", index=False)
    run("fit t.csv --labels y --time day --ignore day --out m --steps 20 --report r.html")
    page = show("r.html")
    rows = [each.split("\t") for each in page.locator("#periods tr").all_inner_texts()[1:]]
    assert [row[0] for row in rows] == ["2024-05", "2024-06", "2024-07", "2024-08"]
    assert rows[1][1] == "30"
    scores = [float(row[2].split("%")[0]) for row in rows]
    assert min(scores[:3]) > 95 and scores[3] < 30
    assert "The rules that change" not in page.inner_text("body")


def test_times_that_are_no_dates_are_cut_at_their_quantiles():
    assert of_even_sizes(np.array([3.0, 1, 2, 4.5]), 2) == [
        "3 to 4.5",
        "1 to 2",
        "1 to 2",
        "3 to 4.5",
    ]
    assert of_even_sizes(np.array([2019.0, 2019, 2019, 2020]), 2) == ["2019"] * 3 + ["2020"]


def test_the_report_of_a_comparison(run, table, show):
    run("compare t.csv --rules a.rules --steps 5 --method entropy,gaussian --report r.html")
    page = show("r.html")
    assert page.locator("img").count() == 1 and "Not run" in page.inner_text("#methods")


def test_calibration_error_by_hand():
    bins = Calibration.of(np.array([0.95, 1.0, 0.55, 0.55]), np.array([1, 0, 1, 1]))
    assert bins.error == pytest.approx((0.475 + 0.45) / 2)
