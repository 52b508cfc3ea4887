"""Tensors as source: small ones as literals, and others from the files that ir/torch/stored.h describes."""

from __future__ import annotations

import copy
import ctypes
import dataclasses
import hashlib
import json
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

MAX_LITERAL_ELEMENTS = 24
LOADER = """\
def load(name, shape, dtype):
    data = bytearray((pathlib.Path(__file__).parent / "tensors" / f"{name}.safetensors").read_bytes())
    return torch.frombuffer(data, dtype=dtype, offset=8 + int.from_bytes(data[:8], "little")).view(shape).clone()"""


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


def is_plain(value: Any) -> bool:
    """Dense elements in memory, with no behavior of a subclass."""
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    return value.layout == torch.strided and not (value.is_quantized or value.is_nested or value.is_meta)


def memory_of(tensor: torch.Tensor) -> tuple[int, torch.dtype]:
    return tensor.untyped_storage().data_ptr(), tensor.dtype


def end_of(tensor: torch.Tensor) -> int:
    """One past the last element that it shows of its storage."""
    reach = sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int(tensor.storage_offset() + reach + 1)


class Snapshot(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Lets `deepcopy` take tensors that have a history. A batch that is a slice of a data set is copied alone."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        super().__init__()
        self.tensors = tensors
        self.copies: dict[tuple[Any, ...], torch.Tensor] = {}

    def __torch_function__(self, function: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not torch.Tensor.__deepcopy__ or not is_plain(args[0]):
            return function(*args, **(kwargs or {}))
        tensor = args[0]
        made = self.copy_elements(tensor) if tensor.numel() else torch.empty_like(tensor)
        vars(made).update(vars(tensor))
        return made.requires_grad_(tensor.requires_grad)

    def copy_elements(self, tensor: torch.Tensor) -> torch.Tensor:
        sharers = [tensor, *(x for x in self.tensors if x.numel() and memory_of(x) == memory_of(tensor))]
        start, end = min(x.storage_offset() for x in sharers), max(map(end_of, sharers))
        start = start if start > end - start else 0  # An offset is kept where that is cheap.
        key = (*memory_of(tensor), start, end)
        if key not in self.copies:
            self.copies[key] = tensor.detach().as_strided((end - start,), (1,), start).clone()
        return self.copies[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset() - start)


def is_lasting(value: Any) -> bool:
    """Part of the model, even where it is passed as an argument."""
    return isinstance(value, (torch.nn.Module, torch.nn.Parameter, torch.optim.Optimizer, type(torch)))


def snapshot(values: Mapping[Any, Any]) -> dict[Any, Any]:
    """Copies of the values as they are now, with their strides and the memory that they share."""
    tensors = [tensor for tensor in tensors_in(values) if is_plain(tensor)]
    kept = {id(value): value for value in (*values.values(), *tensors) if is_lasting(value)}
    with Snapshot(tensors), torch.inference_mode(False):
        return copy.deepcopy(dict(values), kept)


def store(tensor: torch.Tensor, folder: Path) -> str:
    """Writes the bytes unless they are there already, and gives their name."""
    data = (ctypes.c_char * (tensor.numel() * tensor.element_size())).from_address(tensor.data_ptr())
    name = hashlib.sha256(data).hexdigest()[:16]
    file = folder / "tensors" / f"{name}.safetensors"
    if not file.exists():
        header = json.dumps({name: {"dtype": "U8", "shape": [len(data)], "data_offsets": [0, len(data)]}}).encode()
        header += b" " * (-len(header) % 16 + 8)  # So that the elements are aligned.
        file.parent.mkdir(parents=True, exist_ok=True)
        with open(file.with_suffix(".partial"), "wb") as partial:
            partial.writelines([struct.pack("<Q", len(header)), header, memoryview(data)])
        file.with_suffix(".partial").rename(file)
    return name


def dense_source(tensor: torch.Tensor, folder: Path) -> str:
    """For a contiguous tensor with the elements of `tensor`."""
    dense = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    if dense.numel() == 0:
        text = f"torch.zeros({list(dense.shape)}, dtype={dense.dtype})"
    elif dense.numel() <= MAX_LITERAL_ELEMENTS and not dense.is_complex():
        elements = re.sub(r"inf|nan", r'float("\g<0>")', repr(dense.tolist()))
        text = f"torch.tensor({elements}, dtype={dense.dtype})"
    else:
        text = f'load("{store(dense, folder)}", {list(dense.shape)}, {dense.dtype})'
    return text if tensor.device.type == "cpu" else f'{text}.to("{tensor.device}")'
