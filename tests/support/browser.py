"""The system's Chromium, through Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.service import TOKEN
from tests.support.shared import need


@contextmanager
def chromium():
    found = need(
        next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None), "Chromium"
    )
    expect.set_options(timeout=40_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def new_page(browser, **options):
    """With cookies of its own. A script's error fails the test, and so does a request to any other place."""
    trouble = []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(40_000)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on(
            "request",
            lambda sent: sent.url.startswith(("http://127.0.0.1", "data:", "file:")) or trouble.append(sent.url),
        )
        yield page
    assert not trouble


def sign_in(page, service, path="/ui", token=TOKEN, name=""):
    page.goto(service.url + path)
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Admin token").fill(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def cut_off(page):
    """The text of whatever reaches past the page's width, or is hidden in a box that scrolls."""
    return page.evaluate(
        """() => [...document.querySelectorAll("html, nav, .scroll")]
            .filter((box) => box.checkVisibility() && box.scrollWidth > box.clientWidth + 1)
            .map((box) => box.innerText.slice(0, 60))"""
    )
