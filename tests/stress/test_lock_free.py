"""The lock-free structures under ThreadSanitizer; see lock_free.c."""

import os

import pytest

from support import jvm


def drive(box, case, **keywords):
    # The sanitizer's layout has no room for the address randomisation of recent kernels.
    command = ["setarch", "-R", jvm.BUILD / "tests/lock_free", case]
    options = f"suppressions={jvm.ROOT}/tests/stress/lock_free.supp:symbolize=1"
    return jvm.run(command, box.folder, env={**os.environ, "TSAN_OPTIONS": options}, **keywords)


@pytest.mark.parametrize(
    "case", ["ring", "stacks", "gates", "slots", "addresses", "locks", "modules"]
)
def test_no_race(box, case):
    run = drive(box, case)
    assert (run.stdout, run.stderr) == ("OK\n", "")


def test_a_planted_race_is_found(box):
    assert "data race" in drive(box, "planted", status=66).stderr
