"""The exact stack through JNI crossings."""

import re

import pytest

from support import stacks
from support.jvm import ROOT

C_STACK = (
    "Crossings.run", "Crossings.enter", "Crossings.first",
    "Java_Crossings_first", "call_up1", "jni_CallStaticLongMethod",
    "Crossings.up1", "Crossings.inlined", "Crossings.second",
    "Java_Crossings_second", "call_up2", "jni_CallStaticLongMethodA",
    "Crossings.up2", "Crossings.third",
    "Java_Crossings_third", "burn",
)  # fmt: skip
RUST_STACK = (
    "Crossings.run", "Crossings.enter", "Crossings.rust",
    "Java_Crossings_rust", "CRATE::engine::run",
    "<CRATE::engine::Upcall as CRATE::engine::Operator>::execute", "jni_CallStaticLongMethodA",
    "Crossings.fromRust",
)  # fmt: skip
MODES = {"interpreted": ["-Xint"], "compiled": ["-Xbatch"]}


def measure(box, options, flags, case, seconds, **keywords):
    run = box.profile(
        f"threads,interval=200us,{options}", *flags, "Crossings", case, seconds, **keywords
    )
    measured = stacks.in_user_space(stacks.of_thread(run.stacks, "measured"))
    # A stripped JVM has no name for its JNI functions.
    return stacks.mapped(measured, lambda s: [re.sub(r"^libjvm.so\+.*", "jni_?", f) for f in s])


def same_frames(stack, expected):
    return len(stack) == len(expected) and all(
        a == b or (a == "jni_?" and b.startswith("jni_"))
        for a, b in zip(stack, expected, strict=True)
    )


def assert_exact(measured, expected):
    # The JVM starts and ends the thread in code of its own.
    measured = stacks.where(measured, lambda s: set(s) & set(expected) or not stacks.is_whole(s))
    # The calls on the way down take 2 or 3 of 15,000 samples, so 15 are over 4 errors away.
    wrong = stacks.where(measured, lambda stack: not same_frames(stack, expected))
    assert stacks.total(measured) > 5000
    assert stacks.total(wrong) <= 0.001 * stacks.total(measured), stacks.top(wrong)


@pytest.mark.parametrize("walker", ["auto", "asgct"])
@pytest.mark.parametrize("mode", MODES)
def test_three_crossings_through_c(box, jdk, mode, walker):
    assert_exact(measure(box, f"walker={walker}", MODES[mode], "c", 3, jdk=jdk), C_STACK)


@pytest.mark.parametrize(
    ("mode", "walker", "mangling"),
    [("interpreted", "auto", "legacy"), ("compiled", "auto", "v0"),
     ("interpreted", "asgct", "v0"), ("compiled", "asgct", "legacy")],
)  # fmt: skip
def test_java_to_rust_to_java(box, jdk, mode, walker, mangling):
    measured = measure(box, f"walker={walker}", MODES[mode], f"rust_{mangling}", 3, jdk=jdk)
    assert_exact(measured, [frame.replace("CRATE", "crossing") for frame in RUST_STACK])


def is_on_the_way(stack):
    """Whether a whole stack is a start of C_STACK, and then at most the JVM's own code."""
    shared = 0
    while shared < len(stack) and same_frames(stack[: shared + 1], C_STACK[: shared + 1]):
        shared += 1
    own_frames = [frame for frame in C_STACK if not frame.startswith("jni_")]
    if any(frame in own_frames for frame in stack[shared:]):
        return False
    # The JVM starts and ends the thread outside its run method.
    return shared > 0 or not any(frame.startswith("Java_") for frame in stack)


@pytest.mark.parametrize(
    ("flags", "walker"),
    [
        ("-Xint", "auto"),
        ("-Xmixed", "auto"),
        ("-XX:TieredStopAtLevel=1", "vm"),
        ("-Xmixed", "asgct"),
        # Every other method is interpreted, so each call goes through an adapter.
        (
            " ".join(
                f"-XX:CompileCommand=exclude,Crossings::{m}" for m in ("run", "inlined", "up2")
            ),
            "vm",
        ),
    ],
    ids=["interpreted", "compiled", "c1", "asgct", "adapters"],
)
def test_tight_loop_of_empty_calls(box, jdk, flags, walker):
    measured = measure(box, f"walker={walker}", flags.split(), "tight", 2, jdk=jdk)
    whole = stacks.where(measured, stacks.is_whole)
    wrong = stacks.where(whole, lambda stack: not is_on_the_way(stack))
    assert not wrong, stacks.top(wrong)
    assert len(whole) > 20
    # AsyncGetCallTrace cannot walk a thread that is between the JVM's states.
    least = 0.5 if walker == "asgct" else 0.99
    assert stacks.total(whole) >= least * stacks.total(measured), stacks.top(measured - whole)


def source_line(name):
    lines = (ROOT / "java-test/java/Crossings.java").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// line: {name}"))


@pytest.mark.parametrize(
    ("flag", "tiers"),
    [("-Xint", "0000"), ("-XX:TieredStopAtLevel=1", "11i1"), ("-XX:-TieredCompilation", "jjij")],
)
def test_tiers_inlining_and_lines(box, jdk, flag, tiers):
    measured = measure(box, "ann,lines,cstack=no", ["-Xbatch", flag], "c", 0.3, jdk=jdk)
    [(hottest, _)] = measured.most_common(1)
    names = ["enter", "up1", "inlined", "up2"]
    expected = [f"Crossings.{n}:{source_line(n)}_[{t}]" for n, t in zip(names, tiers, strict=True)]
    assert hottest[0] == f"Crossings.run:{source_line('run')}_[0]"
    assert [frame for frame in hottest[1:] if ":" in frame] == expected


def test_vmframes_shows_the_plumbing(box):
    [(hottest, _)] = measure(box, "vmframes", [], "c", 0.3).most_common(1)
    assert hottest.count("call_stub") == 3
    assert hottest.index("Crossings.run") > 3
    assert [frame for frame in hottest if frame in C_STACK[:5]] == list(C_STACK[:5])


def test_checked_jni_has_no_complaint(box, jdk):
    """-Xcheck:jni reports foreign fault handlers on stdout, so the kernel does our reads."""
    run = box.profile("interval=5ms", "-Xcheck:jni", "Crossings", "c", 0.5, jdk=jdk)
    # JDK 8 warns of its own launcher.
    assert run.stdout == box.java(None, "-Xcheck:jni", "Crossings", "c", 0.1, jdk=jdk).stdout
    [(hottest, _)] = stacks.containing(run.stacks, "burn").most_common(1)
    assert hottest[:5] == C_STACK[:5]
