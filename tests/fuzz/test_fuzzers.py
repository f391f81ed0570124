"""Runs each libFuzzer target briefly. FUZZ_SECONDS asks for a longer run."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.jvm import BUILD, run

HERE = Path(__file__).parent
SECONDS = int(os.environ.get("FUZZ_SECONDS", "3"))


@pytest.mark.parametrize("name", sorted(path.stem for path in HERE.glob("*.c")))
def test_fuzzer_finds_nothing(name, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for seeds in (HERE / "seeds" / name, BUILD / "fuzz/seeds" / name):
        if seeds.is_dir():
            shutil.copytree(seeds, corpus, dirs_exist_ok=True)
    findings = BUILD / "results"
    findings.mkdir(exist_ok=True)
    flags = [f"-max_total_time={SECONDS}", "-timeout=60", f"-artifact_prefix={findings}/{name}-"]
    result = run([BUILD / "fuzz" / name, *flags, corpus], tmp_path, timeout=SECONDS + 120)
    assert int(re.search(r"DONE +cov: (\d+)", result.stderr)[1]) > 10, "it reached no code"
