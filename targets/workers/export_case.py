"""Writes a Python case as a `.pt2` export of its first call: `export_case.py CASE.py OUT.pt2`."""

import sys
from typing import Any

import torch
from torch_capture.python_case import PythonCase


class Wrapper(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *args: Any) -> Any:
        return self.model(*args)


if __name__ == "__main__":
    source, destination = sys.argv[1:]
    case = PythonCase.load(source)
    torch.export.save(torch.export.export(Wrapper(case.model), case.calls()[0][0]), destination)
