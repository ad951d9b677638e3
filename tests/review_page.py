"""The review page in a browser tab, worked as a user does."""

import csv
import time

from browser import PATIENCE
from playwright.sync_api import expect


class Tab:
    """`out` is the label folder, and `errors` the window's list of what went wrong."""

    def __init__(self, context, errors, address, out):
        self.page, self.errors, self.address, self.out = context.new_page(), errors, address, out

    def another(self, address=None):
        return Tab(self.page.context, self.errors, address or self.address, self.out)

    def open(self, place=""):
        self.page.goto(f"{self.address}#{place}")
        return self.ready()

    def ready(self):
        self.until(lambda: self.state("Boolean(recording && status && !opening)"))
        self.page.evaluate("async () => (await import('./static/classes.js')).loadClasses()")
        return self

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def state(self, expression):
        """A JavaScript expression over the fields of `state.js`."""
        return self.page.evaluate(
            "async () => { const { state } = await import('./static/state.js');"
            f" with (state) return {expression}; }}"
        )

    def until(self, condition, patience=PATIENCE):
        deadline = time.monotonic() + patience / 1000
        while not (result := condition()):
            assert time.monotonic() < deadline, f"The page says: {self['body'].inner_text()}"
            self.page.wait_for_timeout(20)
        return result

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        """Into the dialog that is open, and then Enter."""
        expect(self["dialog[open] input:focus"]).to_be_visible()
        self.page.keyboard.insert_text(text)
        self.press("Enter")

    def says(self, text):
        expect(self["#message"]).to_contain_text(text)

    def point(self, seconds, row="#labels", down=18):
        box, view = self[row].first.bounding_box(), self.state("view")
        share = (seconds - view["start"]) / (view["end"] - view["start"])
        return box["x"] + share * box["width"], box["y"] + down

    def click(self, seconds, row="#labels"):
        self.page.mouse.click(*self.point(seconds, row))

    def drag(self, start, end, row="#labels"):
        self.page.mouse.move(*self.point(start, row))
        self.page.mouse.down()
        self.page.mouse.move(*self.point(end, row), steps=2)
        self.page.mouse.up()

    def swipe(self, *fingers):
        """Each finger is its first and its last point."""
        session = self.page.context.new_cdp_session(self.page)
        for kind, share in (("touchStart", 0), *(("touchMove", n / 4) for n in (1, 2, 3, 4))):
            points = [
                {"id": n, "x": x + share * (to_x - x), "y": y + share * (to_y - y)}
                for n, ((x, y), (to_x, to_y)) in enumerate(fingers)
            ]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def rows(self, recording="p1/day"):
        """The label table on disk, as soon as the page says that it is saved."""
        expect(self["#saving"]).to_have_text("Saved")
        with (self.out / recording / "labels.csv").open(encoding="utf-8", newline="") as table:
            return list(csv.DictReader(table))

    def saved(self, recording="p1/day", columns=("label",)):
        """Times are rounded to 0.2 s, since a pixel is about 0.06 s."""
        return [
            (*(round(5 * float(row[edge])) / 5 for edge in ("start", "end")), *cells)
            for row in self.rows(recording)
            if (cells := [row.get(column, "") for column in columns])
        ]

    def allow_failed_requests(self):
        """Chromium logs each failed request as an error. Call this once no more will fail."""
        self.page.evaluate("0")  # lets the log catch up
        assert any("Failed to load resource" in error for error in self.errors)
        self.errors[:] = [error for error in self.errors if "Failed to load resource" not in error]
