"""Core ATen is what a decomposed export is made of, so none of its forward ops may stay opaque."""

import subprocess

from conftest import TORCH_PYTHON, run_json, write

EXPORT = """
import sys
import torch
from torch.nn import functional as F


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.ConvTranspose2d(2, 2, 2)
        self.learning = torch.nn.BatchNorm2d(2)
        self.frozen = torch.nn.BatchNorm2d(2).eval()

    def forward(self, x):
        rows = x[0, 0]
        return (
            self.conv(x), self.learning(x), self.frozen(x), F.batch_norm(x, None, None, training=True),
            F.layer_norm(x, [4]), F.group_norm(x, 2), F.pad(x, [1, 0]), F.max_pool2d(x, 2),
            F.adaptive_avg_pool2d(x, 3), F.interpolate(x, size=[5, 5]), F.interpolate(x, [3, 6], mode="bilinear"),
            F.grid_sample(x, x[:, 0, :, :, None].expand(2, 4, 4, 2), align_corners=False), *x.split([1, 3], -1),
            torch.cdist(rows, rows + 1, p=1), F.pdist(rows), x.log_softmax(1), x.double(),
            F.embedding_bag(torch.tensor([[0, 1], [3, 3]]), rows),
        )


exported = torch.export.export(Model(), (torch.linspace(-1, 1, 64).reshape(2, 2, 4, 4),))
torch.export.save(exported.run_decompositions(), sys.argv[1])
"""


def test_a_decomposed_export_is_judged_by_bounds(tmp_path):
    export = tmp_path / "core.pt2"
    subprocess.run([TORCH_PYTHON, write("export.py", EXPORT), export], check=True)
    result = run_json("check", export, "--target", "eager", "--python", TORCH_PYTHON)
    assert (result["verdict"], result["opaque_ops"], result["judged_by"]) == ("pass", [], "bounds"), result
