"""Every view, selector and switch, against the collapsed output of the same profile."""

import random
import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from support import pages, stacks
from support.pages import Frame, hover, number, panel, point, table

pytestmark = pytest.mark.xdist_group("browser")

START = [Frame("jvm", "thread_native_entry"), Frame("jvm", "JavaCalls::call_helper")]
START += [Frame("stub", "call_stub"), Frame("interpreted", "app/Main.run", 10)]
DOWN = [Frame("c2", "app/Codec.pack", modifiers=0x100), Frame("native", "Java_app_Codec_pack")]
UP = [Frame("jvm", "jni_CallIntMethod"), Frame("jvm", "jni_invoke"), Frame("stub", "call_stub")]
WALK = [Frame("c2", "app/Tree.walk", 21)]
VISIT = [Frame("c1", "app/Tree.visit", 30)]
INLINED = {"app/Tree.hash", "lz::copy"}
STACKS = [
    START,
    START + WALK * 3 + [Frame("c2", "app/Tree.walk", 22)],
    START + WALK + [Frame("inlined", "app/Tree.hash", 40)],
    START + (WALK + VISIT) * 2,
    START + DOWN + [Frame("native", "lz::pack", 7, "src/lz.rs")],
    START
    + DOWN
    + [Frame("native", "lz::pack", 9, "src/lz.rs"), Frame("native inlined", "lz::copy")],
    START + DOWN + [Frame("native", "write"), Frame("kernel", "vfs_write")],
    START + DOWN + UP + WALK,
    START + DOWN + UP[:2],
    [Frame("native", "worker"), Frame("native", "lz::pack", 7, "src/lz.rs")],
    [Frame("marker", "[unsampled]")],
]
THREADS = [(1, "main"), (2, "pool-1"), (3, "pool-2"), (4, "gc")]


def samples():
    chance = random.Random(1)
    for ms in range(0, 4000, 10):
        labels = {"process": chance.choice(["driver", "executor"])}
        if chance.random() < 0.7:
            labels["stage"] = chance.choice(["scan", "join"])
        yield {
            "stack": chance.choice(STACKS),
            "count": chance.randint(1, 9),
            "thread": chance.choice(THREADS),
            "ms": ms,
            **labels,
        }


def profile_of(keep=lambda sample: True):
    profile = pages.Profile(cpu="ns", alloc="bytes")
    for sample in filter(keep, samples()):
        profile.sample(**sample)
    array = START + [Frame("detail", "byte[]")]
    profile.sample(array, 1, 3 << 20, "alloc")
    profile.sample(START + WALK + [Frame("detail", "app/Node")], 8, 1 << 20, "alloc")
    profile.sample(START + VISIT, 2, 512, "alloc")
    profile.sample(START + VISIT, -2, -512, "alloc")
    return profile


PROFILE = profile_of()


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return PROFILE.page(tmp_path_factory.mktemp("views") / "page.html")


def collapsed(options):
    """Without the suffix that only collapsed stacks give to an allocated class."""
    suffix = "_[i]" if "alloc" in options else ""
    return stacks.mapped(PROFILE.collapsed(options), lambda s: [f.removesuffix(suffix) for f in s])


def functions_of(found):
    """Self and total samples by name."""
    names = {name for stack in found for name in stack}
    own = stacks.mapped(found, lambda stack: stack[-1:])
    return {name: (own[(name,)], stacks.total(stacks.containing(found, name))) for name in names}


def listed(page):
    rows = table(page, "#functions")
    return {r["Function"]: (number(r["Self samples"]), number(r["Samples"])) for r in rows}


def prefixes(found):
    totals = Counter()
    for stack, count in found.items():
        for depth in range(len(stack) + 1):
            totals[stack[:depth]] += count
    return totals


def unfolded_tree(page):
    """Opens every row, and gives the samples of each path."""
    page.set_viewport_size({"width": 800, "height": 5000})
    rows = page.evaluate(
        """() => {
            dispatchEvent(new Event('resize'));
            dispatchEvent(new KeyboardEvent('keydown', {key: '*'}));
            return [...document.querySelectorAll('#tree .lines .line')].map(line => [
                parseInt(line.querySelector('.handle').style.marginLeft) / 12,
                line.querySelector('.name').title, line.lastChild.previousSibling.textContent]);
        }"""
    )
    totals, path = {}, ()
    for depth, name, count in rows:
        path = (*path[: depth - 1], name) if depth else ()
        totals[path] = number(count)
    return totals


def without_repeats(stack):
    return [name for at, name in enumerate(stack) if not at or stack[at - 1] != name]


