"""PyTorch's sugar, written out in its plainer ops.

An op record of the sugar's own name wins over what is here. An idiom gives NotImplemented for a call that it leaves be.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function_unary

INDEXING = ("__getitem__", "__setitem__")
OPERATORS = {
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "invert": "bitwise_not",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
    "mod": "remainder",
    "truediv": "div",
    "floordiv": "floor_divide",
    **{name: name for name in ("add", "sub", "mul", "div", "pow", "matmul", "eq", "ne", "lt", "le", "gt", "ge")},
}
SYNONYMS = {
    "absolute": "abs",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "divide": "div",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "log_sigmoid": "logsigmoid",
    "moveaxis": "movedim",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "special_erf": "erf",
    "special_expit": "sigmoid",
    "subtract": "sub",
    "swapaxes": "transpose",
    "swapdims": "transpose",
    "true_divide": "div",
    "_adaptive_avg_pool2d": "adaptive_avg_pool2d",
    "_adaptive_avg_pool3d": "adaptive_avg_pool3d",
    "_log_softmax": "log_softmax",
    "_native_batch_norm_legit": "native_batch_norm",
    "_pdist_forward": "pdist",
    "_softmax": "softmax",
    "_unsafe_view": "view",
    **{f"__{symbol}__": name for symbol, name in OPERATORS.items()},
    **{f"__i{symbol}__": f"{name}_" for symbol, name in OPERATORS.items()},
}


def op_name(name: str) -> str:
    if name in SYNONYMS or not name.endswith("_") or name.endswith("__"):
        return SYNONYMS.get(name, name)
    return SYNONYMS.get(name[:-1], name[:-1]) + "_"


def expose_indexing() -> None:
    """Older releases do not show indexing to a TorchFunctionMode."""

    def expose(name: str) -> None:
        plain = getattr(Tensor, name)

        def index(x: Tensor, *args: Any) -> Any:
            return handle_torch_function(index, (x,), x, *args) if has_torch_function_unary(x) else plain(x, *args)

        index.__name__ = name
        setattr(Tensor, name, index)

    for name in INDEXING:
        expose(name)


def axes_taken(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return int(item.dim()) if isinstance(item, Tensor) and item.dtype in (torch.bool, torch.uint8) else 1


def basic_indexing(x: Tensor, index: Any) -> tuple[Tensor, list[Tensor | None]] | None:
    """The view that the integers, slices and Nones select, and the tensors that then index it."""
    items = []
    for item in index if isinstance(index, tuple) else (index,):
        if isinstance(item, list) and item and all(isinstance(element, int) for element in item):
            item = torch.tensor(item)
        if isinstance(item, Tensor) and item.dim() == 0:
            item = item.item()
        if isinstance(item, bool) or not (item is None or item is Ellipsis or isinstance(item, (int, slice, Tensor))):
            return None
        items.append(item)

    axis, skipped = 0, x.dim() - sum(map(axes_taken, items))
    tensors: list[Tensor | None] = []
    for item in items:
        if isinstance(item, int):
            x = x.select(axis, item)
            continue
        width = skipped if item is Ellipsis else axes_taken(item) or 1
        if item is None:
            x = x.unsqueeze(axis)
        elif isinstance(item, slice) and (item.start, item.stop, item.step) != (None, None, None):
            start, stop, step = (y.item() if isinstance(y, Tensor) else y for y in (item.start, item.stop, item.step))
            x = torch.ops.aten.slice.Tensor(x, axis, start, stop, step or 1)
        tensors += [item] if isinstance(item, Tensor) else [None] * width
        axis += width
    while tensors and tensors[-1] is None:
        tensors.pop()
    return x, tensors


def get_item(x: Tensor, index: Any) -> Any:
    if (parts := basic_indexing(x, index)) is None:
        return NotImplemented
    view, tensors = parts
    if tensors:
        return torch.ops.aten.index.Tensor(view, tensors)
    return torch.ops.aten.alias(x) if view is x else view


def set_item(x: Tensor, index: Any, value: Any) -> Any:
    if not isinstance(value, (Tensor, int, float)) or (parts := basic_indexing(x, index)) is None:
        return NotImplemented
    view, tensors = parts
    if tensors:
        values = value if isinstance(value, Tensor) else torch.full((), value, dtype=x.dtype)
        torch.ops.aten.index_put_.default(view, tensors, values)
    elif isinstance(value, Tensor):
        while value.dim() > view.dim() and value.shape[0] == 1:
            value = value.squeeze(0)
        view.copy_(value)
    else:
        view.fill_(value)
    return None


def extremum(overall: Callable[..., Any], pairwise: Callable[..., Any]) -> Callable[..., Any]:
    def idiom(x: Tensor, other: Any = None) -> Any:
        if other is None:
            return overall(x)
        return pairwise(x, other) if isinstance(other, Tensor) else NotImplemented

    return idiom


def contiguous(x: Tensor, memory_format: Any = None) -> Any:
    if memory_format not in (torch.channels_last, torch.channels_last_3d):
        return NotImplemented if memory_format is None else x.contiguous()
    spatial = list(range(2, x.dim()))
    return x.permute(0, *spatial, 1).contiguous().permute(0, x.dim() - 1, *(axis - 1 for axis in spatial))


def clone(x: Tensor, memory_format: Any = None) -> Any:
    if memory_format in (None, torch.preserve_format):
        return NotImplemented
    return contiguous(x, memory_format).clone()


def dropout(name: str) -> Callable[..., Any]:
    """Parts the random mask, which becomes an input, from the data."""

    def idiom(x: Tensor, p: float, train: bool) -> Any:
        if not train or p == 0:
            return x
        mask = getattr(torch, name.rstrip("_"))(torch.ones_like(x), p, train=True)
        return x.mul_(mask) if name.endswith("_") else x * mask

    return idiom


def functional_batch_norm(x: Tensor, weight: Any, bias: Any, mean: Tensor, var: Tensor, *rest: Any) -> Any:
    mean, var = mean.clone(), var.clone()
    return *torch.native_batch_norm(x, weight, bias, mean, var, *rest), mean, var


def cdist(a: Tensor, b: Tensor, p: float, compute_mode: int | None) -> Any:
    modes = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")
    return torch.cdist(a, b, p, modes[compute_mode or 0])


def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_by_frequency: bool = False,
    mode: int = 0,
    sparse: bool = False,
    factors: Any = None,
    last_offset: bool = False,
    padding: int = -1,
) -> Any:
    """The further results are the kernel's notes for its own backward pass, and differ from kernel to kernel."""
    combine, skipped = ("sum", "mean", "max")[mode], None if padding < 0 else padding
    bags = torch.nn.functional.embedding_bag(
        indices, weight, offsets, None, 2, scale_by_frequency, combine, sparse, factors, last_offset, skipped
    )
    return bags, None, None, None


