"""Gives shapefuzz and NNSmith the same CPU time on one compiler, one after the other, on graphs of 10 ops.

Both times include starting up, but not what is done once on a machine: Inductor's probes and precompiled headers, and
NNSmith's list of the ops that work. NNSmith's reports are kept in OUT/nnsmith/groups, a folder for each kind.
"""

from __future__ import annotations

import argparse
import collections
import json
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
MEMORY_BYTES = 4 << 30
SETUP_TRIES = 5
# With --rate, what makes our cases like NNSmith's, but for the further calls.
LIKE_FOR_LIKE = {
    "inductor": [
        *("--calls", "16", "--one-compile"),
        *(f"--option={setting}" for setting in ("max_compiles=2", "fullgraph=false", "threads=1", "export=false")),
        *("--option=inductor.cpp_wrapper=false", "--option=inductor.cpp.simdlen=none"),
        *(f"--option=dynamo.capture_{what}=true" for what in ("scalar_outputs", "dynamic_output_shape_ops")),
    ],
    "onnxruntime": ["--calls", "4"],
}


def children_cpu_seconds() -> float:
    return sum(os.times()[2:4])


def show(name: str, cases: int, seconds: float, note: str) -> float:
    print(f"{name:<22}{cases:>8} cases{seconds:>9.1f} CPU-s{cases / seconds:>9.2f} per CPU-s   {note}", flush=True)
    return cases / seconds


def run_shapefuzz(given: argparse.Namespace, name: str, flags: list[str]) -> float:
    folder = given.out / name.replace(" ", "-")
    command = [given.shapefuzz, "fuzz", "--target", given.target, "--python", given.python, "--seed", str(given.seed)]
    command += ["--jobs", "1", "--json", *flags]
    subprocess.run([*command, "--cases", "1", "--count-only", "--corpus", folder], capture_output=True)
    before = children_cpu_seconds()
    run = subprocess.run([*command, "--cpu-time", f"{given.seconds}s", "--corpus", folder], stdout=subprocess.PIPE)
    seconds = children_cpu_seconds() - before
    if not run.stdout:
        sys.exit(f"shapefuzz ended with status {run.returncode}")
    (folder / "summary.json").write_bytes(run.stdout)
    summary = json.loads(run.stdout)
    note = f"{summary['calls']} calls, {summary['verdicts']['pass']} pass, {len(summary['findings'])} findings"
    return show(name, summary["cases"], seconds, note)


def kind_of(report: Path) -> str:
    """The symptom, and the words of the last error that do not vary with the model."""
    log = (report / "err.log").read_text(errors="replace")
    errors = re.findall(r"^[\w.]*(?:Error|Exception|Fail|Graph|Argument|Implemented|Unsupported)\w*:.*", log, re.M)
    mismatches = re.findall(r"^.*(?:location mismatch|mismatch\)|Mismatched elements)", log, re.M)
    text = re.sub(r"^(\w+\.)+|'[^']*'", "", (mismatches or errors or [log])[-1])
    words = re.findall(r"[\w/]+", text)
    return "-".join([report.name.split("-")[1].removeprefix("Symptom."), *filter(str.isalpha, words)])[:150]


def group_reports(folder: Path) -> collections.Counter[str]:
    groups: collections.Counter[str] = collections.Counter()
    for log in sorted(folder.glob("seed-*/*/err.log")):
        kind = kind_of(log.parent)
        groups[kind] += 1
        (folder / "groups" / kind).mkdir(parents=True, exist_ok=True)
        log.parent.rename(folder / "groups" / kind / str(groups[kind]))
    (folder / "groups.txt").write_text("".join(f"{count:6} {kind}\n" for kind, count in groups.most_common()))
    return groups


def run_nnsmith(given: argparse.Namespace) -> float:
    folder = given.out / "nnsmith"
    folder.mkdir()
    environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"), "TORCHINDUCTOR_COMPILE_THREADS": "1"}

    def start(seed: int, seconds: float) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [given.nnsmith_python, HERE / "nnsmith_runner.py", given.target, folder, str(seed), str(seconds)],
            env=environment,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES)),
        )

    seed = given.seed * 1000
    for _ in range(SETUP_TRIES):  # Listing the ops that work trips over some of NNSmith's own random choices.
        seed += 1
        if not (setup := start(seed, 0)).returncode:
            break
    else:
        sys.exit(f"NNSmith does not start in {given.nnsmith_python}:\n{setup.stderr.decode(errors='replace')}")
    before = children_cpu_seconds()
    while (left := given.seconds - (children_cpu_seconds() - before)) > 0:
        seed += 1
        if not (run := start(seed, left)).returncode:
            break
        # NNSmith dies with the compiler, so its report is written here, and it goes on under another seed.
        report = folder / f"seed-{seed}" / "bug-Death"
        report.mkdir(parents=True)
        doing = (folder / "running.txt").read_text()
        (report / "err.log").write_text(f"exit status {run.returncode} while {doing}")
        (report / "stderr.log").write_bytes(run.stderr)
    seconds = children_cpu_seconds() - before
    groups = group_reports(folder)
    cases = len((folder / "cases.txt").read_text().splitlines())
    return show("NNSmith", cases, seconds, f"{groups.total()} reports of {len(groups)} kinds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=LIKE_FOR_LIKE)
    parser.add_argument("--python", required=True, help="the Python that has the compiler")
    parser.add_argument("--nnsmith-python", required=True, help="one that has the same release, PyTorch and NNSmith")
    parser.add_argument("--seconds", type=float, default=300, help="of CPU time for each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=lambda path: Path(path).resolve(), required=True, help="a new folder")
    parser.add_argument("--shapefuzz", default=HERE.parent / "build" / "bin" / "shapefuzz")
    parser.add_argument("--dynamic", choices=["true", "false"], default="true", help="NNSmith's shapes are static")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--rate", action="store_true", help="compare the rates of checking alone, like for like")
    mode.add_argument("--only-nnsmith", action="store_true", help="for a campaign of ours that has been run already")
    given = parser.parse_args()
    if given.out.exists():
        parser.error(f"{given.out} exists already")
    given.out.mkdir(parents=True)

    peers = {"NNSmith": run_nnsmith(given)}
    if given.only_nnsmith:
        return
    flags = ["--count-only", *LIKE_FOR_LIKE[given.target]] if given.rate else []
    if given.rate and given.target == "inductor":
        flags.append(f"--option=dynamic={given.dynamic}")
        peers["shapefuzz unbatched"] = run_shapefuzz(given, "shapefuzz unbatched", [*flags, "--batch", "1"])
    ours = run_shapefuzz(given, "shapefuzz", flags)
    for name, rate in peers.items():
        print(f"shapefuzz checks {ours / rate:.2f} times as many cases as {name}" if rate else f"{name} checked none")


if __name__ == "__main__":
    main()
