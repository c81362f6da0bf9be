"""Times eleven networks on untuned clpace and on PyTorch, in both precisions, with their floors.

    python benchmarks/against_pytorch.py [ROW...] [--results FILE] [--cache FOLDER]

First, parallel processes fill Inductor's and clpace's caches. Then the engines take turns as in
`clpace bench`, with the device to themselves. --results is updated after each network and keeps
what a run does not measure, so `--peers ""` times clpace alone against the peers of an earlier run.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from clpace_models import counts
from clpace_tools.bench import Result, time_workloads
from clpace_tools.errors import CommandError
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.peers.process import PeerProcess
from clpace_tools.peers.registry import PEERS
from clpace_tools.runner import usable_cores
from clpace_tools.workload import Workload, load_workload

ROWS = {
    "mobilenet_v1": "MobileNetV1",
    "mobilenet_v2": "MobileNetV2",
    "squeezenet": "SqueezeNet 1.1",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "resnet50:32": "ResNet-50, batch 32",
    "efficientnet_b0": "EfficientNet-B0",
    "convnext_tiny": "ConvNeXt-T",
    "vit_b16": "ViT-B/16",
    "minilm": "MiniLM, 128 tokens",
    "whisper_tiny_encoder": "Whisper-tiny's encoder",
}
PRECISIONS = ("fp32", "fp16")

# An H200's. The rate in fp16 is NVIDIA's figure for dense tensor cores; the others were measured.
CEILINGS = {
    "fp32-tflops": 64.8,
    "fp16-tflops": 989.0,
    "memory-gb-s": 3960.0,
    "copy-gb-s": 30.0,
    "round-trip-us": 12.0,
    "launch-us": 5.0,
}

Cell = dict[str, Any]  # one row in one precision
Table = dict[str, dict[str, Cell]]  # by precision and row

STARTED = time.monotonic()


def say(text: str) -> None:
    print(f"[{time.monotonic() - STARTED:4.0f} s] {text}", file=sys.stderr, flush=True)


def load(row: str) -> Workload:
    name, _, batch = row.partition(":")
    return load_workload(name, ModelFlags(format="onnx", batch=int(batch or 1)))


def peers_in(precision: str, names: Sequence[str]) -> list[str]:
    return [f"{name}-{precision}" if f"{name}-{precision}" in PEERS else name for name in names]


def warm_caches(workloads: dict[str, Workload], arguments: argparse.Namespace) -> None:
    def warm(job: tuple[str, str, str]) -> None:
        name, precision, row = job
        # With a fixed policy, clpace stores nothing that it learned on a crowded device.
        with PeerProcess(name) as peer:
            peer.load(workloads[row], Options(precision=precision, flush="never"))
            say(f"{row}, {precision}, {name}: {peer.failure or 'compiled'}")

    compilers = [*(name for name in arguments.peers if "compile" in name), "clpace-onnx"]
    jobs = [
        (peers_in(precision, [name])[0], precision, row)
        for name in compilers
        for row in sorted(workloads, key=lambda row: -len(workloads[row].model.network.layers))
        for precision in arguments.precisions
    ]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(warm, jobs))
    # Inductor has chosen among its kernels on a crowded device too. Now it must choose again.
    for choice in Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.best_config"):
        choice.unlink()


def cell_of(result: Result, earlier: Cell) -> Cell:
    network, workload = result.workload.model.network, result.workload
    peers = {name: peer | {"earlier": True} for name, peer in earlier.get("peers", {}).items()}
    peers |= {name: {"failure": reason} for name, reason in result.failures.items()}
    return {
        "clpace": result.ours.describe(),
        "peers": peers | {peer.name: peer.describe() for peer in result.peers},
        "launches": sum(report.get("launches", 0) for report in result.partitions),
        "nodes_left": len(result.partitions[0]["nodes_left"]),
        "operations": 2 * counts.multiply_adds(network),
        "weights": counts.parameters_read(network),
        "copied_bytes": sum(array.nbytes for array in [*workload.inputs, *workload.expected]),
    }


def measure(table: Table, arguments: argparse.Namespace) -> None:
    with ThreadPoolExecutor(max(1, arguments.jobs)) as pool:
        workloads = dict(zip(arguments.rows, pool.map(load, arguments.rows), strict=True))
    if arguments.jobs:
        warm_caches(workloads, arguments)
    for precision in arguments.precisions if arguments.runs else []:
        cells, peers = table.setdefault(precision, {}), peers_in(precision, arguments.peers)
        results = time_workloads(
            list(workloads.values()), Options(precision=precision), peers, arguments.runs
        )
        for row, result in zip(workloads, results, strict=True):
            cells[row] = cell_of(result, cells.get(row, {}))
            times = [f"{x.name} {x.timing.median_us:,.0f}" for x in [result.ours, *result.peers]]
            say(f"{row}, {precision}: {', '.join([*times, *result.failures.values()])}")
            if arguments.results:
                arguments.results.write_text(json.dumps(table, indent=1))


def print_markdown(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def timed(engine: dict[str, Any]) -> str:
    if "median_us" not in engine:
        return "failed" if engine else ""
    text = "{median_us:,.0f} ({p10_us:,.0f}-{p90_us:,.0f})".format_map(engine)
    return text + " DIFFERS" * (not engine["check"]["agrees"]) + " †" * ("earlier" in engine)


def comparison(cell: Cell, names: Sequence[str]) -> list[str]:
    engines = [cell["clpace"], *(cell["peers"].get(name, {}) for name in names)]
    fastest = min((peer["median_us"] for peer in engines[1:] if "median_us" in peer), default=None)
    if fastest is None:
        return [*map(timed, engines), "", ""]
    return [*map(timed, engines), f"{fastest:,.0f}", f"{fastest / engines[0]['median_us']:.2f}"]


def floors(cell: Cell, precision: str, ceilings: dict[str, float]) -> list[str]:
    """Winograd's method can beat the arithmetic's floor, and a cache that of the weights."""
    arithmetic = cell["operations"] / ceilings[f"{precision}-tflops"] / 1e6
    weights = cell["weights"] * (2 if precision == "fp16" else 4) / ceilings["memory-gb-s"] / 1e3
    copies = ceilings["round-trip-us"] + cell["copied_bytes"] / ceilings["copy-gb-s"] / 1e3
    floor = copies + max(arithmetic, weights)
    launched = max(floor, copies + cell["launches"] * ceilings["launch-us"])
    ours = cell["clpace"]["median_us"]
    numbers = (arithmetic, weights, copies, floor, cell["launches"], launched, ours)
    return [*(f"{number:,.0f}" for number in numbers), f"{ours / floor:.1f}"]


def print_tables(table: Table, ceilings: dict[str, float]) -> None:
    for precision, by_row in table.items():
        cells = {title: by_row[row] for row, title in ROWS.items() if row in by_row}
        names = list(dict.fromkeys(name for cell in cells.values() for name in cell["peers"]))
        print_markdown(
            f"{precision}: median µs, with the 10th and 90th percentiles. †: an earlier run.",
            ["clpace", *names, "Faster peer", "Speedup"],
            ([title, *comparison(cell, names)] for title, cell in cells.items()),
        )
        parts = ["Arithmetic", "Weights", "Copies", "Floor", "Launches", "Floor with launches"]
        print_markdown(
            f"{precision}: floors in µs, at "
            + ", ".join(f"{k} {v:g}" for k, v in ceilings.items()),
            [*parts, "clpace", "Over the floor"],
            ([title, *floors(cell, precision, ceilings)] for title, cell in cells.items()),
        )
        engines = [it for x in cells.values() for it in (x["clpace"], *x["peers"].values())]
        print(f"\nOn {', '.join(sorted({it['device'] for it in engines if 'device' in it}))}.")
        for title, cell in cells.items():
            if cell["nodes_left"]:
                print(f"{title}: clpace left {cell['nodes_left']} nodes to the CPU.")
            for name, peer in cell["peers"].items():
                if "failure" in peer:
                    print(f"{title}: {name} failed: {peer['failure']}")


def parse_arguments() -> argparse.Namespace:
    def listed(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--precisions", type=listed, default=PRECISIONS)
    parser.add_argument("--peers", type=listed, default="torch,torch-compile", help="as in fp32")
    parser.add_argument("--runs", type=int, default=100, help="0 times nothing")
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="0 fills no cache ahead")
    parser.add_argument("--results", type=Path, help="a JSON file to update")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the caches")
    for name, value in CEILINGS.items():
        parser.add_argument(f"--{name}", dest=name, type=float, default=value)
    arguments = parser.parse_args()
    known = {"rows": ROWS, "precisions": PRECISIONS, "peers": PEERS}
    for kind, names in known.items():
        if unknown := set(getattr(arguments, kind)).difference(names):
            parser.error(f"{', '.join(unknown)}: the {kind} are {', '.join(names)}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    is_saved = arguments.results and arguments.results.exists()
    table = json.loads(arguments.results.read_text()) if is_saved else {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.cache or Path(scratch)).absolute()
        os.environ["CLPACE_CACHE_DIR"] = str(folder / "clpace")  # which has no tuning
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "inductor")
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or each process starts a pool
        try:
            if arguments.jobs or arguments.runs:
                measure(table, arguments)
        except CommandError as error:
            sys.exit(str(error))
        finally:
            print_tables(table, {name: getattr(arguments, name) for name in CEILINGS})


if __name__ == "__main__":
    main()
