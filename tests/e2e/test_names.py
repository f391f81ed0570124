"""Names of code that is mangled, deleted, unloaded or stripped; and very deep stacks."""

import re
import subprocess

import pytest

from support import stacks, stalls


def hottest(run):
    return stacks.in_user_space(run.stacks).most_common(1)[0][0]


def test_cpp_names_have_no_parameters_or_return_type(box):
    assert hottest(box.profile("interval=1ms", "Names", "cpp")) == (
        "Names.main",
        "Names.cpp",
        "Java_Names_cpp",
        "store::query<long>",
        "store::Table<long>::scan",
    )


def test_library_deleted_right_after_dlopen(box):
    run = box.profile(
        "interval=1ms,lib", "Names", "deleted", box.workloads / "libplugin_a.so", box.folder
    )
    assert not list(box.folder.glob("libtemp*"))
    assert hottest(run)[-2:] == ("libtemp.so`plugin_run", "libtemp.so`burn_in_a")


def test_bare_name_is_still_found_by_the_callers_run_path(box):
    assert hottest(box.profile("interval=1ms", "Names", "bare"))[-2:] == ("plugin_run", "burn_in_a")


def test_stripped_function_is_named_by_its_start_and_never_by_a_neighbour(box):
    original = box.workloads / "libplugin_a.so"
    subprocess.run(["strip", "-o", box.folder / "stripped.so", original], check=True)
    start = re.search(r"0*(\w+) t burn_in_a", subprocess.check_output(["nm", original], text=True))
    run = box.profile("interval=1ms", "Names", "deleted", "stripped.so", box.folder)
    called = {s[s.index("plugin_run") + 1] for s in stacks.containing(run.stacks, "plugin_run")}
    assert called == {f"libtemp.so+0x{start[1]}"}


def test_two_libraries_at_one_address_keep_their_own_names(box):
    run = box.profile("interval=1ms", "Names", "same-address")
    assert run.stdout == "same address\n"
    for name in ("burn_in_a", "burn_in_b"):
        assert stacks.total(stacks.containing(run.stacks, name)) == stalls.approx(300, abs=15)


def test_unloaded_classes_keep_their_own_names(box, jdk):
    """Each class runs for several intervals, and its successors reuse its memory."""
    run = box.profile("interval=500us", "Classes", 200, 5000000, jdk=jdk)
    assert int(re.search(r"unloaded (\d+)", run.stdout)[1]) >= 190
    seen = {frame for stack in run.stacks for frame in stack if frame.endswith(".applyAsLong")}
    assert seen == {f"G{number:07}.applyAsLong" for number in range(200)}


@pytest.mark.parametrize(
    ("case", "frame"), [("native", "descend"), ("java", "Names.recurseInJava")]
)
def test_deep_stack_is_whole(box, case, frame):
    stack = hottest(box.profile("interval=100us", "-Xss8m", "Names", f"deep-{case}", 5000))
    assert stack[0] == "Names.main"
    assert stack.count(frame) == 5001


def test_deeper_stack_keeps_both_ends(box):
    stack = hottest(box.profile("interval=1ms,jstackdepth=40", "Names", "deep-native", 5000))
    assert stack[:3] == ("Names.main", "Names.recurse", "Java_Names_recurse")
    assert stack[-21:] == ("[truncated]", *["descend"] * 20)


def test_greatest_depth(box):
    run = box.profile("interval=1ms,jstackdepth=65536", "-Xss64m", "Names", "deep-native", 65000)
    stack = max(run.stacks, key=lambda stack: stack.count("descend"))
    assert (stack[0], stack.count("descend")) == ("Names.main", 65001)


def test_a_million_frames_keep_both_ends(box):
    stack = hottest(box.profile("interval=1ms", "-Xss64m", "Names", "deep-native", 1000000))
    assert stack[:3] == ("Names.main", "Names.recurse", "Java_Names_recurse")
    assert stack[-4097:] == ("[truncated]", *["descend"] * 4096)


@pytest.mark.full
@pytest.mark.long
@pytest.mark.parametrize(
    "options", ["interval=100us", "wall=100us", "event=cpu,interval=100us,wall=100us"]
)
def test_thread_goes_on_though_each_walk_takes_many_intervals(box, options):
    run = box.profile(options, "-Xss1g", "Names", "deep-native", 16_000_000, timeout=120)
    assert stacks.containing(run.stacks, "[truncated]")


@pytest.mark.parametrize(("privilege", "leaf"), [("root", "burn_in_a"), ("user", "libtemp.so+0x")])
def test_library_deleted_before_it_is_first_seen(box, privilege, leaf):
    arguments = ["Names", "deleted", box.workloads / "libplugin_a.so", box.folder]
    run = box.profile("interval=1ms", *arguments, privilege=privilege, env={"OPEN_UNSEEN": "1"})
    assert hottest(run)[-2] == "plugin_run"
    assert hottest(run)[-1].startswith(leaf)


def test_import_stubs_are_named_after_their_targets(box):
    found = box.profile("event=minor-faults,interval=1", "Names", "imports").stacks
    caller = "Java_Names_callImports"
    called = {s[-1] for s in found if s[-2:-1] == (caller,)}
    assert "pthread_testcancel@plt" in called
    assert not [name for name in called if name.startswith("libnames.so+")]
