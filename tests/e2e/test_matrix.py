"""The same workloads from gcc, clang and rustc, linked by bfd, gold, lld and mold.

Each row of the table is built in all twelve ways, and all of it runs in one JVM, a thread a case.
"""

import functools
import itertools
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from support import stacks, toolchains
from support.toolchains import Flags

pytestmark = pytest.mark.xdist_group("matrix")

JNA = Path("/usr/share/java/jna.jar")
DEPTH = 8192
MILLISECONDS = 15
NO_DATA = "[broken: no unwind data]"
ROOT = ("Matrix.run", "Matrix.call", "Java_Matrix_call")

# A frame is a function, or `libc` for any run of glibc's.
CALLS = ("calls", "middle", "outer", "inner", "leaf", "burn")
INLINED = {"outer", "inner", "burn"}
STACKS = {
    "calls": CALLS,
    "realigned": ("realigned", *CALLS),
    "huge": ("huge", *CALLS),
    "two_exits": ("two_exits", *CALLS),
    "by_hand": ("by_hand", "in_scratch", "by_expression", *CALLS),
    "in_handler": ("in_handler", "raise_signal", "libc", "handler", *CALLS),
    "on_other_stack": ("on_other_stack", "raise_signal", "libc", "handler", *CALLS),
    "endless": ("endless", "never_returns", *CALLS),
    "deep": ("deep", *["descend"] * 8000, *CALLS),
    "too_deep": ("too_deep", *["descend"] * 20000, *CALLS),
}
# These are called so often that samples fall in their prologues and epilogues too.
BRIEF = {"calls", "realigned", "by_hand"}
EXPORTED = {*STACKS, "descend"}


@dataclass(frozen=True)
class Row:
    function: str = "calls"
    flags: Flags = Flags()
    after: Callable | None = None  # changes the library once it is linked
    way: str = "dlopen"
    names: str = "debug info"  # or "symbols", or "exports"
    lost: tuple = ()  # the frames that the marker stands for
    is_primed: bool = False  # it also runs at the very start, so that its debug file is found
    compilers: tuple = tuple(toolchains.COMPILERS)


def debug_info(c, rust, **more):
    return Flags(c, f"{rust} -C force-unwind-tables=yes", **more)


BARE_C, BARE_RUST = "-fno-asynchronous-unwind-tables", "-C force-unwind-tables=no"
BARE = Flags(BARE_C, BARE_RUST)
BARE_WITH_FP = Flags(f"{BARE_C} -fno-omit-frame-pointer", f"{BARE_RUST} -C force-frame-pointers")
DEBUG_FRAME = Flags(f"-g {BARE_C}", f"-g {BARE_RUST}")
SPLIT = "-C split-debuginfo=unpacked -C save-temps"  # or rustc would delete the .dwo
# Before 1.65, rustc's split debug info is unstable, and gives inlined functions only short names.
SPLITTERS = tuple(
    c for c in toolchains.COMPILERS if c != "rustc" or toolchains.rust_version() >= 65
)
COMPRESS = "-Wl,--compress-debug-sections=zlib"

