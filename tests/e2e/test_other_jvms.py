"""JVMs without symbols, and JVMs whose layout we do not know: changed copies of real ones."""

import shutil
import subprocess

from support import stacks


def copy_of(jdk, folder):
    """Returns the new home and its libjvm.so. Only the launcher and the libraries are copied."""
    home = folder / "jdk"

    def place(source, target):
        if source.endswith(("/java", ".so", "jvm.cfg")):
            shutil.copy(source, target)
        else:
            (folder / target).symlink_to(source)

    skipped = shutil.ignore_patterns(
        "include", "man", "docs", "share", "legal", "jmods", "demo", "sample"
    )
    shutil.copytree(jdk, home, copy_function=place, ignore=skipped, ignore_dangling_symlinks=True)
    return home, next(home.rglob("server/libjvm.so"))


def profile(box, jdk, home):
    # conda-forge's builds find libstdc++ by a path relative to their own.
    env = {"LD_LIBRARY_PATH": str(jdk.parent)} if jdk.name == "jvm" else {}
    run = box.profile("interval=1ms,lines,file=out.txt", "Crossings", "c", 0.5, jdk=home, env=env)
    [(hottest, _)] = stacks.in_user_space(stacks.containing(run.stacks, "burn")).most_common(1)
    return run, hottest


def test_stripped_jvm(box, jdk):
    home, library = copy_of(jdk, box.folder)
    subprocess.run(["strip", "--remove-section=.note.gnu.build-id", library], check=True)
    _, hottest = profile(box, jdk, home)
    assert [frame.split(":")[0].split("+")[0] for frame in hottest] == [
        "Crossings.run", "Crossings.enter", "Crossings.first",
        "Java_Crossings_first", "call_up1", "libjvm.so",
        "Crossings.up1", "Crossings.inlined", "Crossings.second",
        "Java_Crossings_second", "call_up2", "libjvm.so",
        "Crossings.up2", "Crossings.third", "Java_Crossings_third", "burn",
    ]  # fmt: skip


def test_unknown_layout_falls_back_on_asgct(box, jdk):
    home, library = copy_of(jdk, box.folder)
    library.write_bytes(library.read_bytes().replace(b"_orig_pc_offset\0", b"_orig_pc_offsex\0"))
    run, hottest = profile(box, jdk, home)
    assert run.stderr.count("layout is not recognised") == 1
    assert "nmethod::_orig_pc_offset" in run.read("out.txt")
    methods = ["run", "enter", "first", "up1", "inlined", "second", "up2", "third"]
    assert [frame.split(":")[0] for frame in hottest] == [
        "[java only]", *(f"Crossings.{name}" for name in methods), "Java_Crossings_third", "burn",
    ]  # fmt: skip
    assert hottest[1].split(":")[1].isdigit()
