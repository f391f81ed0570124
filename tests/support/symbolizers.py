"""Runs `straddle symbolize` and llvm-symbolizer, and reads what they print in one form.

A chain is a list of (name, file, line), innermost first.
"""

import os
import random
import re
import subprocess

from support.jvm import BUILD, TOOLS

LARGE = {
    "rust": TOOLS / "large_rust/target/release/liblarge.so",
    "c++": TOOLS / "large_cpp/libjvm.debug",
}


def functions_of(library):
    """(address, size, name) of each function in the symbol table."""
    table = subprocess.check_output(["nm", "--print-size", "--defined-only", library], text=True)
    rows = [line.split() for line in table.splitlines()]
    return [(int(r[0], 16), int(r[1], 16), r[3]) for r in rows if len(r) == 4 and r[2] in "tTwW"]


def addresses_in(library, count):
    """Spread evenly over the bytes of its functions."""
    sizes = sorted({(address, size) for address, size, _ in functions_of(library)})
    chance = random.Random(1)
    chosen = chance.choices(sizes, weights=[size for _, size in sizes], k=count)
    return [address + chance.randrange(size) for address, size in chosen]


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def straddle_command(library, *flags):
    return [BUILD / "bin/straddle", "symbolize", *flags, library]


def llvm_command(library, *flags):
    return ["llvm-symbolizer-14", *flags, f"--obj={library}"]


def frame(name, file, line):
    """The two tools differ in what they put before a relative path, and in the file of no line."""
    path = os.path.normpath(file)
    return (name, path if os.path.isabs(path) else os.path.basename(path), int(line))[
        : 3 if int(line) else 1
    ]


def parse_straddle(text):
    chains = []
    for row in text.splitlines():
        if row.startswith("0x"):
            chains.append([])
        else:
            name, _, place = row[1:].partition("\t")
            chains[-1].append(frame(name, *(place or ":0").rsplit(":", 1)))
    return chains


def parse_llvm(text):
    return [
        [frame(*found) for found in re.findall(r"(.*)\n(.*):(\d+):\d+\n?", block)]
        for block in text.strip().split("\n\n")
    ]


def ask(command, addresses, **keywords):
    done = subprocess.run(
        command, input=as_input(addresses), capture_output=True, text=True, timeout=300, **keywords
    )
    assert done.returncode == 0, done.stderr
    return done


def straddle(library, addresses, *flags, **keywords):
    """Returns the chains, and the warnings."""
    done = ask(straddle_command(library, *flags), addresses, **keywords)
    return parse_straddle(done.stdout), done.stderr


def llvm(library, addresses):
    return parse_llvm(ask(llvm_command(library, "--no-demangle"), addresses).stdout)


def differences(library, addresses, ours, theirs):
    """The outermost name may be any alias of the function, so that is compared by address."""
    starts = {}
    for address, _, name in functions_of(library):
        starts.setdefault(name, set()).add(address)

    def agree(a, b):
        same_function = a[-1][0] == b[-1][0] or starts.get(a[-1][0], set()) & starts.get(
            b[-1][0], set()
        )
        return a[:-1] == b[:-1] and a[-1][1:] == b[-1][1:] and same_function

    rows = zip(addresses, ours, theirs, strict=True)
    return [(hex(address), a, b) for address, a, b in rows if not agree(a, b)]
