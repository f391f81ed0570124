"""The flame graph of real recordings in headless Chromium, with no network."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from support import stacks
from support.pages import hover, point

pytestmark = pytest.mark.xdist_group("browser")

TITLE = "</title></script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def recording(module_box):
    options = f"interval=1ms,title={TITLE},trheads,file=out.html"
    return module_box.profile(options, "-Dms=300", "CpuTime", "ratio", "blocked")


def colour(page, across, depth):
    """From the row's upper edge, clear of its text."""
    x, y = point(page, across, depth)
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB").getpixel((x, y - 8))


def test_tooltips_give_the_collapsed_counts(show, recording):
    page = show(recording.folder / "out.html")
    path = ["all", "CpuTime.main", "CpuTime.ratio", "Java_CpuTime_ratio", "three_parts"]
    count = stacks.total(recording.stacks)
    for depth, name in enumerate(path):
        assert hover(page, 0.45, depth) == name
        own = stacks.total(stacks.containing(recording.stacks, name)) if depth else count
        expect(page.locator("#tooltip-detail")).to_contain_text(f"{own:,} samples (")
    assert hover(page, 0.45, 25) is None


def test_colour_goes_by_kind(show, recording):
    page = show(recording.folder / "out.html")
    red, _, blue = colour(page, 0.45, 1)
    assert blue > red
    red, _, blue = colour(page, 0.45, 4)
    assert red > blue + 100
    expect(page.locator("#legend")).to_contain_text(
        re.compile("Java, interpreted.*native.*missing frames.*JNI crossing")
    )


def test_click_zooms_and_reset_returns(show, recording):
    page = show(recording.folder / "out.html")
    assert hover(page, 0.08, 4) == "one_part"
    page.mouse.click(*point(page, 0.08, 4))
    assert [hover(page, 0.99, depth) for depth in (1, 4)] == ["CpuTime.main", "one_part"]
    page.click("#reset")
    assert hover(page, 0.45, 4) == "three_parts"


def test_search_marks_frames_and_gives_their_share(show, recording):
    page = show(recording.folder / "out.html")
    before = colour(page, 0.45, 4)
    page.keyboard.press("/")
    page.keyboard.type("^(one|three)_part")
    matched = stacks.total(
        stacks.where(recording.stacks, lambda s: {"one_part", "three_parts"} & set(s))
    )
    share = float(re.search(r"[\d.]+", page.inner_text("#matched"))[0])
    assert share == pytest.approx(100 * matched / stacks.total(recording.stacks), abs=0.006)
    assert colour(page, 0.45, 4) == (0xF2, 0x5C, 0xD8)
    page.fill("#search", "((")
    expect(page.locator("#matched")).to_have_text("Matched 0.00%")
    page.keyboard.press("Escape")
    assert colour(page, 0.45, 4) == before


def test_header_states_quality_and_notes_as_text(show, recording):
    page = show(recording.folder / "out.html")
    assert page.title() == page.inner_text("#title") == TITLE
    expect(page.locator("#notes")).to_contain_text("did you mean 'threads'?")
    blocked = stacks.total(stacks.containing(recording.stacks, "[signal blocked]"))
    share = float(re.search(r"\[signal blocked\] ([\d.]+)%", page.inner_text("#quality"))[1])
    assert share == pytest.approx(100 * blocked / stacks.total(recording.stacks), abs=0.006)


def test_a_threads_name_stays_text_in_an_inverted_graph(show, box):
    box.java("start,threads,inverted,include=Names.cpp,file=out.html", "Names", "thread")
    page = show(box.folder / "out.html")
    assert hover(page, 0.5, 1, from_top=True).startswith('[</script><b id="x">; é\U0001f600 tid=')
    assert page.locator("#x").count() == 0


def test_very_deep_graph_draws_to_its_top(show, box):
    box.java("start,include=descend,alluser,file=out.html", "-Xss8m", "Names", "deep-native", 8000)
    page = show(box.folder / "out.html")
    assert hover(page, 0.5, 1) == "Names.main"
    page.evaluate("document.getElementById('graph').scrollTop = 0")
    assert hover(page, 0.5, 12, from_top=True) == "descend"


def test_empty_profile_says_why(show, box):
    box.java("start,interval=100000s,file=out.html", "-version")
    expect(show(box.folder / "out.html").locator("#notes")).to_contain_text("no samples")
