// The repro of a Python case, which compares the compiled model with eager.
#include <fmt/core.h>

#include "reports/repro.h"

namespace shapefuzz::reports {
namespace {

/// Each run loads the file anew, since calls may change the model.
constexpr std::string_view harness = R"python(
def observe(compiled):
    """Makes the calls, and gives what each returns, what it leaves in its arguments, and their gradients."""
    case = runpy.run_path(__file__)
    function = torch.compile(case["model"], backend={backend}, **options) if compiled else case["model"]
    state = [x for x in case.values() if isinstance(x, torch.Tensor)]
    for index, call in enumerate(case["calls"]()):
        call = call if isinstance(call, dict) else dict(enumerate(call))
        keywords = {{key: x for key, x in call.items() if isinstance(key, str)}}
        with case.get("around", contextlib.nullcontext)(index):
            result = function(*(x for key, x in call.items() if key not in keywords), **keywords)
        outputs, inputs = tree_flatten(result)[0], tree_flatten(call)[0] + state
        live = [y for y in outputs if getattr(y, "requires_grad", False) and case.get("backward")]
        torch.autograd.backward(live, [(torch.arange(y.numel()) % 3 + 1).to(y).reshape(y.shape) for y in live])
        values = [x for x in outputs + inputs if isinstance(x, (torch.Tensor, int, float))]
        memory = [x.untyped_storage().data_ptr() for x in values if torch.is_tensor(x) and x.numel()]
        values += [x.grad for x in inputs if getattr(x, "grad", None) is not None]
        yield from (torch.as_tensor(x).detach().clone() for x in [*values, [memory.index(x) for x in memory]])

if __name__ == "__main__":
{check})python";

constexpr std::string_view comparison =
    R"python(    for expected, actual in zip(list(observe(compiled=False)), observe(compiled=True)):
        tolerance = torch.finfo(expected.dtype).eps ** 0.5 if expected.is_floating_point() else 0
        scale = max(expected.double().nan_to_num(0, 0, 0).square().mean().sqrt().nan_to_num().item(), 1 / 16)
        alike = (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if not alike or not torch.allclose(actual, expected, tolerance, tolerance * scale, equal_nan=True):
            sys.exit(f"actual:   {actual}\nexpected: {expected}")
)python";

}  // namespace

Repro python_case_repro(std::string_view source, const targets::Outcome& outcome, std::string_view backend) {
  std::string check(outcome.verdict == targets::Verdict::wrong ? comparison : "    list(observe(compiled=True))\n");
  if (outcome.verdict == targets::Verdict::hang) check.insert(0, "    " + watchdog(outcome));
  return {"repro.py",
          fmt::format("import contextlib, faulthandler, os, runpy, sys, traceback\n{}\n"
                      "from torch.utils._pytree import tree_flatten\n{}{}",
                      error_handler(outcome), source,
                      fmt::format(fmt::runtime(harness), fmt::arg("backend", backend), fmt::arg("check", check)))};
}

}  // namespace shapefuzz::reports
