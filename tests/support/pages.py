"""Made-up profiles for the viewer, which the agent's own writers render, and a browser."""

import shutil
import subprocess
from typing import NamedTuple

from support import jvm, stacks

UNITS = {"ns": 0, "bytes": 1, "events": 2}
JAVA_KINDS = {"interpreted", "c1", "c2", "inlined", "java"}
MS = 1_000_000
ROW = 18  # of the flame graph, in pixels


class Frame(NamedTuple):
    kind: str
    name: str
    line: int = 0
    file: str = ""
    modifiers: int = 0


class Profile:
    """The input of tests/browser/render_profile.c."""

    def __init__(self, **units):
        self.records = []
        self.ids = {"event": {}, "frame": {}, "stack": {}, "thread": {}}
        self.events = {
            name: self.intern("event", name, UNITS[unit]) for name, unit in units.items()
        }
        self.render_cpu_ns = 0

    def add(self, *fields):
        self.records.append("\x1f".join(map(str, fields)) + "\0")

    def intern(self, table, *fields):
        ids = self.ids[table]
        if fields not in ids:
            ids[fields] = len(ids) + 1
            self.add(table, *fields)
        return ids[fields]

    def stack(self, frames, parent=0):
        for kind, name, line, file, modifiers in frames:
            owner, name = name.rsplit(".", 1) if kind in JAVA_KINDS else ("", name)
            frame = self.intern("frame", kind, owner, name, modifiers, file, line)
            parent = self.intern("stack", parent, frame)
        return parent

    def sample(self, stack, count=1, weight=None, event="cpu", thread=(1, "main"), ms=0, **labels):
        stack = stack if isinstance(stack, int) else self.stack(stack)
        weight = count * MS if weight is None else weight
        ids = self.events[event], self.intern("thread", *thread), stack
        pairs = [text for pair in labels.items() for text in pair]
        self.add("sample", *ids, ms * MS, count, weight, *pairs)

    def render(self, form, options=""):
        records = "".join(self.records).encode(errors="surrogateescape")
        command = [jvm.BUILD / "tests/render_profile", form, options]
        done = subprocess.run(command, input=records, capture_output=True, check=True, timeout=120)
        self.render_cpu_ns = int(done.stderr)
        return done.stdout

    def page(self, path, options="", form="flamegraph"):
        path.write_bytes(self.render(form, options))
        return path

    def collapsed(self, options=""):
        return stacks.parse(self.render("collapsed", options).decode())


def launch(playwright):
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None) or jvm.unavailable("needs Chromium")
    return playwright.chromium.launch(executable_path=path)


def point(page, across, depth, from_top=False):
    """A place in the flame graph."""
    box = page.locator("#canvas").bounding_box()
    offset = (depth + 0.5) * ROW
    down = offset if from_top else box["height"] - offset
    return box["x"] + across * box["width"], box["y"] + down


def hover(page, across, depth, **keywords):
    page.mouse.move(*point(page, across, depth, **keywords))
    return page.inner_text("#tooltip-name") if page.is_visible("#tooltip") else None


def table(page, selector):
    """The rows on show, each by its columns' titles. A name is given whole."""
    return page.eval_on_selector(
        selector,
        """grid => {
            const titles = [...grid.querySelector('.head').children]
                .map(cell => cell.textContent.replace(/ [▾▴]$/, ''));
            return [...grid.querySelectorAll('.lines .line')].map(line => Object.fromEntries(
                [...line.children].map((cell, at) =>
                    [titles[at], cell.querySelector('.name')?.title ?? cell.textContent])));
        }""",
    )


def number(text):
    return int(text.replace(",", ""))


def panel(page, part):
    """A list in the panel about a function: samples by name."""
    items = page.eval_on_selector_all(
        f"#{part} li",
        "all => all.map(li => [li.querySelector('.name').title, li.children[1].textContent])",
    )
    return {name: number(count) for name, count in items}
