"""Checks that every page in the shared frame must pass: on a phone, by keyboard, and after Back."""

from contextlib import contextmanager

from browser import window

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}

_FAULTS_OF_LAYOUT = """() => {
  const faults = [], edge = document.documentElement.clientWidth;
  const name = (element) => element.textContent.trim().slice(0, 40);
  if (document.documentElement.scrollWidth > edge) faults.push("the page scrolls sideways");
  for (const cell of document.querySelectorAll("td, th, dt, dd, p, h1, h2, .tile, figcaption")) {
    const text = document.createRange();
    text.selectNodeContents(cell);
    const box = text.getBoundingClientRect(), limit = cell.closest("section, main");
    if (!box.width) continue;
    if (box.right > limit.getBoundingClientRect().right) faults.push(`cut: ${name(cell)}`);
    if (name(cell).length > 30 && box.width < 120) faults.push(`squeezed: ${name(cell)}`);
    const isNumber = /^[-+]?[\\d.,]+%?$/.test(name(cell));
    if (isNumber && box.height > 30) faults.push(`a number on two lines: ${name(cell)}`);
  }
  for (const plot of document.querySelectorAll(".js-plotly-plot")) {
    const frame = plot.querySelector("svg").getBoundingClientRect();
    for (const area of plot.querySelectorAll(".nsewdrag")) {
      const { width, height } = area.getBoundingClientRect();
      if (width < 180 || height < 18) faults.push(`${plot.id} is ${width} by ${height} pixels`);
    }
    for (const label of plot.querySelectorAll("text")) {
      const { left, right, width } = label.getBoundingClientRect();
      const isCut = width && (left < frame.left - 2 || right > frame.right + 2);
      if (isCut) faults.push(`cut in ${plot.id}: ${name(label)}`);
    }
  }
  return faults;
}"""
_MARK_CONTROLS = """() => {
  const all = "a[href], button, select, input, textarea, summary, [tabindex='0']";
  window.unreached = new Set([...document.querySelectorAll(all)].filter(
    (control) => control.checkVisibility() && !control.disabled));
  window.unmarked = [];
  addEventListener("keyup", () => {
    const control = document.activeElement, style = getComputedStyle(control);
    const isMarked = style.outlineStyle !== "none" && parseFloat(style.outlineWidth) > 0;
    if (unreached.delete(control) && !isMarked) unmarked.push(control);
  });
  return unreached.size;
}"""


def settled(tab):
    tab.wait_for_function("() => !document.querySelector('.js-plotly-plot:not(:has(svg))')")
    tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return tab


@contextmanager
def opened(browser, page, device=DESKTOP, state=""):
    """A tab with the file `page`. `state` is the address's end, such as "#recording=a"."""
    with window(browser, **device) as (context, _):
        tab = context.new_page()
        tab.goto(page.as_uri() + state)
        yield settled(tab)


def layout_faults(tab):
    """What is cut, squeezed or too wide, in words."""
    return tab.evaluate(_FAULTS_OF_LAYOUT)


def swipe(tab, element, right=0, down=-120):
    """Moves a finger from the middle of `element`. Returns how far the page scrolled down."""
    element.evaluate("element => element.scrollIntoView({ block: 'center' })")
    box, before = settled(tab) and element.bounding_box(), tab.evaluate("scrollY")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    touch = tab.context.new_cdp_session(tab)
    for step in range(7):
        points = [{"x": x + right * step / 6, "y": y + down * step / 6}]
        kind = "touchMove" if step else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    settled(tab)
    scrolled = tab.evaluate("scrollY") - before
    touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    return scrolled


def check_on_a_phone(browser, page):
    """Nothing is cut or squeezed, and a swipe on each chart scrolls the page."""
    with opened(browser, page, PHONE) as tab:
        assert layout_faults(tab) == []
        tab.add_style_tag(content="main { padding-bottom: 100vh }")  # room to scroll into
        for chart in tab.locator(".js-plotly-plot, canvas:visible").all():
            areas = chart.locator(".nsewdrag")
            assert swipe(tab, areas.first if areas.count() else chart) > 50, chart


def keyboard_faults(tab):
    """The controls that Tab does not reach, or that do not show their focus."""
    for _ in range(tab.evaluate(_MARK_CONTROLS) + 2):
        tab.keyboard.press("Tab")
    return tab.evaluate("[...unreached, ...unmarked].map((one) => one.outerHTML.slice(0, 80))")


def leave_and_come_back(tab):
    tab.goto("about:blank")
    tab.go_back()
    return settled(tab)
