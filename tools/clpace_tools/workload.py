"""A model with the inputs to run it on, and the answer that its CPU runtime gives."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

from clpace_tools.agreement import Agreement, compare
from clpace_tools.checking.cpu_paths import last_of, other_answers
from clpace_tools.errors import BadInput, one_line
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.inputs import make_inputs, resizings
from clpace_tools.model import Array, Model, find_model
from clpace_tools.output import dimensions
from clpace_tools.runner import ClpaceRunner, Runtime, TfliteRuntime, open_on_cpu, require_partition

# A rounding that falls the other way grows from layer to layer, on the CPU too.
_QUANTIZED_SLACK = 0.02
# ONNX Runtime's paths all round such a model alike, so their spread says nothing.
_DYNAMICALLY_QUANTIZED_SLACK = 0.1


@dataclass(frozen=True)
class Workload:
    model: Model
    inputs: list[Array]
    expected: list[Array]
    slack: Sequence[float] = ()  # for a quantized model: the least tolerance of each output
    tolerance: float | None = None  # the user's own limit, in place of the usual ones
    has_state: bool = False  # each call may change the answer of the next
    calls: int = 1  # the last of which gave `expected`
    checked: Sequence[int] | None = None  # the outputs that count, if not all

    def open(self, options: Options) -> ClpaceRunner:
        """Fails if nothing runs on OpenCL, or if clpace misses a tolerance that the user gave."""
        runner = ClpaceRunner(self.model, self.inputs, options)
        require_partition(self.model, runner)
        if self.tolerance is not None:
            self.check_under(options, runner.first_outputs).require(self.model.name)
        return runner

    def check(self, outputs: Sequence[Array], *, half: bool, half_sums: bool = False) -> Agreement:
        """The CPU's other paths are slow, so they run only if the usual limit is missed."""
        expected = self._pick(self.expected)
        judge = partial(
            compare,
            self._pick(outputs),
            expected,
            half=half,
            half_sums=half_sums,
            slack=self.slack[: len(expected)],
            tolerance=self.tolerance,
        )
        agreement = judge()
        if agreement.holds or agreement.is_empty:
            return agreement
        return judge(others=list(map(self._pick, self._other_answers)))

    def check_under(self, options: Options, outputs: Sequence[Array]) -> Agreement:
        """Checks outputs that clpace gave with these options."""
        return self.check(outputs, half=options.is_half, half_sums=options.sums_in_half)

    def outputs_of(self, runner: ClpaceRunner) -> list[Array]:
        """Outputs to check from a runner that is in use: its latest, unless state has moved on."""
        return runner.first_outputs if self.has_state else runner.infer()

    def after(self, calls: int) -> "Workload":
        """Expects the answer of the last of that many calls."""
        expected = last_of(open_on_cpu(self.model).bind(self.inputs), calls)
        slack = [*self.slack[:1]] * len(expected)
        return dataclasses.replace(self, expected=expected, slack=slack, calls=calls)

    def of_copy(self, model: Model, checked: Sequence[int]) -> "Workload":
        """For a copy of the model that has more outputs."""
        return dataclasses.replace(self, model=model, checked=checked).after(self.calls)

    def describe(self) -> dict[str, object]:
        shapes = [list(array.shape) for array in self.inputs]
        return {"model": self.model.name, "model_format": self.model.format, "inputs": shapes}

    def title(self) -> str:
        shapes = ", ".join(dimensions(array.shape) for array in self.inputs)
        return f"{self.model.name} ({self.model.format}, {shapes})"

    @cached_property
    def _other_answers(self) -> list[list[Array]]:
        return other_answers(self.model, self.inputs, self.calls)

    def _pick(self, outputs: Sequence[Array]) -> Sequence[Array]:
        return outputs if self.checked is None else [outputs[index] for index in self.checked]


def load_workload(argument: str, flags: ModelFlags) -> Workload:
    model = find_model(argument, flags)
    with blaming_model(model):
        runtime = open_on_cpu(model)
        specs = runtime.input_specs()
        inputs = make_inputs(specs, flags)
    with blaming_model(model, resizings(specs, inputs)):
        expected = runtime.bind(inputs)()
        slack = _slack(model, runtime) * len(expected)
    has_state = isinstance(runtime, TfliteRuntime) and runtime.has_state()
    return Workload(model, inputs, expected, slack, flags.tolerance, has_state)


def _slack(model: Model, runtime: Runtime) -> list[float]:
    """Of one output. Empty unless the model is quantized."""
    if isinstance(runtime, TfliteRuntime):
        return [_QUANTIZED_SLACK] * runtime.is_quantized()
    if model.network is not None:
        return []
    from clpace_tools.checking.onnx_file import operators

    names = operators(model)
    if any(name.startswith("DynamicQuantize") for name in names):
        return [_DYNAMICALLY_QUANTIZED_SLACK]
    return [_QUANTIZED_SLACK] * any(x.startswith(("QuantizeLinear", "QLinear")) for x in names)


@contextmanager
def blaming_model(model: Model, suspects: Sequence[str] = ()) -> Iterator[None]:
    """What fails without clpace is the fault of the file or of its inputs."""
    try:
        yield
    except (BadInput, ImportError):
        raise
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        causes = "; ".join([*suspects, one_line(error)])
        raise BadInput(f"the CPU runtime cannot run {model.name}: {causes}") from error
