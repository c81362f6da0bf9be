"""The execution provider for ONNX Runtime."""

import logging
import os
import re
import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any

from clpace import _core
from clpace.library import Error, checked_options, get_library_path

# Sessions are made one at a time, so that each can tell its own reports from the others.
_creation_lock = threading.Lock()


def get_ep_name() -> str:
    """The provider's name, as it appears in `onnxruntime.get_ep_devices()`."""
    return "ClpaceExecutionProvider"


def get_ep_names() -> list[str]:
    """The names of all providers in the library."""
    return [get_ep_name()]


def register() -> bool:
    """Makes `get_ep_name()` a name that `onnxruntime.InferenceSession` takes in its `providers`.

    Returns False, and logs the reason, on a machine that has no OpenCL device.
    Raises Error if ONNX Runtime is so old that it would ignore the name, and use the CPU.
    """
    runtime = _import_runtime("clpace.register()", oldest=(1, 25, 1))
    try:
        _core.devices()
    except Error as error:
        logging.getLogger("clpace").warning("clpace is not registered: %s", error)
        return False
    with _creation_lock:
        _default_device(runtime)
    return True


def create_session(
    model: str | bytes | os.PathLike[str],
    sess_options: Any = None,
    *,
    device_tensors: bool = False,
    **options: object,
) -> Any:
    """An `onnxruntime.InferenceSession` that runs a model, given as a path or bytes, on OpenCL.

    Options: device, precision, storage, flush, cache_dir, max_delegated_partitions, log_level,
    performance_hint, priority_hint, sizes, start and precompiled.
    With `device_tensors`, IOBinding can keep inputs and outputs on `get_tensor_device()`.
    The provider is added to `sess_options`, so those serve one session only.
    Raises Error, with the reasons, if the whole model would run on the CPU.
    """
    session, own = open_session(model, sess_options, options, device_tensors)
    nodes_left = []
    # One report at a time, since each lists all the nodes left.
    for report in (report for number in own for report in _core.reports(number)):
        if report["nodes_taken"]:
            return session
        nodes_left += report["nodes_left"]
    del session  # The traceback would keep it, and its report, alive.
    raise Error(f"clpace took no node of the model: {_summarize(nodes_left)}")


def get_tensor_device(**options: object) -> tuple[str, int]:
    """The `device_type` and `device_id` by which IOBinding knows the device of these options."""
    runtime = _import_runtime("clpace", oldest=(1, 24))
    with _creation_lock:
        device = _tensor_device(runtime, checked_options(options))
    return "gpu", int(device.ep_metadata["tensor_device_id"])


def open_session(
    model: str | bytes | os.PathLike[str],
    sess_options: Any,
    options: Mapping[str, object],
    device_tensors: bool = False,
) -> tuple[Any, list[int]]:
    """A session and the ids of its reports, even if clpace took no node."""
    runtime = _import_runtime("clpace", oldest=(1, 24))
    provider_options = checked_options(options)
    if device_tensors and (
        hints := provider_options.keys() & {"performance_hint", "priority_hint"}
    ):
        raise ValueError(f"device_tensors cannot go with {min(hints)}")
    if sess_options is None:
        sess_options = runtime.SessionOptions()
    elif sess_options.has_providers():
        raise ValueError("these session options have a provider already: pass new ones")

    with _creation_lock:
        device = (
            _tensor_device(runtime, provider_options)
            if device_tensors
            else _default_device(runtime)
        )
        sess_options.add_provider_for_devices([device], provider_options)
        earlier = set(_core.partition_ids())
        session = runtime.InferenceSession(model, sess_options, enable_fallback=False)
        return session, sorted(set(_core.partition_ids()) - earlier)


def _import_runtime(user: str, oldest: tuple[int, ...]) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise Error("ONNX Runtime is not installed. Run: pip install onnxruntime") from None
    version = onnxruntime.__version__
    release = re.split(r"[^0-9.]", version)[0].rstrip(".")
    if tuple(map(int, release.split("."))) < oldest:
        needed = ".".join(map(str, oldest))
        raise Error(f"{user} needs ONNX Runtime {needed} or later, not {version}")
    return onnxruntime


def _default_device(runtime: Any) -> Any:
    if all(device.ep_name != get_ep_name() for device in runtime.get_ep_devices()):
        runtime.register_execution_provider_library(get_ep_name(), get_library_path())
    return next(device for device in runtime.get_ep_devices() if device.ep_name == get_ep_name())


def _tensor_device(runtime: Any, options: dict[str, str]) -> Any:
    def listed() -> dict[int, Any]:
        own = (device for device in runtime.get_ep_devices() if device.ep_name == get_ep_name())
        return {
            int(it.ep_metadata["opencl_device"]): it
            for it in own
            if "tensor_device_id" in it.ep_metadata
        }

    _default_device(runtime)  # so that the provider's name alone still means those listed first
    if not listed():
        runtime.register_execution_provider_library("clpace.device_tensors", get_library_path())
    return listed()[_core.select_device(options).index]


def _summarize(nodes_left: list[dict[str, Any]]) -> str:
    causes_first = sorted(nodes_left, key=lambda node: node["stranded"])
    counts = Counter((node["op"], node["reason"]) for node in causes_first)
    lines = [f"{count} {op}: {reason}" for (op, reason), count in counts.items()]
    return "; ".join(lines) or "ONNX Runtime offered none"