def new(x: Tensor, *sizes: Any) -> Any:
    """The old constructor, which ATen does not have."""
    if len(sizes) == 1 and isinstance(sizes[0], torch.Size):
        return x.new_empty(sizes[0])
    return x.new_empty(sizes or [0]) if all(isinstance(size, int) for size in sizes) else x.new_tensor(*sizes)


def where(condition: Tensor) -> Any:
    return condition.nonzero().unbind(1) if condition.dim() > 0 else NotImplemented


IDIOMS: dict[str, Callable[..., Any]] = {
    "__getitem__": get_item,
    "__setitem__": set_item,
    "T": lambda x: x.permute(list(reversed(range(x.dim())))),
    "mT": lambda x: x.transpose(-2, -1),
    "data": lambda x: x.detach(),
    "ravel": lambda x: x.contiguous().view(-1),
    "zero_": lambda x: x.fill_(0),
    "max": extremum(lambda x: x.amax(), torch.maximum),
    "min": extremum(lambda x: x.amin(), torch.minimum),
    "nonzero": lambda x, as_tuple=False: where(x) if as_tuple else NotImplemented,
    "where": where,
    "new": new,
    "contiguous": contiguous,
    "clone": clone,
    # What a decomposed export holds in place of an op that has a record.
    "_native_batch_norm_legit_functional": functional_batch_norm,
    "_cdist_forward": cdist,
    "_embedding_bag": embedding_bag,
    "_embedding_bag_forward_only": embedding_bag,
    **{name: dropout(name) for name in ("dropout", "dropout_", "feature_dropout", "feature_dropout_")},
}
