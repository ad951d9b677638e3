"""The system's chromium, driven by playwright. Tests that need it are skipped without it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 90_000
"""Milliseconds that a condition may take to come true, on a busy machine."""
_FLAGS = (
    "--disable-gpu --no-first-run --disable-background-networking --disable-quic"
    " --disable-component-update --disable-sync"
)


@contextmanager
def chromium():
    path = shutil.which("chromium") or pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=_FLAGS.split(), ignore_default_args=["--hide-scrollbars"]
        )


@contextmanager
def window(browser, **options):
    """Yields a browser context and its list of errors, which must be empty at the end."""
    errors = []
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE)
        context.on("weberror", lambda event: errors.append(event.error.stack or str(event.error)))
        context.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield context, errors
    assert not errors


def shown(page, script=""):
    """The `main` element of the file `page`, once its scripts and then `script` have run."""
    with chromium() as browser, window(browser) as (context, _):
        tab = context.new_page()
        tab.goto(page.as_uri())
        tab.wait_for_function("() => !document.querySelector('.js-plotly-plot:not(:has(svg))')")
        tab.add_script_tag(content=script or ";")
        return tab.locator("main").evaluate("main => main.outerHTML")
