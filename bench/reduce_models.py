"""Reduces real models that have a known bug in the middle, and prints what that leaves and costs.

    python bench/reduce_models.py --python PYTHON --onnx-python ONNX_PYTHON [MODEL[:FAULT] ...]

PYTHON has PyTorch 2.14.1, `timm`, `transformers` and `onnx`; ONNX_PYTHON has ONNX Runtime. spliced_models.py lists the
models and faults. `onnx-bert` is BERT, exported beforehand. Memory is the peak of the sum over all our processes,
sampled four times a second: PSS counts once the pages that forked workers share, and RSS counts them for each.
"""

from __future__ import annotations

import argparse
import collections
import concurrent.futures
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from timing import reduce, timed

HERE = Path(__file__).resolve().parent
DEFAULT_FAULTS = {
    "mvitv2": "flat_argmax",
    "xcit": "permuted_keys",
    "bert": "floor_division",
    "hubert": "scalar_cumsum",
    "reformer": "scalar_cumsum",
    "onnx-bert": "padded_pool",
}
# What each bug takes on its own.
FAULT_OPS = {
    "flat_argmax": 3,
    "permuted_keys": 5,
    "floor_division": 1,
    "gather_into": 1,
    "scalar_cumsum": 3,
    "padded_pool": 2,
    "double_clip": 2,
}
CASE = """\
import sys

sys.path.append({folder!r})
import spliced_models

model, calls = spliced_models.spliced({model!r}, {fault!r})
"""


def descendants_bytes(pid: int) -> collections.Counter[str]:
    """Their `Pss` and `Rss`."""
    total: collections.Counter[str] = collections.Counter()
    with contextlib.suppress(OSError):  # A process may end meanwhile.
        for child in " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")).split():
            sizes = re.findall(r"^(Pss|Rss): *(\d+) kB", Path(f"/proc/{child}/smaps_rollup").read_text(), re.MULTILINE)
            total.update({kind: int(size) * 1024 for kind, size in sizes})
            total.update(descendants_bytes(int(child)))
    return total


def measure(case: Path, *flags: str) -> tuple[Any, str]:
    peak: collections.Counter[str] = collections.Counter()
    with timed() as times, concurrent.futures.ThreadPoolExecutor() as pool:
        result = pool.submit(reduce, case, *flags)
        while concurrent.futures.wait([result], timeout=0.25).not_done:
            peak |= descendants_bytes(os.getpid())
    return result.result(), f"{times}, {peak['Pss'] / 1e9:.2f} GB PSS, {peak['Rss'] / 1e9:.2f} GB RSS"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(DEFAULT_FAULTS))
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--onnx-python", default=sys.executable)
    parser.add_argument("--flags", default="", help="further ones for shapefuzz reduce, as in --flags='--jobs 1'")
    parser.add_argument("--keep", type=Path, help="a folder for the cases and their results")
    flags = parser.parse_args()
    for choice in flags.models:
        model, _, fault = choice.partition(":")
        fault = fault or DEFAULT_FAULTS[model]
        with tempfile.TemporaryDirectory() as temporary:
            case = (flags.keep or Path(temporary)) / f"{model}-{fault}"
            case.parent.mkdir(exist_ok=True)
            if model == "onnx-bert":
                if not case.exists():
                    subprocess.run([flags.python, HERE / "spliced_models.py", fault, case], check=True)
                target = ["--target", "onnxruntime", "--python", flags.onnx_python]
            else:
                case = case.with_suffix(".py")
                case.write_text(CASE.format(folder=str(HERE), model=model, fault=fault))
                target = ["--target", "inductor", "--python", flags.python]
            result, cost = measure(case, *target, *flags.flags.split())
        ops = f"{result['ops_before']:4} ops to {result['ops']} (the fault has {FAULT_OPS[fault]})"
        print(f"{model:9} {fault:14} {ops} in {result['queries']:3} queries, {cost}", flush=True)


if __name__ == "__main__":
    main()
