"""The page, in a real browser."""

import os
import shutil

import pytest
from participants import design_file, serving
from playwright.sync_api import expect, sync_playwright

from brica_agents.experiments.results import trial_table

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
PATHS = {
    "meanings": {"max_segments": 1, "taught": 3},
    "conditions": {"forward": {"language": "forward"}},
    "training": [{"kind": "exposure", "trials": 1}, {"kind": "comprehension", "trials": 1}],
    "test": [{"kind": "walk", "trials": 1}, {"kind": "production", "trials": 1}],
    "texts": {"consent": "<b>Agree?</b>", "instructions": "Listen.", "question": "Well?"},
    "completion_code": "C0DE",
}
LINK = "?PROLIFIC_PID=abc&STUDY_ID=s&SESSION_ID=1"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        assert not os.environ.get("BRICA_REQUIRE_BROWSER"), "chromium is not on PATH"
        pytest.skip("put chromium on PATH, as with `apt-get install chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def at(page, screen):
    """Wait until a screen is shown, and takes input."""
    expect(page.locator(f"main[data-screen={screen}]")).to_be_visible(timeout=30_000)
    page.wait_for_timeout(350)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return page


@pytest.mark.parametrize("device", ["keyboard", "mouse", "touch"])
def test_it_is_taken_by_keyboard_mouse_and_touch(device, browser, tmp_path):
    page = browser.new_page(**PHONE if device == "touch" else {})
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", faults.append)

    def press(*keys):
        for key in keys:
            button = page.locator(f'button[data-key="{key}"]')
            acts = {"mouse": button.click, "touch": button.tap}
            acts[device]() if device in acts else page.keyboard.press(key)

    with serving(design_file(tmp_path, **PATHS), tmp_path / "out") as (_, address, _):
        page.goto(address + LINK)
        expect(at(page, "consent").get_by_text("<b>Agree?</b>")).to_be_visible()
        page.get_by_role("button", name="I agree").press("Enter")
        for screen, *keys in (
            ("instructions", "Enter"),
            ("exposure", "Enter"),
            ("comprehension", "3"),
            ("feedback", "Enter"),
            ("walk", "ArrowUp", "ArrowLeft", "Backspace", "ArrowRight", "Enter"),
            ("production", "2", "1", "Enter"),
        ):
            at(page, screen)
            press(*keys)
        expect(at(page, "question").get_by_text("4 of 5")).to_be_visible()
        page.get_by_role("textbox").fill("1 é")
        page.get_by_role("button").click()
        link = at(page, "end").get_by_role("link").get_attribute("href")
    assert link == "https://app.prolific.com/submissions/complete?cc=C0DE"
    assert (faults, [url for url in requests if not url.startswith(address)]) == ([], [])
    table = trial_table(tmp_path / "out")
    assert table["response"][1] == table["candidates"][1].split(" | ")[2]
    assert table["response"][[2, 4]].tolist() == ["UP RIGHT", "1 é"]
    assert table["response"][3].split() == sorted(table["response"][3].split(), reverse=True)
    assert table["ms"].between(300, 30_000).all()


def test_no_mishap_loses_or_repeats_a_response(browser, tmp_path):
    file, out = design_file(tmp_path, training=[{"kind": "exposure"}]), tmp_path / "out"
    context = browser.new_context()
    page, second = context.new_page(), context.new_page()

    def reaches(own, count):
        expect(own.get_by_text(f"{count} of 13")).to_be_visible(timeout=30_000)
        return at(own, "exposure" if count < 4 else "production").get_by_role("button").first

    with serving(file, out) as (server, address, _):
        page.goto(address)
        at(page, "consent").get_by_role("button", name="I agree").dblclick()
        reaches(page, 0).dblclick(delay=60)
        reaches(page, 1)
        page.reload()
        second.goto(address)
        stale = reaches(second, 1)
        reaches(page, 1).click()
        reaches(page, 2)
        stale.click()
        reaches(second, 2)
        second.close()

        page.route("**/respond", lambda route: route.abort())
        reaches(page, 2).click()
        expect(page.get_by_text("The connection is lost")).to_be_visible()
        page.goto("about:blank")
        page.unroute("**/respond")
        page.goto(address)
        last = reaches(page, 3)
        server.kill()
    last.click()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    with serving(file, out, address.strip("/").rpartition(":")[2]):
        reaches(page, 4)
    table = trial_table(out)
    assert table[["participant", "trial"]].to_numpy().tolist() == [[1, n] for n in (1, 2, 3, 4)]
