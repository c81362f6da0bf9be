"""PyTorch, eager or compiled, replayed as a CUDA graph."""

import gc

from clpace_tools.errors import CommandError
from clpace_tools.model import Array
from clpace_tools.peers.engine import Engine, Job

_RUNS_BEFORE_CAPTURE = 3  # cuDNN and Inductor pick their kernels in these


def start(job: Job, *, half: bool, compiled: bool = False) -> Engine:
    import torch

    from clpace_models.to_torch import to_torch

    assert job.model.network is not None  # this peer reads no files
    if not torch.cuda.is_available():
        raise CommandError("PyTorch finds no CUDA device")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False

    device = torch.device("cuda")
    dtype = torch.float16 if half else torch.float32
    layout = torch.channels_last if half else torch.contiguous_format
    network = to_torch(job.model.network, device, dtype, layout)
    host_input = torch.from_numpy(job.inputs[0])  # pageable, like every other engine's input
    device_input = host_input.to(device)
    input_dtype = dtype if host_input.is_floating_point() else host_input.dtype
    input_layout = layout if host_input.dim() == 4 else torch.contiguous_format

    def forward(x: torch.Tensor) -> list[torch.Tensor]:
        outputs = network(x.to(dtype=input_dtype, memory_format=input_layout))
        return [output.float().contiguous() for output in outputs]

    run = forward
    if compiled:
        torch.compiler.reset()  # or each network counts towards the limit on recompiling `forward`
        run = torch.compile(forward, fullgraph=True, dynamic=False)

    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(_RUNS_BEFORE_CAPTURE):
            run(device_input)
    torch.cuda.synchronize()
    gc.collect()  # freeing an earlier network's graph would spoil the capture
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = run(device_input)

    # A graph holds addresses, not tensors: the default argument keeps weights and kernels alive.
    def infer(_owners: object = (network, run)) -> list[Array]:
        device_input.copy_(host_input, non_blocking=True)
        graph.replay()
        return [output.cpu().numpy() for output in outputs]

    return Engine(infer, torch.cuda.get_device_name(), half)
