"""The peers by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

from clpace_models.catalog import Format
from clpace_tools.errors import BadInput
from clpace_tools.model import Model
from clpace_tools.peers import litert_gpu, ort_webgpu, stock, torch_cuda
from clpace_tools.peers.engine import Engine, Job


@dataclass(frozen=True)
class Peer:
    start: Callable[[Job], Engine]
    format: Format  # of its model, and so the layout of its arrays
    module: str  # is present if the peer is installed
    reads_files: bool = True


def _torch(*, half: bool, compiled: bool = False) -> Peer:
    start = partial(torch_cuda.start, half=half, compiled=compiled)
    return Peer(start, "onnx", "torch", reads_files=False)


PEERS = {
    "litert-gpu": Peer(partial(litert_gpu.start, half=False), "tflite", "ai_edge_litert"),
    "litert-gpu-fp16": Peer(partial(litert_gpu.start, half=True), "tflite", "ai_edge_litert"),
    "ort-webgpu": Peer(ort_webgpu.start, "onnx", "onnxruntime_ep_webgpu"),
    "ort-webgpu-graph": Peer(ort_webgpu.start_captured, "onnx", "onnxruntime_ep_webgpu"),
    "torch": _torch(half=False),
    "torch-fp16": _torch(half=True),
    "torch-compile": _torch(half=False, compiled=True),
    "torch-compile-fp16": _torch(half=True, compiled=True),
    "xnnpack": Peer(stock.on_cpu, "tflite", "ai_edge_litert"),
    "ort-cpu": Peer(stock.on_cpu, "onnx", "onnxruntime"),
    "clpace-tflite": Peer(stock.on_clpace, "tflite", "ai_edge_litert"),
    "clpace-onnx": Peer(stock.on_clpace, "onnx", "onnxruntime"),
}


def select_peers(names: Sequence[str], model: Model) -> list[str]:
    """Checks the names, and expands "all" to the installed peers that can load `model`."""
    selected = []
    for name in names:
        if name == "all":
            selected += [other for other in PEERS if _suits(other, model)]
        elif name in PEERS:
            selected.append(name)
        else:
            raise BadInput(f"no peer is called {name!r}; choose from all, {', '.join(PEERS)}")
    return list(dict.fromkeys(selected))


def _suits(name: str, model: Model) -> bool:
    peer = PEERS[name]
    can_load = model.network is not None or (peer.reads_files and peer.format == model.format)
    return can_load and name != f"clpace-{model.format}" and find_spec(peer.module) is not None
