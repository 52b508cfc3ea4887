"""A user's Python case or `.pt2` export: loading it, and naming what a call is judged by."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import os
import random
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch_source.tensors import leaves, tensors_in
from torch_support.cases import gradients

Call = tuple[tuple[Any, ...], dict[str, Any]]
Named = list[tuple[str, Any]]

# Past this many elements, sending a model's parameters after each call costs more than the call.
MAX_OBSERVED_PARAMETERS = 1 << 22
# Past this many, even a backward pass is judged by a sample of the parameters and their gradients.
MAX_WHOLE_PARAMETERS = 1 << 23


def seed() -> None:
    """Every run of a case must see the same data."""
    random.seed(0)
    torch.manual_seed(0)
    if importlib.util.find_spec("numpy"):
        importlib.import_module("numpy.random").seed(0)


def arguments_of(call: Call) -> Named:
    return [*leaves(call[0], "args"), *leaves(call[1], "kwargs")]


@dataclasses.dataclass
class PythonCase:
    model: Callable[..., Any]
    make_calls: Callable[[], list[Call]]
    options: dict[str, Any]
    holders: Named  # The modules and lone parameters that are judged with each call.
    backward: bool | None = None  # If None, the arguments of each call say.
    around: Callable[[int], Any] = contextlib.nullcontext

    @staticmethod
    def load(path: str) -> PythonCase:
        seed()
        if path.endswith(".pt2"):
            return load_export(path)
        sys.argv = [path]
        sys.path.insert(0, os.path.dirname(path))
        spec = importlib.util.spec_from_file_location("shapefuzz_user_case", path)
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        for name in ("model", "calls"):
            if not callable(getattr(module, name, None)):
                raise TypeError(f"the case must define `{name}` as something that can be called")
        backward = getattr(module, "backward", None)
        backward = backward if isinstance(backward, bool) else None
        # A function has no parameters of its own, so its backward pass goes to those of the file.
        named = vars(module) if backward else {}
        named = {"model": module.model} if isinstance(module.model, torch.nn.Module) else named
        return PythonCase(
            module.model,
            lambda: [as_call(given) for given in module.calls()],
            dict(getattr(module, "options", {})),
            [(name, x) for name, x in named.items() if isinstance(x, (torch.nn.Module, torch.nn.Parameter))],
            backward,
            getattr(module, "around", contextlib.nullcontext),
        )

    def calls(self) -> list[Call]:
        seed()
        return self.make_calls()

    def asks_for_backward(self, call: Call) -> bool:
        asks = any(x.requires_grad for x in tensors_in(call)) if self.backward is None else self.backward
        return asks and bool(torch.is_grad_enabled())

    def run_in_eager(self) -> None:
        for index, (args, kwargs) in enumerate(self.calls()):
            with self.around(index):
                self.model(*args, **kwargs)

    def state(self) -> tuple[Named, Named]:
        """The parameters and the buffers, each once, under its longest name."""
        parameters, buffers = {}, {}
        for name, holder in self.holders:
            if isinstance(holder, torch.nn.Module):
                parameters.update({id(x): (path, x) for path, x in holder.named_parameters(prefix=name)})
                buffers.update({id(x): (path, x) for path, x in holder.named_buffers(prefix=name)})
            else:
                parameters[id(holder)] = (name, holder)
        return list(parameters.values()), list(buffers.values())

    def observe(self, function: Callable[..., Any], index: int, call: Call) -> Named:
        """Makes a call, with backward if it asks. Gives what it is judged by, in the order of `Graph::observed`."""
        with self.around(index):
            outputs = list(leaves(function(*call[0], **call[1]), "result"))
            backward = self.asks_for_backward(call)
        parameters, buffers = self.state()
        size = sum(tensor.numel() for _, tensor in parameters)
        if not backward and size > MAX_OBSERVED_PARAMETERS:
            parameters = []
        inputs = arguments_of(call) + parameters + buffers
        learners = [(name, x) for name, x in inputs if backward and is_learner(x)]
        found = gradients([y for _, y in outputs], [x for _, x in learners])
        thinned = {name for name, _ in parameters} if size > MAX_WHOLE_PARAMETERS else set()

        def labelled(role: str, name: str, value: Any) -> tuple[str, Any]:
            if name not in thinned:
                return f"{role} {name}", value
            step = size // MAX_OBSERVED_PARAMETERS | 1
            return f"{role} {name}.flatten()[::{step}]", value.flatten()[::step]

        return [
            *(labelled("output", name, y) for name, y in outputs),
            *(labelled("gradient", name, grad) for (name, _), grad in zip(learners, found, strict=True)),
            *(labelled("input", name, x) for name, x in inputs),
        ]


def is_learner(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.requires_grad and value.is_leaf)


def as_call(given: Any) -> Call:
    if isinstance(given, (tuple, list)):
        return tuple(given), {}
    if isinstance(given, dict):
        positions = sorted(key for key in given if isinstance(key, int))
        return tuple(given[key] for key in positions), {key: given[key] for key in given if key not in positions}
    raise TypeError(f"each of calls() must be a tuple of arguments or a dict of keywords, not {type(given).__name__}")


def load_export(path: str) -> PythonCase:
    if not hasattr(getattr(torch, "export", None), "load"):
        raise ImportError(f"PyTorch {torch.__version__} cannot load a .pt2 file")
    program = torch.export.load(path)
    if program.example_inputs is None:
        raise ValueError("the export has no example inputs")
    args, kwargs = program.example_inputs
    model = program.module()
    return PythonCase(model, lambda: [(tuple(args), dict(kwargs))], {}, [("model", model)])
