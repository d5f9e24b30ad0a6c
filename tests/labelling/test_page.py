"""`semiprior label` in a real browser."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import semiprior as sp
from tests.browser import chromium

NASTY = "<img src=x onerror=alert(1)>"
LABEL = "label t.csv --labels side --key item --labels-to a.csv --steps 5"
PATIENCE = 120_000  # milliseconds, for a fit on a busy machine


@pytest.fixture
def server(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"item": range(300), "u": random.normal(size=300).round(3), "note": NASTY})
    table.to_csv("t.csv", index=False)
    command = [sys.executable, "-m", "semiprior", *LABEL.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process, process.stdout.readline().split()[-1]
        process.kill()


def side_shown(page):
    return NASTY if float(page.locator("dd").nth(1).inner_text()) > 0 else "left"


def answer(page, by_typing=False):
    count, side = int(page.inner_text("#count").split()[0]), side_shown(page)
    if by_typing:
        page.keyboard.type(side)
        page.keyboard.press("Enter")
    else:
        page.keyboard.press(
            page.locator("#options button", has_text=side).locator("kbd").inner_text()
        )
    page.wait_for_selector(f"#count:has-text('{count + 1} labelled')", timeout=PATIENCE)


@pytest.mark.slow
def test_from_no_labels_to_a_saved_model_by_keyboard(run, server):
    process, address = server
    assert "another `semiprior label` is writing" in run(LABEL, status=2).err
    with chromium() as browser:
        tabs, requests = browser.new_context(viewport={"width": 360, "height": 740}), []
        tabs.on("request", lambda request: requests.append(request.url))
        page, other = tabs.new_page(), tabs.new_page()
        page.goto(address)
        expect(page.locator("dd").last).to_have_text(NASTY)
        for count in range(62):
            answer(page, by_typing=count < 10)

        place = page.inner_text("#place")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#place")).not_to_have_text(place)
        page.reload()
        expect(page.locator("#undo")).to_contain_text("the skip")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#place")).to_have_text(place)

        other.goto(address)
        expect(other.locator("#place")).to_have_text(place)
        other.route("**/state", lambda route: route.abort())  # so that it stays behind
        answer(page)
        other.keyboard.press("1")
        expect(other.locator("#error")).to_contain_text("this answer was not taken")

        page.click("#save", timeout=PATIENCE)
        expect(page.locator("#message")).to_contain_text("first 63 answers", timeout=PATIENCE)
        assert page.inner_text("#score").startswith(f"{sp.load('a.model').verdict_.estimate:.1%}")
        assert page.evaluate("[document.documentElement.scrollWidth, document.images.length]") == [
            360,
            0,
        ]
        expect(page.locator("#shares")).to_contain_text(NASTY)
        assert all(url.startswith(address) for url in requests)

        root, origin = address.rsplit("/", 2)[0], {"Origin": address.rsplit("/", 2)[0]}
        body = {"key": "", "labels": {}}
        assert [
            tabs.request.get(f"{address}state").status,
            tabs.request.get(f"{root}/state").status,
            tabs.request.get(f"{address}state", headers={"Host": "other.invalid"}).status,
            tabs.request.post(f"{address}save", data=body).status,
            tabs.request.post(f"{address}save", data=body, headers={"Origin": "null"}).status,
            tabs.request.post(f"{address}skip", data="[", headers=origin).status,
            tabs.request.get(f"{address}picture/0/0").status,
        ] == [200, 403, 403, 403, 403, 400, 404]
        own = psutil.Process(process.pid)
        assert {each.laddr.ip for each in own.net_connections()} == {"127.0.0.1"}

        answer(page)
        children = own.children()
        process.kill()
        page.keyboard.press("1")
        expect(page.locator("#error")).to_contain_text("Nothing was written")
    alive = psutil.wait_procs(children, timeout=30)[1]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
    written = pd.read_csv("a.csv").merge(pd.read_csv("t.csv"))
    assert written.side.tolist() == np.where(written.u > 0, NASTY, "left").tolist()
    assert len(written) == 64 and not [*Path().glob(".*.part")]
