"""PyTorch on cuDNN, replayed as a CUDA graph."""

from clpace_tools.errors import CommandError
from clpace_tools.model import Array
from clpace_tools.peers.engine import Engine, Job

_RUNS_BEFORE_CAPTURE = 3  # cuDNN picks its algorithms in these


def start(job: Job, *, half: bool) -> Engine:
    import torch

    from clpace_models.to_torch import to_torch

    if job.model.network is None:
        raise CommandError("PyTorch runs only the built-in networks")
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
    host_image = torch.from_numpy(job.inputs[0])  # pageable, like every other engine's input
    image = host_image.to(device)

    def forward() -> list[torch.Tensor]:
        outputs = network(image.to(dtype=dtype, memory_format=layout))
        return [output.float().contiguous() for output in outputs]

    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(_RUNS_BEFORE_CAPTURE):
            forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = forward()

    # A graph holds addresses, not tensors: the default argument keeps the weights alive.
    def infer(_weights: object = network) -> list[Array]:
        image.copy_(host_image, non_blocking=True)
        graph.replay()
        return [output.cpu().numpy() for output in outputs]

    return Engine(infer, torch.cuda.get_device_name(), half)
