"""Runs a model through its stock runtime, on the CPU or with clpace, from host array to host array.

The runtimes are imported when needed, so that either one alone is enough for its own format.
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module, util
from typing import Any

import numpy as np

import clpace
from clpace import _core
from clpace.session import open_session
from clpace_tools.errors import BadInput, CommandError, one_line
from clpace_tools.flags import Options
from clpace_tools.model import Array, Model

Infer = Callable[[], list[Array]]
Report = dict[str, Any]

_ONNX_TYPE_NAMES = {"float": "float32", "double": "float64"}  # where NumPy's names differ
_ORT_FATAL = 4
_TFLITE_OPERATORS_WITH_STATE = re.compile("ASSIGN_VARIABLE|LSTM|RNN|SVDF")


@dataclass(frozen=True)
class InputSpec:
    name: str
    shape: tuple[int | None, ...]  # None where the model suggests no size
    dtype: np.dtype[Any]
    symbols: tuple[str | None, ...] = ()  # the names that an ONNX file gives to open dimensions


class TfliteRuntime:
    def __init__(
        self,
        model: Model,
        delegates: Sequence[Any] = (),
        xnnpack: bool = True,
        reference: bool = False,
        threads: int | None = None,
    ) -> None:
        kernels = "AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
        is_legacy = not util.find_spec("ai_edge_litert") and util.find_spec("tflite_runtime")
        module = import_module(f"{'tflite_runtime' if is_legacy else 'ai_edge_litert'}.interpreter")
        source = model.source()
        self._interpreter = module.Interpreter(
            **{"model_path" if isinstance(source, str) else "model_content": source},
            experimental_delegates=list(delegates),
            num_threads=threads or usable_cores(),
            experimental_op_resolver_type=module.OpResolverType[
                "BUILTIN_REF" if reference else kernels
            ],
        )

    def is_quantized(self) -> bool:
        tensors = self._interpreter.get_tensor_details()
        return any(
            tensor["quantization_parameters"]["scales"].size
            and np.dtype(tensor["dtype"]).kind != "f"
            for tensor in tensors
        )

    def has_state(self) -> bool:
        nodes = self._interpreter._get_ops_details()
        return any(_TFLITE_OPERATORS_WITH_STATE.search(node["op_name"]) for node in nodes)

    def input_specs(self) -> list[InputSpec]:
        return [
            InputSpec(tensor["name"], tuple(tensor["shape"].tolist()), np.dtype(tensor["dtype"]))
            for tensor in self._interpreter.get_input_details()
        ]

    def bind(self, inputs: Sequence[Array]) -> Infer:
        interpreter = self._interpreter
        feeds = []
        for tensor, array in zip(interpreter.get_input_details(), inputs, strict=True):
            if tuple(tensor["shape"]) != array.shape:
                interpreter.resize_tensor_input(tensor["index"], array.shape)
            feeds.append((tensor["index"], array))
        with _without_info_lines():
            interpreter.allocate_tensors()
        outputs = [tensor["index"] for tensor in interpreter.get_output_details()]

        def infer() -> list[Array]:
            for index, array in feeds:
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in outputs]

        return infer


class OnnxRuntime:
    def __init__(self, session: Any) -> None:
        self._session = session

    @classmethod
    def on_cpu(
        cls, model: Model, optimize: bool = True, threads: int | None = None
    ) -> "OnnxRuntime":
        import onnxruntime

        settings = _quiet_settings()
        settings.intra_op_num_threads = threads or 0  # which is one for each core
        if not optimize:
            settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return cls(onnxruntime.InferenceSession(model.source(), settings, ["CPUExecutionProvider"]))

    def input_specs(self) -> list[InputSpec]:
        specs = []
        for value in self._session.get_inputs():
            element = value.type.removeprefix("tensor(").removesuffix(")")
            shape = tuple(size if isinstance(size, int) else None for size in value.shape)
            symbols = tuple(size if isinstance(size, str) else None for size in value.shape)
            dtype = np.dtype(_ONNX_TYPE_NAMES.get(element, element))
            specs.append(InputSpec(value.name, shape, dtype, symbols))
        return specs

    def bind(self, inputs: Sequence[Array]) -> Infer:
        session = self._session
        feeds = dict(zip((value.name for value in session.get_inputs()), inputs, strict=True))
        outputs = [value.name for value in session.get_outputs()]
        return lambda: session.run(outputs, feeds)


Runtime = TfliteRuntime | OnnxRuntime


def open_on_cpu(model: Model, threads: int | None = None) -> Runtime:
    if model.format == "tflite":
        return TfliteRuntime(model, threads=threads)
    return OnnxRuntime.on_cpu(model, threads=threads)


class ClpaceRunner:
    """A model on clpace, with its inputs bound. It has run once, and gave `first_outputs`."""

    def __init__(self, model: Model, inputs: Sequence[Array], options: Options) -> None:
        clpace.devices()  # a machine without OpenCL is bad input, not a model that fails
        earlier = set(_core.partition_ids())
        try:
            self.infer = _open_on_clpace(model, options).bind(inputs)
            self.first_outputs = self.infer()
        except (BadInput, ImportError):
            raise
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base
            raise CommandError(f"{model.name}: {one_line(error)}") from error
        self._ids = sorted(set(_core.partition_ids()) - earlier)

    def partitions(self) -> list[Report]:
        """Returns the current report of each partition that clpace took.

        One in a branch that has never run may have no plan, and then lacks most keys.
        """
        return [report for report in self._all_reports() if report["nodes_taken"]]

    def reports(self) -> list[Report]:
        """Returns the current report of each partition that has run."""
        return [report for report in self._all_reports() if report["runs"]]

    def has_launched(self) -> bool:
        return any(report["launches"] for report in self.reports())

    def nodes_left(self) -> list[Report]:
        return nodes_left_by(self._all_reports())

    def is_settled(self) -> bool:
        return all(report["schedule"]["settled"] for report in self.reports() if report["launches"])

    def _all_reports(self) -> list[Report]:
        return [report for partition in self._ids for report in _core.reports(partition)]


def require_partition(model: Model, runner: ClpaceRunner) -> None:
    """Fails if everything ran on the CPU, where any result would say nothing about clpace."""
    if not runner.partitions():
        reasons = [f"; {node['op']}: {node['reason']}" for node in runner.nodes_left()[:1]]
        raise CommandError(f"clpace took no node of {model.name}{''.join(reasons)}")
    if not runner.has_launched():
        raise CommandError(f"nothing of {model.name} ran on OpenCL with these inputs")


def nodes_left_by(reports: Sequence[Report]) -> list[Report]:
    """Of all of a model's graphs, with those that are not supported first."""
    graphs: list[list[Report]] = []
    for report in reports:
        if report["nodes_left"] not in graphs:
            graphs.append(report["nodes_left"])
    return sorted((node for graph in graphs for node in graph), key=lambda node: node["stranded"])


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _open_on_clpace(model: Model, options: Options) -> Runtime:
    try:
        if model.format == "onnx":
            given = {"log_level": "warning"} | options.given()  # in spite of the quiet settings
            session, _ = open_session(model.source(), _quiet_settings(), given)
            return OnnxRuntime(session)
        delegate = clpace.load_delegate(**options.given())
    except ValueError as error:
        raise BadInput(one_line(error)) from error
    return TfliteRuntime(model, [delegate])


def _quiet_settings() -> Any:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = _ORT_FATAL  # errors arrive as exceptions too
    return settings


@contextmanager
def _without_info_lines() -> Iterator[None]:
    """Drops the "INFO:" lines that TFLite writes to standard error and has no setting for."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as captured:
        os.dup2(captured.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
            captured.seek(0)
            with suppress(OSError):
                os.write(2, b"".join(line for line in captured if not line.startswith(b"INFO:")))
