"""`straddle doctor` must say what a recording then finds."""

import re
import shutil
from pathlib import Path

import pytest

from support import jvm
from support.live import Live


def verdicts(text):
    found = re.findall(r"^  (ok|limited|FAILS) +(\S.{13}) ", text, re.MULTILINE)
    return {subject.strip(): verdict for verdict, subject in found}


def test_the_machine(box):
    found = verdicts(box.straddle("doctor").stdout)
    assert found["library"] == "ok" and {"attach", "kernel symbols"} <= found.keys()
    command = [box.build / "tests/without_perf", box.build / "bin/straddle", "doctor"]
    refused = jvm.run(command, box.folder).stdout
    assert verdicts(refused)["perf events"] == "limited" and "seccomp" in refused
    (box.folder / "bin").mkdir()
    alone = shutil.copy(box.build / "bin/straddle", box.folder / "bin")
    text = jvm.run([alone, "doctor"], box.folder, status=1).stdout
    assert verdicts(text)["library"] == "FAILS"


@pytest.mark.parametrize("user", [False, True])
def test_it_foretells_kernel_frames_and_touches_nothing(box, user):
    with Live(box, user=user) as live:
        found = verdicts(live.straddle("doctor").stdout)
        assert "libstraddle" not in Path(f"/proc/{live.pid}/maps").read_text()
        assert not Path(f"/tmp/.java_pid{live.pid}").exists()
        live.straddle("start", "-i", "200us")
        for _ in range(2000):
            live.ask("work 0")
        profile = live.straddle("stop", "-o", "collapsed").stdout
    assert found["attach"] == found["JVM"] == "ok"
    assert (found["kernel frames"] == "ok") == ("_[k]" in profile)


def test_a_jvm_that_refuses(box):
    with Live(box, "-XX:+DisableAttachMechanism") as live:
        text = live.straddle("doctor", status=1).stdout
        live.end()
    assert re.search(r"FAILS +attach .*DisableAttachMechanism", text) and "libjvm.so" in text


def test_each_librarys_unwind_data_symbols_and_debug_info(box):
    bare = "-fno-asynchronous-unwind-tables"
    builds = {
        "full": (["-g"], r"\.eh_frame +\d+ functions +in the file"),
        "plain": ([], r"\.eh_frame +\d+ functions +none"),
        "stripped": (["-s"], r"\.eh_frame +1 exports only +none"),
        "frames": (["-g", bare], r"\.debug_frame +\d+ functions +in the file"),
        "bare": ([bare], r"none +\d+ functions +none"),
        "gone": ([], r"\(deleted\) .*"),
    }
    (box.folder / "a.c").write_text("int twice(int x) { return 2 * x; }")
    for name, (flags, _) in builds.items():
        jvm.run(["gcc", "-shared", "-fPIC", *flags, "-o", f"lib{name}.so", "a.c"], box.folder)
    preload = " ".join(f"{box.folder}/lib{name}.so" for name in builds)
    with Live(box, env={"LD_PRELOAD": preload}) as live:
        (box.folder / "libgone.so").unlink()
        text = live.straddle("doctor").stdout
    for name, (_, row) in builds.items():
        assert re.search(rf"  lib{name}.so +{row}\n", text), text
    assert "-fasynchronous-unwind-tables" in text and "--debugdir" in text
