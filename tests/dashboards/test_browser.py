import csv
import re
import signal
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.dashboards.furnishing import HOSTILE, PAGES, furnish
from tests.making import post, write
from tests.servers.process import program
from tocsin.analysis.targets import Target, TargetTable
from tocsin.dashboards.figures.interactive import write_html
from tocsin.dashboards.figures.stories import targets_grid
from tocsin.storage.sqlite import SqliteStore

pytestmark = pytest.mark.browser

ZONE = "Asia/Amman"
PATIENCE_MS = 45_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "test the page"))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """`tocsin serve` over a furnished store. It must stop when told, having logged no more."""
    folder = tmp_path_factory.mktemp("served")
    command = [sys.executable, "-m", "tocsin", "serve", "--data", folder, "--port", "0"]
    with (
        closing(furnish(SqliteStore(folder))) as store,
        subprocess.Popen(command, cwd=folder, env={}, stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            yield SimpleNamespace(store=store, address=server.stderr.readline().split()[-1])
            server.send_signal(signal.SIGTERM)
            assert re.fullmatch(r"\s*Stopped\..*\n", server.communicate(timeout=60)[1])
        finally:
            server.kill()


@pytest.fixture
def page(browser, served):
    """A page that must log no error, and ask nothing of any other host."""
    context = browser.new_context(base_url=served.address, timezone_id=ZONE)
    context.set_default_timeout(PATIENCE_MS)
    page, problems = context.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    ours = (served.address, "file:")
    page.on("request", lambda one: one.url.startswith(ours) or problems.append(one.url))
    page.goto("/rejects")
    expect(page.get_by_text(f"{ZONE} time")).to_be_visible()
    yield page
    assert page.evaluate("window.broken") is None
    context.close()
    assert problems == []


def drawn(page):
    expect(page.locator("#pending")).to_have_count(0)
    expect(page.locator(".plot:not(:has(.legend))")).to_have_count(0)


def serious_findings(page):
    return [
        (found["id"], found["nodes"][0]["html"])
        for found in Axe().run(page, {"exclude": [".plot > *"]}).response["violations"]
        if found["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_view_is_accessible_and_fits(page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    for path in PAGES:
        page.goto(path)
        drawn(page)
        assert serious_findings(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_from_an_alert_to_its_evidence_and_posts_and_dismissing_it(page):
    page.goto("/")
    page.locator("#alerts .lead").click()
    expect(page.locator("#figures")).to_contain_text("40 posts")
    expect(page.locator("#words")).to_contain_text("#stop")
    page.get_by_role("link", name="All the posts behind this alert").click()
    expect(page.get_by_role("heading", name="40 posts, newest first")).to_be_visible()
    page.go_back(wait_until="load")
    page.get_by_label("Reason").fill("Our own exercise")
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_text("Dismissed because: Our own exercise")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("No new alerts")).to_be_visible()


def test_filters_stay_in_the_address_and_reach_the_export(page):
    page.goto("/trends")
    with page.expect_navigation():
        page.get_by_role("combobox", name="Technique").select_option("Loaded language")
    with page.expect_navigation():
        page.get_by_role("searchbox").fill("اللقاح")
        page.keyboard.press("Enter")
    page.get_by_role("link", name="Posts", exact=True).click()
    expect(page).to_have_url(re.compile("/posts.*technique=loaded_language"))
    expect(page.locator(".post mark")).to_have_text(["سم قاتل"])
    expect(page.locator(".text")).to_have_css("direction", "rtl")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["id"] for row in csv.DictReader(file)] == ["ar"]


def test_chosen_dates_are_in_the_viewers_zone(page):
    page.goto("/posts")
    page.get_by_label("Period").select_option("Chosen dates")
    page.get_by_label("From").fill("2026-03-02T03:00")
    page.get_by_label("To", exact=True).fill("2026-03-02T05:00")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".post time")).to_have_text(["2 Mar 2026, 04:00", "2 Mar 2026, 03:00"])


def test_a_bar_leads_to_its_posts(page):
    page.goto("/?since=2026-03-10T00:00Z&until=2026-03-11T00:00Z")
    drawn(page)
    bars = page.locator(".barlayer .trace").nth(1).locator(".point")
    box = max((bar.bounding_box() for bar in bars.all()), key=lambda box: box["height"])
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator(".hoverlayer")).to_contain_text("10 Mar 2026, 12:30 to 12:45")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".post .text")).to_have_text(["วัคซีน"])
    expect(page.locator(".post")).to_contain_text("Not analysed")


def test_new_posts_arrive_and_script_in_them_stays_text(page, served):
    page.goto("/posts?platform=arriving")
    expect(page.get_by_text("No posts match")).to_be_visible()
    write(served.store, post("1", "The first", 239.1, platform="arriving"))
    expect(page.locator(".text")).to_have_text(["The first"])
    write(served.store, post("2", HOSTILE, 239.2, platform="arriving"))
    expect(page.locator(".text")).to_have_text([HOSTILE, "The first"])


def test_a_chart_follows_the_store(page, served):
    write(served.store, post("1", hours=239.1, platform="charted"))
    page.goto("/?platform=charted")
    drawn(page)
    write(served.store, post("2", hours=239.2, platform="charted"))
    expect(page.locator("#answers")).to_contain_text("2 posts")
    page.wait_for_function("() => document.querySelector('.plot').data[1].y.includes(2)")


def test_labels_are_corrected_from_the_keyboard(page):
    page.goto("/posts?until=2026-03-02T00:30Z")
    page.get_by_role("button", name="Correct labels").press("Enter")
    assert serious_findings(page) == []
    page.get_by_role("checkbox", name="Casting doubt").press("Space")
    page.get_by_role("checkbox", name="Smears").press("Space")
    page.get_by_role("button", name="Save").press("Enter")
    expect(page.locator(".post .technique")).to_have_text(["1 Smears"])
    expect(page.get_by_role("button", name="Correct labels")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Remove the correction").press("Enter")
    expect(page.locator(".post .technique")).to_have_text(["1 Casting doubt"])


def test_a_pasted_text_shows_its_spans(page):
    text = f"These corrupt criminals are poisoning your children with their deadly jab! {HOSTILE}"
    page.goto("/analyse")
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("#reading .text")).to_have_text(text)
    expect(page.locator("#reading mark").first).to_be_visible()


def test_a_chart_in_a_file_opens_alone_and_keeps_names_as_text(page, tmp_path):
    name = '</script><a href="x">$y$</a>'
    table = TargetTable([Target(name, 3, 2, {"doubt": 3})], ["doubt"])
    write_html(targets_grid(table), tmp_path / "chart.html")
    page.goto((tmp_path / "chart.html").as_uri())
    expect(page.locator(".plotly-graph-div")).to_contain_text(name)
