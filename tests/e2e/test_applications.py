"""Real applications: Spark with zstd behind JNI, and RocksDB."""

import json
import os
import re

import pytest

from support import jvm, stacks

pytestmark = pytest.mark.full


def assert_mostly_whole(found, least=0.98):
    whole = stacks.where(found, stacks.is_whole)
    print(f"whole: {stacks.total(whole)} of {stacks.total(found)}")
    assert stacks.total(whole) >= least * stacks.total(found), stacks.top(found - whole)
    return whole


def stands_on(stack, *patterns):
    """Whether frames that match the patterns come in this order, from the root."""
    frames = iter(stack)
    return all(any(re.search(pattern, frame) for frame in frames) for pattern in patterns)


def test_spark_writing_and_reading_zstd_parquet(box):
    jdk = jvm.jdk_of_at_least(17)
    spark = next((jvm.TOOLS / "spark").rglob("pyspark/jars")).parent
    box.compile("ParquetJob.java", f"{spark}/jars/*", jdk)
    jvm.run([jdk / "bin/jar", "cf", "job.jar", "ParquetJob.class"], box.folder)
    # The workers put their folders under Spark's home.
    home = box.folder / "spark"
    home.mkdir()
    for part in ("bin", "jars"):
        (home / part).symlink_to(spark / part)
    (home / "RELEASE").touch()

    command = [home / "bin/spark-submit", "--master", "local-cluster[2,1,1024]"]
    for role in ("driver", "executor"):
        name = f"{box.folder}/profiles/{role}-%p"
        agent = box.agent(f"start,event=cpu,interval=2ms,file={name}.html,file={name}.collapsed")
        command += ["--conf", f"spark.{role}.extraJavaOptions={agent}"]
    command += [
        "--conf",
        "spark.ui.enabled=false",
        "--class",
        "ParquetJob",
        "job.jar",
        box.folder / "table",
    ]
    env = {
        "PATH": os.environ["PATH"],
        "JAVA_HOME": str(jdk),
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_SCALA_VERSION": "2.13",
    }
    assert "rows 3000000" in jvm.run(command, box.folder, timeout=400, env=env).stdout

    pages = sorted((box.folder / "profiles").glob("*.html"))
    assert [page.name.split("-")[0] for page in pages] == ["driver", "executor", "executor"]
    for page in pages:
        # Up to 0.1% of some 10,000 samples have a marker, so 0.25% is over four errors away.
        found = stacks.parse(page.with_suffix(".collapsed").read_text())
        whole = assert_mostly_whole(found, 0.9975)
        labels = json.loads(re.search(r'"labels":(\[.*\]),\n', page.read_text())[1])
        if page.name.startswith("driver"):
            assert "ParquetJob.main" in labels
            continue
        assert any(label.startswith("ZSTD_") for label in labels)
        task = (
            "^java/lang/Thread.run",
            "^org/apache/spark/scheduler/Task.run",
            "^org/apache/parquet/",
        )
        for direction in ("ZSTD_compress", "ZSTD_decompress"):
            order = (*task, "^com/github/luben/zstd/", "^Java_com_github_luben_zstd_", direction)
            assert stacks.where(whole, lambda stack, order=order: stands_on(stack, *order))


def test_rocksdb_compaction_threads_have_their_share(box):
    jdk = jvm.DEFAULT_JDK
    classpath = f"{jvm.TOOLS}/rocksdb/*:."
    box.compile("RocksLoad.java", classpath, jdk)
    agent = box.agent("start,event=cpu,threads,file=out.collapsed")
    run = jvm.run(
        [jdk / "bin/java", agent, "-cp", classpath, "RocksLoad", "db"], box.folder, timeout=400
    )
    whole = assert_mostly_whole(run.stacks)

    # The workload prints the kernel's count for the compaction pool.
    kernel_ns = int(run.stdout.split()[-1])
    pool = stacks.of_thread(whole, "rocksdb:low")
    print(f"pool: {stacks.total(pool)} samples, {kernel_ns} ns of {run.cpu_ns}")
    assert kernel_ns > 0.1 * run.cpu_ns
    assert stacks.total(pool) * 10_000_000 == pytest.approx(kernel_ns, rel=0.05)
    assert stacks.total(
        stacks.containing(pool, "rocksdb::CompactionJob::Run")
    ) > 0.8 * stacks.total(pool)
    put = (
        "RocksLoad.main",
        "org/rocksdb/RocksDB.put",
        "^Java_org_rocksdb_RocksDB_put",
        "^rocksdb::DBImpl::",
    )
    assert stacks.where(whole, lambda stack: stands_on(stack, *put))
