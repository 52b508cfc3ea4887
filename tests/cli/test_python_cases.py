"""Users' own PyTorch code: Python cases and .pt2 exports."""

import json
import re
from pathlib import Path

from conftest import TORCH_PYTHON, run, run_json, status_of, write
from test_torch import on, planted

IMPORTS = "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"
TWO_SHAPES = "[(torch.randn(n, 4, 6),) for n in (3, 5)]"
LEARNING = "[(torch.randn(n, 4, 6, requires_grad=True),) for n in (3, 5)]"
DEEP = "nn.Sequential(*(layer for _ in range(6) for layer in (nn.Linear(96, 96), nn.LayerNorm(96), nn.ReLU())))"
DEEP_CALLS = "[(torch.randn(n, 96),) for n in (2, 3)]"


def case(name, model, calls=TWO_SHAPES, before=""):
    return write(f"{name}.py", f"{IMPORTS}{before}\nmodel = {model}\n\ndef calls():\n    return {calls}\n")


def outcomes(*arguments, status=0):
    lines = run("check", *arguments, "--json", status=status).stdout.splitlines()
    return {Path(outcome["case"]).stem: outcome for outcome in map(json.loads, lines)}


def first_graphs(*files):
    """What a target that takes graphs is sent for each file."""
    recorder = """exec:echo '{"protocol": 1}'; head -n 1 >> requests"""
    run("check", *files, *on(recorder), status=1)
    return [json.loads(line) for line in Path("requests").read_text().splitlines()]


WRITES = """
def writes(x):
    y = x.clone()
    y[0] = 1
    y[:, 1] = x[:, 2]
    y[y > 1] = 0
    y[:, [0, 1]] = 2.0
    y *= x
    F.relu(y, inplace=True).unsqueeze_(0)
    resized = torch.mul(x, 2, out=torch.empty(0))
    return y, resized, torch.add(x, 1, out=torch.empty_like(x)), x.zero_()
"""
FROZEN = """
def frozen(x):
    with torch.no_grad():
        scale = x * 2
    return x * scale
"""


def test_the_reference_bounds_what_eager_does_with_the_users_code():
    files = [
        case("indexing", "lambda x: (x[1], x[..., None, -1], x[:, [0, 2], 1:], x[x > 0], x[: len(x) - 1, ::2])"),
        case("operators", "lambda x: (2 - x, 2 / x, x**2, x // 2, ~(x > 0) & (x < 1), x @ x.mT, x.long() << 1)"),
        case("overloads", "lambda x: (x.max(), *x.max(1), x.var(1, False), x.where(x > 0, -x), *x.split(2, 1))"),
        case("casts", "lambda x: (x.double(), x.sum(1, dtype=torch.float64), x.view(torch.int32), x.to('cpu'))"),
        case("old_constructor", "lambda x: (x.new(len(x), 2).fill_(1), x.new([1, 2]))"),
        case("writes", "writes", before=WRITES),
        case("frozen", "frozen", LEARNING, before=FROZEN),
        case("pooling", "lambda x: F.max_pool1d(x, 2, return_indices=True)"),
        case(
            "core_aten",
            "lambda x: torch.native_layer_norm(torch.convolution(x, w, *settings), [8], None, None, 1)",
            before="w, settings = torch.randn(4, 2, 3), (None, [1], [0], [1], True, [0], 1)",
        ),
        case("statistics", "nn.BatchNorm1d(4)"),
        case("python_branch", "lambda x: x.sin() if len(x) > 4 else x / len(x) ** 0.5"),
        case("aliased", "lambda a, b: (a.mul_(2), b[0])", "[(t, t.t()[1:]) for t in [torch.randn(3, 4)]]"),
        case(
            "nested",
            "lambda batch, *, k, scale: {'a': batch['x'][:k] * (scale + 0.1), 'b': [batch['y'][0] + k, None]}",
            "[dict(batch={'x': torch.randn(n), 'y': (torch.randn(2),)}, k=n - 1, scale=n / 2) for n in (3, 4)]",
        ),
    ]
    for name, outcome in outcomes(*files, *on("eager")).items():
        assert (outcome["judged_by"], outcome["opaque_ops"]) == ("bounds", []), name
        assert outcome["calls"] == (1 if name == "aliased" else 2), name
        assert outcome["elements"]["tight"] > 0.9 * outcome["elements"]["total"], name


def test_capture_keeps_sizes_symbolic_and_ops_as_written():
    one_shape = "[(torch.randn(3, 4, 6),)]"
    labels, filled, branch, noisy, probed, looped, scaled, opaque = first_graphs(
        case("labels", "lambda a, b: F.one_hot(torch.cat([a, b]), 9)", "[(torch.arange(3), torch.arange(4))]"),
        case("filled", "lambda x: x.new_full((len(x), min((x > 0).sum().item() + 2, 16)), 7)"),
        case("branch", "lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))"),
        case("noisy", "nn.Dropout()"),
        case("probed", "nn.Linear(6, 2)", one_shape),
        case("looped", "lambda x: sum(x[i] for i in range(len(x)))", one_shape),
        case("scaled", "lambda x, k: x * (1 - k) + len(x) / 2", "[(torch.ones(n), n / 8) for n in (2, 3)]"),
        case("opaque", "lambda x: torch.special.bessel_j0(x) + 1"),
    )
    assert re.search(r"one_hot\(v0, num_classes=9\).* : i64\[s0 \+ s1, 9\]", labels["graph"])
    assert re.search(r"new_full\(x0, \[s0, min\((16, v\d \+ 2|v\d \+ 2, 16)\)\], 7", filled["graph"])
    assert len(filled["calls"]) == 2
    assert re.search(r"cond\(v1\) \{\n.*sin\(x0\).*\n.*\n\} else \{\n.*cos\(x0\)", branch["graph"])
    assert "input x1: f32[s0, s1, s2]" in noisy["graph"] and "mul(x0, " in noisy["graph"]
    assert "input x0: f32[s0, s1, 6]" in probed["graph"] and len(probed["state"]) == 2
    assert "input x0: f32[3, s0, s1]" in looped["graph"]
    assert "number_sub(1, x1)" in scaled["graph"] and "number_div(s0, 2)" in scaled["graph"]
    assert "aten.special_bessel_j0(x0) : f32[s0, s1, s2]" in opaque["graph"]


