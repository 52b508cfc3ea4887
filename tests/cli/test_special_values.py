"""Every pair of special values goes through the numeric ops, in PyTorch and in the built-in compiler."""

import itertools
import json
import subprocess

import pytest
from conftest import BIN, TORCH_PYTHON, write

FLOATS = {
    "f16": ("65504", "6e-8"),
    "bf16": ("3e38", "1e-39"),
    "f32": ("3e38", "1e-40"),
    "f64": ("1.7e308", "1e-310"),
}
INTEGERS = {"u8": (0, 255), "i8": (-128, 127), "i32": (-(2**31), 2**31 - 1), "i64": (-(2**63), 2**63 - 1)}

UNARY = [
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "sinh", "cosh", "tan", "expm1", "exp2", "log1p", "log2", "log10",
    "erfc", "square", "isinf", "isfinite", "signbit", "nan_to_num", "frac", "logit", "elu", "selu", "celu",
    "leaky_relu", "hardtanh", "relu6", "hardsigmoid", "hardswish", "hardshrink", "softshrink", "silu", "mish",
    "softplus", "softsign", "logsigmoid",
]  # fmt: skip
BINARY = [
    "atan2", "pow", "fmod", "copysign", "logical_xor", "fmax", "fmin", "hypot", "logaddexp", "xlogy", "clamp_min",
    "rsub",
]  # fmt: skip
OF_PAIRS = ["prod", "cumsum", "cumprod", "var", "std", "logsumexp", "nansum"]
ON_FLOATS = [
    *(f"v = {op}(x)" for op in UNARY),
    *(f"v = {op}(x, y)" for op in BINARY),
    *(f"v = pow(x, {exponent})" for exponent in (0, 1, 3, -1, -2, 0.5, -0.5, 1.5)),
    *(f"v = {op}(pairs, 1)" for op in OF_PAIRS),
    *(f"v = vector_norm(pairs, {order}, 1)" for order in (0, 1, 2, 3, -1, "inf")),
    "v = lerp(x, y, 0.3)",
    "v = add(x, y, alpha=2)",
    'v = div(x, y, "trunc")',
    'v = div(x, y, "floor")',
    'v = gelu(x, "tanh")',
    "v = round(x, 1)",
    "v = threshold(x, 0.5, 7)",
    "v = addcmul(x, y, x, 0.5)",
    "v = argsort(pairs, stable=true)",
    "v, i = topk(pairs, 1)",
]
ON_INTEGERS = [
    *(f"v = {op}(x, y)" for op in ("pow", "bitwise_left_shift", "bitwise_right_shift", "copysign", "fmax")),
    *(f"v = {op}(pairs, 1)" for op in ("prod", "cumsum", "cumprod")),
    "v = fmod(x, 7)",
    'v = div(x, 7, "trunc")',
    "v = square(x)",
    "v = sub(x, y, alpha=3)",
    "v, i = sort(pairs, descending=true)",
]


def values_of(dtype):
    if dtype in INTEGERS:
        lo, hi = INTEGERS[dtype]
        return [str(value) for value in (lo, lo + 1, -3, -2, -1, 0, 1, 2, 7, 8, 31, 32, 63, 64, hi) if value >= lo]
    sizes = ["0.0", "0.5", "1", "2", "3", "30", "inf", *FLOATS[dtype]]
    return ["nan", *sizes, *(f"-{size}" for size in sizes)]


def case(dtype, node):
    """The sign of each result is an output too, since a zero of either sign equals the other."""
    x, y = zip(*itertools.product(values_of(dtype), repeat=2), strict=True)
    return f"""shapefuzz 1
input x: {dtype}[{len(x)}]
input y: {dtype}[{len(y)}]
pairs = stack([x, y], 1)
{node}
negative = signbit(v)
return v, negative
call
x = [{", ".join(x)}]
y = [{", ".join(y)}]
"""


@pytest.mark.parametrize("target", [["eager", "--python", TORCH_PYTHON], ["cpu"]], ids=["eager", "cpu"])
def test_special_values(target):
    cases = [*itertools.product(FLOATS, ON_FLOATS), *itertools.product(INTEGERS, ON_INTEGERS)]
    files = [write(f"{index}.sf", case(*parts)) for index, parts in enumerate(cases)]
    command = [BIN / "shapefuzz", "check", "--json", *files, "--target", *target]
    lines = subprocess.run(command, capture_output=True).stdout.splitlines()
    results = dict(zip(cases, map(json.loads, lines), strict=True))
    tried = {parts: result for parts, result in results.items() if "has no lowering" not in result["message"]}
    assert {parts: result["message"] for parts, result in tried.items() if result["verdict"] != "pass"} == {}
    assert len(tried) > 300
