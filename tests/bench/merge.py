"""`straddle merge` on 100 and on 1,000 executors' JFR files, made from those of a Comet job.

Each copy has its own executor, host and addresses of lambdas. Given a job's folder, it uses that
and runs no job. Times are CPU times, and memory is the peak resident set.
"""

import json
import re
import string
import sys
import tempfile
from pathlib import Path

from support import jvm, spark

DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
DATA = re.compile(r'(<script id="profile"[^>]*>)(.*?)(</script>)', re.DOTALL)


def decode(table):
    """The page's integers, of which none is negative here; see docs/viewer.md."""
    return [
        sum((DIGITS.index(digit) & 31) << 5 * at for at, digit in enumerate(number)) // 2
        for number in re.findall(f"[{DIGITS[32:]}]*[{DIGITS[:32]}]", table)
    ]


def encode(number):
    number, text = 2 * number, ""
    while number >= 32:
        number, text = number >> 5, text + DIGITS[32 + number % 32]
    return text + DIGITS[number]


def template(box, path):
    """The file as a page, with `@COPY@` where the copies differ."""
    box.straddle("convert", path, "-e", "cpu", "-f", "real.html")
    page = (box.folder / "real.html").read_text()
    found = DATA.search(page)
    data = json.loads(found[2])
    strings = data["strings"] = [re.sub(r"\b0x0000", "0x@COPY@", text) for text in data["strings"]]
    strings += ["@COPY@", "node@COPY@"]
    places = {"executor": len(strings) - 2, "host": len(strings) - 1}
    numbers = decode(data["labelSets"])
    for at in range(0, len(numbers), 3):
        numbers[at + 2] = places.get(strings[numbers[at + 1]], numbers[at + 2])
    data["labelSets"] = "".join(map(encode, numbers))
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return page[: found.start(2)] + text + page[found.end(2) :]


def record(box):
    conf = spark.comet_conf()
    conf["plugins"] += f",{spark.PLUGIN}"
    spark.Cluster(box, "CometJob").submit(conf, box.folder / "tables", 2)
    return next(box.folder.glob("straddle-profiles/*"))


def main(box):
    real = Path(sys.argv[1]) if sys.argv[1:] else record(box)
    pages = [template(box, path) for path in sorted(real.glob("executor-*.jfr"))]
    (box.folder / "job").mkdir()
    figures = []
    for copies in (range(100), range(100, 1000)):
        for n in copies:
            (box.folder / "copy.html").write_text(
                pages[n % len(pages)].replace("@COPY@", f"{n:04}")
            )
            box.straddle("convert", "copy.html", "-f", f"job/executor-{n}.jfr")
        size = sum(path.stat().st_size for path in box.folder.glob("job/*"))
        command = ["time", "-f", "%M", box.build / "bin/straddle", "merge", "job", "-f", "job.html"]
        run = jvm.run(command, box.folder, timeout=900)
        seconds, memory = run.cpu_ns / 1e9, int(run.stderr.split()[-1]) / 1024
        counts = spark.by_label(box, "job.html", "executor")
        assert f"{copies.stop - 32} others" in counts
        print(
            f"{copies.stop} files, {size / 1e6:.0f} MB, {sum(counts.values()):,} samples: "
            f"{seconds:.1f} s and {memory:.0f} MB, for a page of "
            f"{(box.folder / 'job.html').stat().st_size / 1e6:.1f} MB"
        )
        figures.append(memory)
    return seconds < 60 and memory < 1024 and memory < 2 * figures[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(0 if main(jvm.Sandbox(jvm.BUILD, Path(name))) else "a target was missed")
