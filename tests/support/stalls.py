"""Tolerances for a virtual machine, whose processors may stand still for a tenth of a second.

The kernel may charge that time to the running thread, which then overshoots the work that it was
asked for. So a figure's tolerance grows by the stalls that stall_watch.c measures during its test.
"""

import os
import subprocess
import time

import pytest

from support import jvm


class Watch:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([jvm.BUILD / "tests/stall_watch"], **pipes)
        os.set_blocking(self.process.stdout.fileno(), False)
        self.total_ms = 0

    def ms(self):
        time.sleep(0.005)  # one nap of the watcher's
        self.total_ms += sum(map(int, (self.process.stdout.read() or b"").split()))
        return self.total_ms

    def reset(self):
        self.ms()
        self.total_ms = 0


watch = None


def begin_test():
    global watch
    watch = watch or Watch()
    watch.reset()


def approx(expected, rel=0.0, abs=0.0, per_ms=1.0):
    """`per_ms` is what a millisecond is worth in the figure's unit."""
    return pytest.approx(expected, abs=max(rel * expected, abs) + per_ms * watch.ms())