def without_cycles(stack):
    kept = []
    for name in stack:
        kept = kept[: kept.index(name) + 1] if name in kept else [*kept, name]
    return kept


def native_only(stack):
    leaf = ["[Java]"] if stack[-1].startswith("app/") else []
    return [name for name in stack if not name.startswith("app/")] + leaf


def test_call_tree_equals_collapsed_under_each_display_option(show, tmp_path):
    cases = ["", "reverse", "threads,reverse", "vmframes", "cstack=no", "ann,lines"]
    cases += ["include=lz::*,exclude=worker,by=*,threads", "by=stage,reverse,label=process=driver"]
    for at, options in enumerate([*cases, "show=alloc,simple"]):
        page = show(PROFILE.page(tmp_path / f"{at}.html", options, "tree"))
        assert unfolded_tree(page) == prefixes(collapsed(options)), options


def test_switches_change_the_stacks(show, file):
    page = show(file, "view=functions")
    found = PROFILE.collapsed()
    assert listed(page) == functions_of(found)
    for switch, expected in {
        "plumbing": PROFILE.collapsed("vmframes"),
        "kernel": stacks.in_user_space(found),
        "inlined": stacks.mapped(found, lambda s: [name for name in s if name not in INLINED]),
    }.items():
        page.click(f"[data-switch={switch}]")
        assert listed(page) == functions_of(expected), switch
        page.click(f"[data-switch={switch}]")
    page.keyboard.press("2")
    for menu, value, expected in [
        ("code", "java", PROFILE.collapsed("cstack=no")),
        ("code", "native", stacks.mapped(found, native_only)),
        ("recursion", "direct", stacks.mapped(found, without_repeats)),
        ("recursion", "all", stacks.mapped(found, without_cycles)),
    ]:
        page.select_option(f"[name={menu}]", value)
        assert unfolded_tree(page) == prefixes(expected), value
        page.select_option(f"[name={menu}]", "")


def test_selectors_choose_samples(show, file):
    page = show(file, "view=functions")
    for menu, value, keep in [
        ("thread", "pool-*", lambda s: s["thread"][1].startswith("pool")),
        ("thread", "[pool-2 tid=3]", lambda s: s["thread"][0] == 3),
        ("label.process", "driver", lambda s: s["process"] == "driver"),
        ("label.stage", "join", lambda s: s.get("stage") == "join"),
        ("label.stage", "(none)", lambda s: "stage" not in s),
    ]:
        page.select_option(f"[name='{menu}']", value)
        assert listed(page) == functions_of(profile_of(keep).collapsed()), value
        page.select_option(f"[name='{menu}']", "")
    page.select_option("[name='label.stage']", "scan")
    page.select_option("[name=event]", "alloc")
    assert listed(page) == functions_of(collapsed("show=alloc"))
    assert table(page, "#functions")[0]["Self"] == "75.00%"


def test_widths_go_by_weight(show, file):
    page = show(file, "event=alloc")
    assert [hover(page, across, 2) for across in (0.24, 0.26)] == ["app/Tree.walk", "byte[]"]
    expect(page.locator("#tooltip-detail")).to_contain_text("1 sample (75.00%, 3 MiB)")


def test_dragging_on_the_timeline_chooses_a_range(show, file):
    page = show(file, "view=functions")
    box = page.locator("#timeline").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 10)
    page.mouse.up()
    first, end = map(int, re.search(r"range=(\d+)-(\d+)", page.url).groups())
    assert (first, end) == pytest.approx((1000, 2400), abs=20)
    assert listed(page) == functions_of(profile_of(lambda s: first <= s["ms"] < end).collapsed())
    page.click("#timeline")
    assert listed(page) == functions_of(PROFILE.collapsed())


def test_table_sorts_and_a_search_narrows_it(show, file):
    page = show(file, "view=functions")
    for title, is_falling in (("Self samples", True), ("Samples", True), ("Samples", False)):
        page.get_by_role("columnheader", name=re.compile(f"^{title}")).click()
        counts = [number(row[title]) for row in table(page, "#functions")]
        assert counts == sorted(counts, reverse=is_falling)
    page.fill("#search", "^lz|tree.w")
    assert set(listed(page)) == {"lz::pack", "lz::copy", "app/Tree.walk"}
    found = PROFILE.collapsed()
    matched = stacks.where(found, lambda s: {"lz::pack", "app/Tree.walk"} & set(s))
    share = stacks.total(matched) / stacks.total(found)
    expect(page.locator("#matched")).to_have_text(f"Matched {share:.2%}")


