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
    model: str | bytes | os.PathLike[str], sess_options: Any = None, **options: object
) -> Any:
    """An `onnxruntime.InferenceSession` that runs a model, given as a path or bytes, on OpenCL.

    Options: device, precision, storage, flush, cache_dir, max_delegated_partitions, log_level,
    performance_hint, priority_hint, sizes and precompiled.
    The provider is added to `sess_options`, so those serve one session only.
    Raises Error, with the reasons, if the whole model would run on the CPU.
    """
    session, own = open_session(model, sess_options, options)
    nodes_left = []
    # One report at a time, since each lists all the nodes left.
    for report in (report for number in own for report in _core.reports(number)):
        if report["nodes_taken"]:
            return session
        nodes_left += report["nodes_left"]
    del session  # The traceback would keep it, and its report, alive.
    raise Error(f"clpace took no node of the model: {_summarize(nodes_left)}")


def open_session(
    model: str | bytes | os.PathLike[str], sess_options: Any, options: Mapping[str, object]
) -> tuple[Any, list[int]]:
    """A session and the ids of its reports, even if clpace took no node."""
    runtime = _import_runtime("clpace", oldest=(1, 24))
    provider_options = checked_options(options)
    if sess_options is None:
        sess_options = runtime.SessionOptions()
    elif sess_options.has_providers():
        raise ValueError("these session options have a provider already: pass new ones")

    with _creation_lock:
        sess_options.add_provider_for_devices([_default_device(runtime)], provider_options)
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


def _summarize(nodes_left: list[dict[str, Any]]) -> str:
    causes_first = sorted(nodes_left, key=lambda node: node["stranded"])
    counts = Counter((node["op"], node["reason"]) for node in causes_first)
    lines = [f"{count} {op}: {reason}" for (op, reason), count in counts.items()]
    return "; ".join(lines) or "ONNX Runtime offered none"
