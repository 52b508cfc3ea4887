"""Time from a failing model to its reduced repro: shapefuzz beside TORCHDYNAMO_REPRO_AFTER.

    python3 bench/versus_repro_after.py --python build/torch/python [CASE.py]

Each side starts from the same Python case, which must crash Inductor. Neither has compiled it before, and neither
pays for what PyTorch builds once for each machine: an unrelated compile comes first.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import SHAPEFUZZ, Times, ratios, reduce, timed

RUNNER = """
import torch, case
compiled = torch.compile(case.model, **getattr(case, "options", {}))
for arguments in case.calls():
    compiled(*arguments)
"""
UNRELATED = "import torch\nmodel = lambda x: x.sin() + 1\ncalls = lambda: [(torch.ones(40),)]\n"


def run_peer(python: str, case: Path, after: str, folder: Path) -> Times:
    environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(*arguments: str) -> str:
        done = subprocess.run([python, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        return done.stdout + done.stderr

    (folder / "case.py").write_text(UNRELATED)
    run("-c", RUNNER)
    shutil.copy(case, folder / "case.py")
    environment["TORCHDYNAMO_REPRO_AFTER"] = after
    with timed() as times:
        log = run("-c", RUNNER)
        del environment["TORCHDYNAMO_REPRO_AFTER"]
        for launcher in list(folder.rglob("minifier_launcher.py"))[:1]:
            log = run(str(launcher))
    queries = re.search(r"Made (\d+) queries", log)
    if not queries:
        raise SystemExit(f"PyTorch's minifier did not finish:\n{log[-3000:]}")
    ops = len(
        re.findall(
            r"^ +\w+(?::.*)? = .*\(",
            (folder / "repro.py").read_text().split("def forward")[1].split("return")[0],
            re.MULTILINE,
        )
    )
    print(f"TORCHDYNAMO_REPRO_AFTER={after}: {ops} ops after {queries[1]} queries; {times}", flush=True)
    return times


def run_shapefuzz(python: str, case: Path, folder: Path) -> Times:
    flags = ["--target", "inductor", "--python", python]
    (folder / "unrelated.py").write_text(UNRELATED)
    subprocess.run([SHAPEFUZZ, "check", folder / "unrelated.py", *flags], check=True, capture_output=True)
    shutil.copy(case, folder / "case.py")
    with timed() as times:
        result = reduce(folder / "case.py", *flags)
    print(
        f"shapefuzz: {result['ops_before']} to {result['ops']} ops after {result['queries']} queries; {times}",
        flush=True,
    )
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", nargs="?", type=Path, default=Path(__file__).with_name("fifty_ops.py"))
    parser.add_argument("--python", required=True, type=os.path.abspath)
    parser.add_argument("--after", choices=("aot", "dynamo"), default="aot", help="aot is the one for Inductor")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as own, tempfile.TemporaryDirectory() as other:
        ours = run_shapefuzz(flags.python, flags.case, Path(own))
        theirs = run_peer(flags.python, flags.case, flags.after, Path(other))
    print(f"shapefuzz finishes {ratios(theirs, ours)}")


if __name__ == "__main__":
    main()
