import socket

import pytest

from clpace_models import catalog, hub, networks
from clpace_models.weights import DownloadError


def test_the_sample_photo_is_recognized(command):
    try:
        catalog.build("resnet18", pretrained=True)
        hub.imagenet_labels()
    except DownloadError as error:
        pytest.skip(str(error))
    result = command("demo", "--json").json()
    assert result["trained"]
    assert "military uniform" in [entry["label"] for entry in result["labels"]]
    assert result["check"]["agrees"]
    assert [partition["nodes_left"] for partition in result["partitions"]] == [[]]


@pytest.fixture
def unreachable_hub(monkeypatch, tmp_path):
    """An empty cache, and a hub that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_: url)
        yield


def test_offline_it_uses_seeded_weights_and_says_so(command, monkeypatch, unreachable_hub):
    small = catalog._Entry(networks._classifier, size=32, checkpoint="timm/resnet18.a1_in1k")
    monkeypatch.setitem(catalog._ENTRIES, "resnet18", small)
    outcome = command("demo")
    assert outcome.status == 0
    assert "using seeded weights; cannot download" in outcome.err
    for text in ("the labels mean nothing", "class ", "Device", "Latency", "Launches", "Flush"):
        assert text in outcome.out


def test_what_is_no_photo_gets_one_line(command, tmp_path):
    path = tmp_path / "photo.jpg"
    assert str(path) in command("demo", path).complaint()
    path.write_text("no photo")
    assert str(path) in command("demo", path).complaint()


def test_what_is_no_classifier_gets_one_line(command, model_file):
    assert "1000 classes" in command("demo", "--model", model_file).complaint()
