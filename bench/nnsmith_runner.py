"""Runs NNSmith's own loop for a given CPU time. versus_nnsmith.py starts it, in a Python that can import NNSmith.

Usage: nnsmith_runner.py TARGET FOLDER SEED CPU_SECONDS. With 0 seconds it only does what NNSmith does once on a
machine. It adds a line to FOLDER/cases.txt for each case, so that a crash loses no count.
"""

from __future__ import annotations

import functools
import logging
import os
import random
import signal
import sys
import warnings
from pathlib import Path
from typing import Any

import hydra
import torch
from nnsmith import narrow_spec
from nnsmith.cli.fuzz import FuzzingLoop

SETTINGS = {
    "inductor": ["model.type=torch", "backend.type=pt2"],
    "onnxruntime": ["model.type=onnx", "backend.type=onnxruntime"],
}
HANG_SECONDS = 300


def repair(target: str) -> None:
    """What commit bc0af42 needs to start on a current PyTorch."""
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    if target == "inductor":  # To list the ops that work it would compile each at each dtype, which takes hours.
        infer = narrow_spec.infer_topset_from_scratch
        narrow_spec.infer_topset_from_scratch = lambda model, _, **rest: infer(model, None, **rest)


def open_loop(target: str, reports: Path, seed: int) -> Any:
    with hydra.initialize_config_module("nnsmith.config", version_base=None):
        settings = [*SETTINGS[target], "mgen.max_nodes=10", f"fuzz.seed={seed}"]
        config = hydra.compose("main", overrides=settings)
    config.fuzz.root = str(reports)
    return FuzzingLoop(config)


def main(target: str, folder: Path, seed: int, cpu_seconds: float) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    repair(target)
    random.seed(seed)
    loop = open_loop(target, folder / f"seed-{seed}", seed)
    if target == "inductor" and cpu_seconds == 0:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(40))
        if not torch._inductor.codecache.pick_vec_isa():
            sys.exit("Inductor emits scalar code here, which would flatter whoever runs it")
    with open(folder / "cases.txt", "a", buffering=1) as cases:
        while sum(os.times()[:4]) < cpu_seconds:
            signal.alarm(HANG_SECONDS)
            case_seed = random.getrandbits(32)
            (folder / "running.txt").write_text(f"generating the model of seed {case_seed}")
            try:
                case = loop.make_testcase(case_seed)
            except Exception:  # NNSmith's own loop skips these too.
                continue
            (folder / "running.txt").write_text(f"checking the model of seed {case_seed}")
            print(case_seed, loop.validate_and_report(case), file=cases)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
