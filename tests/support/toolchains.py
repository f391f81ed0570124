"""Builds the library in java-test/matrix with each compiler and linker."""

import functools
import hashlib
import lzma
import os
import re
import shutil
import subprocess
from dataclasses import dataclass

from support.jvm import ROOT

SOURCES = ROOT / "java-test/matrix"
COMPILERS = {"gcc": "gcc", "clang": "clang-14", "rustc": "rustc"}
LINKERS = {"bfd": "ld.bfd", "gold": "ld.gold", "lld": "ld.lld-14", "mold": "mold"}
# What each linker leaves in its output. bfd leaves nothing.
SIGNATURES = {
    "gold": b".note.gnu.gold-version",
    "lld": b"LLD 14",
    "mold": b"(compatible with GNU ld)",
}
BLANK_ID = b"a place for an id..."
C_FLAGS = "-O2 -fPIC -D_GNU_SOURCE -fomit-frame-pointer -fno-optimize-sibling-calls"
RUST_FLAGS = "--edition 2021 --crate-type cdylib --emit obj -C opt-level=2 -C panic=abort"


@dataclass(frozen=True)
class Flags:
    c: str = "-g -fstack-clash-protection"
    rust: str = "-g -C force-unwind-tables=yes"
    link: str = ""
    gcc: str = ""  # in addition to `c`
    clang: str = ""


def tool(*command, cwd=None):
    env = {**os.environ, "RUSTC_BOOTSTRAP": "1"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


@functools.cache
def rust_version():
    return int(tool("rustc", "-V").split(".")[1])


def rust_flags(text):
    """Debian 12's rustc knows some flags by older names."""
    if rust_version() < 71:
        text = text.replace("line-tables-only", "1")
    if rust_version() < 88:
        text = text.replace("-C dwarf-version=", "-Z unstable-options -C llvm-args=-dwarf-version=")
    if rust_version() < 65:
        text += " -Z unstable-options"
    return f"{RUST_FLAGS} {text}".split()


class Builder:
    def __init__(self, folder):
        self.folder = folder
        self.compiled = {}
        self.linked = {}
        for name, program in LINKERS.items():
            (folder / name).mkdir()
            (folder / name / "ld").symlink_to(shutil.which(program))
        tool("as", SOURCES / "by_hand.s", "-o", folder / "by_hand.o")

    def compile(self, program, source, flags):
        key = (program, source, *flags)
        if key not in self.compiled:
            self.compiled[key] = self.folder / f"object{len(self.compiled)}.o"
            tool(program, *flags, SOURCES / source, "-o", self.compiled[key], cwd=self.folder)
        return self.compiled[key]

    def build(self, path, compiler, linker, flags):
        """Each library gets a build-id of its own, so that none finds another's debug file."""
        key = (compiler, linker, flags)
        if key not in self.linked:
            self.linked[key] = self.link(path, *key)
        path.write_bytes(self.linked[key].replace(BLANK_ID, build_id(path)))

    def link(self, path, compiler, linker, flags):
        """rustc's objects are linked as it would link them, by the C compiler."""
        driver = COMPILERS["clang" if compiler == "clang" else "gcc"]
        own = flags.clang if compiler == "clang" else flags.gcc if compiler == "gcc" else ""
        c_flags = f"{C_FLAGS} {flags.c} {own}".split()
        shapes = (
            self.compile("rustc", "shapes.rs", rust_flags(flags.rust))
            if compiler == "rustc"
            else self.compile(driver, "shapes.c", [*c_flags, "-c"])
        )
        objects = [shapes, self.compile(driver, "callers.c", [*c_flags, "-c"])]
        choice = f"-B{self.folder / linker}"
        if compiler == "clang":
            choice = f"--ld-path={shutil.which(LINKERS[linker])}"
        link = [
            "-shared",
            choice,
            f"-Wl,--build-id=0x{BLANK_ID.hex()},-z,defs",
            *flags.link.split(),
        ]
        tool(driver, *c_flags, *objects, self.folder / "by_hand.o", *link, "-o", path)
        content = path.read_bytes()
        signed = [name for name, signature in SIGNATURES.items() if signature in content]
        assert signed == ([] if linker == "bfd" else [linker])
        return content


def build_id(library):
    return hashlib.sha1(library.name.encode()).digest()


def addresses(library):
    """Where each function starts, by its plain name."""
    found = re.findall(r"(\w+) [tT] (?:shapes::)?(\w+)", tool("nm", "--demangle", library))
    return {name: int(address, 16) for address, name in found}


# What may be done to a library after it is linked. `folder` is the agent's `debugdir`.


def strip(library, folder):
    tool("strip", library)


def split_by_link(library, folder):
    debug = library.with_suffix(".dbg")
    tool("objcopy", "--only-keep-debug", library, debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", library)


def split_by_build_id(library, folder):
    text = build_id(library).hex()
    debug = folder / ".build-id" / text[:2] / f"{text[2:]}.debug"
    debug.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", library, debug)
    strip(library, folder)


def split_and_make_stale(library, folder):
    split_by_link(library, folder)
    debug = library.with_suffix(".dbg")
    debug.write_bytes(debug.read_bytes().replace(build_id(library), BLANK_ID))


def keep_mini_debug_info(library, folder):
    mini = library.with_suffix(".mini")
    tool("objcopy", "--only-keep-debug", library, mini)
    tool("objcopy", "--strip-debug", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes(), preset=0))
    tool("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}", library)


def compress_in_gnu_style(library, folder):
    tool("objcopy", "--compress-debug-sections=zlib-gnu", library)
