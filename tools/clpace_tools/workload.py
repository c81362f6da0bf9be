"""A model with the inputs to run it on, and the answer that its CPU runtime gives."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from clpace_tools.agreement import Agreement, compare
from clpace_tools.errors import BadInput, one_line
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.inputs import make_inputs
from clpace_tools.model import Array, Model, find_model
from clpace_tools.output import dimensions
from clpace_tools.runner import (
    ClpaceRunner,
    OnnxRuntime,
    TfliteRuntime,
    open_on_cpu,
    require_partition,
)

_LEAST_SLACK = 0.02
_ONNX_SLACK = 0.1


@dataclass(frozen=True)
class Workload:
    model: Model
    inputs: list[Array]
    expected: list[Array]
    slack: Sequence[float] = ()  # for a quantized model: the tolerance of each output
    tolerance: float | None = None  # the user's own limit, in place of the usual ones

    def open(self, options: Options) -> ClpaceRunner:
        """Fails if clpace takes no node, or if it misses a tolerance that the user gave."""
        runner = ClpaceRunner(self.model, self.inputs, options)
        require_partition(self.model, runner)
        if self.tolerance is not None:
            self.check_under(options, runner.first_outputs).require(self.model.name)
        return runner

    def check(self, outputs: Sequence[Array], *, half: bool, half_sums: bool = False) -> Agreement:
        return compare(
            outputs,
            self.expected,
            half=half,
            half_sums=half_sums,
            slack=self.slack,
            tolerance=self.tolerance,
        )

    def check_under(self, options: Options, outputs: Sequence[Array]) -> Agreement:
        """Checks outputs that clpace gave with these options."""
        return self.check(outputs, half=options.is_half, half_sums=options.sums_in_half)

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
        inputs = make_inputs(runtime.input_specs(), flags)
        expected = runtime.bind(inputs)()
        slack = _slack(model, inputs, expected) if _is_quantized(model, runtime) else ()
        return Workload(model, inputs, expected, slack, flags.tolerance)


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
