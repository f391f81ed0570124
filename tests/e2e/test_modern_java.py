"""Foreign functions and virtual threads, on JDK 21 and 25."""

import pytest

from support import jvm, stacks

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("modern java")]

FROZEN = "[broken: frozen frames]"
# The JVM's debug data may put an inlined instruction under the wrong copy of its caller.
KEEP_WORK = "-XX:CompileCommand=dontinline,Virtual::work"
ENTRY = "jdk/internal/vm/Continuation.enterSpecial"


@pytest.fixture(scope="module")
def profile(module_box):
    def run(version, *arguments):
        jdk = (jvm.TOOLS / "java" / str(version)).resolve()
        classes = module_box.folder / str(version)
        if not classes.exists():
            sources = [
                jvm.ROOT / f"java-test/modern/{name}.java" for name in ("Foreign", "Virtual")
            ]
            flags = ["--enable-preview", "--release", str(version), "-d", classes]
            jvm.run([jdk / "bin/javac", *flags, *sources], module_box.folder)
        flags = ["--enable-preview", "-cp", classes]
        found = module_box.profile("interval=200us", *flags, *arguments, jdk=jdk).stacks
        return stacks.in_user_space(found)

    return run


def without_linkage(stack):
    return [frame for frame in stack if not frame.startswith(("java/lang/invoke/", "jdk/"))]


@pytest.mark.parametrize("version", [21, 25])
def test_ffm_downcalls_and_upcalls(profile, module_box, version):
    found = profile(version, "Foreign", module_box.workloads / "libforeign.so")
    found = stacks.mapped(found, without_linkage)
    rest = (
        "foreign_call_back",
        "upcall_stub",
        "Foreign.upcall",
        "nep_invoker_blob",
        "foreign_burn",
    )
    broken = ("[broken: no unwind data]", "foreign_call_back_blindly")
    known = {
        ("Foreign.main", f"Foreign.{case}", "nep_invoker_blob", *middle, *rest): least
        for case, middle, least in (("slow", (), 1000), ("broken", broken, 300), ("tight", (), 1))
    }
    assert {stack for stack in found if "foreign_burn" in stack} == set(known), stacks.top(found)
    assert all(found[stack] >= least for stack, least in known.items()), stacks.top(found)

    # All through the crossings, whatever is above the native caller stands on it.
    crossing = stacks.where(
        found, lambda s: "foreign_call_back_blindly" not in s and set(s) & set(rest[:3])
    )
    starts = {stack[:4] for stack in known}
    wrong = stacks.where(crossing, lambda s: s[:4] not in starts or not stacks.is_whole(s))
    assert stacks.total(crossing) > 4000
    assert stacks.total(wrong) <= 0.001 * stacks.total(crossing), stacks.top(wrong)


def own_frames(stack):
    return tuple(frame.removeprefix("Virtual.") for frame in stack if frame.startswith("Virtual."))


def is_possible(frames):
    """Whether these are all the frames that a thread of the workload can have at once."""
    way = ("loop", *("even", "odd") * 20, "work", "burn")
    frames = frames[:-1] if frames[-1] == "pause" else frames
    return frames == way[: len(frames)]


@pytest.mark.parametrize(
    ("version", "case", "flags"),
    [
        (21, "yield", "-XX:+UseG1GC"),
        (21, "yield", "-XX:+UseSerialGC -XX:-UseCompressedOops -XX:TieredStopAtLevel=1"),
        (25, "yield", "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders"),
        (25, "yield", "-XX:+UseShenandoahGC"),
        # Interpreted frames take turns with compiled ones.
        (25, "monitor", "-XX:+UseG1GC -XX:CompileCommand=exclude,Virtual::odd"),
    ],
    ids=["g1", "serial", "parallel", "shenandoah", "monitor"],
)
def test_frozen_frames_of_virtual_threads(profile, version, case, flags):
    found = profile(version, "-Xmx32m", KEEP_WORK, *flags.split(), "Virtual", case, 10000)
    virtual = stacks.where(found, lambda s: not s[0].startswith("Virtual.") and own_frames(s))
    whole = stacks.where(virtual, stacks.is_whole)
    wrong = stacks.where(whole, lambda s: ENTRY not in s or not is_possible(own_frames(s)))
    assert not wrong, stacks.top(wrong)
    # Only a yield itself may have the marker, or a thread that a collector has stopped.
    burning = stacks.where(virtual, lambda stack: stack[-1] == "Virtual.burn")
    assert stacks.total(burning) > 1000
    marked = burning - whole
    assert stacks.total(marked) <= 0.001 * stacks.total(burning), stacks.top(marked)
    assert all(
        stack[stack.index(FROZEN) - 1] == ENTRY for stack in stacks.containing(found, FROZEN)
    )


def test_frozen_frames_are_marked_under_zgc(profile):
    found = profile(25, "-XX:+UseZGC", KEEP_WORK, "Virtual", "yield", 5000)
    burning = stacks.containing(found, "Virtual.burn")
    marked = stacks.containing(burning, FROZEN)
    assert stacks.total(marked) > 100
    assert all(s[0].endswith("ForkJoinWorkerThread.run") and ENTRY in s for s in marked)
    wrong = stacks.where(burning, lambda s: stacks.is_whole(s) and not is_possible(own_frames(s)))
    assert not wrong, stacks.top(wrong)
