"""The configurations of the PyTorch targets, and what counts as having been compiled."""

import json
import subprocess
from pathlib import Path

from conftest import CHAIN, ROOT, TORCH_PYTHON, run, run_json, status_of, verdicts, write
from test_torch import on, planted

LOOP_WITH_A_BREAK = """\
shapefuzz 1
input x: f32[3]
a = neg(x)
b = loop(2, [a]) as i, y {
  u = nonzero(y)
  v = sum(u)
  w = add(y, v)
  yield w
}
return b
call
  x = [1, 0, 2]
"""


def with_options(name, *options, case=CHAIN):
    return write(name, case.replace("shapefuzz 1\n", "shapefuzz 1\n" + "".join(f"option {o}\n" for o in options)))


def test_falling_back_to_eager_is_no_pass():
    cases = [
        with_options("limit.sf", "dynamic = false", "dynamo.cache_size_limit = 1"),
        with_options("enough.sf", "dynamic = false", "dynamo.cache_size_limit = 2"),
        write("skipped.sf", LOOP_WITH_A_BREAK),
        with_options("lacking.sf", "dynamo.setting_of_another_release = 1"),
    ]
    lines = run("check", *cases, *on("dynamo"), "--json", status=125).stdout.splitlines()
    limit, enough, skipped, lacking = map(json.loads, lines)
    assert (limit["verdict"], enough["verdict"], skipped["verdict"]) == ("inconclusive", "pass", "inconclusive")
    assert "limit on recompiles" in limit["message"]
    assert "skipped a frame" in skipped["message"]
    assert lacking["verdict"] == "unsupported"


def test_a_case_ends_with_its_budget_of_compiles():
    many = CHAIN + "".join(f"call n={n}\n  x = 1\n" for n in (9, 4, 11, 12))
    cases = [with_options(f"{n}.sf", "dynamic = false", f"max_compiles = {n}", case=many) for n in (3, 9)]
    lines = run("check", *cases, *on("dynamo"), "--json").stdout.splitlines()
    assert [json.loads(line)["calls"] for line in lines] == [5, 6]


def test_only_eager_can_say_that_the_release_lacks_something():
    lacking = write("lacking.sf", CHAIN.replace("sin(a)", "aten._op_of_another_release(a) : f32[n, 3]"))
    assert verdicts(write("a.sf", CHAIN), lacking, *planted("no_kernel"), status=1) == ["crash", "unsupported"]


def test_a_suppressed_error_is_no_pass():
    case = with_options("a.sf", "dynamo.suppress_errors = true")
    assert "suppressed an error" in run_json("check", case, *planted("no_sin"), status=125)["message"]


def test_marked_sizes_are_dynamic_from_the_first_call():
    # The fault needs one graph to see two shapes, which automatic dynamic shapes would allow only from a third call on.
    cases = [write("automatic.sf", CHAIN), with_options("marked.sf", "dynamic = marked")]
    assert verdicts(*cases, *planted("stale_shape"), status=1) == ["pass", "wrong"]


def test_export_refuses_what_it_promises_nothing_for():
    case = with_options("a.sf", "export = true", case=CHAIN.replace("n=9", "n=1"))
    assert "at least 2" in run_json("check", case, *on("inductor"), status=125)["message"]
    assert "true or false" in run("check", case, *on("inductor"), "--option", "export=yes", status=2).stderr


def test_cuda_without_a_gpu_cannot_be_tested(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "needs a GPU" in run("check", write("a.sf", CHAIN), *on("eager"), "--device", "cuda", status=125).stderr


def test_a_crash_costs_a_fork_and_not_a_new_start():
    cases = [write("sin.sf", CHAIN), write("cos.sf", CHAIN.replace("sin", "cos"))]
    assert verdicts(*cases, *planted("dies_on_sin"), status=1) == ["crash", "pass"]
    processes, parents = map(set, zip(*map(str.split, Path("processes.txt").read_text().splitlines()), strict=True))
    assert (len(processes), len(parents)) == (2, 1)


def test_a_batch_judges_as_plain_runs_do():
    pinned = ["dynamic=true", "export=false", "inductor.cpp_wrapper=false", "inductor.cpp.simdlen=none"]
    flags = ["--cases", 5, "--ops", 2, "--calls", 3, "--seed", 1, "--jobs", 1, "--only", "add,mul,sum,exp"]
    command = ["fuzz", *on("inductor"), *flags, "--dtypes", "f32", *(f"--option={option}" for option in pinned)]
    batched, plain = run_json(*command), run_json(*command, "--batch", 1)
    assert batched["batched"]["cases"] > 1  # One with a tensor in a file runs plainly.
    assert plain["batched"]["cases"] == 0
    assert batched["verdicts"]["pass"] == 5
    assert all(batched[key] == plain[key] for key in ("calls", "verdicts", "elements"))


def test_a_kernel_that_does_not_build_fails_alone():
    script = """
import sys, torch, torch._inductor.config
sys.path.insert(0, sys.argv[1])
from torch_support.kernels import Kernel, build
torch._inductor.config.cpp.vec_isa_ok = torch._inductor.config.cpp_cache_precompile_headers = False
text = '#include <cstdint>\\n#include <stdexcept>\\nextern "C" void kernel(float* x, const int64_t n) {{ x[0] = {}; }}'
kernels = [Kernel(["float*", "const int64_t"], text.format(value), "") for value in ("n + 1", "oops", "n * 2")]
builds = []
build(kernels, lambda: builds.append(1))
assert "oops" in str(kernels[1].error) and len(builds) == 3
for kernel, expected in (kernels[0], 6), (kernels[2], 10):
    arguments = (torch.zeros(1), 5)
    kernel.function(kernel.number, id(arguments))
    assert arguments[0] == expected
"""
    assert status_of(TORCH_PYTHON, "-B", "-c", script, ROOT / "targets" / "workers") == 0


def test_a_kernel_that_does_not_compile_is_named_by_its_diagnostic():
    script = """
import subprocess
from torch._inductor.exc import CppCompileError
from torch_support.errors import describe
try:
    raise CppCompileError(["g++"], "k.cpp:1:2: error: no match for call") from subprocess.CalledProcessError(1, "g++")
except CppCompileError as error:
    assert (describe(error)["type"], describe(error)["message"]) == ("CppCompileError", "no match for call")
"""
    subprocess.run([TORCH_PYTHON, "-B", "-c", script], cwd=ROOT / "targets" / "workers", check=True)
