"""An OpenCL back end for TensorFlow Lite, LiteRT and ONNX Runtime."""

from clpace.delegate import load_delegate
from clpace.library import Error, announce_cpu_driver, devices, get_library_path, reports

__all__ = ["Error", "devices", "get_library_path", "load_delegate", "reports"]

announce_cpu_driver()