STRAIGHT_THROUGH = """
class Round(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.round())
    backward = staticmethod(lambda context, gradient: gradient * 3)
"""
METHODS = {
    "known": ("bounds", "lambda x: x.sin()", TWO_SHAPES),
    "deep": ("spread", DEEP, DEEP_CALLS),
    "opaque": ("baseline", "lambda x: torch.special.bessel_j0(x).exp()", TWO_SHAPES),
    "complex": ("baseline", "lambda x: torch.fft.rfft(x).abs()", TWO_SHAPES),
    "own_gradient": ("baseline", "lambda x: Round.apply(x) * 2", LEARNING),
}


def test_each_method_catches_a_fault_and_raises_no_false_alarm(monkeypatch):
    files = [case(name, model, calls, STRAIGHT_THROUGH) for name, (_, model, calls) in METHODS.items()]
    faulty = outcomes(*files, *planted("stale_shape"), "--option", "dynamic=true", status=1)
    sound = outcomes(*files, *on("aot_eager"))
    for name, (method, _, _) in METHODS.items():
        assert (faulty[name]["verdict"], faulty[name]["judged_by"]) == ("wrong", method), name
        assert faulty[name]["message"].startswith("call 2: output 0 (result) at"), name
        assert sound[name]["judged_by"] == method, name


def test_faults_of_the_case_are_told_from_those_of_the_compiler():
    unseeded = "[(torch.randn(3, generator=torch.Generator().manual_seed(__import__('os').getpid())),)]"
    found = outcomes(
        case("compiler_crash", "lambda x: x.sin()"),
        case("hidden_crash", "lambda x: x.sin()", before="torch._dynamo.config.suppress_errors = True"),
        case("after_config", "lambda x: x.sin()"),
        case("bad_call", "lambda x: x.view(3, 24)"),
        case("bad_option", "lambda x: x + 1", before="options = {'dynamik': True}"),
        write("bad_syntax.py", "def model(:\n"),
        write("no_calls.py", "model = abs\n"),
        "missing.py",
        case("unseeded", "lambda x: x + 1", unseeded),
        case("random", "lambda x: (F.dropout(x), x + 1)"),
        case("exits", "lambda x: __import__('os')._exit(0)"),
        *planted("no_sin"),
        status=1,
    )
    assert {name: outcome["verdict"] for name, outcome in found.items()} == {
        "compiler_crash": "crash",
        "hidden_crash": "inconclusive",
        "after_config": "crash",
        "bad_call": "invalid",
        "bad_option": "invalid",
        "bad_syntax": "invalid",
        "no_calls": "invalid",
        "missing": "invalid",
        "unseeded": "inconclusive",
        "random": "pass",
        "exits": "invalid",
    }
    assert found["bad_call"]["message"].startswith("call 2 fails in eager: RuntimeError")
    assert "must define `calls`" in found["no_calls"]["message"]


def test_only_dynamo_may_decline_a_data_dependent_shape():
    found = outcomes(
        case("in_back_end", "lambda x: x + 1"),
        case("left_to_eager", "lambda x: F.one_hot(x)", "[(torch.arange(3),)]"),
        case("refused", "lambda x: F.one_hot(x)", "[(torch.arange(3),)]", before="options = {'fullgraph': True}"),
        *planted("no_dynamic_shapes"),
        status=1,
    )
    assert [outcome["verdict"] for outcome in found.values()] == ["crash", "pass", "unsupported"]


def test_the_cpu_target_runs_what_was_captured():
    script = f"""{IMPORTS}
class Model(nn.Linear):
    def forward(self, x, *, shift):
        return super().forward(x.view(x.shape[0] * 2, -1)[1:]).relu() + shift
sizes = {{"x": {{0: torch.export.Dim("n", min=2)}}, "shift": None}}
program = torch.export.export(Model(3, 2), (torch.randn(4, 6),), {{"shift": torch.randn(2)}}, dynamic_shapes=sizes)
torch.export.save(program, "model.pt2")
"""
    assert status_of(TORCH_PYTHON, "-c", script) == 0
    scaled = case("scaled", "lambda x, k: x * (1 - k)", "[(torch.ones(2), k) for k in (0.25, 3.0)]")
    found = outcomes("model.pt2", scaled, write("broken.pt2", "not a zip"), *on("cpu"), status=2)
    assert (found["model"]["verdict"], found["model"]["elements"]["tight"]) == ("pass", 14)
    assert (found["scaled"]["verdict"], found["scaled"]["calls"]) == ("pass", 2)
    assert found["broken"]["verdict"] == "invalid"


def test_a_python_case_is_reduced_through_its_graph():
    model = case("model", "lambda x: F.layer_norm(x, [6]).sin().sum(1)")
    result = run_json("reduce", model, *planted("no_sin"), "--out", "out")
    assert (result["ops_before"], result["ops"], result["confirmed"]) == (3, 1, True)

    result = run_json("reduce", model, "--test", "grep -q 'sin(' {}", "--python", TORCH_PYTHON, "--out", "by_test")
    assert (result["ops"], Path(result["case"]).name) == (1, "case.py")
