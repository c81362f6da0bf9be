"""Times streaming models call by call, with their state fed back, on clpace and on the CPU runtime.

    python benchmarks/streaming.py FOLDER [--precision fp16] [--calls 1000]

The folder holds the models named below; those that are missing are skipped. Each runtime gets one
thread, which suits calls this short. The result is a Markdown table.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

import clpace
from clpace_tools import timing
from clpace_tools.output import duration
from clpace_tools.runner import nodes_left_by

Call = Callable[[], object]
FRAMES = 16  # different inputs, taken in turn


@dataclass(frozen=True)
class Stream:
    shape: tuple[int, ...]  # of the first input, which is new in each call
    dtype: str = "float32"
    state: dict[str, tuple[int, ...]] = field(default_factory=dict)  # fed by the last outputs
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    def frames(self) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        if self.dtype == "float32":
            return list(np.float32(random.normal(0, 0.1, (FRAMES, *self.shape))))
        return list(random.integers(256, size=(FRAMES, *self.shape)).astype(self.dtype))


STREAMS = {
    "silero_vad_f32.onnx": Stream(
        (1, 576), state={"state": (2, 1, 128)}, constants={"sr": np.array(16_000)}
    ),
    "gtcrn_stream_f32.onnx": Stream(
        (1, 257, 1, 2),
        state={
            "conv_cache": (2, 1, 16, 16, 33),
            "tra_cache": (2, 3, 1, 1, 16),
            "inter_cache": (2, 1, 33, 16),
        },
    ),
    "micro_wake_word_okay_nabu_int8.tflite": Stream((1, 3, 40), "int8"),
    "keras_lstm_mnist_int8.tflite": Stream((1, 28, 28), "uint8"),
    "yamnet_int8.tflite": Stream((15_600,)),
}


def onnx_call(path: Path, stream: Stream, options: dict[str, str] | None) -> Call:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    if options is None:
        session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    else:
        session = clpace.create_session(path, settings, **options)
    name, frames = session.get_inputs()[0].name, cycle(stream.frames())
    feeds = {key: np.zeros(shape, np.float32) for key, shape in stream.state.items()}
    feeds |= stream.constants

    def call() -> None:
        feeds[name] = next(frames)
        _, *state = session.run(None, feeds)
        feeds.update(zip(stream.state, state, strict=True))

    return call


def tflite_call(path: Path, stream: Stream, options: dict[str, str] | None) -> Call:
    from ai_edge_litert.interpreter import Interpreter

    delegates = [] if options is None else [clpace.load_delegate(**options)]
    interpreter = Interpreter(str(path), experimental_delegates=delegates, num_threads=1)
    interpreter.allocate_tensors()
    x, y = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    frames = cycle(stream.frames())

    def call() -> object:
        interpreter.set_tensor(x["index"], next(frames))
        interpreter.invoke()
        return interpreter.get_tensor(y["index"])

    return call


def measure(path: Path, options: dict[str, str], calls: int) -> Sequence[object]:
    open_call = partial(onnx_call if path.suffix == ".onnx" else tflite_call, path)
    earlier = {report["id"] for report in clpace.reports()}
    ours, on_cpu = (open_call(STREAMS[path.name], each) for each in (options, None))

    def reports() -> list[dict]:
        return [report for report in clpace.reports() if report["id"] not in earlier]

    def working() -> list[dict]:
        return [report for report in reports() if report["runs"] and report["launches"]]

    timing.warm_up(ours, lambda: all(report["schedule"]["settled"] for report in working()))
    if not working():
        raise clpace.Error("nothing ran on OpenCL")
    timing.warm_up(on_cpu)
    samplers = {call: partial(timing.sample, call) for call in (ours, on_cpu)}
    mine, theirs = map(timing.Timing.of, timing.interleave(samplers, calls).values())
    return (
        sum(report["launches"] for report in working()),
        len(nodes_left_by(reports())),
        *(f"{duration(each.median_us)} ({each.spread()})" for each in (mine, theirs)),
        f"{mine.median_us / theirs.median_us:.2f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--calls", type=int, default=1000)
    arguments = parser.parse_args()
    paths = [path for name in STREAMS if (path := arguments.folder / name).exists()]
    if not paths:
        parser.error(f"{arguments.folder} has none of {', '.join(STREAMS)}")

    device = clpace.library.call("select_device", options={})["name"]
    print(f"{device}, {arguments.precision}: median and middle 80% of {arguments.calls} calls\n")
    print("| Model | Launches | Nodes on the CPU | clpace | CPU runtime | clpace ÷ CPU |")
    print("|---|--:|--:|--:|--:|--:|")
    for path in paths:
        try:
            cells = measure(path, {"precision": arguments.precision}, arguments.calls)
        except clpace.Error as error:
            cells = ["", "", str(error)[:100], "", ""]
        print("|", " | ".join(map(str, [path.stem, *cells])), "|", flush=True)


if __name__ == "__main__":
    main()
