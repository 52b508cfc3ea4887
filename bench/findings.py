"""How small the findings of a corpus are, and whether each repro fails in a fresh process.

bench/findings.py CORPUS... [--python PATH]
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def fails_afresh(repro: Path, python: str) -> bool:
    """With caches of its own. A repro exits 1, or dies as the bug does."""
    with tempfile.TemporaryDirectory() as caches:
        environment = {**os.environ, "TMPDIR": caches, "TORCHINDUCTOR_CACHE_DIR": caches}
        command = [python if repro.suffix == ".py" else "sh", str(repro)]
        status = subprocess.run(command, env=environment, capture_output=True, timeout=900).returncode
    return status == 1 or status < 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the compiler")
    flags = parser.parse_args()

    ops, lines, failing = [], [], 0
    print("ops lines fails forms cases  finding")
    for record in sorted(path for corpus in flags.corpus for path in corpus.glob("findings/*/finding.json")):
        finding = json.loads(record.read_text())
        repro = record.with_name(finding["repro"])
        fails = fails_afresh(repro, flags.python)
        ops.append(finding["ops"])
        lines.append(len(repro.read_text().splitlines()))
        failing += fails
        blame = " ".join([finding["blame"]["stage"], *finding["blame"]["steps"]])
        print(
            f"{ops[-1]:3} {lines[-1]:5} {'yes' if fails else 'NO':>5} {len(finding['triggers']):5} {finding['count']:5}"
            f"  {finding['id']} {finding['title'][:90]} [{blame}]"
        )
    if not ops:
        parser.error("there are no findings")
    unconfirmed = sum(len(list(corpus.glob("unconfirmed/*/finding.json"))) for corpus in flags.corpus)
    print(f"{len(ops)} findings, and {unconfirmed} unconfirmed; {failing} repros fail in a fresh process")
    print(f"ops: median {statistics.median(ops):g}, at most {max(ops)}")
    print(f"lines, blank ones included: median {statistics.median(lines):g}, at most {max(lines)}")
    return 0 if failing == len(ops) else 1


if __name__ == "__main__":
    sys.exit(main())
