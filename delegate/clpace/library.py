"""The shared library: where it is, and what it knows of devices and live partitions."""

import importlib.metadata
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clpace import _core

_PATH_OPTIONS = ("cache_dir", "serialization_dir", "precompiled")


class Error(RuntimeError):
    """clpace could not do what was asked. The message says why."""


def call(name: str, **arguments: object) -> Any:
    """Sends a request to `clpace_control`, the library's entry point for other languages."""
    answer = json.loads(_core.control(json.dumps({"call": name, **arguments})))
    if "error" in answer:
        raise Error(answer["error"])
    return answer["result"]


def checked_options(options: Mapping[str, object]) -> dict[str, str]:
    """The options as text, without those that are None.

    Raises ValueError for a wrong option or a missing device, and Error without OpenCL.
    """
    text = {
        key: _path_text(key, value) if key in _PATH_OPTIONS else str(value)
        for key, value in options.items()
        if value is not None
    }
    try:
        _core.cache_folder(text)
    except Error as error:
        raise ValueError(str(error)) from None
    _core.devices()
    try:
        _core.select_device(text)
    except Error as error:
        raise ValueError(str(error)) from None
    return text


def _path_text(key: str, path: object) -> str:
    if path is False:
        return ""
    text = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else None
    # The runtimes pass options on as C strings in UTF-8.
    if text is None or "\0" in text or text.encode(errors="ignore").decode() != text:
        raise ValueError(f"invalid {key} {path!r}. Give a path, or False for none")
    return text


def get_library_path() -> str:
    """The file to give the stock `load_delegate` or `register_execution_provider_library`."""
    return str(Path(_core.__file__).with_name("libclpace.so"))


def get_layer_path() -> str:
    """The file for `OPENCL_LAYERS` or `LD_PRELOAD` that paces any program's flushes."""
    return str(Path(_core.__file__).with_name("libclpace_layer.so"))


def devices() -> list[dict[str, Any]]:
    """Every usable OpenCL device."""
    return _core.devices()


def reports() -> list[dict[str, Any]]:
    """One report for each live partition, oldest first."""
    return _core.reports(None)


def announce_cpu_driver() -> None:
    """Tells the library where pip may have put a CPU driver."""
    for driver in importlib.metadata.distributions(name="intel-opencl-rt"):
        _core.add_package_folder(str(driver.locate_file("")))
