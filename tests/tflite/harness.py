"""Builds small models, and runs them with and without the delegate."""

import inspect
from dataclasses import dataclass

import numpy as np

import clpace
import forced_variant
from clpace_models.tflite_writer import ABSENT, CUSTOM_PREFIX, Quantization, TfliteWriter

try:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
    from ai_edge_litert.interpreter import load_delegate as stock_load_delegate

    IS_LITERT = True
except ImportError:
    from tflite_runtime.interpreter import Interpreter, OpResolverType
    from tflite_runtime.interpreter import load_delegate as stock_load_delegate  # noqa: F401

    IS_LITERT = False

REFERENCE = OpResolverType.BUILTIN_REF
BUILTIN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
XNNPACK = OpResolverType.AUTO

FLOAT_TOLERANCE = 1e-4  # of the largest output

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)


@dataclass(frozen=True)
class Tensor:
    index: int
    dtype: np.dtype
    quantization: Quantization | None = None


class Net:
    """A model under construction, with seeded values for its inputs.

    Results are saved without a shape, so each runtime and the delegate must work it out.
    """

    def __init__(self):
        self.writer = TfliteWriter()
        self.random = np.random.default_rng(0)
        self.feeds = []
        self.names = []
        self.results = []
        self.kept = []  # results that are outputs although a node reads them

    def values(self, shape, dtype=np.float32):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return self.random.normal(0, 2, shape).astype(dtype)
        if dtype.kind == "b":
            return self.random.integers(0, 2, shape).astype(dtype)
        low = 0 if dtype.kind == "u" else -128
        return self.random.integers(low, low + 256, shape).astype(dtype)

    def input(self, shape, dtype=np.float32, quantization=None):
        return self.feed(self.values(shape, dtype), quantization)

    def feed(self, values, quantization=None, shape=None):
        """Adds an input with these values. `shape` is what the model declares, if that differs."""
        values = np.asarray(values)
        self.feeds.append(values)
        index = self.writer.input(shape or values.shape, values.dtype, None, quantization)
        return Tensor(index, values.dtype, quantization)

    def constant(self, values, quantization=None):
        """Python's own numbers and lists become int32."""
        if not isinstance(values, np.ndarray | np.generic):
            values = np.asarray(values, np.int32)
        return Tensor(
            self.writer.constant(values, None, None, quantization), values.dtype, quantization
        )

    def variable(self, shape, dtype=np.float32, quantization=None):
        index = self.writer.variable(shape, dtype, quantization)
        return Tensor(index, np.dtype(dtype), quantization)

    def op(
        self,
        name,
        operands,
        options=None,
        *,
        like=0,
        dtype=None,
        quantization=None,
        count=None,
        version=1,
    ):
        """Adds a node, and returns its result or, with `count`, its results.

        They have the type and quantization of operand `like`, unless told otherwise.
        """
        tensors = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in operands]
        if dtype is None:
            dtype, quantization = tensors[like].dtype, quantization or tensors[like].quantization
        results = [
            Tensor(self.writer.tensor((), dtype, None, quantization), np.dtype(dtype), quantization)
            for _ in range(count or 1)
        ]
        inputs = [ABSENT if x is None else x.index for x in tensors]
        version = max(version, 2 if name == "BROADCAST_TO" else 1)  # it has no version 1
        self.writer.operator(name, inputs, [y.index for y in results], options, version)
        self.results += results
        self.names.append(name)
        return results if count else results[0]

    def custom(self, name, operands, attributes, **results):
        result = self.op(CUSTOM_PREFIX + name, operands, **results)
        self.writer.operators[-1].customOptions = np.frombuffer(attributes, np.uint8)
        return result

    def outputs(self):
        read = {index for node in self.writer.operators for index in node.inputs}
        return [y for y in self.results if y.index not in read or y in self.kept]

    def describe(self, tensor):
        """The node that makes the tensor, with the declared shapes of its operands."""
        for node, name in zip(self.writer.operators, self.names, strict=True):
            if tensor.index in node.outputs:
                shapes = [self.writer.tensors[index].shape for index in node.inputs]
                return f"{name} of {shapes} with {getattr(node.builtinOptions, '__dict__', None)}"
        return "an input"

    def serialize(self, outputs=None):
        return self.writer.serialize([y.index for y in outputs or self.outputs()])


