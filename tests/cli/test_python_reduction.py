"""Reducing the Python itself, where the captured graph does not show the failure."""

from pathlib import Path

from conftest import TORCH_PYTHON, run, run_json, status_of
from test_python_cases import case
from test_torch import planted

# Capture runs in eager, so it never sees the sine.
HIDDEN_SINE = """
def activate(x, gain):
    shifted = x - x.mean()
    for _ in range(2):
        shifted = shifted * gain
    with torch.no_grad():
        shifted = shifted.sin() if torch.compiler.is_compiling() else shifted.cos()
    return shifted.relu()

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(6, 6)

    def forward(self, x):
        return x + activate(self.inner(x), gain=2)
"""


def test_the_python_is_reduced_where_capture_loses_the_failure(monkeypatch):
    model = case("model", "nn.Sequential(nn.LayerNorm(6), Block())", before=HIDDEN_SINE)
    result = run_json("reduce", model, *planted("no_sin"), "--out", "out")
    said = "the Python itself was reduced, down to 1"
    assert said in result["note"] and "activate" in result["note"]
    assert said in Path(result["report"]).read_text()
    source = Path(result["case"]).read_text()
    assert "sin()" in source and not any(word in source for word in ("Linear", "mean", "relu", "range", "no_grad"))
    assert result["ops"] == 1 and result["confirmed"]

    monkeypatch.setenv("PLANTED_FIXED", "1")
    assert status_of(TORCH_PYTHON, result["repro"]) == 0


# The trace cannot follow a root of a size, so each call has a graph of its own.
TWO_GRAPHS = """
class Model(nn.Linear):
    def forward(self, x):
        y = F.linear(x.exp(), self.weight)
        return y * len(x) ** 0.5
"""


def test_calls_that_fall_into_different_graphs():
    model = case("model", "Model(6, 2)", before=TWO_GRAPHS)
    result = run_json("reduce", model, *planted("stale_shape"), "--option", "dynamic=true", "--out", "out")
    assert (result["ops"], result["confirmed"]) == (1, True) and "Python itself" in result["note"]
    source = Path(result["case"]).read_text()
    assert "** 0.5" in source and "exp()" not in source and "backward = False" in source


def test_a_test_command_gets_python_too():
    model = case("model", "lambda x: activate(x.exp(), 2)", before=HIDDEN_SINE)
    result = run("reduce", model, "--test", "grep -q is_compiling {}", "--python", TORCH_PYTHON, "--out", "out")
    assert "Python itself" in result.stderr
    assert "exp" not in Path("out/case.py").read_text() and status_of("out/repro.sh") == 1
