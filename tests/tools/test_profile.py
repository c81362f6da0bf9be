import hashlib
import json
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from clpace_tools import profile
from clpace_tools.profiling import conditions
from clpace_tools.profiling.findings import interpret
from clpace_tools.profiling.record import PHASES, Kernel, Measurement
from clpace_tools.profiling.traces import Trace
from clpace_tools.tuning.probe import Ceilings

BRIEFLY = ("--seconds", 0)
AWKWARD_NAME = '<b>[red]"{{7*7}}"\x1b[2J</svg>'


@pytest.fixture(autouse=True)
def known_ceilings(monkeypatch):
    monkeypatch.setattr(profile, "probe", lambda *_: Ceilings(1, 1, 10, 20, 100, 10, 10))


@pytest.fixture
def split_model(tmp_path):
    """Two convolutions around an operator that clpace leaves to the CPU."""
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 32, 32, 32])
        for name in "xy"
    )
    weight = numpy_helper.from_array(np.full((32, 32, 3, 3), 0.01, np.float32), "weight")
    nodes = [
        helper.make_node("Conv", ["x", "weight"], ["a"], AWKWARD_NAME, pads=[1] * 4),
        helper.make_node("RandomUniformLike", ["a"], ["b"], "winner"),
        helper.make_node("Conv", ["b", "weight"], ["y"], "second", pads=[1] * 4),
    ]
    graph = helper.make_graph(nodes, "split", [x], [y], [weight])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "split.onnx")
    return tmp_path / "split.onnx"


def findings(run):
    return {finding["kind"]: finding["text"] for finding in run["findings"]}


def test_a_run_records_its_kernels_and_conditions(command, model_file, sysfs):
    run = command("profile", model_file, *BRIEFLY, "--quick", "--sysfs", sysfs, "--json").json()
    assert (run["format"], run["version"]) == ("clpace-profile", 1)
    assert run["conditions"]["model sha256"] == hashlib.sha256(model_file.read_bytes()).hexdigest()
    assert run["before"] == run["after"]
    assert run["after"]["celsius"] == {"soc (thermal_zone0)": 45.5}
    assert {name: clock["mhz"] for name, clock in run["after"]["clocks"].items()} == {
        "CPU policy0": 1800,
        "fb000000.gpu": 1000,
    }
    assert 0 < run["compile_us"] < run["load_us"]

    measurement = run["measurement"]
    assert any("conv" in node for node in measurement["kernels"][0]["nodes"])
    assert all(min(kernel["rounds_us"]) > 0 for kernel in measurement["kernels"])
    phases = run["summary"]["phases_us"]
    assert phases["cpu_fallback"] == 0
    assert min(phases["upload"], phases["kernels"], phases["download"], phases["runtime"]) > 0
    on_device = [span["kernel"] for span in measurement["timeline"] if span["track"] == "device"]
    assert on_device == list(range(len(measurement["kernels"])))


def test_the_cpu_and_a_batch_are_tried(command, built_in):
    found = findings(command("profile", built_in, *BRIEFLY, "--json").json())
    assert "on the CPU" in found["cpu"]
    assert found["batch"].startswith("Batch 8 would")


@pytest.mark.parametrize(("launch_us", "is_named"), [(9, True), (3, False)])
def test_a_host_that_barely_keeps_up_is_named(launch_us, is_named):
    kernels = [Kernel([], "Conv", "direct", True, "", 1, 1, [10] * 4)] * 3
    phases = {phase: [0] * 4 for phase in PHASES} | {"kernels": [30] * 4}
    measurement = Measurement(4, [30] * 4, [30] * 4, phases, [launch_us] * 4, "device", kernels, [])
    found = interpret(measurement, SimpleNamespace(nodes_left=list), None)
    assert ("host" in [finding.kind for finding in found]) == is_named


