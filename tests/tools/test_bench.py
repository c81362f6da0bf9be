import os
import signal

import pytest

from clpace_models import catalog, transformers
from clpace_tools.errors import CommandError
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.model import Model
from clpace_tools.peers import vulkan
from clpace_tools.peers.process import PeerProcess
from clpace_tools.peers.registry import select_peers
from clpace_tools.workload import load_workload


def test_peers_of_either_format_agree_on_a_built_in_network(command, built_in):
    peers = ["xnnpack", "ort-cpu", "clpace-onnx"]
    outcome = command("bench", built_in, "--against", ",".join(peers), "--runs", 25, "--json")
    (result,) = outcome.json()["results"]
    assert [peer["name"] for peer in result["peers"]] == peers
    for entry in (result["clpace"], *result["peers"]):
        assert entry["runs"] == 25
        assert 0 < entry["p10_us"] <= entry["median_us"] <= entry["p90_us"]
        assert entry["check"]["agrees"]
    for peer in result["peers"]:
        assert peer["speedup"] == peer["median_us"] / result["clpace"]["median_us"]
    # Not "settled": on a busy machine the costs drift, and learning starts again.
    assert result["partitions"][0]["costs"]["predicted_us"] > 0


def test_tokens_keep_their_layout_between_formats(monkeypatch):
    def embed(net, ids):
        return [net.embed("words", ids, net.table("table", 2, 6))]

    entry = catalog._Entry(embed, size=4, input=transformers.token_ids)
    monkeypatch.setitem(catalog._ENTRIES, "minilm", entry)
    workload = load_workload("minilm", ModelFlags(format="onnx"))
    with PeerProcess("xnnpack") as peer:
        peer.load(workload, Options())
        assert peer.outputs()[0].tolist() == workload.expected[0].tolist()


def test_a_failing_peer_is_a_row_and_serves_the_next_model(command, built_in, tmp_path):
    path = tmp_path / "m.tflite"
    path.write_bytes(catalog.serialize(catalog.build(built_in), "tflite"))
    outcome = command("bench", path, built_in, "--against", "ort-cpu", "--runs", 2)
    first, second = outcome.out.split("Model")[1:]
    assert outcome.status == 0
    assert "Not timed" in first
    assert "Not timed" not in second
    assert "ort-cpu" in second


def test_pytorch_asks_for_no_other_kind_of_file(model_file):
    with PeerProcess("torch-compile") as peer:
        peer.load(load_workload(str(model_file), ModelFlags()), Options())
        assert peer.failure == "it runs only the built-in networks"


def test_a_peer_that_dies_is_reported(built_in):
    with PeerProcess("xnnpack") as peer:
        peer.load(load_workload(built_in, ModelFlags()), Options())
        assert len(peer.sample(2)) == 2
        os.kill(peer._process.pid, signal.SIGKILL)
        assert peer.sample(2) == []
        assert peer.failure == "crashed with status -9"


def test_all_means_the_peers_that_can_load_the_model():
    selected = select_peers(["all", "xnnpack"], Model("m.tflite", "tflite"))
    assert selected == ["litert-gpu", "litert-gpu-fp16", "xnnpack"]


def test_an_unknown_peer_gets_one_line(command, built_in):
    assert "litert-gpu" in command("bench", built_in, "--against", "tensorrt").complaint()


@pytest.mark.parametrize(
    ("devices", "message"),
    [([], "no GPU"), ([("llvmpipe", 4)], "llvmpipe"), ([("H100", 2), ("llvmpipe", 4)], "llvmpipe")],
)
def test_a_software_adapter_never_passes_for_a_gpu(monkeypatch, devices, message):
    monkeypatch.setenv("VK_LOADER_DRIVERS_DISABLE", "")
    monkeypatch.setattr(vulkan, "_list_devices", lambda: devices)
    with pytest.raises(CommandError, match=message):
        vulkan.require_gpu()
