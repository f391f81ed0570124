"""How fast the viewer opens and zooms a million samples of 100,000 stacks, and a deep stack.

Times are the CPU time of the page's main thread, so that a busy machine does not count. The wall
time of the opening is given too.
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from support import pages

STACKS, SAMPLES, DEPTH = 100_000, 1_000_000, 8000
OPEN_LIMIT_MS, ZOOM_LIMIT_MS = 2000, 50


def large_profile():
    """Each stack branches off an earlier one, with up to 11 frames of its own."""
    chance = random.Random(1)
    names = [f"org/example/module{n % 97}/Class{n % 1009}.method{n}" for n in range(20_000)]
    frames = [pages.Frame(chance.choice(["c2", "inlined", "native"]), name) for name in names]
    profile = pages.Profile(cpu="ns")
    forks, leaves = [(profile.stack(frames[:15]), 15)], {}
    while len(leaves) < STACKS:
        stack, depth = chance.choice(forks)
        for _ in range(chance.randint(1, 11)):
            stack, depth = profile.stack([chance.choice(frames)], stack), depth + 1
            forks.append((stack, depth))
        leaves[stack] = depth
    ids = list(leaves)
    for n in range(SAMPLES):
        stack = ids[n // 10 if n % 10 == 0 else int(STACKS * chance.random() ** 3)]
        profile.sample(stack, thread=(stack % 16 + 1, f"worker-{stack % 16}"), ms=n * 600 // 1000)
    nodes, depth = len(profile.ids["stack"]), statistics.mean(leaves.values())
    print(f"{SAMPLES:,} samples, {STACKS:,} stacks of mean depth {depth:.0f}, {nodes:,} frames")
    return profile


class Clock:
    def __init__(self, page):
        self.page = page
        self.session = page.context.new_cdp_session(page)
        self.session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read_ms(self):
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        metrics = self.session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(m["value"] for m in metrics if m["name"] == "TaskDuration")

    def time(self, action, *arguments):
        before = self.read_ms()
        action(*arguments)
        return self.read_ms() - before


def open_page(browser, path):
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    clock = Clock(page)
    page.goto(path.as_uri(), timeout=300_000)
    return page, clock, clock.read_ms()


def time_zooms(page, clock):
    chance, times = random.Random(2), []
    while len(times) < 20:
        place = chance.random(), chance.randint(5, 30)
        if pages.hover(page, *place):
            times.append(clock.time(page.mouse.click, *pages.point(page, *place)))
            assert "zoom=" in page.url
            times.append(clock.time(page.keyboard.press, "Escape"))
    return times


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        profile = large_profile()
        large = profile.page(Path(folder) / "large.html")
        print(
            f"written in {profile.render_cpu_ns / 1e6:.0f} ms, {large.stat().st_size / 1e6:.1f} MB"
        )
        browser = pages.launch(playwright)
        start = time.monotonic()
        page, clock, open_ms = open_page(browser, large)
        wall_ms = 1000 * (time.monotonic() - start)
        assert f"{SAMPLES:,} samples" in page.inner_text("#quality")
        zooms = time_zooms(page, clock)
        print(f"open: {open_ms:.0f} ms (limit {OPEN_LIMIT_MS}), {wall_ms:.0f} ms by the wall clock")
        median, worst = statistics.median(zooms), max(zooms)
        print(f"zoom: median {median:.0f} ms, worst {worst:.0f} ms (limit {ZOOM_LIMIT_MS})")
        for name, key in {"leaf first": "l", "functions": "3", "kernel switch": "k"}.items():
            print(f"{name}: {clock.time(page.keyboard.press, key):.0f} ms")
        page.close()

        profile = pages.Profile(cpu="ns")
        profile.sample([pages.Frame("native", f"level{n}") for n in range(1, DEPTH + 1)])
        page, _, deep_ms = open_page(browser, profile.page(Path(folder) / "deep.html"))
        page.evaluate("document.getElementById('graph').scrollTop = 0")
        assert pages.hover(page, 0.5, 0, from_top=True) == f"level{DEPTH}"
        print(f"a stack {DEPTH:,} deep: open in {deep_ms:.0f} ms")
    return open_ms > OPEN_LIMIT_MS or worst > ZOOM_LIMIT_MS


if __name__ == "__main__":
    sys.exit(main())
