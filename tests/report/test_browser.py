"""The page in Debian's Chromium, with the network off."""

import itertools
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from edgebench.report.contents import Contents
from edgebench.report.writing import write_report
from edgebench.results.record import Details
from tests.report.made_up import HOSTILE, baseline, build_log, crowd, record, unsaved_run

pytestmark = pytest.mark.system

MAIN = "[data-name=tradeoff]"
DOTS = f"{MAIN} .dots path"
ROWS = "#records tbody tr:visible"
LAPTOP, PHONE = 1280, 360
PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "Chromium is missing: run tests/stand_ins/install-packages."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report of some runs. Afterwards the console must be clean, and nothing may have been fetched."""
    complaints, contexts = [], []

    def open_report(*runs, width=LAPTOP, scheme="light"):
        address = write_report(Contents(runs), "html", tmp_path / "report.html").as_uri()
        contexts.append(
            browser.new_context(offline=True, viewport={"width": width, "height": 800}, color_scheme=scheme)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: request.url == address or complaints.append(request.url))
        page.goto(address)
        return drawn(page)

    yield open_report
    for context in contexts:
        context.close()
    assert complaints == []


def drawn(page):
    page.wait_for_selector("body[data-state=drawn]")
    return page


def label_boxes(page):
    return page.eval_on_selector_all(
        f"{MAIN} .labels text",
        """all => all.filter(text => text.textContent && getComputedStyle(text).opacity != 0)
                     .map(text => text.getBoundingClientRect().toJSON())""",
    )


def overlap(one, other):
    # A line's box is taller than its letters.
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    return across > 1 and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 3


def test_every_view_of_every_chart_draws(opened):
    runs = [unsaved_run(crowd(2), day, builds={"pruned-1": build_log()}) for day in (0, 1)]
    page = opened(*runs)
    expect(page.locator(".panel")).to_have_count(12)
    for switch in page.locator(".switch input").all():
        switch.check()
    page.locator("[data-name=thermal] select").select_option(index=2)
    expect(page.locator(f"{MAIN} h3")).to_have_text("Accuracy against energy")
    expect(page.locator(f"{MAIN} svg")).to_contain_text("Energy for one inference (mJ)")
    expect(page.locator(".panel:has(svg .role-mark > *)")).to_have_count(12)
    assert "NaN" not in page.inner_html("main")


def test_filters_narrow_the_charts_and_the_table(opened):
    page = opened(unsaved_run(crowd(3, devices=("pi", "nano"))))
    expect(page.locator(DOTS)).to_have_count(24)
    expect(page.locator(f"{MAIN} .front_line path")).to_have_count(2)
    for value, left in (("nano", 12), ("tflite", 6), ("onnx-cpu", 0)):
        page.locator(f"#filters [value='{value}']").uncheck()
        expect(page.locator(DOTS)).to_have_count(left)
        expect(page.locator(ROWS)).to_have_count(left)
    expect(page.locator(MAIN)).to_contain_text("No record passes the filters.")
    page.locator("#filters [value=onnx-cpu]").check()
    expect(page.locator(DOTS)).to_have_count(6)
    expect(page.locator(f"{MAIN} .front_line path")).to_have_count(1)


def test_the_table_sorts_by_value_with_failures_last(opened):
    failed = record("broken", 1, status="failed", error="It ran out of memory.")
    page = opened(unsaved_run([baseline(), record("slow", 100), record("quick", 9), failed]))
    for order in (["quick", "baseline", "slow", "broken"], ["slow", "baseline", "quick", "broken"]):
        page.get_by_role("button", name="Latency").click()
        assert [text.split()[0] for text in page.locator(f"{ROWS} th").all_inner_texts()] == order
    expect(page.locator(".remarks")).to_contain_text("It ran out of memory.")


def test_the_hover_card_shows_the_point_s_figures_and_names_stay_text(opened):
    hurt = {"details": Details(class_recall={HOSTILE: 0.5}), "warnings": [HOSTILE], "device": HOSTILE}
    base = baseline(device=HOSTILE, details=Details(class_recall={HOSTILE: 0.9}))
    page = opened(unsaved_run([base, record(HOSTILE, 2, -0.25, **hurt), baseline()], title=HOSTILE, command=HOSTILE))
    cards = []
    for dot in page.locator(DOTS).all():
        dot.hover(force=True)
        expect(page.locator("#hover")).to_be_visible()
        cards.append(page.locator("#hover").text_content())
    assert any("<img src=x" in card and "1.96 to 2.04" in card and "−0.25" in card for card in cards)
    page.locator("#filters input").first.uncheck()
    expect(page.locator(DOTS)).to_have_count(1)
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hit") is None


@pytest.mark.parametrize("width", [LAPTOP, PHONE])
@pytest.mark.parametrize("records", [2, 12, 504])
def test_it_stays_readable(opened, width, records):
    made = {2: lambda: crowd(1)[:2], 12: lambda: crowd(3), 504: lambda: crowd(42, devices=("pi", "nano", "pixel"))}
    page = opened(unsaved_run(made[records]()), width=width)
    expect(page.locator(DOTS)).to_have_count(records)
    boxes = label_boxes(page)
    assert len(boxes) >= 2
    assert not [pair for pair in itertools.combinations(boxes, 2) if overlap(*pair)]
    assert all(box["left"] >= 0 and box["right"] <= width for box in boxes)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(("scheme", "ink"), [("light", "rgb(24, 28, 35)"), ("dark", "rgb(233, 236, 241)")])
def test_charts_follow_the_colour_scheme(opened, scheme, ink):
    page = opened(unsaved_run([baseline(), record("tiny", 2)]), scheme=scheme)
    expect(page.locator("h1")).to_have_css("color", ink)
    expect(page.locator(f"{MAIN} path[stroke='var(--ink)']")).to_have_css("stroke", ink)  # the ring around the choice
