"""Reads our SVG and Firefox files back into collapsed stacks, and runs Go's pprof."""

import gzip
import json
import re
import shutil
import xml.etree.ElementTree as ET
from collections import Counter

from support import jvm

SVG = "{http://www.w3.org/2000/svg}"


def svg_stacks(path):
    """By where the boxes are. A frame that is too narrow to draw counts for its caller."""
    boxes = []
    for group in ET.parse(path).iter(f"{SVG}g"):
        name, count = re.fullmatch(r"(.*) \((\d+) samples.*\)", group[0].text, re.DOTALL).groups()
        x, y, width = (float(group[1].get(key)) for key in ("x", "y", "width"))
        middle = x + width / 2
        below = [b for b in boxes if b[0] == y + 17 and b[1] <= middle]
        boxes.append((y, x, (*max(below)[2], name) if below else (), int(count)))
    found = Counter()
    for _, _, stack, count in boxes[1:]:
        found[stack] += count
        found[stack[:-1]] -= count
    return +found


def firefox_profile(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def firefox_stacks(profile):
    found = Counter()
    for thread in profile["threads"]:
        for table in thread.values():
            if isinstance(table, dict):
                assert all(len(c) == table["length"] for c in table.values() if isinstance(c, list))
        stacks = []
        for prefix, frame in zip(
            thread["stackTable"]["prefix"], thread["stackTable"]["frame"], strict=True
        ):
            name = thread["stringArray"][
                thread["funcTable"]["name"][thread["frameTable"]["func"][frame]]
            ]
            stacks.append((*(() if prefix is None else stacks[prefix]), name))
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        for stack, weight in zip(
            thread["samples"]["stack"], thread["samples"]["weight"], strict=True
        ):
            found[stacks[stack]] += weight
    return found


def go_tool(folder, *arguments):
    go = shutil.which("go") or shutil.which("/usr/local/go/bin/go") or jvm.unavailable("needs Go")
    return jvm.run([go, *arguments], folder, timeout=400)


def pprof_stacks(folder, *arguments):
    run = go_tool(folder, "tool", "pprof", "-traces", *arguments)
    assert run.stderr == ""
    found = Counter()
    for trace in run.stdout.split("-----------+" + "-" * 55 + "\n")[1:-1]:
        lines = [line for line in trace.splitlines() if not re.match(r" *\S+:  ", line)]
        count = int(lines[0].split()[0])
        found[tuple(line[13:].removesuffix(" (inline)") for line in reversed(lines))] += count
    return found
