import dataclasses
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter

from clpace_models import catalog, counts, layers
from clpace_tools.model import relayout


def run_onnx(network, images):
    session = onnxruntime.InferenceSession(catalog.serialize(network, "onnx"))
    return session.run(None, {"input": images})


def run_tflite(network, images):
    """Takes and returns channels-first arrays, as the other back ends do."""
    interpreter = Interpreter(model_content=catalog.serialize(network, "tflite"))
    interpreter.allocate_tensors()
    (images,) = relayout([images], "onnx", "tflite", [network.input])
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], images)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]
    return relayout(outputs, "tflite", "onnx", network.outputs)


def run_torch(network, images):
    torch = pytest.importorskip("torch", reason="PyTorch is an optional peer")
    from clpace_models.to_torch import to_torch

    forward = to_torch(network, torch.device("cpu"), torch.float32, torch.channels_last)
    return [output.numpy() for output in forward(torch.from_numpy(images))]


def noise(network):
    random = np.random.default_rng(1)
    if network.input.dtype == "int64":
        return random.integers(30_000, size=network.input.shape)
    return random.standard_normal(network.input.shape, np.float32)


@pytest.fixture(scope="module", params=catalog.NAMES)
def network(request):
    return catalog.build(request.param, batch=2, size=64)


@pytest.fixture(scope="module")
def activations(network):
    tensors = tuple(layer.output for layer in network.layers)
    values = run_onnx(dataclasses.replace(network, outputs=tensors), noise(network))
    return dict(zip(tensors, values, strict=True))


@pytest.mark.parametrize("run", [run_tflite, run_torch])
def test_back_ends_agree(network, activations, run):
    for output, declared in zip(run(network, noise(network)), network.outputs, strict=True):
        expected = activations[declared]
        assert output.shape == expected.shape == declared.shape
        assert np.abs(output - expected).max() <= 2e-5 * np.abs(expected).max()


def test_activations_stay_alive(activations):
    for tensor, value in activations.items():
        magnitude = np.sqrt(np.mean(value**2))
        assert 0.05 < magnitude < 50, tensor.name
        # A parity test can only catch a fault in an early layer if the input still shows.
        assert np.abs(value[0] - value[1]).max() > 0.01 * magnitude, tensor.name


@pytest.mark.parametrize(
    ("name", "convolutions", "gigaflops"),
    [
        ("mobilenet_v1", 27, 1.14),
        ("mobilenet_v2", 52, 0.60),
        ("squeezenet", 26, 0.70),
        ("resnet18", 20, 3.63),
        ("resnet50", 53, 8.18),
        ("resnet50_v2", 53, 8.18),
        ("yolov4_tiny", 21, 6.91),
    ],
)
def test_networks_have_their_published_size(name, convolutions, gigaflops):
    network = catalog.build(name)
    assert sum(isinstance(x.operation, layers.Conv) for x in network.layers) == convolutions
    assert 2 * counts.multiply_adds(network) / 1e9 == pytest.approx(gigaflops, abs=0.01)


@pytest.mark.parametrize(
    ("name", "parameters", "billion_multiply_adds"),
    [
        ("efficientnet_b0", 5_288_548 - 21_008, 0.386),  # less the scales of the folded norms
        ("convnext_tiny", 28_589_128, 4.456),
        ("vit_b16", 86_567_656, 17.564),
        ("minilm", 22_713_216 - 147_840 - (384 + 2) * 384, 1.434),  # the pooler, and unread rows
        ("whisper_tiny_encoder", 8_208_384, 18.469),
    ],
)
def test_networks_have_their_published_parameters(name, parameters, billion_multiply_adds):
    network = catalog.build(name)
    assert counts.parameters(network) == parameters
    assert counts.multiply_adds(network) / 1e9 == pytest.approx(billion_multiply_adds, abs=0.001)


def test_the_seed_decides_the_file():
    first, again, other = (
        catalog.serialize(catalog.build("squeezenet", seed=seed), "tflite") for seed in (1, 1, 2)
    )
    assert first == again != other


def write_model(*arguments):
    command = [sys.executable, "-m", "clpace_models", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_command_writes_a_valid_file(tmp_path):
    assert write_model("squeezenet", "--batch", 3, "-o", tmp_path / "m.onnx").returncode == 0
    model = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 3


def test_the_command_refuses_an_unknown_format(tmp_path):
    result = write_model("squeezenet", "-o", tmp_path / "m.pt")
    assert result.returncode == 2
    assert result.stderr.endswith("must end in .tflite or .onnx\n")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("alexnet", {}, "choose from mobilenet_v1"),
        ("squeezenet", {"batch": 0}, "at least 1"),
        ("squeezenet", {"size": 100}, "multiple of 32"),
        ("minilm", {"size": 513}, "1 to 512 tokens"),
        ("whisper_tiny_encoder", {"size": 0}, "1 to 3000 frames"),
        ("squeezenet", {"pretrained": True}, "resnet18 and resnet50 do"),
    ],
)
def test_wrong_arguments_are_explained(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        catalog.build(name, **arguments)
