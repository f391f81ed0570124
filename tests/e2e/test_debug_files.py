"""Names from the separate debug files of stripped libraries."""

import re
import subprocess

import pytest

from support import stacks


def split(box, debug_file, link, has_build_id=True, debug_of="libplugin_a.so"):
    """Makes a stripped libplugin.so, and a debug file that is from the library `debug_of`."""

    def objcopy(*arguments):
        subprocess.run(["objcopy", *arguments], cwd=box.folder, check=True)

    original = box.workloads / "libplugin_a.so"
    notes = subprocess.check_output(["readelf", "--notes", original], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    debug = box.folder / debug_file.replace("ID", f"{build_id[:2]}/{build_id[2:]}")
    debug.parent.mkdir(parents=True, exist_ok=True)
    (box.folder / "symbols").mkdir(exist_ok=True)
    objcopy("--only-keep-debug", original, debug)
    flags = [f"--add-gnu-debuglink={debug}"] if link else []
    flags += [] if has_build_id else ["--remove-section=.note.gnu.build-id"]
    objcopy("--strip-all", *flags, original, "libplugin.so")
    objcopy("--only-keep-debug", box.workloads / debug_of, debug)


def profile(box):
    options = "interval=1ms,debugdir=symbols,file=out.txt"
    run = box.profile(options, "Names", "plugin", box.folder / "libplugin.so")
    return run, stacks.in_user_space(run.stacks).most_common(1)[0][0][-1]


PLACES = [
    ("symbols/.build-id/ID.debug", False, True),
    ("symbols/libplugin.so.debug", False, True),
    ("symbols/plugin.dbg", True, True),
    ("plugin.dbg", True, True),
    (".debug/plugin.dbg", True, False),
]


@pytest.mark.parametrize(("debug_file", "link", "has_build_id"), PLACES)
def test_debug_file_is_found(box, debug_file, link, has_build_id):
    split(box, debug_file, link, has_build_id)
    run, leaf = profile(box)
    assert leaf == "burn_in_a"
    assert "warning" not in run.stderr


@pytest.mark.parametrize(("debug_file", "link", "has_build_id"), PLACES)
def test_debug_file_of_another_build_is_refused(box, debug_file, link, has_build_id):
    split(box, debug_file, link, has_build_id, debug_of="libstress.so")
    run, leaf = profile(box)
    assert leaf.startswith("libplugin.so+0x")
    assert run.stderr.count("is from another build") == 1
    assert "is from another build" in run.read("out.txt")
