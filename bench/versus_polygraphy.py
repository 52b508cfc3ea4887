"""Nodes left and time taken on ONNX models: shapefuzz beside `polygraphy debug reduce`.

    PYTHON bench/versus_polygraphy.py

PYTHON needs onnx, onnxruntime, polygraphy and onnx-graphsurgeon. Each model is a stack of residual layers with a real
fault of ONNX Runtime's optimizer inside. Shapes are frozen, as Polygraphy advises. It runs twice: with `polygraphy run`
as its check, which is how its manual has it, and with a script of a few lines, which starts sooner.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from timing import Times, ratios, reduce, timed

SIZES = [(6, 8), (60, 8), (24, 384)]  # Layers, of 8 nodes each, and the width of their matrices.

LAYER = """
  mean{n} = ReduceMean <axes = [-1]> ({x})
  centered{n} = Sub({x}, mean{n})
  product{n} = MatMul(centered{n}, weight{n})
  biased{n} = Add(product{n}, bias{n})
  active{n} = Tanh(biased{n})
  gate{n} = Sigmoid(centered{n})
  update{n} = Mul(active{n}, gate{n})
  {y} = Add({x}, update{n})
"""

FAULTS = {
    "Transpose that moves nothing, into Gemm": """
  same = Transpose <perm = [0, 1]> (x0)
  product = MatMul(same, weight{n})
  shortcut = Add(product, bias{n})
  {y} = Add({x}, shortcut)
""",
    "Pad with zeros, into MaxPool": """
  size = Abs({x})
  negative = Neg(size)
  image = Reshape(negative, image_shape)
  padded = Pad(image, pads)
  pooled = MaxPool <kernel_shape = [2, 2]> (padded)
  {y} = Reshape(pooled, matrix_shape)
""",
    "Relu into Clip, in f64": """
  wide = Cast <to = 11> ({x})
  positive = Relu(wide)
  clipped = Clip(positive, low, high)
  {y} = Cast <to = 1> (clipped)
""",
}

# Polygraphy gets the values inside a model from ONNX Runtime, and would stop at the very crash that it is to reduce.
POLYGRAPHY = """
import sys, onnxruntime as ort
from polygraphy.tools import main
class Plain(ort.SessionOptions):
    def __init__(self):
        super().__init__()
        self.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
ort.SessionOptions = Plain
sys.exit(main())
"""

RUN = "$0 -c 'from polygraphy.tools import main; exit(main())' run polygraphy_debug.onnx --onnxrt"
RUN_CHECK = (
    f"{RUN} --graph-optimization-level ORT_DISABLE_ALL --val-range '[-2,2]' --save-outputs plain.json || exit 0; "
    f"{RUN} --val-range '[-2,2]' --load-outputs plain.json --rtol 1e-3 --atol 1e-3"
)

# Exits 1 if the optimized model fails or differs, where the plain one runs.
SCRIPT_CHECK = """
import sys, numpy as np, onnxruntime as ort
def run(level):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    session = ort.InferenceSession("polygraphy_debug.onnx", options)
    dtypes = {"tensor(float)": np.float32, "tensor(double)": np.float64}
    rng = np.random.default_rng(0)
    return session.run(None, {x.name: rng.normal(size=x.shape).astype(dtypes[x.type]) for x in session.get_inputs()})
try:
    expected = run(ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
except Exception:
    sys.exit(0)
actual = run(ort.GraphOptimizationLevel.ORT_ENABLE_ALL)
sys.exit(not all(np.allclose(a, b, rtol=1e-3, atol=1e-3) for a, b in zip(actual, expected)))
"""


CHECKS = {"polygraphy run": ["sh", "-c", RUN_CHECK, sys.executable], "script": [sys.executable, "check.py"]}


def model_with(fault: str, layers: int, width: int) -> onnx.ModelProto:
    parts = [LAYER] * layers
    parts.insert(2 * layers // 3, fault)
    body = "".join(part.format(n=n, x=f"x{n}", y=f"x{n + 1}") for n, part in enumerate(parts))
    matrix = f"float[{width}, {width}]"
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 17]> stack ({matrix} x0) => ({matrix} x{len(parts)}) {{ {body} }}'
    )
    rng = np.random.default_rng(0)
    constants = {
        **{f"weight{n}": rng.normal(size=(width, width)).astype(np.float32) / width for n in range(len(parts))},
        **{f"bias{n}": rng.normal(size=width).astype(np.float32) / width for n in range(len(parts))},
        "image_shape": np.array([1, 1, width, width]),
        "matrix_shape": np.array([width, width]),
        "pads": np.array([0, 0, 0, 0, 0, 0, 1, 1]),
        "low": np.array(-0.5),
        "high": np.array(0.5),
    }
    used = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(constants[name], name) for name in constants if name in used
    )
    return onnx.shape_inference.infer_shapes(model)


def run_polygraphy(model: Path, check: list[str]) -> tuple[int, Times]:
    folder = Path(tempfile.mkdtemp(dir=model.parent))
    (folder / "check.py").write_text(SCRIPT_CHECK)
    command = [sys.executable, "-c", POLYGRAPHY, "debug", "reduce", str(model), "-o", "reduced.onnx", "--check", *check]
    with timed() as times:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stdout + done.stderr)
    return len(onnx.load(folder / "reduced.onnx").graph.node), times


def main() -> None:
    for layers, width in SIZES:
        for name, fault in FAULTS.items():
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                onnx.save(model_with(fault, layers, width), folder / "model.onnx")
                with timed() as ours:
                    result = reduce(folder / "model.onnx", "--target", "onnxruntime", "--python", sys.executable)
                print(f"{name}, among {result['ops_before']} nodes of width {width}")
                print(f"  shapefuzz                  {result['ops']:3} nodes left; {ours}")
                for label, check in CHECKS.items():
                    left, theirs = run_polygraphy(folder / "model.onnx", check)
                    print(f"  polygraphy, {label:14} {left:3} nodes left; {theirs}; {ratios(theirs, ours)}", flush=True)


if __name__ == "__main__":
    main()
