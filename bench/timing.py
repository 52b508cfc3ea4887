"""What the benchmarks against other reducers share."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHAPEFUZZ = Path(__file__).resolve().parents[1] / "build" / "bin" / "shapefuzz"


@dataclass
class Times:
    wall: float = 0
    cpu: float = 0

    def __str__(self) -> str:
        return f"{self.wall:6.1f} s wall, {self.cpu:6.1f} s CPU"


@contextmanager
def timed() -> Iterator[Times]:
    """The CPU time is that of this process and of all the children that end within the block."""
    times, wall, cpu = Times(), time.monotonic(), sum(os.times()[:4])
    yield times
    times.wall, times.cpu = time.monotonic() - wall, sum(os.times()[:4]) - cpu


def ratios(theirs: Times, ours: Times) -> str:
    return f"{theirs.wall / ours.wall:.1f} times sooner, with {theirs.cpu / ours.cpu:.1f} times less CPU"


def reduce(case: Path, *flags: str) -> Any:
    """The JSON of `shapefuzz reduce`, which must deliver."""
    command = [str(SHAPEFUZZ), "reduce", str(case), "--out", f"{case}.reduced", "--json", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)
