"""An OpenCL back end for TensorFlow Lite, LiteRT and ONNX Runtime."""

from clpace.delegate import load_delegate
from clpace.library import (
    Error,
    announce_cpu_driver,
    devices,
    get_layer_path,
    get_library_path,
    reports,
)
from clpace.session import create_session, get_ep_name, get_ep_names, get_tensor_device, register

__all__ = [
    "Error",
    "create_session",
    "devices",
    "get_ep_name",
    "get_ep_names",
    "get_layer_path",
    "get_library_path",
    "get_tensor_device",
    "load_delegate",
    "register",
    "reports",
]

announce_cpu_driver()
