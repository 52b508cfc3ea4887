"""Checks the reference against PyTorch's own OpInfo samples, read from the installed package.

Run it with a Python that has torch and expecttest. Each sample becomes a case that `shapefuzz check --target eager`
must pass, float samples once more with gradients, a few of them under autocast, and each error input a case that must
come out `invalid`.

A known disagreement goes in a file under conformance/exceptions/ as a line of four tab-separated fields: the op, the
kind of check (sample, gradient, autocast or error), a regular expression for "DTYPE VERDICT: MESSAGE", and the reason.
"""

from __future__ import annotations

import argparse
import collections
import dataclasses
import itertools
import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

Record = dict[str, Any]

HERE = Path(__file__).resolve().parent
DTYPES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
LIST_KINDS = ("sizes", "constants", "numbers")
# Keywords that say where a result lives, not what it is.
IGNORED_KEYWORDS = {"device": "cpu", "layout": torch.strided, "requires_grad": False, "inplace": False}
MAX_ELEMENTS = 100_000
CASES_PER_COMMAND = 8000
AUTOCAST_SAMPLES = 12


class Inexpressible(Exception):
    """The sample uses an argument or a type that the op's record does not have."""


@dataclasses.dataclass
class Check:
    op: str
    kind: str
    dtype: str
    text: str


class CaseWriter:
    def __init__(self, kind: str) -> None:
        self.gradients = kind in ("gradient", "autocast")
        self.declarations = ["autocast bf16"] * (kind == "autocast")
        self.data: list[str] = []

    def tensor(self, value: torch.Tensor) -> str:
        if value.dtype not in DTYPES or value.layout != torch.strided or value.device.type != "cpu":
            raise Inexpressible("a kind of tensor that the IR lacks")
        if value.numel() > MAX_ELEMENTS:
            raise Inexpressible("a very large tensor")
        name = f"x{len(self.data)}"
        traits = " strided" * (not value.is_contiguous()) + " requires_grad" * (self.gradients and value.requires_grad)
        self.declarations.append(f"input {name}: {DTYPES[value.dtype]}{list(value.shape)}{traits}")
        self.data.append(f"{name} = {value.flatten().tolist()} strides {list(value.stride())}")
        return name

    def operand(self, value: Any) -> str:
        if isinstance(value, torch.Tensor):
            return self.tensor(value)
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(self.operand, value))}]"
        if isinstance(value, torch.dtype) and value in DTYPES:
            return DTYPES[value]
        if isinstance(value, str):
            return json.dumps(value)
        if value is None or type(value) in (bool, int, float):
            return repr(value)
        raise Inexpressible(f"an argument of type {type(value).__name__}")

    def case(self, record: Record, sample: Any, results: int) -> str:
        operands = ", ".join(f"{name}={self.operand(value)}" for name, value in bind(record, sample).items())
        names = ", ".join(f"v{index}" for index in range(0 if "out" in sample.kwargs else results))
        node = f"{names} = " * bool(names) + f"{record['name']}({operands})"
        return "\n".join(["shapefuzz 1", *self.declarations, node, f"return {names}", "call", *self.data, ""])


def bind(record: Record, sample: Any) -> dict[str, Any]:
    """The sample's arguments by the names of the record's parameters."""
    params = {param["name"]: param for param in record["params"]}
    arguments = [sample.input, *sample.args]
    if record["name"] in ("where", "embedding", "embedding_bag"):  # Their samples start with the second operand.
        arguments[:2] = arguments[1], arguments[0]
    if len(arguments) > len(params):
        if record["params"][-1]["kind"] not in LIST_KINDS:
            raise Inexpressible("more arguments than parameters")
        arguments[len(params) - 1 :] = [arguments[len(params) - 1 :]]
    bound = dict(zip(params, arguments, strict=False))
    for name, value in sample.kwargs.items():
        if name in params or (name == "out" and record["out"]):
            bound[name] = value
        elif value is not None and (name not in IGNORED_KEYWORDS or str(value) != str(IGNORED_KEYWORDS[name])):
            raise Inexpressible(f"the keyword {name}")
    params["out"] = {"kind": "tensor", "default": "none"}
    for name, value in bound.items():
        if params[name]["kind"] == "sizes" and type(value) is int and "default" not in params[name]:
            bound[name] = [value]
    return {name: value for name, value in bound.items() if value is not None or "default" not in params[name]}


def infos_of(record: Record) -> list[Any]:
    names = {
        record["function"].removeprefix("torch."),
        record["name"],
        f"nn.functional.{record['name']}",
        f"{record['name']}_",
    }
    own = record["name"] if "{" in record["function"] else record["function"].removeprefix("torch.")
    exact = [info for info in op_db if info.name == own]
    return exact or [info for info in op_db if info.name in names]


def result_count(info: Any, sample: Any) -> int:
    result = info(sample.input, *sample.args, **sample.kwargs)
    return len(result) if isinstance(result, (tuple, list)) else 1


