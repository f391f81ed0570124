"""convert, top, merge and diff, on files whose numbers are known."""

import gzip
import json
import os
import shutil
import xml.etree.ElementTree as ET

import pytest

from support import jvm, stacks

SVG = "{http://www.w3.org/2000/svg}"


def write(box, name, text):
    (box.folder / name).parent.mkdir(exist_ok=True)
    (box.folder / name).write_text(text)


def perf_script(pid, *samples):
    """Each sample is its second, its event and its frames from the root. It stands for 1 ms."""
    return "".join(
        f"app {pid}/{pid} {second:.6f}: 1000000 {event}:\n"
        + "".join(f"\t1000 {frame} (/opt/app)\n" for frame in reversed(frames.split(";")))
        for second, event, frames in samples
    )


def output(box, *arguments):
    return box.straddle(*arguments, "-o", "collapsed").stdout


@pytest.fixture
def timed(box):
    samples = [
        (10, "cpu-clock", "main;a"),
        (11, "cpu-clock", "main;b"),
        (12, "page-faults", "main;c"),
    ]
    write(box, "in", perf_script(7, *samples, (13, "cpu-clock", "main;b;a")))
    return box


@pytest.mark.parametrize("name", ["x.jfr", "x.html", "x.pb.gz", "x.collapsed", "x.jfr.gz"])
def test_convert_applies_the_filters_to_each_format(timed, name):
    timed.straddle("convert", "in", "-I", "b", "-X", "a", "-f", name)
    assert output(timed, "convert", name) == "main;b 1\n"


def test_convert_chooses_by_event_time_and_label(timed):
    timed.straddle("convert", "in", "-f", "x.jfr")
    assert output(timed, "convert", "x.jfr", "-e", "page-faults") == "main;c 1\n"
    assert output(timed, "convert", "x.jfr", "--from", "1", "--to", "2500ms") == "main;b 1\n"
    assert (
        output(timed, "convert", "x.jfr", "--to", "1s", "--by", "process")
        == "[process=app 7];main;a 1\n"
    )
    run = timed.straddle("convert", "x.jfr", "--label", "process=other", "-o", "collapsed")
    assert (run.stdout, run.stderr) == ("", "straddle: warning: no sample passes the filters\n")
    run = timed.straddle("convert", "x.jfr", "--alloc", status=1)
    assert "no event 'alloc'; the events are: cpu, page-faults" in run.stderr


def test_convert_fails_clearly_and_keeps_the_old_file(timed):
    write(timed, "old.html", "old")
    for arguments, status, message in [
        (["missing", "-f", "old.html"], 1, "missing: No such file"),
        (["."], 1, "it is a folder"),
        (["in", "old.html"], 2, "straddle convert IN -f OUT"),
        (["in", "-o", "png"], 2, "-o takes flamegraph"),
        (["in", "--from", "soon"], 2, "bad value in --from"),
        (["in", "--label", "x"], 2, "expected KEY=VALUE"),
        (["in", "-f", "/dev/full"], 1, "cannot write /dev/full: No space left"),
    ]:
        assert message in timed.straddle("convert", *arguments, status=status).stderr
    assert (timed.folder / "old.html").read_text() == "old"


def test_top_counts_recursion_once(box):
    write(box, "in", "main;f;f;g 6\nmain;f 3\nmain;a/B.c 1\n")
    found = json.loads(box.straddle("top", "in", "--json").stdout)
    rows = [(f["name"], f["kind"], f["self"], f["total"]) for f in found["functions"]]
    assert rows == [
        ("g", "native", 6, 6),
        ("f", "native", 3, 9),
        ("a/B.c", "java", 1, 1),
        ("main", "native", 0, 10),
    ]
    lines = box.straddle("top", "in", "--sort", "total", "--limit", "2").stdout.splitlines()
    assert [line.split() for line in lines[3:]] == [
        ["0.00%", "0", "100.00%", "10", "native", "main"],
        ["30.00%", "3", "90.00%", "9", "native", "f"],
    ]


def test_merge_keeps_processes_apart_and_names_what_it_skips(box):
    write(box, "runs/1", perf_script(7, (1, "cpu-clock", "main;a")))
    write(box, "runs/2", "main;a 2\nmain;b 5\n")
    write(box, "runs/3", "")
    for _ in range(2):  # the second time, the output is in the folder
        run = box.straddle("merge", "runs", "-f", "runs/all.jfr")
    assert "runs/3 is skipped: it has no samples" in run.stderr
    assert output(box, "convert", "runs/all.jfr") == "main;a 3\nmain;b 5\n"
    assert output(box, "convert", "runs/all.jfr", "--label", "process=app 7") == "main;a 1\n"
    assert "no input has samples" in box.straddle("merge", "runs/3", status=1).stderr


def test_a_mean_keeps_rare_stacks_and_can_be_merged_again(box):
    for run in range(4):
        rare = [(3, "cpu-clock", "main;rare")] * (run == 0)
        write(
            box,
            f"runs/{run}",
            perf_script(run + 1, *[(1, "cpu-clock", "main;a")] * (run + 1), *rare),
        )
    box.straddle("merge", "--mean", "runs", "-f", "mean.jfr", "-f", "mean.html")
    for name in ("mean.jfr", "mean.html"):
        assert output(box, "convert", name) == "main;a 2.5\nmain;rare 0.25\n"
        assert output(box, "convert", name, "--total") == "main;a 2500000\nmain;rare 250000\n"
    again = output(box, "merge", "--mean", "mean.jfr", "runs/3", "--total")
    assert again == "main;a 2800000\nmain;rare 200000\n"


