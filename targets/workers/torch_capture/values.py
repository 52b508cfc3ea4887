"""The values of a trace: their numbers, their types and the data that they came in with."""

from __future__ import annotations

import ctypes
import hashlib
import json
import struct
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch_support.values import DTYPES, SCALARS
from wire import Json

from .python_case import is_learner
from .symbols import Real, Size, Symbol


class UncapturableError(Exception):
    """The IR cannot hold what the model does."""


def storage_bytes(tensor: torch.Tensor) -> bytes:
    storage = tensor.untyped_storage()
    return ctypes.string_at(storage.data_ptr(), storage.nbytes() - storage.nbytes() % tensor.element_size())


class Archive:
    """The storages that the calls of one case start from, and which of them an earlier op computed."""

    def __init__(self) -> None:
        self.blobs: dict[str, tuple[torch.dtype, bytes]] = {}
        self.computed: set[int] = set()
        self.known: dict[int, StorageWeakRef] = {}  # A weak reference keeps another storage from getting the address.

    def identity(self, tensor: torch.Tensor) -> int:
        reference = StorageWeakRef(tensor.untyped_storage())
        self.known.setdefault(reference.cdata, reference)
        return int(reference.cdata)

    def keep(self, key: str, tensor: torch.Tensor) -> Json:
        if key not in self.blobs:
            self.blobs[key] = (tensor.dtype, storage_bytes(tensor))
        return {"key": key, "count": len(self.blobs[key][1]) // tensor.element_size()}

    def save(self, path: str) -> None:
        header, end = {}, 0
        for key, (dtype, data) in self.blobs.items():
            count = len(data) // torch.empty(0, dtype=dtype).element_size()
            header[key] = {"dtype": DTYPES[dtype].upper(), "shape": [count], "data_offsets": [end, end + len(data)]}
            end += len(data)
        text = json.dumps(header).encode()
        with open(path, "wb") as file:
            file.writelines([struct.pack("<Q", len(text)), text, *(data for _, data in self.blobs.values())])


class Values:
    """Numbers the values of one call in order, so that calls that do the same things have equal traces."""

    def __init__(self, archive: Archive, keeps_data: bool) -> None:
        self.archive = archive
        self.keeps_data = keeps_data
        self.backward = False
        self.declared: list[Json] = []  # What must be equal among the calls of one graph.
        self.seen: list[Json] = []  # What may vary.
        self.steps: list[Json] = []
        self.tensors: dict[int, tuple[torch.Tensor, int]] = {}
        self.snapshots: dict[str, str] = {}

    def add(self, value: Any, role: str = "result") -> int:
        number = len(self.declared)
        if not isinstance(value, torch.Tensor):
            plain = next(kind(value) for kind in SCALARS if isinstance(value, kind))
            self.declared.append({"role": role, "dtype": SCALARS[type(plain)][0]})
            self.seen.append({"number": self.operand(plain)})
            return number
        if value.dtype not in DTYPES or value.layout != torch.strided or value.is_nested or not value.is_cpu:
            raise UncapturableError(f"the IR has no {value.layout} tensors of {value.dtype} on {value.device}")
        self.tensors[id(value)] = (value, number)
        self.declared.append({"role": role, "dtype": DTYPES[value.dtype], "rank": value.dim()})
        self.seen.append({"shape": list(value.shape)})
        if role == "result":
            self.note_write(value)
        else:
            self.add_data(value, role)
        return number

    def add_data(self, tensor: torch.Tensor, role: str) -> None:
        declared, seen = self.declared[-1], self.seen[-1]
        identity = self.archive.identity(tensor)
        key = f"{identity}:{tensor.dtype}"
        if role == "literal":
            key = f"{hashlib.sha256(storage_bytes(tensor)).hexdigest()}:{tensor.dtype}"
        if role not in ("argument", "draw"):
            declared.update(source=key, shape=list(tensor.shape))
        declared["requires_grad"] = self.backward and role in ("argument", "parameter") and is_learner(tensor)
        seen.update(strides=list(tensor.stride()), offset=tensor.storage_offset())
        seen["computed"] = identity in self.archive.computed
        if seen["computed"]:
            key = self.snapshots.setdefault(key, f"{key}:{len(self.archive.blobs)}")
        if self.keeps_data:
            seen.update(self.archive.keep(key, tensor))

    def note_write(self, tensor: torch.Tensor) -> None:
        self.archive.computed.add(self.archive.identity(tensor))

    def find(self, value: Any) -> int | None:
        if isinstance(value, torch.Tensor):
            return self.tensors.get(id(value), (value, None))[1]
        return value.id if isinstance(value, Symbol) and value.origin is self else None

    def number_of(self, tensor: torch.Tensor) -> int:
        """A tensor that no op of this call made is state."""
        known = self.find(tensor)
        if known is not None:
            return known
        return self.add(tensor, "parameter" if isinstance(tensor, torch.nn.Parameter) else "buffer")

    def symbol(self, value: int | float, role: str = "result") -> Any:
        made = Real(value) if isinstance(value, float) else Size(value)
        made.origin, made.id = self, self.add(value, role)
        return made

    def compute(self, name: str, operands: tuple[Any, ...], value: float) -> Any:
        arguments = [self.operand(operand) for operand in operands]
        symbol = self.symbol(value)
        self.steps.append({"compute": name, "operands": arguments, "results": [symbol.id]})
        return symbol

    def operand(self, value: Any) -> Any:
        known = self.number_of(value) if isinstance(value, torch.Tensor) else self.find(value)
        if known is not None:
            return {"value": known}
        if isinstance(value, (tuple, list)):
            return [self.operand(item) for item in value]
        if isinstance(value, float):
            return {"float": float.__repr__(value)}  # JSON has no infinities.
        if isinstance(value, torch.dtype) and value in DTYPES:
            return {"dtype": DTYPES[value]}
        if value is None or isinstance(value, (bool, str)):
            return value
        if isinstance(value, int) and abs(value + 0.5) <= 2**63:
            return int(value)
        return type(value).__name__
