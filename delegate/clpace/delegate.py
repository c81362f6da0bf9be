"""The delegate for TensorFlow Lite and LiteRT."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from clpace.library import Error, checked_options, get_library_path

# Each runtime's package, and the module that has its `load_delegate`.
_RUNTIMES = {
    "ai_edge_litert": "ai_edge_litert.interpreter",
    "tflite_runtime": "tflite_runtime.interpreter",
    "tensorflow": "tensorflow.lite.python.interpreter",
}


def _stock_loader() -> Callable[[str, dict[str, str]], Any]:
    # The runtime that the application has imported comes first.
    for package in sorted(_RUNTIMES, key=lambda name: name not in sys.modules):
        try:
            loader: Callable[..., Any] = importlib.import_module(_RUNTIMES[package]).load_delegate
        except ImportError:
            continue
        return loader
    raise Error("no TensorFlow Lite runtime is installed. Run: pip install ai-edge-litert")


def load_delegate(**options: object) -> Any:
    """A delegate to pass in an interpreter's `experimental_delegates`.

    Options: device, precision, storage, flush, cache_dir, max_delegated_partitions, log_level,
    performance_hint, priority_hint, sizes, start and precompiled; also those of Google's GPU
    delegate.
    """
    return _stock_loader()(get_library_path(), checked_options(options))
