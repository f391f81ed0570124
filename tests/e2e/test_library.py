"""What libstraddle.so needs, exports, and calls in signal context."""

import re
import subprocess

from support.jvm import BUILD, ROOT

LIBRARY = BUILD / "lib/libstraddle.so"

# Async-signal-safe by signal-safety(7), or in glibc a bare system call or a plain read.
SIGNAL_SAFE = {
    "clock_gettime", "memcmp", "memcpy", "memmove", "memset", "pthread_sigmask", "raise",
    "sigaddset", "sigdelset", "sigemptyset", "sigfillset", "sigismember", "sigpending",
    "__errno_location", "__sigaction", "ioctl", "pthread_self", "sigaltstack", "syscall",
    "__stack_chk_fail", "_GLOBAL_OFFSET_TABLE_", "__start_guard_fixups", "__stop_guard_fixups",
    "own_thread_is_current", "own_thread_was_started",
}  # fmt: skip


def tool(*command):
    return subprocess.check_output(command, text=True)


def symbols(*arguments):
    return {line.split()[-1] for line in tool("nm", *arguments).splitlines() if " " in line}


def test_needs_only_glibc():
    dynamic = tool("readelf", "--dynamic", LIBRARY)
    needed = set(re.findall(r"Shared library: \[(.*)\]", dynamic))
    assert "libc.so.6" in needed
    assert needed <= {
        "libc.so.6",
        "libdl.so.2",
        "libm.so.6",
        "libpthread.so.0",
        "ld-linux-x86-64.so.2",
    }
    assert re.search(r"Flags: NOW NODELETE", dynamic)
    assert "Library soname: [libstraddle.so]" in dynamic
    assert "TEXTREL" not in dynamic
    assert re.search(r"GNU_STACK.* RW ", tool("readelf", "--wide", "--segments", LIBRARY))


def test_exports_only_its_api():
    header = (ROOT / "include/straddle.h").read_text()
    declared = set(re.findall(r"^STRADDLE_API .*?(straddle_\w+)\(", header, re.MULTILINE))
    natives = ["start0", "stop0", "execute0", "execute1", "getSamples", "filterThread0"]
    assert symbols("--dynamic", "--defined-only", LIBRARY) == {
        "Agent_OnLoad", "Agent_OnAttach", "JNI_OnLoad", "straddle_bind_natives", *declared,
        *(f"Java_one_profiler_AsyncProfiler_{name}" for name in natives),
    }  # fmt: skip


def test_signal_context_code_calls_only_what_is_safe_there():
    sources = [p for top in ("native", "agent") for p in (ROOT / top).rglob("*.[cS]")]
    marked = [p for p in sources if p.read_text().startswith("// Signal context.")]
    objects = [BUILD / "obj" / f"{path.relative_to(ROOT)}.o" for path in marked]
    assert ROOT / "native/events/cpu_signal.c" in marked
    outside = symbols("--undefined-only", *objects) - symbols("--defined-only", *objects)
    assert outside - SIGNAL_SAFE == set()


def test_each_folder_uses_only_the_layers_below_it():
    allowed = {
        "native/base": ["native/base"],
        "native": ["native"],
        "agent/profile": ["native/base", "agent/profile"],
        "agent/formats": ["native/base", "agent/profile", "agent/formats"],
        "agent/options": ["native", "agent/profile", "agent/formats", "agent/options"],
        "agent/samples": ["native", "agent/profile", "agent/options", "agent/samples"],
        "agent/hotspot": ["native", "agent/samples", "agent/hotspot"],
        "agent/cli": [
            "native",
            "agent/profile",
            "agent/formats",
            "agent/options",
            "agent/samples",
            "agent/cli",
        ],
    }
    for folder, layers in allowed.items():
        for path in (ROOT / folder).rglob("*.[chS]"):
            for used in re.findall(r'#include "(.*)"', path.read_text()):
                assert used.startswith(tuple(layers)), f"{path} includes {used}"
