"""Open a report in Chromium, and keep a record of anything that goes wrong in it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, _NAMES)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    """Start the browser on the PATH or, without one, Playwright's own."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM) as it,
    ):
        yield it


def open_report(browser: Browser, path: Path, **settings: Any) -> tuple[Page, list[str]]:
    """Return the page once its table is filled, and a list of its faults, which keeps growing.

    A fault is a console message, an uncaught error, a dialog, or a request for anything else.
    """
    page, address, faults = browser.new_page(offline=True, **settings), path.resolve().as_uri(), []
    page.on("console", lambda message: faults.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: faults.append(f"error: {error}"))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda sent: sent.url == address or faults.append(f"request: {sent.url}"))
    page.goto(address)
    page.wait_for_selector("#table tbody tr")
    return page, faults
