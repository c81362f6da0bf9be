import json
import sys
from dataclasses import dataclass
from itertools import count

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from clpace_models import catalog
from clpace_models.builder import Builder
from clpace_models.layers import Network, Tensor
from clpace_models.weights import SeededWeights
from clpace_tools import output
from clpace_tools.__main__ import main
from clpace_tools.profiling.conditions import read_machine
from clpace_tools.profiling.record import PHASES, Kernel, Measurement, Run
from core.child import Child, chosen_device


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def complaint(self, status=2):
        """The one line that a failed command printed, apart from the core's own warnings."""
        assert self.status == status, self.err
        (line,) = (line for line in self.err.splitlines() if "warning" not in line.lower())
        return line


@pytest.fixture
def command(monkeypatch, capfd):
    monkeypatch.setattr(output.console, "width", 200)  # so that no terminal wraps the tables

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["clpace", *map(str, arguments)])
        status = main()
        return Outcome(status, *capfd.readouterr())

    return invoke


@pytest.fixture(scope="session")
def corrupting_driver(build_library, system_driver, unavailable):
    driver = build_library("failing_driver", "corrupting_device")
    if Child(chosen_device, (), {"CLPACE_OPENCL_LIBRARY": driver}).result() != chosen_device():
        unavailable("the test driver needs a device that the system's ICD loader lists")
    return driver


def tiny(net: Builder, x: Tensor):
    x = net.conv("conv", x, 8, 3)
    return [net.global_average_pool("pool", x), x]


@pytest.fixture
def built_in(monkeypatch):
    """Shrinks a built-in network to one convolution, and returns its name."""
    monkeypatch.setitem(catalog._ENTRIES, "squeezenet", catalog._Entry(tiny, size=32))
    return "squeezenet"


@pytest.fixture(params=["tflite", "onnx"])
def model_file(request, tmp_path):
    builder, image = Builder(SeededWeights(0)), Tensor("input", (1, 3, 32, 32))
    outputs = tiny(builder, image)
    network = Network("tiny", image, tuple(builder.layers), tuple(outputs))
    path = tmp_path / f"tiny.{request.param}"
    path.write_bytes(catalog.serialize(network, request.param))
    return path


@pytest.fixture
def dynamic_onnx(tmp_path):
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 3, "h", "w"])
        for name in "xy"
    )
    weight = numpy_helper.from_array(np.ones((3, 3, 1, 1), np.float32), "weight")
    node = helper.make_node("Conv", ["x", "weight"], ["y"])
    graph = helper.make_graph([node], "dynamic", [x], [y], [weight])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "dynamic.onnx")
    return tmp_path / "dynamic.onnx"


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    """A board with pinned clocks, in place of this machine's sensors."""
    monkeypatch.setitem(sys.modules, "pynvml", None)
    folders = {
        "devices/system/cpu/cpufreq/policy0": {
            "scaling_cur_freq": 1_800_000,
            "scaling_min_freq": 408_000,
            "scaling_max_freq": 1_800_000,
            "scaling_governor": "performance",
        },
        "class/devfreq/fb000000.gpu": {
            "cur_freq": 1_000_000_000,
            "min_freq": 300_000_000,
            "max_freq": 1_000_000_000,
            "governor": "performance",
        },
        "class/thermal/thermal_zone0": {"type": "soc", "temp": 45_500},
    }
    for folder, files in folders.items():
        (tmp_path / "sys" / folder).mkdir(parents=True)
        for name, value in files.items():
            (tmp_path / "sys" / folder / name).write_text(f"{value}\n")
    return tmp_path / "sys"


@pytest.fixture
def saved_run(tmp_path, sysfs):
    """Makes up runs, with seeded noise."""
    seeds = count()

    def save(launch_us=5, kernel_us=(100, 200, 300), variants="aaa", slowness=None, driver="1"):
        """`slowness` is the machine's. Without it, the run has no calibration."""
        seed = next(seeds)
        random = np.random.default_rng(seed)

        def rounds(us):
            disturbed = random.random(12) < 0.1
            return (
                us * (slowness or 1) * random.lognormal(0, 0.05, 12) * np.where(disturbed, 1.5, 1)
            )

        kernels = [
            Kernel([f"conv{i}"], "Conv", variant, False, "", 1, 1, rounds(us).tolist())
            for i, (us, variant) in enumerate(zip(kernel_us, variants, strict=True))
        ]
        phases = {phase: rounds(10) for phase in PHASES}
        phases["enqueue"] = rounds(3 * launch_us)
        phases["kernels"] = np.sum([kernel.rounds_us for kernel in kernels], axis=0)
        latency = sum(phases.values()).tolist()
        launch = (phases["enqueue"] / 3).tolist()
        phases = {phase: times.tolist() for phase, times in phases.items()}
        fixed = {part: rounds(500).tolist() for part in ("host", "device") if slowness}
        measurement = Measurement(
            120, latency, latency, phases, launch, "device", kernels, [], fixed
        )
        machine = read_machine(sysfs)
        run = Run("model", {"driver": driver}, machine, machine, 0, 2, 1, measurement, None, [], [])
        path = tmp_path / f"run{seed}.json"
        path.write_text(json.dumps(run.to_document(), indent=1))
        return path

    return save