ROWS = {
    # The whole of CFI, and depth.
    **{name: Row(name) for name in STACKS},
    "no_eh_frame_hdr": Row("by_hand", Flags(link="-Wl,--no-eh-frame-hdr")),
    "debug_frame": Row("endless", DEBUG_FRAME),
    "debug_frame_signal": Row("in_handler", DEBUG_FRAME),
    "debug_frame_compressed": Row("endless", replace(DEBUG_FRAME, link=COMPRESS)),
    "debug_frame_zdebug": Row("endless", DEBUG_FRAME, toolchains.compress_in_gnu_style),
    "debug_frame_64_bit": Row(
        "endless", replace(DEBUG_FRAME, gcc="-gdwarf64 -fno-dwarf2-cfi-asm", clang="-gdwarf64"),
        compilers=("gcc", "clang"),
    ),
    "debug_frame_in_debug_file": Row(
        "endless", DEBUG_FRAME, toolchains.split_by_build_id, way="keep", is_primed=True
    ),
    "no_data": Row("two_exits", BARE, names="symbols"),
    "no_data_realigned": Row("realigned", BARE, names="symbols"),
    "no_data_frame_pointer": Row("endless", BARE_WITH_FP, names="symbols"),
    "no_data_no_way_out": Row("endless", BARE, names="symbols", lost=(ROOT[-1], "endless")),
    # Debug info.
    "dwarf_4": Row(flags=debug_info("-gdwarf-4", "-g -C dwarf-version=4")),
    "dwarf_5": Row(flags=debug_info("-gdwarf-5", "-g -C dwarf-version=5")),
    "compressed": Row(flags=Flags(link=COMPRESS)),
    "split_4": Row(flags=debug_info("-gdwarf-4 -gsplit-dwarf", f"-g -C dwarf-version=4 {SPLIT}"),
                   compilers=SPLITTERS),
    "split_5": Row(flags=debug_info("-gdwarf-5 -gsplit-dwarf", f"-g -C dwarf-version=5 {SPLIT}"),
                   compilers=SPLITTERS),
    "line_tables_only": Row(flags=debug_info("-g1", "-C debuginfo=line-tables-only")),
    "lto": Row(flags=debug_info("-g", "-g -C lto", gcc="-flto", clang="-flto")),
    # Sources of names.
    "symtab": Row(flags=debug_info("", ""), names="symbols"),
    "stripped": Row(after=toolchains.strip, names="exports"),
    "stripped_no_eh_frame_hdr": Row(
        flags=Flags(link="-Wl,--no-eh-frame-hdr"), after=toolchains.strip, names="exports"
    ),
    "debuglink": Row(after=toolchains.split_by_link),
    "build_id": Row(after=toolchains.split_by_build_id),
    "stale_debug_file": Row(after=toolchains.split_and_make_stale, names="exports"),
    "mini_debug_info": Row(after=toolchains.keep_mini_debug_info, names="symbols"),
    # Ways of loading. All but JNA's unload the library, and the next takes its address.
    "memfd": Row(way="memfd"),
    "deleted_unseen": Row(way="unseen", names="debug info" if os.geteuid() == 0 else "exports"),
    "jna": Row(way="jna"),
    "among_thousands": Row(way="keep"),
}  # fmt: skip
CROWD = 2000


@dataclass
class Case:
    name: str
    row: Row
    compiler: str
    library: Path
    addresses: dict

    @property
    def line(self):
        rounds = 200 if self.row.function in BRIEF else 5_000_000
        words = (self.name, self.row.way, self.library, self.row.function, rounds)
        return "\t".join(map(str, (*words, MILLISECONDS)))


def build(builder, name, row):
    for compiler, linker in itertools.product(row.compilers, toolchains.LINKERS):
        if (name, compiler, linker) == ("lto", "gcc", "lld"):
            continue  # lld cannot load gcc's plugin
        case = f"{name}-{compiler}-{linker}"
        library = builder.folder / f"lib{case}.so"
        builder.build(library, compiler, linker, row.flags)
        addresses = toolchains.addresses(library) if row.names == "exports" else {}
        if row.after:
            row.after(library, builder.folder)
        yield Case(case, row, compiler, library, addresses)


@pytest.fixture(scope="module")
def matrix(module_box):
    box = module_box
    builder = toolchains.Builder(box.folder)
    cases = {name: list(build(builder, name, row)) for name, row in ROWS.items()}
    *first, last = cases.values()
    early = [case for row in first for case in row]
    lines = [f"primer-{case.line}" for case in early if case.row.is_primed]
    lines += [case.line for case in early]
    for number in range(CROWD):
        copy = shutil.copy(cases["stripped"][number % 12].library, box.folder / f"c{number}.so")
        lines.append(f"crowd\tkeep\t{copy}\tcalls\t0\t0")
    (box.folder / "cases").write_text("\n".join(lines + [case.line for case in last]))
    options = f"interval=100us,threads,lines,lib,alluser,debugdir={box.folder}"
    classes = f"{box.workloads}/classes:{JNA}"
    run = box.profile(options, "-Xss8m", "-cp", classes, "Matrix", "cases", timeout=400)
    threads = {}
    for stack, count in run.stacks.items():
        threads.setdefault(stack[0][1:].split(" tid=")[0], Counter())[stack[1:]] += count
    return cases, threads


@functools.cache
def places(compiler):
    """Where each function makes its call, as `file:line`."""
    found = {}
    for name in ("shapes.rs" if compiler == "rustc" else "shapes.c", "callers.c"):
        for number, line in enumerate((toolchains.SOURCES / name).read_text().splitlines(), 1):
            if mark := re.search(r"// line: (\w+)", line):
                found[mark[1]] = f"{name}:{number}"
    return found


@functools.cache
def parse(frame, library):
    """Gives a frame's name and place. Only frames of our libraries keep a plain name."""
    module, _, text = frame.rpartition("`")
    name, place = re.fullmatch(r"(.*?)(?: \((.*:\d+)\)|:\d+)?", text).groups()
    if module.startswith(("libc.so", "ld-linux", "linux-vdso")) or text.startswith("libc.so"):
        return "libc", None
    if module not in ("", library, "libmatrix.so"):
        return f"{module}`{name}", None
    return name.removeprefix("shapes::"), place and place.rpartition("/")[2]


