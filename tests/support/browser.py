"""A real browser: the system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from tests.support.files import program

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def browser_page(width=1400, height=900):
    """Requests that would leave this machine are stopped, and listed in `page.outside_requests`."""
    from playwright.sync_api import sync_playwright

    chromium = program("chromium-browser" if shutil.which("chromium-browser") else "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        page.outside_requests = []

        def stop(route):
            page.outside_requests.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:", "blob:", "data:")), stop)
        try:
            yield page
        finally:
            browser.close()