def checks_of(
    record: Record, kinds: list[str], limit: int | None, skipped: collections.Counter[str]
) -> Iterator[Check]:
    results = 1

    def check(kind: str, dtype: str, sample: Any) -> Iterator[Check]:
        try:
            yield Check(record["name"], kind, dtype, CaseWriter(kind).case(record, sample, results))
        except Inexpressible as reason:
            skipped[f"{record['name']}: {reason}"] += 1

    for info in infos_of(record):
        for dtype, kind in itertools.product(DTYPES, ("sample", "gradient", "autocast")):
            differentiable = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
            if kind not in kinds or dtype not in info.supported_dtypes("cpu"):
                continue
            if kind == "gradient" and not (differentiable and dtype.is_floating_point):
                continue
            if kind == "autocast" and dtype not in (torch.float32, torch.bfloat16):
                continue
            samples = info.sample_inputs("cpu", dtype, requires_grad=kind != "sample" and differentiable)
            for sample in itertools.islice(samples, AUTOCAST_SAMPLES if kind == "autocast" else limit):
                sample.kwargs.pop("requires_grad", None)
                results = result_count(info, sample)
                yield from check(kind, DTYPES[dtype], sample)
        if "error" in kinds and info.error_inputs_func is not None:
            for error in info.error_inputs("cpu"):
                yield from check("error", "any", error.sample_input)


def verdicts_of(checks: list[Check], shapefuzz: str, python: str, folder: Path) -> list[Record]:
    files = [f"{check.op}.{check.kind}.{index}.sf" for index, check in enumerate(checks)]
    for file, check in zip(files, checks, strict=True):
        (folder / file).write_text(check.text)
    verdicts: list[Record] = []
    for start in range(0, len(files), CASES_PER_COMMAND):
        batch = files[start : start + CASES_PER_COMMAND]
        command = [shapefuzz, "check", "--json", "--target", "eager", "--python", python, *batch]
        lines = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True).stdout.splitlines()
        if len(lines) != len(batch):
            sys.exit(f"shapefuzz check stopped at {batch[len(lines)]}")
        verdicts += map(json.loads, lines)
    return verdicts


def known_reason(check: Check, outcome: str, exceptions: list[list[str]]) -> str | None:
    kinds = ("sample", "gradient", "autocast") if check.kind == "autocast" else (check.kind,)
    matches = (row for row in exceptions if row[0] == check.op and row[1] in kinds and re.search(row[2], outcome))
    return next((row[3] for row in matches), None)


def report(checks: list[Check], verdicts: list[Record], folder: Path) -> int:
    """Prints the counts, and gives the number of disagreements that have no listed reason."""
    files = sorted((HERE / "exceptions").glob("*.tsv"))
    exceptions = [line.split("\t") for file in files for line in file.read_text().splitlines() if line]
    agreed: collections.Counter[str] = collections.Counter()
    excepted: collections.Counter[str] = collections.Counter()
    unexplained: dict[str, list[str]] = collections.defaultdict(list)
    for check, verdict in zip(checks, verdicts, strict=True):
        message = verdict["message"].removeprefix(verdict["case"])
        outcome = f"{check.dtype} {verdict['verdict']}: {message}"
        if verdict["verdict"] == ("invalid" if check.kind == "error" else "pass"):
            agreed[check.kind] += 1
            (folder / verdict["case"]).unlink()
        elif reason := known_reason(check, outcome, exceptions):
            excepted[f"{check.op} ({check.kind}): {reason}"] += 1
        else:
            group = (
                f"{check.op} ({check.kind}) {verdict['verdict']} {re.sub(r'[-0-9.e, ]{2,}|[0-9]', ' ', message)[:40]}"
            )
            unexplained[group].append(f"{verdict['case']}: {outcome[:200]}")
    for reason, count in sorted(excepted.items()):
        print(f"exception x{count}: {reason}")
    for examples in unexplained.values():
        print(f"DISAGREES x{len(examples)}: {examples[0]}")
    disagreements = sum(map(len, unexplained.values()))
    print(f"{len({check.op for check in checks})} ops; agree: {dict(agreed)}", end="; ")
    print(f"listed exceptions: {excepted.total()}; unexplained: {disagreements}")
    return disagreements


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ops", nargs="*", help="the ops to check (default: all)")
    parser.add_argument("--kinds", default="sample,gradient,autocast,error")
    parser.add_argument("--limit", type=int, help="samples for each op, dtype and kind (default: all)")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the cases that disagree")
    parser.add_argument("--shapefuzz", type=Path, default=HERE.parent / "build" / "bin" / "shapefuzz")
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    shapefuzz = str(flags.shapefuzz.resolve())
    records = map(json.loads, subprocess.check_output([shapefuzz, "ops", "--json"], text=True).splitlines())
    chosen = [record for record in records if not flags.ops or record["name"] in flags.ops]
    skipped: collections.Counter[str] = collections.Counter()
    checks = [check for record in chosen for check in checks_of(record, flags.kinds.split(","), flags.limit, skipped)]
    print("no OpInfo:", " ".join(record["name"] for record in chosen if not infos_of(record)))
    for reason, count in sorted(skipped.items()):
        print(f"inexpressible x{count}: {reason}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = flags.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return int(report(checks, verdicts_of(checks, shapefuzz, sys.executable, folder), folder) > 0)


if __name__ == "__main__":
    sys.exit(main())