def test_a_split_is_blamed_on_its_node(command, split_model):
    run = command("profile", split_model, *BRIEFLY, "--json").json()
    assert "2 partitions by RandomUniformLike winner" in findings(run)["split"]
    assert "could not be tried" in findings(run)["batch"]
    assert run["summary"]["phases_us"]["cpu_fallback"] > 0


class PageContent(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_node_names_stay_text(command, split_model, tmp_path):
    trace, page = tmp_path / "trace.json", tmp_path / "page.html"
    outcome = command(
        "profile", split_model, *BRIEFLY, "--flush", 1, "--trace", trace, "--html", page
    )
    shown = AWKWARD_NAME.replace("\x1b", "\\x1b")
    assert shown in outcome.out

    content = PageContent(page.read_text())
    assert shown in content.text
    assert content.tags.count("circle") >= 2
    assert not {"script", "link", "img"} & set(content.tags)
    assert "<b>[red]" not in page.read_text()

    slices = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    assert AWKWARD_NAME in [event["name"] for event in slices if event["tid"] == 2]
    for track in (1, 2):
        edges = [
            time
            for event in slices
            if event["tid"] == track
            for time in (event["ts"], event["ts"] + event["dur"])
        ]
        assert edges == sorted(edges)


def test_an_unwritable_file_is_refused_before_measuring(command, tmp_path):
    line = command("profile", "missing.onnx", "--html", tmp_path / "no" / "page.html").complaint()
    assert "page.html: there is no folder" in line


def trace_of(batches, stamps, download_us):
    recorded = {"start_us": 1000, "upload_us": 5, "batches": batches, "download_us": download_us}
    return Trace(recorded | {"stamps": stamps}, first_kernel=0)


def test_a_deferring_driver_exposes_the_first_batch():
    # The first flush returns at 40; the second batch is enqueued while the device works.
    stamps = [[0, 45, 75], [10, 77, 107], [35, 110, 140]]
    trace = trace_of([[2, 20, 15], [3, 30, 0]], stamps, download_us=85)
    expected = {"upload": 5, "enqueue": 20, "flush": 15, "idle": 15, "kernels": 90, "download": 10}
    assert trace.split(whole_upload_us=0) == expected
    assert [span.us for span in trace.spans(1000) if span.phase == "flush"] == [15]


def test_an_eager_driver_exposes_slow_launches_and_a_long_upload():
    stamps = [[0, 12, 15], [10, 22, 25], [20, 32, 35]]
    trace = trace_of([[3, 30, 0]], stamps, download_us=9)
    expected = {"upload": 11, "enqueue": 14, "flush": 0, "idle": 6, "kernels": 9, "download": 4}
    assert trace.split(whole_upload_us=11) == expected


def test_without_timestamps_the_waits_time_the_kernels():
    trace = trace_of([[1, 2, 30], [2, 2, 50]], [], download_us=7)
    assert trace.kernel_us().tolist() == [30, 50]
    assert sum(trace.split(0).values()) == trace.end - trace.start


def test_unpinned_and_moving_clocks_are_reported_and_left_alone(sysfs):
    before = conditions.read_machine(sysfs)
    assert conditions.warnings_for(before, before, other_load=0) == []

    gpu = sysfs / "class/devfreq/fb000000.gpu"
    (gpu / "governor").write_text("simple_ondemand\n")
    (gpu / "cur_freq").write_text("300000000\n")
    moved, unpinned = conditions.warnings_for(before, conditions.read_machine(sysfs), 0)
    assert "fb000000.gpu went from 1,000 to 300 MHz" in moved
    assert unpinned.endswith(f"echo performance | sudo tee {gpu}/governor")
    assert (gpu / "governor").read_text() == "simple_ondemand\n"


def test_unreadable_sensors_are_skipped(sysfs):
    (sysfs / "class/thermal/thermal_zone0/temp").write_text("")
    (sysfs / "devices/system/cpu/cpufreq/policy0/scaling_cur_freq").write_text("<unknown>\n")
    assert list(conditions.read_machine(sysfs).clocks) == ["fb000000.gpu"]
    assert conditions.read_machine(sysfs).celsius == {}
