"""The Spark plugin in trouble, under a host that plays Spark with Spark's own classes."""

import re

import pytest

from support import jvm, spark, stacks, stalls

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("spark plugin")]

BURNT = 250  # samples


@pytest.fixture(scope="module")
def host(module_box):
    """Gives a function that runs it."""
    jdk = jvm.jdk_of_at_least(17)
    classpath = f"{spark.home_of('spark')}/jars/*:{module_box.build}/jar/straddle.jar"
    module_box.compile("PluginHost.java", classpath, jdk)

    def run(box, trouble, *flags, **conf):
        (box.folder / "tmp").mkdir()
        command = [jdk / "bin/java", "-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir=tmp", *flags]
        command += ["-Dlog4j2.level=WARN", "-Dorg.apache.logging.log4j.level=WARN"]
        for key, value in {"dir": "out", "driver": "false", **conf}.items():
            command.append(f"-Dspark.straddle.{key}={value}")
        command += ["-cp", f"{classpath}:{module_box.folder}", "PluginHost", trouble]
        done = jvm.run(command, box.folder, env={"SPARK_LOCAL_IP": "127.0.0.1"}, timeout=200)
        assert "tasks done" in done.stdout
        assert not list(box.folder.glob("tmp/straddle-spark-*"))
        return done

    return run


def burnt(box, path):
    return stacks.total(spark.read(box, path, "-I", "PluginHost.burn", "--label", "stage=0"))


@pytest.mark.parametrize("trouble", ["stall", "lose replies"])
def test_a_bad_link_holds_up_no_task_and_loses_nothing(box, host, trouble):
    host(box, trouble, options="event=cpu,chunktime=1s,loop=2s")
    assert burnt(box, "out/app/index.html") == stalls.approx(BURNT, rel=0.1)
    assert (box.folder / "out/app/executor-7.1.jfr").exists()
    assert "torn" not in box.straddle("merge", "out/app").stderr


def test_a_folder_that_cannot_be_written_takes_bounded_memory(box, host):
    (box.folder / "out").touch()
    run = host(box, "flood")
    assert 28 <= int(re.search(r"taken (\d+)", run.stdout)[1]) <= 32
    assert (run.stdout + run.stderr).count("Cannot write profiles into") == 1


def test_merge_reads_the_chunks_that_a_crashed_driver_left(box, host):
    host(box, "crash", dir=f"file://{box.folder}/out", options="event=cpu,chunktime=1s")
    assert [path.name for path in box.folder.glob("out/app/*")] == ["executor-7.jfr.chunks"]
    assert len(list(box.folder.glob("out/app/*/*.jfr"))) > 1
    box.straddle("merge", "out/app", "-f", "job.html")
    assert burnt(box, "job.html") == stalls.approx(BURNT, rel=0.1)


@pytest.mark.long
@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({"options": "interval=soon"}, "This executor is not profiled: .*interval=soon"),
        ({"executors": "50%"}, "spark.straddle.executors is '50%', but must be a share"),
        ({"dir": "nosuch:///out"}, 'Cannot deliver the profile.*scheme "nosuch"'),
    ],
)
def test_a_bad_setting_is_logged_and_the_job_runs(box, host, conf, message):
    run = host(box, "none", **conf)
    assert re.search(message, run.stdout + run.stderr)


@pytest.mark.long
def test_a_loaded_agent_is_used_and_its_recording_gets_the_labels(box, host):
    run = host(box, "none", box.agent("start,file=own.jfr"))
    assert "A recording runs already" in run.stdout + run.stderr
    assert burnt(box, "own.jfr") == stalls.approx(BURNT, rel=0.1)
    assert list(spark.by_label(box, "own.jfr", "executor", "--label", "stage=0")) == ["7"]
