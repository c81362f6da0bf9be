"""Times two builds of libclpace.so in one process, taking turns, through the model's runtime.

    python benchmarks/two_builds.py OLD.so NEW.so mobilenet_v2 model.onnx --precision fp16

Each build runs the model twice over. The gap between those two shows the noise.
"""

import argparse
import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from clpace_models import catalog

RUNS_TO_SETTLE = 60
RUNS_IN_A_TURN = 20

# Runs once, and returns the first output.
Inference = Callable[[], np.ndarray]


def values_for(shape: list[int], dtype: type) -> np.ndarray:
    if dtype == np.int64:  # a token, a type of token or a mask
        return np.ones(shape, dtype)
    low, high = (-1, 1) if dtype == np.float32 else (0, 127)
    return np.random.default_rng(0).uniform(low, high, shape).astype(dtype)


def start_litert(library: str, model: bytes, options: dict[str, str]) -> Inference:
    from ai_edge_litert.interpreter import Interpreter, load_delegate

    delegate = load_delegate(library, options)
    interpreter = Interpreter(model_content=model, experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.set_tensor(tensor["index"], values_for(tensor["shape"], tensor["dtype"]))
    first = interpreter.get_output_details()[0]["index"]

    def infer() -> np.ndarray:
        interpreter.invoke()
        return interpreter.get_tensor(first)

    return infer


@functools.cache
def device_of(library: str) -> Any:
    import onnxruntime

    listed = len(onnxruntime.get_ep_devices())
    onnxruntime.register_execution_provider_library(library, str(Path(library).resolve()))
    return onnxruntime.get_ep_devices()[listed]


def start_onnx(library: str, model: bytes, options: dict[str, str], length: int) -> Inference:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings.add_provider_for_devices([device_of(library)], options)
    session = onnxruntime.InferenceSession(model, settings, enable_fallback=False)
    feeds = {}
    for each in session.get_inputs():
        shape = [
            size if isinstance(size, int) else length if axis else 1
            for axis, size in enumerate(each.shape)
        ]
        feeds[each.name] = values_for(shape, np.int64 if "int64" in each.type else np.float32)
    return lambda: session.run(None, feeds)[0]


def median_us(infer: Inference, runs: int) -> float:
    times = []
    for _ in range(runs):
        before = time.perf_counter()
        infer()
        times.append(time.perf_counter() - before)
    return 1e6 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("models", nargs="+", help="files or built-in networks")
    parser.add_argument("--format", default="tflite", help="of the built-in networks")
    parser.add_argument("--length", type=int, default=128, help="for open sizes but the batch")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--rounds", type=int, default=30)
    arguments = parser.parse_args()

    print("model: old us, new us, new / old (10th-90th percentile of rounds), noise, L2 between")
    for name in arguments.models:
        path, options = Path(name), {"precision": arguments.precision}
        if path.is_file():
            model, is_onnx = path.read_bytes(), path.suffix == ".onnx"
        else:
            model = catalog.serialize(catalog.build(name), arguments.format)
            is_onnx = arguments.format == "onnx"
        start = functools.partial(start_onnx, length=arguments.length) if is_onnx else start_litert
        runners = [start(library, model, options) for library in 2 * [arguments.old, arguments.new]]
        for infer in runners:
            median_us(infer, RUNS_TO_SETTLE)
        rounds = np.array(
            [[median_us(x, RUNS_IN_A_TURN) for x in runners] for _ in range(arguments.rounds)]
        )
        old, new = rounds[:, 0::2].mean(axis=1), rounds[:, 1::2].mean(axis=1)
        low, ratio, high = np.percentile(new / old, [10, 50, 90])
        noise = np.abs(np.median(rounds[:, :2] / rounds[:, 2:], axis=0) - 1).max()
        theirs, ours = (infer().astype(np.float64) for infer in runners[:2])
        distance = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        print(
            f"{path.stem} {arguments.precision}: {np.median(old):.0f}, {np.median(new):.0f}, "
            f"{ratio:.3f} ({low:.3f}-{high:.3f}), {noise:.1%}, {distance:.0e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
