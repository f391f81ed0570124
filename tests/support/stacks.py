"""Collapsed stacks as a Counter of frame tuples, root first."""

import re
from collections import Counter

MARKER = re.compile(r"\[(truncated|java only|unsampled|signal blocked|(broken|lost): .*)\]$")


def parse(text):
    stacks = Counter()
    for line in text.splitlines():
        frames, count = line.rsplit(" ", 1)
        stacks[tuple(frames.split(";"))] += int(count)
    return stacks


def is_whole(stack):
    return not any(MARKER.match(frame) for frame in stack)


def total(stacks):
    return sum(stacks.values())


def where(stacks, test):
    return Counter({stack: count for stack, count in stacks.items() if test(stack)})


def containing(stacks, frame):
    return where(stacks, lambda stack: frame in stack)


def mapped(stacks, change):
    result = Counter()
    for stack, count in stacks.items():
        result[tuple(change(stack))] += count
    return result


def in_user_space(stacks):
    return mapped(stacks, lambda stack: [frame for frame in stack if not frame.endswith("_[k]")])


def of_thread(stacks, name):
    """The stacks of the threads with this name, without the thread's frame."""
    own = where(stacks, lambda stack: stack[0].startswith(f"[{name} tid="))
    return mapped(own, lambda stack: stack[1:])


def top(stacks, count=6):
    """For a failure's message."""
    return "\n".join(f"{n} {';'.join(stack)}" for stack, n in stacks.most_common(count))
