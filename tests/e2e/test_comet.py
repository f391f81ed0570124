"""DataFusion Comet on Spark 4.1, with the plugin and with the agent's flag."""

import re
from types import SimpleNamespace

import pytest

from support import spark, stacks
from support.spark import by_label, read

pytestmark = [pytest.mark.full, pytest.mark.long, pytest.mark.xdist_group("spark")]

PASSES = 2
CPU = "event=cpu,interval=2ms"
ENTRY = "^Java_org_apache_comet_Native_"


def results(run):
    return re.findall(r"^result .*", run.stdout, re.MULTILINE)


def standing_on(found, *patterns):
    def fits(stack):
        frames = iter(stack)
        return all(any(re.search(pattern, frame) for frame in frames) for pattern in patterns)

    return stacks.where(found, fits)


def describe(box, run, file_of):
    """Each executor's file, and its times of day and CPU times before and after the queries."""
    executors = {}
    for name, pid, *times in re.findall(r"executor (\d+) (\d+) (\d+) (\d+)", run.stdout):
        executors.setdefault(file_of(name, pid), []).append([int(ms) for ms in times])
    assert [len(probes) for probes in executors.values()] == [2, 2]
    return SimpleNamespace(box=box, run=run, executors=executors)


@pytest.fixture(scope="module")
def cluster(module_box):
    return spark.Cluster(module_box, "CometJob")


@pytest.fixture(scope="module")
def expected(cluster):
    """From Spark alone, which also generates the tables."""
    run = cluster.submit({"sql.shuffle.partitions": 4}, "tables", 1, master="local[2]")
    assert len(results(run)) == 4
    return results(run) * PASSES


@pytest.fixture(scope="module")
def plugin(cluster, expected):
    box, conf = cluster.box, spark.comet_conf()
    conf["plugins"] += f",{spark.PLUGIN}"
    conf["straddle.options"] = f"{CPU},wall,alloc,lock,nativemem,live"
    conf["straddle.dir"] = "profiles"
    run = cluster.submit(conf, box.folder / "tables", PASSES)
    assert cluster.warnings() == []
    (folder,) = (box.folder / "profiles").iterdir()
    job = describe(box, run, lambda name, _: folder / f"executor-{name}.jfr")
    job.page = folder / "index.html"
    return job


@pytest.fixture(scope="module")
def flag(cluster, expected):
    box = cluster.box
    agent = box.agent(f"start,{CPU},file={box.folder}/plain/%p.jfr")
    run = cluster.submit(spark.comet_conf(), box.folder / "tables", PASSES, executor_flag=agent)
    job = describe(box, run, lambda _, pid: box.folder / f"plain/{pid}.jfr")
    job.page = box.folder / "plain.html"
    box.straddle("merge", "plain", "-f", job.page)
    return job


@pytest.fixture(params=["plugin", "flag"])
def job(request):
    return request.getfixturevalue(request.param)


def test_results_are_unchanged(job, expected):
    assert results(job.run) == expected


def test_stacks_lead_from_spark_through_rust_back_into_java(job):
    found = stacks.where(read(job.box, job.page), stacks.is_whole)
    task = ("^java/lang/Thread.run", "^org/apache/spark/scheduler/Task.run", ENTRY)
    assert standing_on(found, *task, "^<?datafusion\\w*::")
    assert standing_on(found, *task, "^<?(datafusion_)?comet\\w*::", "^org/apache/")
    assert standing_on(found, "^start_thread", "tokio::runtime::", "^<?parquet::")
    assert not standing_on(found, "^_(ZN|R[A-Z])")


def test_stacks_are_whole(job):
    found = sum((read(job.box, path) for path in job.executors), stacks.parse(""))
    marked = stacks.where(found, lambda stack: not stacks.is_whole(stack))
    print(f"marked: {stacks.total(marked)} of {stacks.total(found)}")
    # The goal is 0.1%. The bound is four standard errors above it.
    goal = stacks.total(found) / 1000
    assert stacks.total(marked) <= goal + 4 * goal**0.5, stacks.top(marked)


def test_sampled_time_is_each_executors_cpu_time(job):
    for path, ((began, cpu_before), (ended, cpu_after)) in job.executors.items():
        start = int.from_bytes(path.read_bytes()[32:40], "big") // 1_000_000
        span = ["--from", f"{began - start}ms", "--to", f"{ended - start}ms"]
        sampled = stacks.total(read(job.box, path, "--total", *span)) / 1e6
        print(f"sampled {sampled} ms of {cpu_after - cpu_before}")
        assert sampled == pytest.approx(cpu_after - cpu_before, rel=0.05)


def test_the_library_merges_as_one_despite_its_temporary_names(job):
    frames = {frame for stack in read(job.box, job.page, "--lib") for frame in stack}
    assert len({frame.split("`")[0] for frame in frames if re.match("libcomet.*`", frame)}) == 1


def test_tokio_workers_get_the_stage(plugin):
    workers = ["-I", "tokio::runtime::scheduler::multi_thread::worker::run"]
    marks = by_label(plugin.box, plugin.page, "inferred", *workers)
    print(f"workers: {marks}")
    assert marks["true"] > 0.9 * sum(marks.values())
    inferred = ["--label", "inferred=true"]
    assert None not in by_label(plugin.box, plugin.page, "stage", *inferred)
    assert not standing_on(read(plugin.box, plugin.page, *inferred), "^java/lang/Thread.run")


@pytest.mark.parametrize(
    ("event", "frame"),
    [
        ("wall", ENTRY),
        ("wall", "tokio::runtime::"),
        ("alloc", "^org/apache/comet/"),
        ("alloc:live", "^org/apache/spark/"),
        ("lock", "^org/apache/spark/"),
        ("nativemem", "^<?(arrow|parquet|datafusion)\\w*::"),
        ("nativemem:live", ""),
    ],
)
def test_other_events(plugin, event, frame):
    found = read(
        plugin.box, plugin.page, "-e", event, "--label", "executor=0", "--label", "executor=1"
    )
    assert standing_on(stacks.where(found, stacks.is_whole), frame), stacks.top(found)


def test_comet_frees_its_batches(plugin):
    allocated, live = (
        stacks.total(standing_on(read(plugin.box, plugin.page, "-e", event, "--total"), "arrow"))
        for event in ("nativemem", "nativemem:live")
    )
    assert live < allocated / 20
