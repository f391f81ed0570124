"""Pages that the `straddle` command makes from saved profiles."""

import pytest
from playwright.sync_api import expect

from support.pages import hover, table

pytestmark = pytest.mark.xdist_group("browser")


def save_runs(box, folder, *runs):
    (box.folder / folder).mkdir()
    for at, counts in enumerate(runs):
        lines = [f"main;{name} {count}\n" for name, count in counts.items()]
        (box.folder / folder / f"{at}.collapsed").write_text("".join(lines))


def test_a_mean_is_per_run_and_keeps_its_processes(show, box):
    save_runs(box, "runs", {"work": 10}, {"work": 21})
    box.straddle("merge", "--mean", "runs", "-f", "mean.html")
    page = show(box.folder / "mean.html")
    assert hover(page, 0.5, 2) == "work"
    expect(page.locator("#tooltip-detail")).to_contain_text("31 samples (100.00%, 15.5)")
    expect(page.locator("#process")).to_contain_text("per run, of 2")
    page.select_option("#by", "process")
    assert "1.collapsed" in hover(page, 0.5, 1)


def test_a_comparison_of_folders(show, box):
    save_runs(box, "old", {"same": 90, "grown": 10}, {"same": 110, "grown": 12})
    save_runs(box, "new", {"same": 115, "grown": 50}, {"same": 95, "grown": 52})
    box.straddle("diff", "old", "new", "-f", "diff.html")
    rows = table(show(box.folder / "diff.html", "view=functions"), "#functions")
    assert {row["Function"]: row["Self change"] for row in rows} == {
        "grown": "+40 (+363.6%)",
        "same": "+5 (+5.0%, within noise)",
        "main": "no change",
    }
