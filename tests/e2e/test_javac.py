"""Stacks on a real program: javac, compiling Apache Commons Lang."""

import re
import zipfile

import pytest

from support import jvm, stacks

# Where threads begin in glibc. A stripped one has no names for them.
FIRST_FRAME = re.compile(r"_*clone3?$|_start$|libc\.so\.6\+0x|java(c)?\+0x")


@pytest.fixture(scope="module")
def sources(module_box):
    zipfile.ZipFile(jvm.TOOLS / "readers/commons-lang3-sources.jar").extractall(module_box.folder)
    return sorted(module_box.folder.rglob("*.java"))


def compile_with(box, jdk, sources, options):
    agent = box.agent(f"start,interval=500us,vmframes,{options},file=out.collapsed")
    command = [
        jdk / "bin/javac",
        f"-J{agent}",
        "-nowarn",
        "-encoding",
        "UTF-8",
        "-d",
        ".",
        *sources,
    ]
    return jvm.run(command, box.folder, timeout=600)


def test_stacks_reach_the_first_frame_or_are_marked(box, jdk, sources):
    found = compile_with(box, jdk, sources, "walker=auto").stacks
    whole = stacks.where(found, stacks.is_whole)
    print(f"whole: {stacks.total(whole)} of {stacks.total(found)}")
    assert stacks.total(whole) >= 0.999 * stacks.total(found), stacks.top(found - whole)
    adrift = stacks.where(whole, lambda stack: not FIRST_FRAME.match(stack[0]))
    assert not adrift, stacks.top(adrift)

    # Only the launcher's main method leads into the compiler.
    compiling = stacks.containing(whole, "com/sun/tools/javac/main/JavaCompiler.compile")
    assert stacks.total(compiling) > 2000
    for stack in compiling:
        assert stack[stack.index("call_stub") + 1] == "com/sun/tools/javac/Main.main", stack


def test_walker_agrees_with_asgct(box, jdk, sources):
    """Before JDK 21, AsyncGetCallTrace takes the next call's place for a stub's caller."""
    log = compile_with(box, jdk, sources, "walker=asgct,loglevel=debug").stderr
    found = re.search(r"(\d+) same, (\d+) other methods, (\d+) other lines", log)
    same, other_methods, other_lines = map(int, found.groups())
    compared = same + other_methods + other_lines
    print(found[0])
    assert compared > 2000
    most = 0.01 if jvm.jdk_version(jdk) >= 21 else 0.04
    assert other_methods <= most * compared
    assert other_lines <= most * compared
