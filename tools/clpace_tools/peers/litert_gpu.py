"""LiteRT's GPU accelerator, which on Linux is WebGPU on Vulkan."""

import math

from clpace_tools.errors import CommandError
from clpace_tools.model import Array
from clpace_tools.peers import vulkan
from clpace_tools.peers.engine import Engine, Job


def start(job: Job, *, half: bool) -> Engine:
    from ai_edge_litert import compiled_model as litert

    device = vulkan.require_gpu()
    # Naming the CPU as well would let XNNPACK take nodes and still count as full acceleration.
    options = litert.Options(
        litert.HardwareAccelerator.GPU, gpu_options=litert.GpuOptions(enforce_f32=not half)
    )
    source = job.model.source()
    factory = litert.CompiledModel
    load = factory.from_file if isinstance(source, str) else factory.from_buffer
    model = load(source, options=options)
    if not model.is_fully_accelerated():
        raise CommandError("the accelerator left nodes to the CPU")

    input_buffers, output_buffers = model.create_input_buffers(0), model.create_output_buffers(0)
    feeds = list(zip(input_buffers, job.inputs, strict=True))
    for buffer, array in feeds:
        if tuple(buffer.get_tensor_details()["shape"]) != array.shape:
            raise CommandError("the accelerator runs a file only at the shapes that it declares")
    details = [buffer.get_tensor_details() for buffer in output_buffers]
    fetches = [
        (buffer, detail["shape"], math.prod(detail["shape"]), detail["dtype"])
        for buffer, detail in zip(output_buffers, details, strict=True)
    ]

    def infer() -> list[Array]:
        for buffer, array in feeds:
            buffer.write(array)
        model.run_by_index(0, input_buffers, output_buffers)
        return [buffer.read(size, dtype).reshape(shape) for buffer, shape, size, dtype in fetches]

    return Engine(infer, device, half)
