"""Where attaching cannot work, the command says why, and the process comes to no harm."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import jvm
from support.live import Live


def test_no_signal_for_a_process_that_is_no_jvm(box):
    script = "import signal, sys; signal.signal(3, lambda *_: sys.exit(9)); "
    script += "print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()
        assert "from outside" in box.straddle("-d", "1", process.pid).stderr
        assert "is not a JVM" in box.straddle("jcmd", process.pid, "help", status=1).stderr
    assert process.returncode == 0
    assert "there is no process" in box.straddle("status", 99999999, status=1).stderr


@pytest.mark.full
@pytest.mark.long
def test_no_signal_for_a_host_that_has_only_loaded_libjvm(box):
    """The command first waits 20 s for its JVM to start."""
    library = next(jvm.DEFAULT_JDK.rglob("server/libjvm.so"))
    script = f"import ctypes, signal, sys; ctypes.CDLL('{library}'); "
    script += "signal.signal(3, lambda *_: sys.exit(9)); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()
        assert "has not started a JVM" in box.straddle("status", process.pid, status=1).stderr
    assert process.returncode == 0


def test_a_launcher_script_is_told_from_its_jvm(box):
    with Live(box, wrapper=["sh", "-c", '"$@"; exit', "sh"]) as live:
        assert re.search(r"did you mean \d+ \(Attached\)", live.straddle("status", status=1).stderr)
        live.end()


def test_no_signal_for_a_jvm_that_refuses(box, jdk):
    flag = "-XX:+DisableAttachMechanism"
    (box.folder / "flags").write_text("+DisableAttachMechanism\n")
    ways = [
        ([flag], {}),
        (["-XX:-UsePerfData", f"-XX:Flags={box.folder}/flags"], {}),
        (["-XX:-UsePerfData"], {"JAVA_TOOL_OPTIONS": f"-Xrs {flag}"}),
    ]
    for flags, env in ways:
        with Live(box, *flags, jdk=jdk, env=env) as live:
            assert flag in live.straddle("status", status=1).stderr
            live.ask("work 1")
            live.end()


def test_dynamic_loading_may_be_off(box, jdk):
    flags = ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:-EnableDynamicAgentLoading"]
    with Live(box, *flags, jdk=jdk) as live:
        if jvm.jdk_version(jdk) == 8:  # which has no such flag
            live.straddle("status")
        else:
            assert "-XX:+EnableDynamicAgentLoading" in live.straddle("status", status=1).stderr
        live.end()


def test_a_deleted_socket(box, jdk):
    with Live(box, jdk=jdk) as live:
        live.straddle("status")
        Path(f"/tmp/.java_pid{live.pid}").unlink()
        if jvm.jdk_version(jdk) == 8:
            assert "was deleted" in live.straddle("status", status=1).stderr
        else:
            live.straddle("status")
        live.end()


def test_a_jvm_without_signals_is_reached_by_its_socket_alone(box):
    with Live(box, "-Xrs") as live:
        live.straddle("status")
        Path(f"/tmp/.java_pid{live.pid}").unlink()
        assert "-Xrs" in live.straddle("status", status=1).stderr
        live.end()


def test_a_stopped_jvm(box):
    with Live(box) as live:
        live.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, live.pid, os.WSTOPPED)
        error = live.straddle("status", status=1).stderr
        live.process.send_signal(signal.SIGCONT)
        live.end()
    assert f"kill -CONT {live.pid}" in error
