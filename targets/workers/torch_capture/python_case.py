"""A user's Python case or `.pt2` export: loading it, and naming what a call is judged by."""

from __future__ import annotations

import dataclasses
import importlib.util
import os
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch_support.cases import gradients

Call = tuple[tuple[Any, ...], dict[str, Any]]
Named = list[tuple[str, Any]]

# Past this many elements, sending a model's parameters after each call costs more than the call.
MAX_OBSERVED_PARAMETERS = 1 << 22


def seed() -> None:
    """Every run of a case must see the same data."""
    random.seed(0)
    torch.manual_seed(0)
    if importlib.util.find_spec("numpy"):
        importlib.import_module("numpy.random").seed(0)


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The tensors and numbers in a nest of containers, each with its path."""
    if isinstance(value, (torch.Tensor, int, float)):
        yield name, value
    elif isinstance(value, (tuple, list, Mapping)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, f"{name}[{key!r}]")
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from leaves(getattr(value, field.name), f"{name}.{field.name}")


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def arguments_of(call: Call) -> Named:
    return [*leaves(call[0], "args"), *leaves(call[1], "kwargs")]


def asks_for_backward(call: Call) -> bool:
    return any(tensor.requires_grad for tensor in tensors_in(call))


@dataclasses.dataclass
class PythonCase:
    model: Callable[..., Any]
    make_calls: Callable[[], list[Call]]
    options: dict[str, Any]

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
        options = dict(getattr(module, "options", {}))
        return PythonCase(module.model, lambda: [as_call(given) for given in module.calls()], options)

    def calls(self) -> list[Call]:
        seed()
        return self.make_calls()

    def observe(self, call: Call, result: Any) -> Named:
        """What a finished call is judged by, in the order of `Graph::observed`. Runs backward if the call asks."""
        parameters: Named = []
        buffers: Named = []
        if isinstance(self.model, torch.nn.Module):
            parameters = list(self.model.named_parameters(prefix="model"))
            buffers = list(self.model.named_buffers(prefix="model"))
        backward = asks_for_backward(call)
        if not backward and sum(tensor.numel() for _, tensor in parameters) > MAX_OBSERVED_PARAMETERS:
            parameters = []
        outputs = list(leaves(result, "result"))
        inputs = arguments_of(call) + parameters + buffers
        learners = [(name, x) for name, x in inputs if backward and is_learner(x)]
        found = gradients([y for _, y in outputs], [x for _, x in learners])
        return [
            *((f"output {name}", y) for name, y in outputs),
            *((f"gradient {name}", grad) for (name, _), grad in zip(learners, found, strict=True)),
            *((f"input {name}", x) for name, x in inputs),
        ]


def is_learner(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.requires_grad and value.is_leaf)


def as_call(given: Any) -> Call:
    if isinstance(given, (tuple, list)):
        return tuple(given), {}
    if isinstance(given, dict):
        return (), given
    raise TypeError(f"each of calls() must be a tuple of arguments or a dict of keywords, not {type(given).__name__}")


def load_export(path: str) -> PythonCase:
    if not hasattr(getattr(torch, "export", None), "load"):
        raise ImportError(f"PyTorch {torch.__version__} cannot load a .pt2 file")
    program = torch.export.load(path)
    if program.example_inputs is None:
        raise ValueError("the export has no example inputs")
    args, kwargs = program.example_inputs
    return PythonCase(program.module(), lambda: [(tuple(args), dict(kwargs))], {})
