"""A job's merged page, from made-up executors."""

import pytest

from support import pages, spark
from support.pages import Frame, table

pytestmark = pytest.mark.xdist_group("browser")

JAVA = [Frame("c2", "app/Task.run")]
NATIVE = [*JAVA, Frame("native", "scan")]


def write_job(box, executors):
    """Executor 3 does five times the work, and executor 5 collects garbage."""
    (box.folder / "app-1").mkdir()
    for n in range(executors):
        profile = pages.Profile(cpu="ns")
        own = {"executor": n, "host": f"node{n}"}
        task = {"thread": (n + 1, f"worker for task {n}"), "job": 0, "query": 9, "task": n, **own}
        scale = 5 if n == 3 else 1
        closure = [Frame("c2", f"app/Task$$Lambda$7.0x00007f{n:04x}.apply")]
        profile.sample(closure + JAVA, 100 * scale, stage=1, **task)
        profile.sample(NATIVE, 300 * scale, stage=1, **task)
        profile.sample(JAVA, 100 * scale + (n == 5), stage=2, **task)
        profile.sample([Frame("jvm", "collect")], 400 if n == 5 else 10, thread=(99, "GC 1"), **own)
        (box.folder / f"app-1/executor-{n}.jfr").write_bytes(profile.render("jfr"))
    box.straddle("merge", "app-1", "-f", "app-1/index.html")
    return box.folder / "app-1/index.html"


@pytest.mark.parametrize("executors", [8, 50])
def test_stages_and_executors_that_stand_out(box, show, executors):
    path = write_job(box, executors)
    page = show(path, "view=stages")
    assert page.inner_text("#title") == "app-1"
    rows = {row["Stage"]: row for row in table(page, "#by-stage")}
    assert [rows["1"][title] for title in ("Java", "Native", "Query")] == ["25.00%", "75.00%", "9"]
    assert (rows["2"]["Java"], rows["(none)"]["JVM"]) == ("100.00%", "100.00%")
    first, second = page.locator("#stage-findings li").all_inner_texts()
    assert first.startswith("Executor 3 on node3 has 2.5 s in stages, against a median of 500 ms")
    assert second.startswith("Executor 5 on node5 has 44.40% in the JVM")

    page.locator("#by-stage .lines .line").first.click()
    assert page.is_visible("#graph")
    assert f"Showing {400 * (executors + 4):,} samples" in page.inner_text("#chosen")


def test_a_large_job_keeps_only_what_its_executors_share(box):
    path = write_job(box, 50)
    counts = spark.by_label(box, path, "executor")
    assert (len(counts), counts["18 others"], counts["3"]) == (33, 18 * 510, 2510)
    assert list(spark.by_label(box, path, "task")) == [None]
    assert len(spark.read(box, path, "-t")) == 4
    box.straddle("merge", "app-1", "-f", "again.html")
    assert (box.folder / "again.html").read_bytes() == path.read_bytes()