def simplify(case, stack):
    frames = [parse(frame, case.library.name) for frame in stack]
    return tuple(f for i, f in enumerate(frames) if f[0] != "libc" or frames[i - 1 : i] != [f])


def known_stack(case, lost):
    """Gives names, and places where they are known."""
    row = case.row
    names = [*ROOT, *STACKS[row.function]]
    if row.names != "debug info":
        names = [name for name in names if name not in INLINED]
    if lost:
        names[names.index(lost[0]) : names.index(lost[-1]) + 1] = [NO_DATA]
    if row.names == "exports":
        hidden = set(case.addresses) - EXPORTED
        names = [f"{case.library.name}+{case.addresses[n]:#x}" if n in hidden else n for n in names]
    where = places(case.compiler) if row.names == "debug info" else {}
    return [(name, where.get(name)) for name in names]


def is_exact(stack, known):
    return len(stack) == len(known) and agree(stack, known)


def agree(stack, known):
    return all(a[0] == b[0] and b[1] in (None, a[1]) for a, b in zip(stack, known, strict=False))


def is_on_the_way(case, stack, known):
    """Whether it is a start of the known stack, and then at most a side trip."""
    names = [name for name, _ in stack]
    if case.row.function == "two_exits" and "calls" not in names and "leaf" in names:
        names = names[: names.index("leaf")]
    while names[-1] == "libc" or names[-1].endswith("@plt") or names[-1].startswith("__rust_"):
        names.pop()
    if names != [name for name, _ in known[: len(names)]]:
        return False
    # The last physical frame and what is inlined into it are anywhere in their functions.
    last = max(i for i, name in enumerate(names) if name not in INLINED)
    return agree(stack[:last], known)


def uncut(stack, known):
    """Puts back the middle of a stack that has kept both its ends."""
    names = [name for name, _ in stack]
    if "[truncated]" not in names:
        return stack
    at = names.index("[truncated]")
    assert len(stack) - at > DEPTH // 2 and at > DEPTH // 2 - 20
    root, leaf = stack[:at], stack[at + 1 :]
    middle = sum(name == "descend" for name, _ in known) - names.count("descend")
    return (*root, *[root[-1]] * middle, *leaf) if "calls" in names else root


def under_jna(stack):
    """Puts the usual root in place of JNA's frames, once those are as they should be."""
    names = [name for name, _ in stack]
    if "calls" not in names:
        return None
    start = names.index("calls")
    way = r"Matrix.run;Matrix.callThroughJna;.*Native.invokeLong;.*Native_invokeLong;.*`ffi_call\b"
    assert re.match(way, ";".join(names[:start])) and stacks.is_whole(names), names
    return (*((name, None) for name in ROOT), *stack[start:])


def in_the_call(case, stack):
    """Gives None for a sample that was taken before or after the call."""
    if case.row.way == "jna":
        return under_jna(stack)
    names = [name for name, _ in stack]
    is_elsewhere = stacks.is_whole(names) or {
        "Matrix.open",
        "Matrix.close",
        "[unsampled]",
        "[signal blocked]",
    } & {*names}
    return stack if "Java_Matrix_call" in names or not is_elsewhere else None


@pytest.mark.parametrize("name", ROWS)
def test_known_stack(matrix, name):
    cases, threads = matrix
    counts = Counter()
    for case in cases[name]:
        known = known_stack(case, case.row.lost)
        choices = [known, known_stack(case, ())] if case.row.lost else [known]
        total, exact, wrong = 0, 0, Counter()
        for raw, count in threads[case.name].items():
            if not (stack := in_the_call(case, simplify(case, raw))):
                continue
            assert ("[truncated]" in raw) <= (name == "too_deep")
            stack = uncut(stack, known)
            total += count
            if is_exact(stack, known):
                exact += count
                assert ("[truncated]" in raw) == (name == "too_deep")
            elif not any(is_on_the_way(case, stack, choice) for choice in choices):
                wrong[raw if len(raw) < 40 else (*raw[:8], "...", *raw[-12:])] += count
        assert not wrong, f"{case.name}\n{stacks.top(wrong)}"
        # The rest is on the way there. Ten samples are due in a millisecond.
        shown = f"{case.name}\n{stacks.top(threads[case.name], 3)[:3000]}"
        assert exact > 2 * MILLISECONDS, shown
        counts.update(exact=exact, total=total)
    print(f"{name}: none wrong of {counts['total']}, {counts['exact']} at the leaf")
