"""Cases with more data than source or the reference can hold."""

from pathlib import Path

from conftest import TORCH_PYTHON, run
from test_python_cases import case
from test_torch import on


def test_large_tensors_lie_in_files_beside_the_source():
    model = case("model", "lambda x: x.t().sin()", "[(torch.randn(80, 80).t(),)]")
    run("reduce", model, "--test", "grep -q 'load(.f32-80x80' {}", "--python", TORCH_PYTHON, "--out", "out")
    assert len(list(Path("out/tensors").glob("*.safetensors"))) == 1
    run("check", "out/case.py", "out/case.sf", *on("eager"))
