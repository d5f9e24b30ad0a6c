"""Chromium, for the tests of pages."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@contextmanager
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=path, args=QUIET))
        browser.close()
