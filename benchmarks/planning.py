"""How planning time and memory grow with the number of nodes. See docs/robustness.md.

Each measurement has a process of its own, in which OpenCL is open and the kernels are cached.
"""

import ctypes
import multiprocessing
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import onnx
import typer
from onnx import helper, numpy_helper

import clpace
from clpace_models import catalog, networks
from clpace_models.builder import Builder
from clpace_models.layers import Network, Tensor
from clpace_models.tflite_writer import TfliteWriter, options
from clpace_models.weights import SeededWeights

MOST_GROWTH = 12  # for ten times the nodes
SAMPLES_PER_SECOND = 2000
IMAGE_SIZE = 64
IMAGE = (1, IMAGE_SIZE, IMAGE_SIZE, 8)
FILTER = np.full((8, 3, 3, 8), 0.01, np.float32)
PARTITIONS, PARTS = 100, 400  # in the smaller graph
FORMATS: tuple[catalog.Format, ...] = ("tflite", "onnx")


def resnet(net: Builder, x: Tensor, scale: int) -> list[Tensor]:
    """ResNet-50. More blocks in the third stage make up for the stem and head that occur once."""
    depths = [depth * scale for depth in (3, 4, 6, 3)]
    depths[2] += 10 * (scale - 1) // 3
    return networks.bottleneck_resnet(depths, net, x)


def narrow(net: Builder, x: Tensor, scale: int) -> list[Tensor]:
    """Residual blocks with so few weights that only the work for each node shows."""
    x = net.conv("stem", x, 8, 3, 8)
    for block in range(200 * scale):
        x = net.add(f"add{block}", net.conv(f"conv{block}", x, 8, gain=0.01), x, "relu")
    return [x]


def skips(net: Builder, x: Tensor, scale: int) -> list[Tensor]:
    """As in a U-Net, each tensor of the first half stays alive until the second half reads it."""
    earlier = [x := net.conv("stem", x, 8, 3, 8)]
    for block in range(200 * scale):
        earlier.append(x := net.conv(f"down{block}", x, 8))
    for block, skip in enumerate(reversed(earlier)):
        x = net.add(f"add{block}", net.conv(f"up{block}", x, 8), skip)
    return [x]


def heads(net: Builder, x: Tensor, scale: int) -> list[Tensor]:
    """One tensor with many readers, each of which is an output."""
    x = net.conv("stem", x, 8, 3, 8)
    return [net.conv(f"head{head}", x, 8) for head in range(200 * scale)]


def partitions_tflite(scale: int) -> bytes:
    writer = TfliteWriter()
    x = writer.input(IMAGE)
    conv = options("Conv2D", strideH=1, strideW=1, dilationHFactor=1, dilationWFactor=1)
    weights = [writer.constant(FILTER), writer.constant(np.zeros(8, np.float32))]
    length = writer.constant([2], np.int32)
    for _ in range(PARTITIONS * scale):
        writer.operator("CONV_2D", [x, *weights], [y := writer.tensor(IMAGE)], conv)
        reverse = options("ReverseSequence", seqDim=1)
        writer.operator("REVERSE_SEQUENCE", [y, length], [x := writer.tensor(IMAGE)], reverse)
    return writer.serialize([x])


def partitions_onnx(scale: int) -> bytes:
    nodes = []
    for i in range(PARTITIONS * scale):
        nodes += [
            helper.make_node("Conv", [f"x{i}", "filter"], [f"y{i}"], pads=[1] * 4),
            helper.make_node(
                "ReverseSequence", [f"y{i}", "length"], [f"x{i + 1}"], batch_axis=0, time_axis=1
            ),
        ]
    constants = {"filter": FILTER.transpose(0, 3, 1, 2), "length": np.array([2])}
    return onnx_model(nodes, {"x0": (1, 8, IMAGE_SIZE, IMAGE_SIZE)}, constants)


def concatenation_tflite(scale: int) -> bytes:
    writer = TfliteWriter()
    parts = [writer.tensor((1, 8)) for _ in range(PARTS * scale)]
    for part in parts:
        writer.operator("TANH", [writer.input((1, 8))], [part])
    whole = writer.tensor((len(parts), 8))
    writer.operator("CONCATENATION", parts, [whole], options("Concatenation"))
    return writer.serialize([whole])


def concatenation_onnx(scale: int) -> bytes:
    parts = range(PARTS * scale)
    nodes = [helper.make_node("Tanh", [f"x{i}"], [f"y{i}"]) for i in parts]
    nodes.append(helper.make_node("Concat", [f"y{i}" for i in parts], ["whole"], axis=0))
    return onnx_model(nodes, {f"x{i}": (1, 8) for i in parts}, {})


def onnx_model(
    nodes: list[onnx.NodeProto], inputs: dict[str, tuple[int, ...]], constants: dict[str, Any]
) -> bytes:
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, s) for x, s in inputs.items()],
        [onnx.ValueInfoProto(name=nodes[-1].output[0])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)
    return bytes(model.SerializeToString())


NETWORKS: dict[str, Callable[[Builder, Tensor, int], list[Tensor]]] = {
    shape.__name__: shape for shape in (resnet, narrow, skips, heads)
}
# Shapes that need operators which the networks lack. In "partitions", a convolution that repays
# its transfers alternates with an operator that stays on the CPU.
WRITERS: dict[str, dict[catalog.Format, Callable[[int], bytes]]] = {
    "partitions": {"tflite": partitions_tflite, "onnx": partitions_onnx},
    "concatenation": {"tflite": concatenation_tflite, "onnx": concatenation_onnx},
}
SHAPES = [*NETWORKS, *WRITERS]