class Session:
    """An interpreter on the CPU."""

    def __init__(self, model, resolver=BUILTIN, delegates=None):
        self.interpreter = Interpreter(
            model_content=model,
            experimental_delegates=delegates,
            experimental_op_resolver_type=resolver,
        )

    def __call__(self, feeds):
        interpreter = self.interpreter
        inputs = list(zip(interpreter.get_input_details(), feeds, strict=True))
        for details, values in inputs:
            if tuple(details["shape"]) != values.shape:
                interpreter.resize_tensor_input(details["index"], values.shape)
        interpreter.allocate_tensors()
        for details, values in inputs:
            interpreter.set_tensor(details["index"], values)
        interpreter.invoke()
        return [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]


class Delegated(Session):
    """An interpreter with the delegate. Only the newest one can tell its reports from others'."""

    def __init__(self, model, resolver=BUILTIN, **options):
        self._earlier = {report["id"] for report in clpace.reports()}
        super().__init__(model, resolver, [clpace.load_delegate(**options)])

    def reports(self):
        return [report for report in clpace.reports() if report["id"] not in self._earlier]

    def taken(self):
        """The operators in each partition."""
        reports = self.reports()
        return [[node["op"] for node in it["nodes_taken"]] for it in reports if it["nodes_taken"]]

    def left(self):
        return [(node["op"], node["reason"]) for node in self.reports()[0]["nodes_left"]]

    def assert_whole(self):
        assert self.left() == []
        assert len(self.taken()) == 1


def assert_close(actual, expected, tolerance=FLOAT_TOLERANCE, steps=0):
    """Floats may differ by `tolerance` of the largest finite value, and integers by `steps`."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)
    else:
        assert np.abs(actual.astype(np.int64) - expected.astype(np.int64)).max(initial=0) <= steps


def assert_all_close(actual, expected, tolerance=FLOAT_TOLERANCE):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_close(ours, theirs, tolerance)


def check(
    net, outputs=None, *, resolver=REFERENCE, steps=1, tolerance=FLOAT_TOLERANCE, calls=1, **options
):
    """Asserts that the delegate takes every node, and computes what the CPU does.

    The outputs default to the results that no node reads. Quantized ones may be `steps` off.
    A model with state is compared in the last of several `calls`.
    """
    tolerance, options = forced_variant.adjusted(tolerance, options)
    outputs = outputs or net.outputs()
    model = net.serialize(outputs)
    feeds = [forced_variant.as_staged(feed) for feed in net.feeds]
    cpu = Session(model, resolver)
    session = Delegated(model, **options)
    session.assert_whole()
    assert len(session.taken()[0]) == len(net.writer.operators)
    for _ in range(calls):
        expected, actual = cpu(feeds), session(feeds)
    for output, ours, theirs in zip(outputs, actual, expected, strict=True):
        try:
            assert_close(ours, theirs, tolerance, steps if output.quantization else 0)
        except AssertionError as mismatch:
            raise AssertionError(f"{net.describe(output)} differs: {mismatch}") from None
    forced_variant.note()
    return session


def in_one_model(**check_options):
    """Turns a Hypothesis test that adds nodes to its first argument into one check of them all.

    A CPU driver takes about a second to build a program, however few kernels it holds.
    """

    def decorate(add_cases):
        def test(**arguments):
            net = Net()
            add_cases(net, **arguments)
            check(net, **check_options)

        _, *parameters = inspect.signature(add_cases).parameters.values()
        test.__signature__ = inspect.Signature(parameters)
        return test

    return decorate
