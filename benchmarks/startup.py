"""Times a model from opening the driver to its first answer, in new processes.

    python benchmarks/startup.py MODEL [--format onnx] [--starts 5]

MODEL is a file or a built-in network. A "cold" start has empty caches, the drivers' own too, and a
"warm" one finds what that left. The precompiled ones have no cache folder, and the drivers'
are empty. Then they start again with what the driver has kept, since some, such as NVIDIA's, still
compile the binaries that they gave.
"""

import argparse
import itertools
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import clpace
from clpace_tools.flags import ModelFlags
from clpace_tools.inputs import make_inputs
from clpace_tools.model import Model, find_model
from clpace_tools.runner import OnnxRuntime, TfliteRuntime, open_on_cpu

CACHE_VARIABLES = ("CLPACE_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR")
COLUMNS = ("driver", "ready", "of it kernels", "first run", "second run")


def start(model: Model, inputs: list[Any], options: dict[str, Any]) -> tuple[list[float], str]:
    """The seconds for each of COLUMNS. "ready" is from an open driver to a model that can run."""
    __import__("onnxruntime" if model.format == "onnx" else "ai_edge_litert.interpreter")
    times = [time.perf_counter()]
    _driver = clpace.load_delegate(log_level="error")  # later ones share its context
    times.append(time.perf_counter())
    if model.format == "onnx":
        session = clpace.create_session(model.name, log_level="error", **options)
        infer = OnnxRuntime(session).bind(inputs)
    else:
        delegate = clpace.load_delegate(log_level="error", **options)
        infer = TfliteRuntime(model, [delegate], xnnpack=False).bind(inputs)
    for step in (lambda: None, infer, infer):
        step()
        times.append(time.perf_counter())
    driver, ready, *runs = (end - begin for begin, end in itertools.pairwise(times))
    reports = clpace.reports()
    kernels = sum(report["compile_us"] for report in reports) / 1e6
    settled = "settled" if all(it["schedule"]["settled"] for it in reports) else "not settled"
    facts = f"{reports[0]['built_from_source']} built, {settled}, {reports[0]['device']}"
    return [driver, ready, kernels, *runs], facts


def write_context(source: str, path: str, embeds: bool) -> None:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    for key, value in {"enable": 1, "file_path": path, "embed_mode": int(embeds)}.items():
        settings.add_session_config_entry(f"ep.context_{key}", str(value))
    clpace.create_session(source, settings, log_level="error")


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def use_caches_in(folder: str) -> None:
    os.environ.update({name: f"{folder}/{name}" for name in CACHE_VARIABLES})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--format", choices=["tflite", "onnx"])
    parser.add_argument("--starts", type=int, default=5)
    arguments = parser.parse_args()
    model = find_model(arguments.model, ModelFlags(arguments.format))
    inputs = make_inputs(open_on_cpu(model).input_specs(), ModelFlags())

    def measure(label: str, model: Model, starts: int, is_cold: bool, **options: Any) -> None:
        rows = []
        for _ in range(starts):
            if is_cold:
                use_caches_in(tempfile.mkdtemp(dir=folder))
            row, facts = in_new_process(start, model, inputs, options)
            rows.append([1e3 * seconds for seconds in row])
        cells = (
            f"{name} {statistics.median(column):.0f} ({min(column):.0f}-{max(column):.0f})"
            for name, column in zip(COLUMNS, zip(*rows, strict=True), strict=True)
        )
        print(f"{label}: {', '.join(cells)} ms; {facts}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        if isinstance(content := model.source(), bytes):
            model = Model(f"{folder}/model.{model.format}", model.format)
            Path(model.name).write_bytes(content)
        measure("cold, quick", model, arguments.starts, True, start="quick")
        measure("cold", model, arguments.starts, True)
        measure("warm", model, arguments.starts, False)

        file = f"{folder}/model.clpace"
        command = [sys.executable, "-m", "clpace_tools", "compile", model.name, "-o", file]
        subprocess.run([*command, "--log-level", "error"], check=True, stdout=subprocess.DEVNULL)
        contexts = {"beside": False, "embedded": True} if model.format == "onnx" else {}
        for name, embeds in contexts.items():
            in_new_process(write_context, model.name, f"{folder}/{name}.onnx", embeds)
        subjects = {"precompiled": (model, {"precompiled": file})}
        for name in contexts:
            subjects[f"EPContext, {name}"] = Model(f"{folder}/{name}.onnx", "onnx"), {}
        for label, (subject, options) in subjects.items():
            for suffix, is_cold in ("", True), (", with the driver's cache", False):
                measure(label + suffix, subject, arguments.starts, is_cold, cache_dir="", **options)


if __name__ == "__main__":
    main()
