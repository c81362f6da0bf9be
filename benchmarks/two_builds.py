"""Times two builds of libclpace.so in one process, taking turns, through LiteRT.

    python benchmarks/two_builds.py OLD.so NEW.so mobilenet_v2 model.tflite --precision fp16

Each build runs in two interpreters. The gap between those two shows the noise.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate

from clpace_models import catalog

RUNS_TO_SETTLE = 60
RUNS_IN_A_TURN = 20


def read_model(argument: str) -> bytes:
    if argument.endswith(".tflite"):
        return Path(argument).read_bytes()
    return catalog.serialize(catalog.build(argument), "tflite")


def start(library: str, model: bytes, options: dict[str, str]) -> Interpreter:
    delegate = load_delegate(library, options)
    interpreter = Interpreter(model_content=model, experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    random = np.random.default_rng(0)
    for tensor in interpreter.get_input_details():
        low, high = (-1, 1) if tensor["dtype"] == np.float32 else (0, 127)
        values = random.uniform(low, high, tensor["shape"]).astype(tensor["dtype"])
        interpreter.set_tensor(tensor["index"], values)
    return interpreter


def median_us(interpreter: Interpreter, runs: int) -> float:
    times = []
    for _ in range(runs):
        before = time.perf_counter()
        interpreter.invoke()
        times.append(time.perf_counter() - before)
    return 1e6 * float(np.median(times))


def first_output(interpreter: Interpreter) -> np.ndarray:
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).astype(np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("models", nargs="+", help=".tflite files or built-in networks")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--rounds", type=int, default=30)
    arguments = parser.parse_args()

    print("model: old us, new us, new / old (10th-90th percentile of rounds), noise, L2 between")
    for name in arguments.models:
        model, options = read_model(name), {"precision": arguments.precision}
        interpreters = [start(path, model, options) for path in 2 * [arguments.old, arguments.new]]
        for interpreter in interpreters:
            median_us(interpreter, RUNS_TO_SETTLE)
        rounds = np.array(
            [[median_us(x, RUNS_IN_A_TURN) for x in interpreters] for _ in range(arguments.rounds)]
        )
        old, new = rounds[:, 0::2].mean(axis=1), rounds[:, 1::2].mean(axis=1)
        low, ratio, high = np.percentile(new / old, [10, 50, 90])
        noise = np.abs(np.median(rounds[:, :2] / rounds[:, 2:], axis=0) - 1).max()
        theirs, ours = map(first_output, interpreters[:2])
        distance = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        print(
            f"{Path(name).stem} {arguments.precision}: {np.median(old):.0f}, {np.median(new):.0f}, "
            f"{ratio:.3f} ({low:.3f}-{high:.3f}), {noise:.1%}, {distance:.0e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
