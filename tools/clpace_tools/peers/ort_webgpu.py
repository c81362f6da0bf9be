"""ONNX Runtime's WebGPU provider."""

import functools
import os
from typing import Any

from clpace_tools.errors import CommandError
from clpace_tools.model import Array
from clpace_tools.peers import vulkan
from clpace_tools.peers.engine import Engine, Job
from clpace_tools.runner import OnnxRuntime


def start(job: Job) -> Engine:
    device = vulkan.require_gpu()
    return Engine(OnnxRuntime(_create_session(job, capture=False)).bind(job.inputs), device)


def start_captured(job: Job) -> Engine:
    """Replays the recorded commands, which needs inputs and outputs at fixed device addresses."""
    device = vulkan.require_gpu()
    samples = OnnxRuntime(_create_session(job, capture=False)).bind(job.inputs)()
    session = _create_session(job, capture=True)
    binding = session.io_binding()

    def allocate(like: Array) -> Any:
        return session.create_ortvalue_from_shape_and_type(like.shape, like.dtype, "webgpu")

    feeds = [(allocate(array), array) for array in job.inputs]
    for declared, (value, _) in zip(session.get_inputs(), feeds, strict=True):
        binding.bind_ortvalue_input(declared.name, value)
    for declared, sample in zip(session.get_outputs(), samples, strict=True):
        binding.bind_ortvalue_output(declared.name, allocate(sample))

    def infer() -> list[Array]:
        for value, array in feeds:
            value.update_inplace(array)
        session.run_with_iobinding(binding)
        outputs: list[Array] = binding.copy_outputs_to_cpu()
        return outputs

    return Engine(infer, device)


def _create_session(job: Job, *, capture: bool) -> Any:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings.enable_mem_pattern = not capture
    options = {"validationMode": "disabled", "enableGraphCapture": str(int(capture))}
    settings.add_provider_for_devices([_provider_device()], options)
    return onnxruntime.InferenceSession(job.model.source(), settings, enable_fallback=False)


@functools.cache
def _provider_device() -> Any:
    import onnxruntime
    import onnxruntime_ep_webgpu as webgpu

    # ONNX Runtime discovers no GPU in many virtual machines, and then lists the provider only
    # with this set. Vulkan still picks the adapter, and has been left no software one.
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    for device in onnxruntime.get_ep_devices():
        if device.ep_name == webgpu.get_ep_name():
            return device
    raise CommandError("the WebGPU provider lists no device")
