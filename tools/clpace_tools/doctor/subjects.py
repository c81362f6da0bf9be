"""The small models that the checks run. Their sizes leave every tile a ragged edge."""

from collections.abc import Callable
from importlib import import_module, util
from pathlib import Path

from clpace_models import catalog
from clpace_models.builder import Builder
from clpace_models.catalog import Format
from clpace_models.layers import Network, Tensor
from clpace_models.weights import SeededWeights
from clpace_tools.errors import BadInput
from clpace_tools.flags import ModelFlags
from clpace_tools.workload import Workload, load_workload

_CHAIN_PAIRS = 16
# The subjects that only one runtime has an operator for, and that runtime's package.
_EXCLUSIVE: dict[str, tuple[Format, str]] = {
    "heads": ("onnx", "onnxruntime"),
    "packed": ("onnx", "onnxruntime"),
    "suppression": ("tflite", "ai_edge_litert"),
    "token": ("onnx", "onnxruntime"),
    "warping": ("onnx", "onnxruntime"),
}


def _convolutions(net: Builder, x: Tensor) -> Tensor:
    return net.conv("pointwise", net.conv("window", x, 44, 3), 70, activation="none")


def _block(net: Builder, x: Tensor) -> Tensor:
    x = net.conv("depthwise", net.conv("expand", x, 40), 40, 3, depthwise=True)
    return net.conv("project", x, 24, activation="none")


def _residuals(net: Builder, x: Tensor) -> Tensor:
    for index in range(2):
        y = net.conv(f"expand{index}", x, 44)
        y = net.conv(f"depthwise{index}", y, 44, 3, depthwise=True)
        x = net.add(f"add{index}", x, net.conv(f"project{index}", y, x.channels, activation="none"))
    return net.dense("classes", net.global_average_pool("mean", net.conv("head", x, 36)), 21)


def _chain(net: Builder, x: Tensor) -> Tensor:
    for index in range(_CHAIN_PAIRS):
        x = net.conv(f"window{index}", x, x.channels, 3)
        x = net.conv(f"pointwise{index}", x, x.channels)
    return x


# The input's shape, channels first, and the layers.
_NETWORKS: dict[str, tuple[tuple[int, ...], Callable[[Builder, Tensor], Tensor]]] = {
    "elementwise": ((2, 22, 9, 7), lambda net, x: net.norm_relu("norm", x)),
    "pooling": ((2, 22, 13, 11), lambda net, x: net.max_pool("pool", x, 3, 2, 1)),
    "mean": ((2, 22, 19, 17), lambda net, x: net.global_average_pool("mean", x)),
    "depthwise": ((1, 40, 57, 55), lambda net, x: net.conv("conv", x, 40, 3, depthwise=True)),
    "large_window": ((1, 22, 19, 17), lambda net, x: net.conv("conv", x, 22, 7, depthwise=True)),
    "stem": ((2, 3, 45, 43), lambda net, x: net.conv("conv", x, 21, 3, 2)),
    "convolutions": ((1, 32, 57, 55), _convolutions),
    "block": ((1, 16, 29, 27), _block),
    "residuals": ((1, 16, 19, 17), _residuals),
    "chain": ((1, 32, 14, 14), _chain),
}


def installed_format() -> Format:
    if util.find_spec("ai_edge_litert"):
        return "tflite"
    if util.find_spec("onnxruntime"):
        return "onnx"
    if util.find_spec("tflite_runtime") and util.find_spec("schema_py_generated"):
        return "tflite"
    raise BadInput(
        "the doctor needs ai-edge-litert or onnxruntime; "
        "or tflite-runtime, with LiteRT's schema_py_generated.py on PYTHONPATH"
    )


def has_runtime(name: str, file_format: Format) -> bool:
    """Whether the subject can be run here, given that this format's runtime is installed."""
    needed, package = _EXCLUSIVE.get(name, (file_format, ""))
    return needed == file_format or util.find_spec(package) is not None


def load_subject(name: str, file_format: Format, folder: Path) -> Workload:
    """Writes the model into the folder, and asks its runtime's CPU kernels for the answer."""
    if name in _EXCLUSIVE:
        file_format, _ = _EXCLUSIVE[name]
    path = folder / f"{name}.{file_format}"
    path.write_bytes(_serialize(name, file_format))
    return load_workload(str(path), ModelFlags())


def _serialize(name: str, file_format: Format) -> bytes:
    if name not in _NETWORKS:
        content: bytes = import_module(f"{__package__}.{file_format}_subjects").SUBJECTS[name]()
        return content
    shape, define = _NETWORKS[name]
    builder, image = Builder(SeededWeights(0)), Tensor("input", shape)
    output = define(builder, image)
    return catalog.serialize(Network(name, image, tuple(builder.layers), (output,)), file_format)
