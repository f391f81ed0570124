"""Odd texts, long names, histograms and comparisons, each in a profile of its own."""

import pytest
from playwright.sync_api import expect

from support import pages
from support.pages import Frame, hover, panel, point, table

pytestmark = pytest.mark.xdist_group("browser")


def test_all_texts_stay_text(show, tmp_path):
    text = "</script><!--<img id=x src=x onerror=alert(1)>\"';\n\\u0041&amp;\udcff"
    shown = text.replace("\udcff", "\ufffd")
    profile = pages.Profile(**{"cpu": "ns", text: "bytes"})
    stack = [Frame("c2", f"{text}.m", modifiers=0x100), Frame("native", text, 1, text)]
    profile.sample(stack, thread=(1, text), **{text: text})
    profile.sample(stack, thread=(2, "other"))
    profile.add("counter", "trace", text, "calls", 1)
    profile.add("counter", "jni", text, "global_refs_kept", 100)
    page = show(profile.page(tmp_path / "page.html", f"title={text}"))
    assert page.text_content("#title") == shown
    assert page.locator("option", has_text="<img id=x").count() == 6
    page.mouse.click(*point(page, 0.5, 2), button="right")
    assert page.text_content("#details-name") == shown
    assert panel(page, "lines") == {f"{shown}:1": 2}
    for key, view in zip("2345", ("#tree", "#functions", "#jni", "#latency"), strict=True):
        page.keyboard.press(key)
        assert shown in page.text_content(view)
    assert page.locator("#x").count() == 0


def test_long_names_are_shortened_and_whole_on_hover(show, tmp_path):
    long = "some_long_module::" * 3
    names = {
        f"<{long}Join<{long}T> as {long}Stream>::poll_next": "Join::poll_next",
        f"{long}{long}drive::{{{{closure}}}}": "some_long_module::drive::{{closure}}",
        f"std::map<{long}K, {long}V>::operator<<": "std::map<…>::operator<<",
        f"{'package/' * 12}Class.method": f"{'p/' * 12}Class.method",
    }
    profile = pages.Profile(cpu="ns")
    for name in names:
        profile.sample([Frame("native", name)])
    page = show(profile.page(tmp_path / "page.html"), "view=functions")
    cells = page.eval_on_selector_all(".name", "all => all.map(e => [e.title, e.textContent])")
    assert {
        name: text.removeprefix(long).replace("Join<…>", "Join") for name, text in cells
    } == names


def test_latency_histogram(show, tmp_path):
    profile = pages.Profile(cpu="ns")
    counters = {"calls": 100, "total_ns": 200_000, "under_1024_ns": 98, "under_4096_ns": 2}
    for name, value in counters.items():
        profile.add("counter", "trace", "compress", name, value)
    page = show(profile.page(tmp_path / "page.html"))
    page.get_by_role("tab", name="Latency").click()
    facts = "100 calls · 200 µs in all · mean 2 µs · median under 1.02 µs · 99% under 4.1 µs"
    expect(page.locator("#latency p")).to_have_text(facts)
    assert page.locator(".histogram li > :nth-child(2)").all_inner_texts()[1:] == ["98", "0", "2"]


def test_comparison_gives_means_and_marks_noise(show, tmp_path):
    runs = {
        # For three runs a side with equal spread, t must pass 2.776. These give 2.45 and 3.67.
        "noisy": ([99, 100, 101], [101, 102, 103]),
        "slower": ([99, 100, 101], [102, 103, 104]),
        "gone": ([50, 50, 50], [0, 0, 0]),
        "rare": ([0, 0, 0], [0, 0, 90]),
    }
    profile = pages.Profile(cpu="ns")
    for name, sides in runs.items():
        for side, counts in zip(("before", "after"), sides, strict=True):
            for run, count in enumerate(counts):
                stack = [Frame("native", "main"), Frame("native", name)]
                profile.sample(stack, count, side=side, run=run)
    page = show(profile.page(tmp_path / "diff.html", form="diff"))
    expect(page.locator("#process")).to_contain_text("3 runs before and 3 runs after")
    assert hover(page, 0.05, 2) == "gone"
    expect(page.locator("#tooltip-detail")).to_contain_text("50 ms → 0 ns · −50 ms (−100.0%)")
    page.select_option("#widths", "after")
    assert hover(page, 0.05, 2) == "noisy"
    page.get_by_role("tab", name="Functions").click()
    assert [(row["Function"], row["Self change"]) for row in table(page, "#functions")] == [
        ("gone", "−50 ms (−100.0%)"),
        ("slower", "+3 ms (+3.0%)"),
        ("main", "no change"),
        ("rare", "+30 ms (new, within noise)"),
        ("noisy", "+2 ms (+2.0%, within noise)"),
    ]
