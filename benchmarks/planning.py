"""How planning time and memory grow with the number of nodes. See docs/robustness.md.

Each measurement has a process of its own, in which OpenCL is open and the kernels are cached.
"""

import ctypes
import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import clpace
from clpace_models import catalog, networks
from clpace_models.builder import Builder
from clpace_models.layers import Network, Tensor
from clpace_models.weights import SeededWeights

MOST_GROWTH = 12  # for ten times the nodes
IMAGE_SIZE = 64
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


SHAPES: dict[str, Callable[[Builder, Tensor, int], list[Tensor]]] = {
    shape.__name__: shape for shape in (resnet, narrow, skips, heads)
}


@dataclass(frozen=True)
class Sample:
    nodes: int
    seconds: float
    megabytes: float


def save(shape: str, scale: int, path: Path, file_format: catalog.Format) -> None:
    net, image = Builder(SeededWeights(0)), Tensor("input", (1, 3, IMAGE_SIZE, IMAGE_SIZE))
    outputs = SHAPES[shape](net, image, scale)
    network = Network(shape, image, tuple(net.layers), tuple(outputs))
    path.write_bytes(catalog.serialize(network, file_format))


def open_model(path: Path) -> Any:
    if path.suffix == ".onnx":
        return clpace.create_session(path, log_level="error")
    from ai_edge_litert.interpreter import Interpreter

    delegates = [clpace.load_delegate(log_level="error")]
    interpreter = Interpreter(str(path), experimental_delegates=delegates)
    interpreter.allocate_tensors()
    return interpreter


def megabytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def measure(primer: Path, path: Path) -> Sample:
    """The primer pays the costs that a process has once, which would flatter the ratios."""
    sessions = [open_model(primer)]
    ctypes.CDLL(None).malloc_trim(0)  # or the model would take memory that the primer has freed
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    resident, start = megabytes("VmRSS"), time.process_time()
    sessions.append(open_model(path))
    seconds, peak = time.process_time() - start, megabytes("VmHWM")
    report = clpace.reports()[-1]
    if report["nodes_left"]:
        raise RuntimeError(f"{path} did not run whole: {report['nodes_left'][0]}")
    return Sample(len(report["nodes_taken"]), seconds, peak - resident)


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(shape: str, file_format: catalog.Format, rounds: int, folder: Path) -> bool:
    primer, small, large = (folder / f"{name}.{file_format}" for name in ("primer", "1", "10"))
    save("narrow", 0, primer, file_format)
    in_new_process(save, shape, 1, small, file_format)
    in_new_process(save, shape, 10, large, file_format)
    # The first round compiles the kernels.
    pairs = [
        [in_new_process(measure, primer, path) for path in (small, large)]
        for _ in range(rounds + 1)
    ][1:]
    cells, holds = [f"{pairs[0][0].nodes} -> {pairs[0][1].nodes} nodes"], True
    for field in ("seconds", "megabytes"):
        values = [[getattr(sample, field) for sample in pair] for pair in pairs]
        before, after = map(statistics.median, zip(*values, strict=True))
        ratios = [b / a for a, b in values]
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        cells.append(f"{before:.4g} -> {after:.4g} {field}: {after / before:.1f}x ({spread})")
        holds &= after <= MOST_GROWTH * before
    print(f"{shape} {file_format}: {'; '.join(cells)}{'' if holds else '; TOO STEEP'}", flush=True)
    return holds


def main(
    shapes: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(SHAPES)}.")] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 5,
) -> None:
    """Prints CPU time and peak memory from a model file to a session that is ready to run."""
    if unknown := set(shapes or []) - SHAPES.keys():
        raise typer.BadParameter(f"there is no shape {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [
            compare(shape, file_format, rounds, Path(folder))
            for shape in shapes or SHAPES
            for file_format in FORMATS
        ]
    raise typer.Exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    typer.run(main)