@dataclass(frozen=True)
class Sample:
    nodes: int
    seconds: float
    megabytes: float
    runtime_seconds: float = 0  # if these are split off `seconds`


def save(shape: str, scale: int, path: Path, file_format: catalog.Format) -> None:
    if shape in WRITERS:
        path.write_bytes(WRITERS[shape][file_format](scale))
        return
    net, image = Builder(SeededWeights(0)), Tensor("input", (1, 3, IMAGE_SIZE, IMAGE_SIZE))
    outputs = NETWORKS[shape](net, image, scale)
    network = Network(shape, image, tuple(net.layers), tuple(outputs))
    path.write_bytes(catalog.serialize(network, file_format))


def open_model(path: Path) -> Any:
    if path.suffix == ".onnx":
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 3  # it warns of each model with nodes on the CPU
        settings.intra_op_num_threads = 1  # idle threads spin, which would flatter the ratios
        return clpace.create_session(path, settings, log_level="error")
    from ai_edge_litert.interpreter import Interpreter

    delegates = [clpace.load_delegate(log_level="error")]
    interpreter = Interpreter(str(path), experimental_delegates=delegates)
    interpreter.allocate_tensors()
    return interpreter


def megabytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


@contextmanager
def profiled(record: Path) -> Iterator[None]:
    """Has perf sample this process's stacks meanwhile."""
    command = ["perf", "record", "--quiet", "--event=cpu-clock", f"--freq={SAMPLES_PER_SECOND}"]
    command += ["--call-graph=dwarf,16384", "--no-buildid", "--delay=-1", "--control=fd:0,1"]
    command += [f"--pid={os.getpid()}", f"--output={record}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as perf:
        assert perf.stdin and perf.stdout
        os.write(perf.stdin.fileno(), b"enable\n")
        perf.stdout.readline()
        try:
            yield
        finally:
            perf.send_signal(signal.SIGINT)
            perf.wait()


def split_seconds(record: Path) -> tuple[float, float]:
    """The time of clpace with its driver, and that of the runtime.

    A sample is the runtime's if its stack reaches the runtime's library before clpace's.
    """
    command = ["perf", "script", f"--input={record}", "--fields=ip,dso", "--no-inline"]
    stacks = subprocess.check_output(command, text=True).strip().split("\n\n")
    owners = [re.search("/libclpace|/ai_edge_litert/|/onnxruntime/", stack) for stack in stacks]
    theirs = sum(owner is not None and owner[0] != "/libclpace" for owner in owners)
    return (len(stacks) - theirs) / SAMPLES_PER_SECOND, theirs / SAMPLES_PER_SECOND


def measure(primer: Path, path: Path, split: bool) -> Sample:
    """The primer pays the costs that a process has once, which would flatter the ratios."""
    sessions = [open_model(primer)]
    ctypes.CDLL(None).malloc_trim(0)  # or the model would take memory that the primer has freed
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    with profiled(path.with_suffix(".perf")) if split else nullcontext():
        resident, start = megabytes("VmRSS"), time.process_time()
        sessions.append(open_model(path))
        seconds, peak = time.process_time() - start, megabytes("VmHWM")
    own, theirs = split_seconds(path.with_suffix(".perf")) if split else (seconds, 0)
    reports = clpace.reports()[1:]
    if left := [node for node in reports[-1]["nodes_left"] if "REVERSE" not in node["op"].upper()]:
        raise RuntimeError(f"{path} did not run as meant: {left[0]}")
    return Sample(
        sum(len(report["nodes_taken"]) for report in reports), own, peak - resident, theirs
    )


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(
    shape: str, file_format: catalog.Format, rounds: int, split: bool, folder: Path
) -> bool:
    primer, small, large = (folder / f"{name}.{file_format}" for name in ("primer", "1", "10"))
    save("narrow", 0, primer, file_format)
    in_new_process(save, shape, 1, small, file_format)
    in_new_process(save, shape, 10, large, file_format)
    # The first round compiles the kernels.
    pairs = [
        [in_new_process(measure, primer, path, split) for path in (small, large)]
        for _ in range(rounds + 1)
    ][1:]
    cells, holds = [f"{pairs[0][0].nodes} -> {pairs[0][1].nodes} nodes"], True
    for field in ("seconds", "runtime_seconds" if split else "megabytes"):
        values = [[getattr(sample, field) for sample in pair] for pair in pairs]
        before, after = map(statistics.median, zip(*values, strict=True))
        ratios = [b / a for a, b in values]
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        cells.append(f"{before:.4g} -> {after:.4g} {field}: {after / before:.1f}x ({spread})")
        holds &= field == "runtime_seconds" or after <= MOST_GROWTH * before
    print(f"{shape} {file_format}: {'; '.join(cells)}{'' if holds else '; TOO STEEP'}", flush=True)
    return holds


def main(
    shapes: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(SHAPES)}.")] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 5,
    split: Annotated[
        bool, typer.Option(help="Time the runtime's own work apart, with perf.")
    ] = False,
) -> None:
    """Prints CPU time and peak memory from a model file to a session that is ready to run."""
    if unknown := set(shapes or []) - set(SHAPES):
        raise typer.BadParameter(f"there is no shape {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [
            compare(shape, file_format, rounds, split, Path(folder))
            for shape in shapes or SHAPES
            for file_format in FORMATS
        ]
    raise typer.Exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    typer.run(main)
