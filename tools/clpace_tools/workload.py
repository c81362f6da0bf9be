"""A model with the inputs to run it on, and the answer that its CPU runtime gives."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clpace_tools.agreement import Agreement, compare
from clpace_tools.errors import BadInput, one_line
from clpace_tools.flags import ModelFlags
from clpace_tools.model import Array, Model, find_model
from clpace_tools.output import dimensions
from clpace_tools.runner import InputSpec, OnnxRuntime, TfliteRuntime, open_on_cpu

_LEAST_SLACK = 0.02
_ONNX_SLACK = 0.1


@dataclass(frozen=True)
class Workload:
    model: Model
    inputs: list[Array]
    expected: list[Array]
    slack: Sequence[float] = ()  # for a quantized model: the tolerance of each output

    def check(self, outputs: Sequence[Array], *, half: bool) -> Agreement:
        return compare(outputs, self.expected, half=half, slack=self.slack)

    def describe(self) -> dict[str, object]:
        shapes = [list(array.shape) for array in self.inputs]
        return {"model": self.model.name, "model_format": self.model.format, "inputs": shapes}

    def title(self) -> str:
        shapes = ", ".join(dimensions(array.shape) for array in self.inputs)
        return f"{self.model.name} ({self.model.format}, {shapes})"


def load_workload(argument: str, flags: ModelFlags) -> Workload:
    model = find_model(argument, flags)
    with blaming_model(model):
        runtime = open_on_cpu(model)
        inputs = _make_inputs(runtime.input_specs(), flags)
        expected = runtime.bind(inputs)()
        slack = _slack(model, inputs, expected) if _is_quantized(model, runtime) else ()
        return Workload(model, inputs, expected, slack)


def _is_quantized(model: Model, runtime: TfliteRuntime | OnnxRuntime) -> bool:
    if isinstance(runtime, TfliteRuntime):
        return runtime.is_quantized()
    if model.network is not None:
        return False
    import onnx

    nodes = onnx.load(model.name, format="protobuf", load_external_data=False).graph.node
    return any(node.op_type.endswith("QuantizeLinear") for node in nodes)


def _slack(model: Model, inputs: Sequence[Array], expected: Sequence[Array]) -> list[float]:
    """A rounding that falls the other way grows from layer to layer, on the CPU too."""
    if model.format == "onnx":
        return [_ONNX_SLACK] * len(expected)
    try:
        builtin = TfliteRuntime(model, xnnpack=False).bind(inputs)()
    except RuntimeError:  # some operators exist only in XNNPACK
        builtin = list(expected)
    gaps = (compare([a], [b], half=False).error for a, b in zip(builtin, expected, strict=True))
    return [max(_LEAST_SLACK, 1.5 * gap if math.isfinite(gap) else 0) for gap in gaps]


@contextmanager
def blaming_model(model: Model) -> Iterator[None]:
    """What fails without clpace is the fault of the file or of its inputs."""
    try:
        yield
    except (BadInput, ImportError):
        raise
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        raise BadInput(f"the CPU runtime cannot run {model.name}: {one_line(error)}") from error


def _make_inputs(specs: Sequence[InputSpec], flags: ModelFlags) -> list[Array]:
    if flags.input:
        if flags.shape or len(flags.input) != len(specs):
            raise BadInput(f"give --input once for each of {_names(specs)}, and no --shape")
        return [_read_array(path, spec) for path, spec in zip(flags.input, specs, strict=True)]
    if flags.batch is not None and flags.batch < 1:
        raise BadInput(f"the batch must be at least 1, not {flags.batch}")
    given = _parse_shapes(flags.shape or [], specs)
    random = np.random.default_rng(0)
    return [
        _noise(random, given.get(spec.name) or _default_shape(spec, flags.batch), spec)
        for spec in specs
    ]


def _parse_shapes(texts: Sequence[str], specs: Sequence[InputSpec]) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        if not re.fullmatch(r"[1-9][0-9]*([x,][1-9][0-9]*)*", sizes):
            raise BadInput(f"--shape {text} is not of the form 1x3x320x320 or NAME=1x3x320x320")
        if not name and len(specs) == 1:
            name = specs[0].name
        if all(spec.name != name for spec in specs):
            raise BadInput(f"--shape {text} must name one of the inputs: {_names(specs)}")
        shapes[name] = tuple(map(int, re.split("[x,]", sizes)))
    return shapes


def _default_shape(spec: InputSpec, batch: int | None) -> tuple[int, ...]:
    shape = (batch or spec.shape[0] or 1, *spec.shape[1:]) if spec.shape else ()
    known = tuple(size for size in shape if size is not None)
    if known != shape:
        raise BadInput(f"input {spec.name} is {dimensions(spec.shape)}; give its size with --shape")
    return known


def _noise(random: np.random.Generator, shape: tuple[int, ...], spec: InputSpec) -> Array:
    if spec.dtype.kind == "f":
        return random.uniform(-1, 1, shape).astype(spec.dtype)
    # Bytes are pixels or quantized values. Wider integers are indices or masks, where 0 and 1 fit.
    is_byte = spec.dtype.name in ("int8", "uint8")
    return random.integers(256 if is_byte else 2, size=shape).astype(spec.dtype)


def _read_array(path: Path, spec: InputSpec) -> Array:
    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file)
        return array.astype(spec.dtype, order="C", casting="same_kind")
    except (OSError, ValueError, TypeError) as error:
        raise BadInput(f"cannot use {path} as input {spec.name}: {one_line(error)}") from error


def _names(specs: Sequence[InputSpec]) -> str:
    return ", ".join(spec.name for spec in specs)
