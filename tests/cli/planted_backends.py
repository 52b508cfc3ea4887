"""torch.compile back ends with planted faults. With PLANTED_FIXED set, the faults are gone."""

import os

import torch

BROKEN = "PLANTED_FIXED" not in os.environ


def stale_shape(graph, example_inputs):
    """Right at the first shape that the compiled graph sees, and off by one at any other."""
    seen = []

    def run(*args):
        seen.append([arg.shape for arg in args if torch.is_tensor(arg)])
        outputs = graph(*args)
        if not BROKEN or seen[-1] == seen[0]:
            return outputs
        return [out + 1 if torch.is_tensor(out) and out.is_floating_point() else out for out in outputs]

    return run


def no_sin(graph, example_inputs):
    if BROKEN and any("sin" in str(node.target) for node in graph.graph.nodes):
        raise ValueError(f"cannot schedule a sine among {len(graph.graph.nodes)} nodes")
    return graph


def no_dynamic_shapes(graph, example_inputs):
    raise type("DynamicOutputShapeException", (RuntimeError,), {})("aten.nonzero.default")


def no_kernel(graph, example_inputs):
    raise RuntimeError("\"sin_cpu\" not implemented for 'Float'")


def copies_outputs(graph, example_inputs):
    return lambda *args: [out.clone() if BROKEN else out for out in graph(*args)]


def dies_on_sin(graph, example_inputs):
    """Notes each process that compiles, and its parent."""
    with open("processes.txt", "a") as notes:
        print(os.getpid(), os.getppid(), file=notes)
    if any("sin" in str(node.target) for node in graph.graph.nodes):
        os.abort()
    return graph
