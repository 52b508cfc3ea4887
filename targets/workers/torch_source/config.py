"""PyTorch's global settings, as far as they differ from those of a new process."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
import types
import warnings
from typing import Any
from unittest import mock

import torch

PACKAGES = ("dynamo", "functorch", "inductor")
# These say how the machine is used and what is logged, not what is compiled.
INCIDENTAL = ("compile_threads", "_dir", "repro_", "log_", "worker_start_method")


def values_of(module: Any) -> dict[str, Any]:
    found = {}
    for key in getattr(module, "_config", None) or vars(module):
        with contextlib.suppress(AttributeError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Some are deprecated.
            found[key] = functools.reduce(getattr, key.split("."), module)
    return found


def settings() -> dict[str, Any]:
    """Under the keys that `--option` has for them."""
    found = {"threads": torch.get_num_threads()}
    for package in PACKAGES:
        if module := sys.modules.get(f"torch._{package}.config"):
            found.update({f"{package}.{key}": value for key, value in values_of(module).items()})
    return found


@functools.cache
def defaults(package: str) -> dict[str, Any]:
    """From a second copy of the module, loaded without the variables of the environment that would change it."""
    name = f"torch._{package}.default_config"
    spec = importlib.util.spec_from_file_location(name, sys.modules[f"torch._{package}.config"].__file__)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    plain = {key: value for key, value in os.environ.items() if not key.startswith(("TORCHINDUCTOR", "TORCHDYNAMO"))}
    with mock.patch.object(os, "environ", plain):
        spec.loader.exec_module(module)
    return values_of(sys.modules[name])


def changed_settings() -> dict[tuple[str, str], Any]:
    """By their module and name."""
    changed = {}
    for key, value in settings().items():
        package, _, name = key.partition(".")
        if not name or name.startswith("_") or any(word in name for word in INCIDENTAL):
            continue
        if isinstance(value, (int, float, str, types.NoneType)) and value != defaults(package).get(name, value):
            changed[f"torch._{package}.config", name] = value
    return changed


def global_modes() -> list[str]:
    lines = [f"torch.set_num_threads({torch.get_num_threads()})"]
    if torch.get_default_dtype() != torch.float32:
        lines.append(f"torch.set_default_dtype({torch.get_default_dtype()})")
    if torch.get_float32_matmul_precision() != "highest":
        lines.append(f"torch.set_float32_matmul_precision({torch.get_float32_matmul_precision()!r})")
    if torch.are_deterministic_algorithms_enabled():
        lines.append("torch.use_deterministic_algorithms(True)")
    return lines


def autocast_dtype() -> torch.dtype | None:
    """Of the CPU. Newer releases warn of the only functions that older ones have."""
    if hasattr(torch, "get_autocast_dtype"):
        return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
    return torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else None


def contexts() -> tuple[str, ...]:
    """Python for the `with` blocks that the caller is in."""
    found = []
    if torch.is_inference_mode_enabled():
        found.append("torch.inference_mode()")
    elif not torch.is_grad_enabled():
        found.append("torch.no_grad()")
    if dtype := autocast_dtype():
        found.append(f'torch.autocast("cpu", {dtype})')
    if torch.is_autocast_enabled():
        found.append(f'torch.autocast("cuda", {torch.get_autocast_gpu_dtype()})')
    return tuple(found)
