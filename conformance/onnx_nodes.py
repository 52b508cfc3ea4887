"""Checks a target against the node tests that the installed onnx package ships, and prints the count of each verdict.

Run it with a Python that has onnx. With the default target it exits 1 unless every test passes or is `unsupported`.
"""

from __future__ import annotations

import argparse
import collections
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import onnx

ROOT = Path(__file__).resolve().parents[1]
TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def check(program: Path, target: str, tests: list[Path]) -> list[dict[str, Any]]:
    command = [str(program), "check", "--json", "--target", target, "--python", sys.executable]
    run = subprocess.run([*command, *(test.name for test in tests)], cwd=TESTS, capture_output=True, text=True)
    results = [json.loads(line) for line in run.stdout.splitlines()]
    if len(results) != len(tests):
        sys.exit(f"shapefuzz stopped at {tests[len(results)].name} with status {run.returncode}\n{run.stderr}")
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapefuzz", type=Path, default=ROOT / "build" / "bin" / "shapefuzz")
    parser.add_argument("--target", default="reference")
    parser.add_argument("--only", default="", help="a regular expression for the names of the tests")
    parser.add_argument("--reasons", action="store_true", help="also count the reasons for `unsupported`")
    flags = parser.parse_args()

    tests = [test for test in sorted(TESTS.iterdir()) if re.search(flags.only, test.name)]
    if not tests:
        parser.error(f"no test in {TESTS} matches")
    results = check(flags.shapefuzz.resolve(), flags.target, tests)
    failures = [result for result in results if result["verdict"] not in ("pass", "unsupported")]
    for result in failures:
        print(f"{result['case']}: {result['verdict']}: {result['message']}")
    if flags.reasons:
        reasons = (
            re.sub("`.*?`", "NAME", result["message"]) for result in results if result["verdict"] == "unsupported"
        )
        for reason, count in collections.Counter(reasons).most_common():
            print(f"{count:5} {reason}")

    verdicts = collections.Counter(result["verdict"] for result in results)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"onnx {onnx.__version__}, {len(results)} tests: {counts}")
    elements = [result["elements"] for result in results if result["verdict"] == "pass"]
    tight = sum(each["tight"] == each["total"] for each in elements)
    print(f"Every output element is judged tightly in {tight} of the {len(elements)} that pass.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
