"""Small ONNX models, and their comparison with ONNX Runtime's CPU provider."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import clpace
import forced_variant

NO_FALLBACK = "session.disable_cpu_ep_fallback"


def floats(*shape, low=-2.0, high=2.0):
    seed = [len(shape), *shape]
    return np.random.default_rng(seed).uniform(low, high, shape).astype(np.float32)


def integers(*shape, low=-9, high=9, dtype=np.int64):
    return np.random.default_rng(shape).integers(low, high, shape, endpoint=True).astype(dtype)


def weights(*shape):
    """Scaled so that a layer keeps the size of its input."""
    return floats(*shape) / np.sqrt(np.prod(shape[1:]), dtype=np.float32)


class Net:
    """A model in the making. Operands are names, constants or None."""

    def __init__(self, opset=19):
        self.opset = opset
        self.feeds = {}
        self.inputs = []
        self.nodes = []
        self.initializers = []

    def input(self, example, shape=None):
        name = f"input{len(self.inputs)}"
        self.feeds[name] = example = np.asarray(example)
        element = helper.np_dtype_to_tensor_dtype(example.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, shape or example.shape))
        return name

    def operand(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def add(self, op, *operands, outputs=1, **attributes):
        """Adds a node that is named after its first output."""
        name = f"{op}{len(self.nodes)}"
        results = [name, *(f"{name}_{i}" for i in range(1, outputs))]
        inputs = [self.operand(value) for value in operands]
        self.nodes.append(helper.make_node(op, inputs, results, name, **attributes))
        return name if outputs == 1 else results

    def graph(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs or self.nodes[-1].output]
        return helper.make_graph(self.nodes, "test", self.inputs, results, self.initializers)

    def model(self, *outputs):
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=10)
        return model.SerializeToString()

    def check(self, *outputs, tolerance=1e-5, **options):
        """Runs the whole model on OpenCL, compares it with the CPU, and returns the report."""
        tolerance, options = forced_variant.adjusted(tolerance, options)
        model = self.model(*outputs)
        session = opencl_session(model, **options)
        feeds = {name: forced_variant.as_staged(feed) for name, feed in self.feeds.items()}
        assert_same(session, cpu_session(model), feeds, tolerance)
        return clpace.reports()[-1]


def session_options(*, optimize=True, cpu_fallback=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if not cpu_fallback:
        options.add_session_config_entry(NO_FALLBACK, "1")
    return options


def opencl_session(model, *, optimize=True, **options):
    """A session that cannot be made unless every node runs on OpenCL."""
    strict = session_options(optimize=optimize, cpu_fallback=False)
    return clpace.create_session(model, strict, **options)


def cpu_session(model):
    return onnxruntime.InferenceSession(
        model, session_options(optimize=False), providers=["CPUExecutionProvider"]
    )


def mixed_session(model, **options):
    """A session of the nodes as written, with the reports of its partitions."""
    earlier = {report["id"] for report in clpace.reports()}
    session = clpace.create_session(model, session_options(optimize=False), **options)
    return session, [report for report in clpace.reports() if report["id"] not in earlier]


def names(nodes):
    return {node["name"] for node in nodes}


def assert_same(session, reference, feeds, tolerance=1e-5):
    """Each output is within `tolerance` of its largest value."""
    for actual, expected in zip(session.run(None, feeds), reference.run(None, feeds), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind != "f":
            np.testing.assert_array_equal(actual, expected)
            continue
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)
    forced_variant.note()


def check_node(op, *operands, opset=19, fed=1, tolerance=1e-5, **attributes):
    """Checks one node, whose first `fed` operands arrive at run time."""
    net = Net(opset)
    net.add(op, *(net.input(x) for x in operands[:fed]), *operands[fed:], **attributes)
    return net.check(optimize=False, tolerance=tolerance)
