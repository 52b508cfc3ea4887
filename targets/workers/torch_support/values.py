"""Tensors and Python scalars as the protocol carries them."""

from __future__ import annotations

import ctypes
import struct
from typing import Any

import torch
from wire import Json

DTYPES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
SCALARS = {bool: ("bool", "<?"), int: ("i64", "<q"), float: ("f64", "<d")}


def encode(values: list[Any]) -> tuple[list[Json], bytes]:
    entries: list[Json] = []
    payload = bytearray()
    storages: dict[int, int] = {}
    for value in values:
        start = len(payload)
        entry: Json
        if isinstance(value, torch.Tensor):
            dense = value.detach().cpu().contiguous()
            payload += ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())
            storage = storages.setdefault(value.untyped_storage().data_ptr(), len(storages))
            entry = {"dtype": DTYPES[value.dtype], "shape": list(value.shape), "storage": storage}
        elif type(value) in SCALARS:
            dtype, layout = SCALARS[type(value)]
            payload += struct.pack(layout, value)
            entry = {"dtype": dtype}
        else:
            raise TypeError(f"the model returned a {type(value).__name__}")
        entries.append({**entry, "data": [start, len(payload)]})
    return entries, bytes(payload)
