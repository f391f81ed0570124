"""Inlined native frames in profiles, and what becomes of them when the helper process fails."""

import os
import shutil
import socket

import pytest

from support import inlining, stacks
from support.inlining import CHAIN, tool
from support.jvm import DEFAULT_JDK, NOBODY, Sandbox, adopt_orphans, require_root, run


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return inlining.build(tmp_path_factory.mktemp("plugin"))


def profile(box, plugin, options="", flags=(), **keywords):
    if plugin.parent != box.folder:
        shutil.copy(plugin, box.folder)
    options = f"interval=1ms,file=out.txt,{options}"
    return box.profile(options, *flags, "Plugins", plugin.name, **keywords)


def hottest(result, within="plugin_run"):
    """What plugin_run calls."""
    found = stacks.where(result.stacks, lambda stack: any(within in frame for frame in stack))
    stack = stacks.in_user_space(found).most_common(1)[0][0]
    return stack[next(i for i, frame in enumerate(stack) if within in frame) + 1 :]


def moved_agent(box):
    """A sandbox whose library has no command beside it."""
    (box.folder / "moved/lib").mkdir(parents=True)
    shutil.copy(box.build / "lib/libstraddle.so", box.folder / "moved/lib")
    (box.folder / "moved/java-test").symlink_to(box.workloads)
    return Sandbox(box.folder / "moved", box.folder)


def test_inlined_frames_reach_the_outputs(box, plugin):
    result = profile(box, plugin, "file=out.jfr")
    assert hottest(result) == CHAIN
    assert "warning" not in result.stderr
    assert CHAIN[2] in result.read("out.txt")
    printed = run([DEFAULT_JDK / "bin/jfr", "print", "out.jfr"], box.folder).stdout
    assert any(
        CHAIN[2] in row and f"line: {inlining.lines()[2]}" in row for row in printed.split("\n")
    )


def test_lines(box, plugin):
    expected = [
        f"{name} (inlined.cpp:{n})" for name, n in zip(CHAIN, inlining.lines(), strict=True)
    ]
    assert hottest(profile(box, plugin, "lines")) == tuple(expected)


@pytest.mark.parametrize("privilege", ["root", "user"])
def test_deleted_library(box, plugin, privilege):
    assert hottest(profile(box, plugin, flags=["-Ddelete=true"], privilege=privilege)) == CHAIN
    assert not (box.folder / plugin.name).exists()


def test_libraries_that_come_and_go(box, plugin):
    names = [f"copy{number}.so" for number in (*range(8), 0)]
    for name in names:
        shutil.copy(plugin, box.folder / name)
    result = box.profile("interval=1ms", "Plugins", *names)
    called = stacks.containing(result.stacks, CHAIN[0])
    assert stacks.total(stacks.containing(called, CHAIN[2])) > 0.8 * stacks.total(called)
    assert "warning" not in result.stderr


def test_debuginfo_off_needs_no_helper(box, plugin):
    result = profile(moved_agent(box), plugin, "debuginfo=off")
    assert hottest(result) == CHAIN[:1]
    assert "warning" not in result.stderr


@pytest.mark.parametrize(("use", "expected"), [("on", CHAIN[:1]), ("jvm", CHAIN)])
def test_libjvm_is_read_only_on_request(box, plugin, use, expected):
    namesake = box.folder / "libjvm.so"
    shutil.copy(plugin, namesake)
    assert hottest(profile(box, namesake, f"debuginfo={use}")) == expected


def test_missing_helper(box, plugin):
    result = profile(moved_agent(box), plugin)
    assert hottest(result) == CHAIN[:1]
    assert result.stderr.count("the helper process is missing") == 1
    assert "the helper process is missing" in result.read("out.txt")


def test_memory_cap(box):
    header = box.folder / "many_lines.h"
    header.write_text(
        r'[[gnu::used]] static void f() { asm(".rept 200000\n.loc 1 1\nnop\n.endr"); }'
    )
    result = profile(box, inlining.build(box.folder, f"g++ -g -include {header}"), "debugmem=4m")
    assert hottest(result) == CHAIN[:1]
    assert "met its memory cap of 4 MB" in result.read("out.txt")