def tally(found, keys_of):
    counts = Counter()
    for stack, count in found.items():
        counts.update(dict.fromkeys(keys_of(stack), count))
    return counts


def test_panel_gives_callers_callees_and_lines(show, file):
    page = show(file, "view=functions")
    found, lined, name = PROFILE.collapsed(), PROFILE.collapsed("lines"), "app/Tree.walk"
    page.click(f"#functions [title='{name}']")
    pairs = {stack: list(zip(stack, stack[1:], strict=False)) for stack in found}
    assert panel(page, "callers") == tally(found, lambda s: [a for a, b in pairs[s] if b == name])
    assert panel(page, "callees") == tally(found, lambda s: [b for a, b in pairs[s] if a == name])
    lines = tally(lined, lambda s: [f"line {f[-2:]}" for f in s if f.startswith(name)])
    assert panel(page, "lines") == lines
    page.click("#callers [title=jni_CallIntMethod]")
    page.click("#callers [title=Java_app_Codec_pack]")
    page.click("#callees [title='lz::pack']")
    lines = tally(lined, lambda s: [f"src/{f[10:-1]}" for f in s if f.startswith("lz::pack")])
    assert panel(page, "lines") == lines


def test_leaf_first_flame_graph(show, file):
    page = show(file)
    page.keyboard.press("l")
    totals = prefixes(PROFILE.collapsed("reverse"))
    left = 0
    for path in sorted((p for p in totals if len(p) == 1), key=lambda p: (-totals[p], p)):
        assert hover(page, (left + totals[path] / 2) / totals[()], 1, from_top=True) == path[0]
        expect(page.locator("#tooltip-detail")).to_contain_text(f"{totals[path]:,} samples (")
        left += totals[path]


def test_keys_walk_zoom_and_examine(show, file):
    page = show(file)
    for key in ("ArrowUp", "ArrowUp", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("#tooltip-name") == "app/Tree.walk"
    page.keyboard.press("Enter")
    assert [hover(page, across, 2) for across in (0.01, 0.99)] == ["app/Tree.walk"] * 2
    page.keyboard.press("c")
    assert page.inner_text("#details-name") == "app/Tree.walk"
    page.keyboard.press("Escape")
    page.keyboard.press("Backspace")
    assert hover(page, 0.01, 2) == "app/Codec.pack"
    page.keyboard.type("/vfs\n")
    assert page.inner_text("#tooltip-name") == "vfs_write_[k]"
    page.keyboard.press("2")
    page.click("#tree .handle")
    assert [row["Function"] for row in table(page, "#tree")] == ["app/Main.run"]
    page.keyboard.press("ArrowRight")
    assert len(table(page, "#tree")) > 2
    page.keyboard.press("3")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert page.inner_text("#details-name") == "vfs_write_[k]"


def test_the_address_holds_the_view(show, file):
    page = show(file)
    page.select_option("[name=thread]", "pool-*")
    page.click("[data-switch=plumbing]")
    page.click("#theme")
    page.fill("#search", "lz::&#")
    name = hover(page, 0.3, 5)
    page.mouse.click(*point(page, 0.3, 5))
    assert hover(page, 0.99, 5) == name
    detail = page.inner_text("#tooltip-detail")
    page.reload()
    assert (hover(page, 0.99, 5), page.inner_text("#tooltip-detail")) == (name, detail)
    assert page.input_value("#search") == "lz::&#"
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 29)")
    page.go_back()
    expect(page.locator("#reset")).to_be_disabled()
    assert hover(page, 0.99, 5) != name


def test_a_nonsensical_address_still_shows_the_profile(show, file):
    page = show(file, "view=x&event=x&zoom=%%%&range=9-a&function=x&sort=x&code=x&label.x=")
    assert hover(page, 0.5, 1) == "app/Main.run"
    show(file, "label.constructor=x&range=999999-9999999")
    expect(page.locator("#empty")).to_have_text("No sample fits this choice.")


def test_jni_view_splits_a_methods_time(show, file):
    page = show(file, "view=jni")
    found = stacks.containing(PROFILE.collapsed(), "app/Codec.pack")
    back = stacks.total(stacks.containing(found, "app/Tree.walk"))
    in_jni = stacks.total(stacks.containing(found, "jni_invoke"))
    (row,) = table(page, "#jni-times")
    assert row["Native method"] == "app/Codec.pack"
    parts = [row[title] for title in ("Native code", "JNI functions", "Back in Java")]
    assert parts == [f"{ms} ms" for ms in (stacks.total(found) - back - in_jni, in_jni, back)]