@pytest.fixture
def sides(box):
    for side, slow, jitter in (("before", 100, (0, 9, -9)), ("after", 200, (12, -6, 3))):
        for run, change in enumerate(jitter):
            generated = f"a/B$$Lambda${run + slow}+0x0000{slow}{run}.run"
            new = "main;fresh 7\n" * (side == "after")
            write(
                box,
                f"{side}/{run}",
                f"main;{generated};slow {slow + run}\nmain;same {50 + change}\n{new}",
            )
    return box


def test_diff_tells_changes_from_noise_and_matches_generated_names(sides):
    found = json.loads(sides.straddle("diff", "before", "after", "--json").stdout)
    rows = {f["name"]: f for f in found["functions"]}
    assert found["runs"] == {"before": 3, "after": 3}
    assert rows["slow"]["self"] == {"before": 101, "after": 201, "noise": False}
    assert rows["same"]["self"] == {"before": 50, "after": 53, "noise": True}
    assert rows["a/B$$Lambda.run"]["total"] == rows["slow"]["self"]

    run = sides.straddle(
        "diff", "before", "after", "-f", "d.collapsed", "-f", "d.svg", "-f", "d.html"
    )
    assert [line.split() for line in run.stdout.splitlines()[4:]] == [
        ["101", "201", "+100", "+99.0%", "slow"],
        ["0", "7", "+7", "new", "fresh"],
        ["50", "53", "+3", "+6.0%", "noise", "same"],
    ]
    assert "main;same 50 53\n" in run.read("d.collapsed")
    titles = [title.text for title in ET.parse(sides.folder / "d.svg").iter(f"{SVG}title")]
    assert "same (50 before, 53 after, within the noise)" in titles
    assert (
        output(sides, "convert", "d.html", "--label", "side=after", "-I", "fresh")
        == "main;fresh 21\n"
    )

    single = json.loads(sides.straddle("diff", "before/0", "after/0", "--json").stdout)
    assert single["total"] == {"before": 150, "after": 269, "noise": None}


@pytest.mark.parametrize(("shift", "is_noise"), [(226, True), (228, False)])
def test_noise_ends_at_the_five_percent_point(box, shift, is_noise):
    """With a deviation of 100 in three runs a side, that is 2.776 * 81.65."""
    for run, count in enumerate((900, 1000, 1100)):
        write(box, f"before/{run}", f"f {count}\n")
        write(box, f"after/{run}", f"f {count + shift}\n")
    assert (
        json.loads(box.straddle("diff", "before", "after", "--json").stdout)["total"]["noise"]
        is is_noise
    )


def test_debug_dir_names_a_stripped_library_afterwards(box):
    (box.folder / "debug/deep").mkdir(parents=True)
    library = box.workloads / "libcpu_time.so"
    shutil.copy(library, box.folder / "debug/deep/any name")
    shutil.copy(box.workloads / "libdemo.so", box.folder / "debug/libcpu_time.so")
    jvm.run(["strip", "-o", "libcpu_time.so", library], box.folder)
    command = [
        jvm.DEFAULT_JDK / "bin/java",
        box.agent("start,interval=2ms,file=x.jfr,file=x.pb.gz"),
    ]
    command += [f"-Djava.library.path={box.folder}", "-cp", box.workloads / "classes"]
    jvm.run([*command, "-Dms=100", "CpuTime", "ratio"], box.folder)
    for name in ("x.jfr", "x.pb.gz"):
        bare = stacks.parse(output(box, "convert", name))
        named = stacks.parse(output(box, "convert", name, "--debug-dir", "debug"))
        assert "libcpu_time.so+0x" in stacks.top(bare)
        assert not any("libcpu_time.so+0x" in frame for stack in named for frame in stack)
        assert stacks.containing(named, "three_parts")
        assert stacks.total(named) == stacks.total(bare)
    os.remove(box.folder / "debug/deep/any name")
    assert "holds no debug file" in box.straddle("top", "x.jfr", "--debug-dir", "debug").stderr


def test_a_gz_name_gzips_any_format(timed):
    timed.straddle("convert", "in", "-f", "x.folded.gz")
    assert gzip.decompress((timed.folder / "x.folded.gz").read_bytes()).decode() == output(
        timed, "convert", "in"
    )


def test_samples_of_varying_periods_reach_other_jfr_readers(box):
    write(box, "in", "".join(f"app 1 {n}.0: {n}00 cycles:\n\t10 f (/app)\n" for n in (1, 2, 7)))
    box.straddle("convert", "in", "-f", "x.jfr")
    summary = jvm.run([jvm.jdk_of_at_least(17) / "bin/jfr", "summary", "x.jfr"], box.folder).stdout
    assert summary.split("jdk.ExecutionSample")[1].split()[0] == "3"
    assert [output(box, "convert", "x.jfr", f) for f in ("--samples", "--total")] == [
        "f 3\n",
        "f 1000\n",
    ]
