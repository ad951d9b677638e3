import os
import shutil
import subprocess

import pytest


def shown(page, tmp_path, script=""):
    """The page's body once a real browser has run its scripts, without those scripts.

    `script` runs after the page's scripts.
    """
    text = page.read_text(encoding="utf-8").replace("</body>", f"<script>{script}</script></body>")
    (page := tmp_path / "shown.html").write_text(text, encoding="utf-8")
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --dump-dom"
    flags += " --disable-quic --disable-component-update --disable-sync --virtual-time-budget=5000"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=90).stdout
    return dom[dom.index("<main>") : dom.index("</main>")]