def test_helper_that_dies_costs_one_library(box, plugin):
    moved = moved_agent(box)
    script = moved.build / "lib/straddle"
    script.write_text(
        "#!/bin/sh\n"
        f'[ -e died ] && exec {box.build}/bin/straddle "$@"\n'
        "env > died\n"
        "until head -c 1 2>/dev/null; do :; done\n"
    )
    script.chmod(0o755)
    for name in ("first.so", "second.so"):
        shutil.copy(plugin, box.folder / name)
    env = {"JAVA_TOOL_OPTIONS": "-Dunused", "LD_PRELOAD": "libm.so.6"}
    result = moved.profile("interval=1ms,lib", "Plugins", "first.so", "second.so", env=env)
    assert result.stderr.count("is not used, because the helper process died") == 1
    assert hottest(result, "first.so`plugin_run")[0] == f"first.so`{CHAIN[0]}"
    assert hottest(result, "second.so`plugin_run") == tuple(f"second.so`{name}" for name in CHAIN)
    assert not [name for name in env if name in result.read("died")]


def build_watchful(box):
    source = inlining.SOURCES / "watchful.c"
    tool(
        box.folder,
        "gcc",
        "-D_GNU_SOURCE",
        "-g",
        "-O2",
        "-shared",
        "-fPIC",
        source,
        "-o",
        "watchful.so",
    )
    return box.folder / "watchful.so"


def test_helper_follows_a_host_that_gives_up_root(box):
    require_root()
    result = profile(
        box, build_watchful(box), timeout=30, env={**os.environ, "NEW_USER": str(NOBODY)}
    )
    assert hottest(result, "burn_as") == ("spin_for", "spin")


@pytest.mark.parametrize("is_subreaper", [False, True])
def test_host_sees_no_child_and_may_take_our_descriptor(box, is_subreaper):
    result = profile(
        box,
        build_watchful(box),
        preexec_fn=adopt_orphans if is_subreaper else None,
    )
    assert result.stdout == "signals 0 children 0 untouched 1\n"
    assert hottest(result, "burn_afterwards") == ("spin_for", "spin")
    assert "warning" not in result.stderr


@pytest.mark.full
@pytest.mark.long
def test_silent_debuginfod_server_costs_no_local_names(box, plugin):
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": str(box.folder / "cache"),
        }
        result = profile(box, plugin, env=env)
        server.settimeout(10)
        with server.accept()[0] as connection:
            assert connection.recv(100).startswith(b"GET /buildid/")
            connection.settimeout(10)
            while connection.recv(1000):  # until the helper, which was busy, has ended
                pass
    assert hottest(result) == CHAIN


def test_library_cut_short_keeps_its_exports(box, plugin):
    cut = box.folder / "cut.so"
    shutil.copy(plugin, cut)
    os.truncate(cut, cut.read_bytes().index(b"GCC: ("))
    result = profile(box, cut)
    assert hottest(result) == (f"cut.so+{inlining.addresses_of(plugin, 'work')[0]:#x}",)
    assert "the symbols of cut.so are stripped" in result.read("out.txt")


@pytest.mark.parametrize("damage", ["cut", "scrambled"])
def test_damaged_debug_file_costs_only_names(box, plugin, damage):
    tool(box.folder, "objcopy", "--only-keep-debug", "--compress-debug-sections", plugin, "p.dbg")
    tool(box.folder, "objcopy", "--strip-debug", "--add-gnu-debuglink=p.dbg", plugin, "lean.so")
    content = bytearray((box.folder / "p.dbg").read_bytes())
    half = len(content) // 2
    if damage == "cut":
        del content[half:]
    else:
        content[half // 2 : half] = bytes(byte ^ 0x5A for byte in content[half // 2 : half])
    (box.folder / "p.dbg").write_bytes(content)
    result = profile(box, box.folder / "lean.so")
    assert hottest(result) == CHAIN[:1]
    assert ("cut short" if damage == "cut" else "damaged") in result.read("out.txt")
