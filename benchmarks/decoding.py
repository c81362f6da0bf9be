"""Times a decoder's tokens through ONNX Runtime, in each precision and with 4-bit weights.

    python benchmarks/decoding.py [fp32] [fp16] [4bit] [--layers 8] [--tokens 256] [--kernels]

The decoder has DistilGPT2's shape and seeded weights: 82 million, or 96 million with eight layers.
The times leave out the first three tokens. Those of the kernels are for the last token, on the
device's clock.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import clpace
from clpace import _core
from clpace_models import decoder

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from generate_text import generate

PROMPT = list(range(1, 17))
WARM_UPS = 3
BLOCK = 32
TRACED_RUNS = 20


def with_4_bit_products(content: bytes) -> bytes:
    """Rounds the weights of each product to the nearest of 16 steps, in blocks."""
    model = onnx.load_from_string(content)
    graph = model.graph
    matrices = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "Transpose" and node.input[0] in matrices:
            matrices[node.output[0]] = matrices[node.input[0]].T
            graph.node.remove(node)
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            continue
        depth, columns = matrices[node.input[1]].shape
        blocks = matrices[node.input[1]].T.reshape(columns, -1, BLOCK)
        scales = np.abs(blocks).max(-1, keepdims=True) / 7
        codes = (np.rint(blocks / scales) + 8).astype(np.uint8)
        parts = {"codes": codes[..., ::2] | codes[..., 1::2] << 4, "scales": scales.ravel()}
        node.input[1:] = [f"{node.name}.{part}" for part in parts]
        graph.initializer.extend(map(numpy_helper.from_array, parts.values(), node.input[1:]))
        node.op_type, node.domain = "MatMulNBits", "com.microsoft"
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK}
        node.attribute.extend(map(helper.make_attribute, sizes, sizes.values()))
    used = {name for node in graph.node for name in node.input}
    for unused in [each for each in graph.initializer if each.name not in used]:
        graph.initializer.remove(unused)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()


def kernel_times(session: onnxruntime.InferenceSession, sizes: decoder.Sizes, past: int) -> list:
    cache = np.ones((1, sizes.heads, past, sizes.head_width), np.float32)
    feeds = decoder.feeds(sizes, [1], [cache] * len(sizes.cached))
    session.run(None, feeds)
    partition = clpace.reports()[-1]["id"]
    _core.log_traces(partition, "events")
    for _ in range(TRACED_RUNS):
        session.run(None, feeds)
    stamps = np.array([trace.stamps for trace in _core.log_traces(partition, None)])
    return list(np.median(stamps[..., 2] - stamps[..., 1], axis=0)) if stamps.size else []


def measure(form: str, model: bytes, sizes: decoder.Sizes, arguments: argparse.Namespace) -> None:
    model = with_4_bit_products(model) if form == "4bit" else model
    cpu = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    expected, _ = generate(cpu, sizes, PROMPT, arguments.tokens)
    options = {"precision": "fp32" if form == "fp32" else "fp16", "log_level": "error"}
    for call, binds in ("IOBinding", True), ("run", False):
        session = clpace.create_session(model, device_tensors=binds, **options)
        tokens, seconds = generate(session, sizes, PROMPT, arguments.tokens, binds)
        ms = 1e3 * np.array(seconds[WARM_UPS:])
        print(
            f"{form} with {call}: {np.median(ms):.3f} ms a token "
            f"({ms.min():.3f} to {ms.max():.3f}); "
            f"{np.equal(tokens, expected).sum()} of {len(tokens)} tokens are the CPU's"
        )
    times = kernel_times(session, sizes, len(PROMPT) + arguments.tokens - 2)
    report = clpace.reports()[-1]
    print(
        f"{form}: {report['launches']} launches, {sum(times):.0f} us in kernels and "
        f"{report['weight_bytes'] / 1e6:.0f} MB of weights on {report['device']}"
    )
    for us, kernel in zip(times, report["kernels"], strict=False) if arguments.kernels else ():
        print(f"{us:8.1f}  {kernel['variant']}  {kernel['signature']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("forms", nargs="*", default=["fp32", "fp16", "4bit"])
    parser.add_argument("--layers", type=int, default=decoder.Sizes.layers)
    parser.add_argument("--vocabulary", type=int, default=decoder.Sizes.vocabulary)
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--kernels", action="store_true", help="list each kernel's time")
    arguments = parser.parse_args()
    if unknown := set(arguments.forms) - {"fp32", "fp16", "4bit"}:
        parser.error(f"there is no form {min(unknown)}")
    if arguments.tokens <= WARM_UPS:
        parser.error(f"give more than {WARM_UPS} tokens")
    sizes = decoder.Sizes(layers=arguments.layers, vocabulary=arguments.vocabulary)
    model = decoder.decoder(sizes, decoder.seeded_parameters())
    for form in arguments.forms:
        measure(form, model, sizes, arguments)


if __name__ == "__main__":
    main()
