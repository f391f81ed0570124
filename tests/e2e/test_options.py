"""What a user sees of options, right and wrong."""

import os
import re
import resource
import socket
import subprocess

import pytest

from support import stacks
from support.jvm import BUILD, ROOT

WORKLOAD = ["Names", "cpp"]


def test_misspelt_name_is_reported_on_stderr_and_in_each_profile(box):
    run = box.profile("intreval=1ms,file=out.html,file=out.txt,file=out.jfr", *WORKLOAD)
    warning = "unknown option 'intreval' is ignored; did you mean 'interval'?"
    assert run.stderr.count(warning) == 1
    for name in ("out.html", "out.txt", "out.jfr"):
        assert warning.encode() in (box.folder / name).read_bytes()
    assert run.stacks


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("interval=fast", "bad value in interval=fast: give a time"),
        ("event=heat", "bad value in event=heat: give cpu, wall"),
        ("walker=", "option 'walker' needs a value"),
        ("jfr", "JFR needs a file"),
        ("file=plain/out.html", "plain/out.html: Not a directory"),
        ("file=closed/out.html", "closed/out.html: Permission denied"),
        ("file=closed/new/out.html", "cannot create the folder"),
        ("file=closed", "it is a folder"),
        ("file=%{STRADDLE_UNSET}.html", "STRADDLE_UNSET is not set"),
        ("log=closed/log.txt", "cannot write the log"),
    ],
)
def test_bad_options_are_reported_at_start_and_the_application_runs(box, options, cause):
    (box.folder / "plain").write_text("")
    (box.folder / "closed").mkdir(0o555)
    (box.folder / "old.jfr").write_text("kept")
    (box.folder / "old.jfr").chmod(0o666)
    first = "" if options == "jfr" else "file=old.jfr,"
    # The JVM prints its version on stderr, after its start.
    run = box.java(
        f"start,{first}{options}", "-showversion", "Host", "keeps_errno", privilege="user"
    )
    assert run.stdout == "0\n"
    assert cause in run.stderr.splitlines()[0]
    assert run.stderr.splitlines()[0].endswith("the application runs unprofiled")
    assert run.stderr.count("[straddle]") == 1
    assert run.read("old.jfr") == "kept"


def test_missing_folder_is_created_and_the_name_is_expanded(box):
    box.java("start,file=a/%{PLACE}/%h-%p-%t-%n{5}.folded", *WORKLOAD, env={"PLACE": "b"})
    [made] = (box.folder / "a/b").iterdir()
    assert re.fullmatch(re.escape(socket.gethostname()) + r"-\d+-\d{8}-\d{6}-0\.folded", made.name)
    assert stacks.containing(stacks.parse(made.read_text()), "Names.cpp")


def test_explicit_format_beats_the_extension(box):
    assert stacks.parse(box.java("START,,Collapsed,file=out.html", *WORKLOAD).read("out.html"))


def test_without_a_file_the_text_goes_to_the_log_and_never_to_stdout(box):
    run = box.java("start,flat=1", *WORKLOAD)
    assert run.stdout == ""
    assert run.stderr.splitlines()[-1].endswith("store::Table<long>::scan")
    run = box.java("start,flat=1,log=logs/%p.log,ttsp", *WORKLOAD)
    assert run.stdout + run.stderr == ""
    [log] = (box.folder / "logs").iterdir()
    assert "option 'ttsp' is not supported" in log.read_text()


def test_timeout_writes_the_profile_and_stops_sampling(box):
    run = box.profile("timeout=1,interval=1ms", "-Dms=2000", "CpuTime", "syscalls", "late")
    assert 0 < stacks.total(stacks.containing(run.stacks, "busy_in_kernel")) < 1500
    assert not stacks.containing(run.stacks, "burn_in_a")
    assert run.stderr.count("wrote") == 1


def test_empty_profile_says_why(box):
    run = box.java("start,interval=100000s,file=out.txt", "-version")
    assert "no samples: the process used" in run.stderr
    assert "no samples: the process used" in run.read("out.txt")


def test_without_start_nothing_is_recorded(box):
    assert "the options lack 'start'" in box.java("file=out.html", *WORKLOAD).stderr
    assert not os.listdir(box.folder)


def test_failed_write_keeps_the_old_file_and_says_so(box):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    (box.folder / "out.html").write_text("kept")
    run = box.java("start,file=out.html", "-XX:-UsePerfData", *WORKLOAD, preexec_fn=small_files)
    assert "out.html: File too large" in run.stderr
    assert os.listdir(box.folder) == ["out.html"]
    assert run.read("out.html") == "kept"


def test_options_page_is_current():
    page = subprocess.check_output([BUILD / "tests/options_page"], text=True)
    assert (ROOT / "docs/options.md").read_text() == page, "run `make docs`"
