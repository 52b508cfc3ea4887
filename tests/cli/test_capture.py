"""`shapefuzz capture`: from an unedited script to a case."""

import json
from pathlib import Path

from conftest import TORCH_PYTHON, run, run_json, status_of, write

# A back end that fails on whichever graphs the script's argument names.
PRELUDE = """\
import collections, dataclasses, enum, functools, os, sys
import torch
import torch.nn as nn
import torch.nn.functional as F
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

FAULT = sys.argv[1]

def compiler(stage):
    def compile_graph(graph, inputs):
        symbolic = any(isinstance(x, torch.SymInt) for x in inputs)
        if FAULT == stage and symbolic and torch._dynamo.config.cache_size_limit == 11:
            raise ValueError(f"cannot compile a symbolic {stage} pass")
        if FAULT == "dies" and symbolic:
            os.abort()
        if FAULT == "wrong" and stage == "forward":
            return make_boxed_func(lambda *args: [graph(*args)[0] + 1, *graph(*args)[1:]])
        return make_boxed_func(graph)
    return compile_graph

def backend(graph, inputs):
    return aot_autograd(fw_compiler=compiler("forward"), bw_compiler=compiler("backward"))(graph, inputs)

torch._dynamo.config.cache_size_limit = 11
"""
TRAINING = """
@dataclasses.dataclass
class Config:
    width: int = 12

class Net(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.layers = nn.Sequential(nn.Linear(config.width, 9), nn.BatchNorm1d(9), nn.GELU())

    def forward(self, x, *, scale):
        return self.layers(x.view(-1, self.config.width)) * scale

model = torch.compile(Net(Config()), backend=backend)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
data = torch.randn(100_000, 12)
for start, rows in enumerate((8, 8, 8, 5)):
    model(data[50_000 + start :][:rows], scale=2).sum().backward()
    optimizer.step()
    print("step", start)
"""


def capture(body, fault, status):
    result = run(
        "capture", "--json", "--out", "out", "--", TORCH_PYTHON, write("train.py", PRELUDE + body), fault, status=status
    )
    return json.loads(result.stdout), result.stderr


def test_a_crash_in_backward_is_saved_with_its_earlier_calls_and_config():
    saved, log = capture(TRAINING, "backward", status=1)
    assert (saved["verdict"], saved["region"], saved["script"]) == ("crash", "Net", "exit status 1")
    assert saved["message"] == "call 2: ValueError: cannot compile a symbolic backward pass"
    assert "step 2" in log
    assert sum(file.stat().st_size for file in Path("out").rglob("*")) < 50_000  # The data set stays behind.

    Path("train.py").unlink()
    reduced = run_json("reduce", saved["case"], "--target", saved["target"], "--python", TORCH_PYTHON, "--out", "small")
    assert (reduced["ops"], reduced["confirmed"]) == (1, True)


def test_a_script_that_dies_leaves_the_call_that_killed_it():
    saved, _ = capture(TRAINING, "dies", status=1)
    assert (saved["script"], saved["message"]) == ("SIGABRT", "call 2: the worker died with SIGABRT")


ODDITIES = """
Batch = collections.namedtuple("Batch", "x rest")

class Kind(enum.Enum):
    SOFT = 1

class Child(nn.Module):
    factor = 3

    def forward(self, x):
        return x * self.factor * self.parent[0].gain

def build(shift):
    net = nn.ModuleDict({"lstm": nn.LSTM(4, 4), "child": Child(), "head": nn.Linear(4, 4), "tied": nn.Linear(4, 4)})
    net.gain, net.child.parent, net.tied.weight = 0.5, [net], net.head.weight
    nn.utils.parametrize.register_parametrization(net.head, "bias", nn.Tanh())
    net.child.register_forward_hook(lambda module, args, result, by=shift: result + by + shift)
    return net

model, calls, log = build(0.25), functools.partial(F.softmax, dim=-1), open(os.devnull)
model.log = log
plain = nn.Linear.forward
nn.Linear.forward = lambda self, x: plain(self, x).neg()

@torch.compile(backend=backend)
@torch.no_grad()
def step(batch, kind):
    batch.x.mul_(2)
    y = model.tied(model.head(model.child(batch.x + batch.rest["row"])))
    return calls(y) if kind is Kind.SOFT else y

x = torch.randn(4, 3).t()
with torch.autocast("cpu", torch.bfloat16):
    torch.save(step(Batch(x, {"row": x[1]}), Kind.SOFT), "result.pt")
"""


def test_the_case_computes_what_the_script_did():
    saved, _ = capture(ODDITIES, "none", status=0)
    assert (saved["verdict"], saved["region"]) == ("pass", "step")
    assert "# None stands in for log" in Path(saved["case"]).read_text()
    replay = """
import runpy, torch
case = runpy.run_path("out/case.py")
with case["around"](0):
    result = case["model"](*case["calls"]()[0])
torch.testing.assert_close(result, torch.load("result.pt"))
"""
    assert status_of(TORCH_PYTHON, "-c", replay) == 0


def test_a_wrong_result_is_found_in_a_script_that_ends_well():
    body = "torch.compile(lambda x: x.sin(), backend=backend)(torch.ones(3))\n"
    body += "torch.compile(torch.cos, backend='eager')(torch.ones(3))"
    saved, log = capture(body, "wrong", status=1)
    assert (saved["verdict"], saved["script"]) == ("wrong", "exit status 0")
    assert "region 2 of 2" in log


def test_capture_says_when_there_is_nothing_to_save():
    assert "exit status 3, and no call" in run("capture", "--out", "out", "--", "sh", "-c", "exit 3", status=125).stderr
    assert "would overwrite" in run("capture", "--out", ".", "--", "python", write("case.py", ""), status=2).stderr
