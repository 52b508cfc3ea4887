"""Queries to reach a planted chain of ops: shapefuzz beside torch._functorch.fx_minifier, on the same graphs.

    build/torch/python bench/versus_fx_minifier.py

Both get only yes or no: whether the chain's ops are there, each reading the one before. The chain's ops lie anywhere
in the graph's order, and also occur outside the chain. Every query that is not about sizes, dtypes or values counts as
an op query, those that only confirm included.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import math
import random
import re
import statistics
import tempfile
from pathlib import Path
from typing import Any

from timing import Times, reduce, timed

SHAPE = (8, 16)
UNARY = ("neg", "abs", "relu", "sigmoid")
BINARY = ("add", "maximum", "minimum")
CHAIN = ("sin", "cos", "tanh")
INPUTS = 4
MAX_QUERIES = 200  # The peer can take thousands, and minutes. It is stopped here, which can only lower its median.

# Follows `v = op(operand)` lines: `depth` is how much of the chain ends at a value.
PREDICATE = """
BEGIN { wanted = split(chain, ops, ","); FS = "[ =(),]+" }
{ at = depth[$3] + 1; depth[$1] = $2 == ops[at] ? at : $2 == ops[1]; found = found || depth[$1] == wanted }
END { exit !found }
"""

Node = tuple[str, list[int]]  # An op and its operands, which number the inputs first and then the nodes.


def planted_graph(size: int, length: int, seed: int) -> list[Node]:
    rng = random.Random(f"{size} {length} {seed}")
    planted = sorted(rng.sample(range(INPUTS, INPUTS + size), length))
    nodes: list[Node] = []
    for value in range(INPUTS, INPUTS + size):
        # Most operands are recent, as in a network, and some reach far back.
        operands = [rng.randrange(max(value - 5, 0) if rng.random() < 0.8 else 0, value) for _ in range(2)]
        if value in planted:
            step = planted.index(value)
            nodes.append((CHAIN[step], [planted[step - 1] if step else operands[0]]))
        elif rng.random() < 0.4:
            nodes.append((rng.choice(BINARY), operands))
        else:
            after_chain_op = operands[0] >= INPUTS and nodes[operands[0] - INPUTS][0] in CHAIN
            nodes.append((rng.choice(UNARY if after_chain_op else UNARY + CHAIN), operands[:1]))
    return nodes


def unread(nodes: list[Node]) -> list[int]:
    return sorted(set(range(INPUTS, INPUTS + len(nodes))) - {value for _, operands in nodes for value in operands})


def case_text(nodes: list[Node]) -> str:
    rng = random.Random(0)

    def names(values: list[int]) -> str:
        return ", ".join(f"v{value}" for value in values)

    lines = ["shapefuzz 1", *(f"input v{i}: f32{list(SHAPE)}" for i in range(INPUTS))]
    lines += [f"v{INPUTS + i} = {op}({names(operands)})" for i, (op, operands) in enumerate(nodes)]
    lines += [f"return {names(unread(nodes))}", "call"]
    lines += [f"v{i} = {[round(rng.gauss(0, 1), 4) for _ in range(math.prod(SHAPE))]}" for i in range(INPUTS)]
    return "\n".join(lines)


def run_shapefuzz(nodes: list[Node], length: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "case.sf").write_text(case_text(nodes))
        (folder / "chain.awk").write_text(PREDICATE)
        test = f"echo >> {folder}/asked; awk -v chain={','.join(CHAIN[:length])} -f {folder}/chain.awk {{}}"
        with timed() as times:
            result = reduce(folder / "case.sf", "--test", test)
        asked = len((folder / "asked").read_text())
        shapes = re.findall(r"^input .*\[(.*)\]", Path(result["case"]).read_text(), re.MULTILINE)
    return {
        "ops": result["ops"],
        "op queries": asked - result["size_queries"],  # With the checks of the predicate, as in the peer's count.
        "size queries": result["size_queries"],
        "elements": max(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes),
        **vars(times),
    }


def run_fx_minifier(nodes: list[Node], length: int) -> dict[str, float]:
    import torch
    from torch._functorch.fx_minifier import minifier

    graph = torch.fx.Graph()
    values = [graph.placeholder(f"v{i}") for i in range(INPUTS)]
    for op, operands in nodes:
        values.append(graph.call_function(getattr(torch, op), tuple(values[value] for value in operands)))
    graph.output(tuple(values[value] for value in unread(nodes)))
    asked = 0

    def ends_chain(node: Any, steps: int) -> bool:
        return steps == 0 or (node.target is getattr(torch, CHAIN[steps - 1]) and ends_chain(node.args[0], steps - 1))

    def fails(module: Any, _inputs: Any) -> bool:
        nonlocal asked
        asked += 1
        if asked == MAX_QUERIES:
            raise TimeoutError
        return any(ends_chain(node, length) for node in module.graph.nodes)

    states = [(torch.fx.GraphModule({}, graph), [torch.randn(SHAPE) for _ in range(INPUTS)])]
    with timed() as times, contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(TimeoutError):
        minifier(*states[0], fails, dump_state=lambda module, inputs: states.append((module, inputs)))
    module, inputs = states[-1]
    return {
        "ops": sum(node.op == "call_function" for node in module.graph.nodes),
        "op queries": asked,
        "size queries": 0,
        "elements": max(tensor.numel() for tensor in inputs),
        **vars(times),
    }


def report(name: str, size: int, length: int, runs: list[dict[str, float]]) -> float:
    median = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    worst = {key: max(run[key] for run in runs) for key in runs[0]}
    print(
        f"{size:6} ops, chain of {length}, {name:11}: {median['op queries']:4g} op queries "
        f"(worst {worst['op queries']:3}), {median['size queries']:g} size queries; leaves at most {worst['ops']} ops "
        f"of {worst['elements']:3} elements; {Times(median['wall'], median['cpu'])}",
        flush=True,
    )
    return median["op queries"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="*", default=[50, 200, 1000])
    parser.add_argument("--graphs", type=int, default=5, help="for each median")
    parser.add_argument("--alone", type=int, nargs="*", default=[10_000], help="sizes for shapefuzz alone")
    flags = parser.parse_args()
    for size in [*flags.sizes, *flags.alone]:
        for length in (2, 3):
            graphs = [planted_graph(size, length, seed) for seed in range(flags.graphs)]
            ours = report("shapefuzz", size, length, [run_shapefuzz(graph, length) for graph in graphs])
            if size in flags.sizes:
                theirs = report("fx_minifier", size, length, [run_fx_minifier(graph, length) for graph in graphs])
                print(f"{'':24}shapefuzz makes {ours / theirs:.0%} of the op queries")


if __name__ == "__main__":
    main()
