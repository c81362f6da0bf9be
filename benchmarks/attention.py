"""Times the attention kernels alone, on the shapes of some well-known models.

    python benchmarks/attention.py [fp32] [fp16]

For each variant that the device offers, it times the choice that is estimated to be best, and
checks its result against the portable kernel's.
"""

import sys
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import clpace
from clpace import _core

ROUNDS = 12


class Shape(NamedTuple):
    batch: int
    heads: int
    queries: int
    keys: int
    depth: int
    has_mask: bool = False


SHAPES = {
    "Whisper-tiny's encoder": Shape(1, 6, 1500, 1500, 64),
    "ViT-B/16": Shape(1, 12, 197, 197, 64),
    "ViT-B/16, batch 8": Shape(8, 12, 197, 197, 64),
    "MiniLM": Shape(1, 12, 128, 128, 32, has_mask=True),
    "A token, after 256": Shape(1, 12, 1, 256, 64, has_mask=True),
    "A token, after 1,024": Shape(1, 12, 1, 1024, 64, has_mask=True),
}


def model_of(shape: Shape) -> bytes:
    """Its heads are computed on the device, so that they are halves in fp16."""
    batch, heads, queries, keys, depth, has_mask = shape
    lengths = {"q": queries, "k": keys, "v": keys}
    inputs = {name: (batch, heads, length, depth) for name, length in lengths.items()}
    inputs |= {"mask": (batch, 1, 1, keys)} if has_mask else {}
    nodes = [
        *(helper.make_node("Relu", [name], [name.upper()]) for name in lengths),
        helper.make_node("Transpose", ["K"], ["turned"], perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["Q", "turned"], ["products"]),
        helper.make_node("Mul", ["products", "scale"], ["scores"]),
        *[helper.make_node("Add", ["scores", "mask"], ["masked"])] * has_mask,
        helper.make_node("Softmax", ["masked" if has_mask else "scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "V"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "attention",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, it) for name, it in inputs.items()],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.float32(depth**-0.5), "scale")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()


def measure(title: str, precision: str) -> None:
    session = clpace.create_session(model_of(SHAPES[title]), precision=precision, log_level="error")
    report = clpace.reports()[-1]
    partition, launch = report["id"], report["launches"] - 1
    best = {offer.variant: offer.choice for offer in reversed(_core.offers(partition, launch))}
    print(f"{title}, in {precision} on {report['device']}")
    for each in _core.measure(partition, launch, sorted(best.values()), ROUNDS):
        print(f"{each.us:10.1f} us  {each.choice}  {each.error}")
    del session


if __name__ == "__main__":
    for precision in sys.argv[1:] or ["fp32", "fp16"]:
        for title in SHAPES:
            measure(title, precision)
