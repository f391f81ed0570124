"""Foreign functions and virtual threads: each stack is right, or marked."""

import pytest

from support import jvm, stacks

pytestmark = pytest.mark.full


def profile(box, case):
    jdk = jvm.jdk_of_at_least(25)
    jvm.run([jdk / "bin/javac", "-d", ".", jvm.ROOT / "java-test/modern/Modern.java"], box.folder)
    agent = box.agent("start,interval=200us,alluser,file=out.collapsed")
    return jvm.run([jdk / "bin/java", agent, "Modern", case], box.folder).stacks


def test_ffm_upcalls_stand_on_their_native_caller(box):
    found = profile(box, "ffm")
    upcalls = stacks.where(
        found,
        lambda s: any("UpcallLinker::on_e" in frame or frame == "Modern.compare" for frame in s),
    )
    whole = stacks.where(upcalls, stacks.is_whole)
    assert stacks.total(whole) > 0.9 * stacks.total(upcalls) > 500, stacks.top(upcalls - whole)
    wrong = stacks.where(
        whole, lambda s: s[:2] != ("Modern.main", "Modern.sortThroughFfm") or "qsort_r" not in s
    )
    assert not wrong, stacks.top(wrong)


def test_virtual_threads_never_look_whole_with_frames_frozen(box):
    burning = stacks.containing(profile(box, "virtual"), "Modern.burn")
    whole = stacks.where(burning, stacks.is_whole)
    assert stacks.total(burning) > 500
    wrong = stacks.where(whole, lambda stack: stack.count("Modern.descend") not in (1, 301))
    assert not wrong, stacks.top(wrong)
