"""The shared library: where it is, and what it knows of devices and live partitions."""

import importlib.metadata
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clpace import _core


class Error(RuntimeError):
    """clpace could not do what was asked. The message says why."""


def call(name: str, **arguments: object) -> Any:
    # Node names come from models, and need not be valid UTF-8.
    reply = _core.control(json.dumps({"call": name, **arguments})).decode(errors="replace")
    answer = json.loads(reply)
    if "error" in answer:
        raise Error(answer["error"])
    return answer["result"]


def checked_options(options: Mapping[str, object]) -> dict[str, str]:
    """The options as text, without those that are None.

    Raises ValueError for a wrong option or a missing device, and Error without OpenCL.
    """
    text = {key: str(value) for key, value in options.items() if value is not None}
    try:
        call("check_options", options=text)
    except Error as error:
        raise ValueError(str(error)) from None
    devices()
    try:
        call("select_device", options=text)
    except Error as error:
        raise ValueError(str(error)) from None
    return text


def get_library_path() -> str:
    """The file to give the stock `load_delegate` or `register_execution_provider_library`."""
    return str(Path(_core.__file__).with_name("libclpace.so"))


def devices() -> list[dict[str, Any]]:
    """Every usable OpenCL device."""
    return list(call("devices"))


def reports() -> list[dict[str, Any]]:
    """One report for each live partition, oldest first."""
    return list(call("reports"))


def announce_cpu_driver() -> None:
    """Tells the library where pip may have put a CPU driver."""
    for driver in importlib.metadata.distributions(name="intel-opencl-rt"):
        call("add_package_folder", folder=str(driver.locate_file("")))
