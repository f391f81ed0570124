"""The Spark plugin on real clusters of Spark 4.1 and 3.5."""

import os
import re
import signal
import threading
import time
from types import SimpleNamespace

import pytest

from support import jvm, spark, stacks
from support.spark import by_label, read

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("spark")]


def kill_victim(box, has_ended, facts):
    """Once the driver has what the executor did in its last stage."""
    note = box.folder / "victim"
    while not (note.exists() and note.read_text().endswith("\n")):
        if has_ended.wait(0.1):
            return
    pid, facts.victim = note.read_text().split()
    process = os.pidfd_open(int(pid))
    began = time.monotonic()
    try:
        while time.monotonic() < began + 60 and not has_ended.wait(0.5):
            for path in box.folder.glob(f"profiles/*/executor-{facts.victim}.jfr"):
                if by_label(box, path, "stage").get("5", 0) >= 90:
                    print(f"its samples were on the driver after {time.monotonic() - began:.1f} s")
                    return
    finally:
        if not has_ended.is_set():
            signal.pidfd_send_signal(process, signal.SIGKILL)
        os.close(process)


@pytest.fixture(scope="module")
def job(module_box):
    box = module_box
    facts = SimpleNamespace(box=box, cluster=spark.Cluster(box, "StagesJob"))
    has_ended = threading.Event()
    killer = threading.Thread(target=kill_victim, args=(box, has_ended, facts))
    killer.start()
    conf = {
        "plugins": spark.PLUGIN,
        "straddle.options": "event=cpu,interval=5ms",
        "straddle.dir": "profiles",
    }
    try:
        facts.run = facts.cluster.submit(conf, box.folder / "victim")
    finally:
        has_ended.set()
        killer.join()
    (facts.folder,) = (box.folder / "profiles").iterdir()
    facts.page = facts.folder / "index.html"
    return facts


def test_the_driver_logs_the_page_and_has_a_file_for_each_process(job):
    assert "result 2000" in job.run.stdout
    assert job.cluster.warnings() == []
    assert f"The job's profile is {job.page}" in job.run.stderr
    assert job.folder.name.startswith("app-")
    for name in ("driver", "executor-0", "executor-1"):
        command = [job.cluster.jdk / "bin/jfr", "summary", f"{name}.jfr"]
        summary = jvm.run(command, job.folder).stdout
        assert re.search(r"jdk.ExecutionSample +[1-9]", summary)
        # It comes with the recording's last bytes.
        has_end = bool(re.search(r"straddle.SampleQuality +[1-9]", summary))
        assert has_end == (name != f"executor-{job.victim}")


def test_two_stages_show_their_ratio(job):
    stages = by_label(job.box, job.page, "stage")
    print(f"stages: {stages}")
    assert stages["3"] / stages["2"] == pytest.approx(3, rel=0.1)


def test_samples_have_their_labels(job):
    found = read(job.box, job.page, "--by", "*")
    labels = stacks.mapped(found, lambda stack: [f for f in stack if re.match(r"\[\w+=", f)])
    assert all("[host=localhost]" in each or "[host=127.0.0.1]" in each for each in labels)
    assert all(each[0].startswith("[executor=") for each in labels)
    burning = ["-I", "StagesJob.burn"]
    assert None not in by_label(job.box, job.page, "stage", *burning)
    assert list(by_label(job.box, job.page, "job", "--label", "stage=3")) == ["1"]
    assert list(by_label(job.box, job.page, "query", "--label", "stage=4")) == ["0"]
    assert list(by_label(job.box, job.page, "query", "--label", "stage=3")) == [None]
    # The JVM's own threads are no workers.
    assert list(by_label(job.box, job.page, "inferred")) == [None]
    assert list(by_label(job.box, job.page, "task")) == [None]
    tasks = {}
    for path in job.folder.glob("executor-[01].jfr"):
        tasks |= by_label(job.box, path, "task", "--label", "stage=3", *burning)
    assert tasks == {str(task): pytest.approx(300, rel=0.1) for task in range(12, 16)}


def test_a_killed_executor_appears(job):
    assert re.search(f"Lost executor {job.victim} ", job.run.stderr)
    assert by_label(job.box, job.page, "executor", "--label", "stage=5")[job.victim] >= 90


def test_merge_makes_the_same_page(job):
    job.box.straddle("merge", job.folder, "-f", "again.html")
    assert (job.box.folder / "again.html").read_bytes() == job.page.read_bytes()


@pytest.mark.long
def test_spark_3_on_java_8_with_a_hadoop_url_and_half_the_executors(box):
    cluster = spark.Cluster(box, "StagesJob", "spark3", (jvm.TOOLS / "java/8").resolve())
    conf = {
        "plugins": spark.PLUGIN,
        "straddle.options": "event=cpu,interval=5ms,chunktime=3s",
        "straddle.dir": f"file://{box.folder}/profiles",
        "straddle.executors": 0.5,
    }
    run = cluster.submit(conf)
    assert cluster.scala == "2.12"
    assert cluster.warnings() == []
    (folder,) = (box.folder / "profiles").iterdir()
    assert f"The job's profile is file://{folder}/index.html" in run.stderr
    names = sorted(path.name for path in folder.glob("[!.]*"))
    assert names == ["driver.jfr", "executor-0.jfr", "index.html"]
    tasks = by_label(box, folder / "executor-0.jfr", "task", "--label", "stage=3")
    assert tasks
    assert all(count == pytest.approx(300, rel=0.1) for count in tasks.values())
    assert by_label(box, folder / "index.html", "job", "--label", "stage=3") == {
        "1": sum(tasks.values())
    }
    box.straddle("merge", folder, "-f", "again.html")
    assert (box.folder / "again.html").read_bytes() == (folder / "index.html").read_bytes()


@pytest.mark.long
def test_local_mode(box):
    cluster = spark.Cluster(box, "StagesJob")
    cluster.submit({"plugins": spark.PLUGIN}, master="local[2]")
    assert cluster.warnings() == []
    (page,) = box.folder.glob("straddle-profiles/*/index.html")
    assert by_label(box, page, "executor", "--label", "stage=3") == {
        "driver": pytest.approx(600, rel=0.1)
    }
