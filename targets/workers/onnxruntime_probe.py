"""Experiments in the ONNX Runtime worker: optimizers skipped, and a record of what they did.

docs/protocol.md describes the options.
"""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import onnxruntime
import onnxruntime.datasets
from wire import Json

# The first step that brings a failure about is blamed, so what only prepares for other steps must come before them.
# The log does not name single rewrite rules. A release ignores the names that it lacks.
PREPARING = [
    "ConstantSharing",
    "CommonSubexpressionElimination",
    "ConstantFolding",
    "EliminateIdentity",
    "EliminateSlice",
    "UnsqueezeElimination",
    "EliminateDropout",
    "ExpandElimination",
    "CastElimination",
    "CastChainElimination",
    "PreShapeNodeElimination",
    "NoopElimination",
]
# These run again on what the other optimizers of the first level have made.
FUSING_RULES = [
    "DivMulFusion",
    "FuseReluClip",
    "GemmSumFusion",
    "GemmTransposeFusion",
    "NotWhereFusion",
    "ConvAddFusion",
    "ConvMulFusion",
    "ConvBNFusion",
    "Pad_Fusion",
    "MatMul_BatchNormalization_Fusion",
    "LabelEncoderFusion",
    "ClipQuantRewrite",
    "ReluQuantRewrite",
]
INFO = 1


@contextlib.contextmanager
def stderr_into(file: BinaryIO) -> Iterator[None]:
    saved = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def new_session(model: bytes | str, options: Any, skipped: list[str]) -> Any:
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], disabled_optimizers=skipped)


def optimizers() -> list[str]:
    """In the order in which this release runs them, as it logs them for a model on which none can fail."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = INFO
    with tempfile.TemporaryFile() as log:
        with stderr_into(log):
            new_session(onnxruntime.datasets.get_example("sigmoid.onnx"), options, [])
        log.seek(0)
        logged = re.findall(r"GraphTransformer (\w+) modified", log.read().decode(errors="replace"))
    steps = list(PREPARING)
    for name in logged:
        steps += {"Level1_RuleBasedTransformer": [], "Level2_RuleBasedTransformer": FUSING_RULES}.get(name, [name])
    return steps


def open_session(request: Json, model: bytes, options: Any) -> Any:
    experiment = {} if request["baseline"] else request["options"]
    if folder := experiment.get("probe"):
        Path(folder, "steps").write_text("".join(f"optimizer {name}\n" for name in optimizers()))
        options.optimized_model_filepath = os.path.join(folder, "optimized.onnx")
    return new_session(model, options, experiment["skip"].split(",") if "skip" in experiment else [])
