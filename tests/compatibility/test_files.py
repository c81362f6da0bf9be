"""The files that a release wrote open whole."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from clpace_tools import tune
from clpace_tools.explaining.dataset import read_dataset
from clpace_tools.profiling.record import read_run
from clpace_tools.timing import Timing
from clpace_tools.tuning.layer import Layer, layers_of
from clpace_tools.tuning.store import TuningStore
from compatibility import subject
from core.subjects import settle
from tflite.harness import Delegated, Session, assert_all_close


def run_subject():
    session = Delegated(subject.model(), cache_dir="cache")
    expected = Session(subject.model())(subject.feeds())
    assert_all_close(session(subject.feeds()), expected)
    session.assert_whole()
    return session


@pytest.mark.usefixtures("cpu_device")
def test_every_tuned_choice_is_used(install, capfd):
    entries = install("tuning")
    (report,) = run_subject().reports()
    used = {kernel["signature"]: kernel["variant"] for kernel in report["kernels"]}
    parts = {part for kernel in report["kernels"] for part in kernel.get("parts", ())}
    assert parts, "the fused launch is gone"
    assert used == {key: entry["choice"] for key, entry in entries.items() if key not in parts}
    assert "ignoring" not in capfd.readouterr().err


@pytest.mark.usefixtures("cpu_device")
def test_a_report_tells_a_changed_kernel_from_a_measured_one(install):
    entries = install("tuning")
    session = run_subject()
    layer = layers_of(session.reports())[0]
    choice = entries[layer.signature]["choice"]
    layer.measure([choice], rounds=1)
    stale = {key: entry | {"source": "0" * 32} for key, entry in entries.items()}
    fresh = {layer.signature: {"choice": choice, "source": layer.sources[choice]}}
    TuningStore({"cache_dir": "cache"}).write_entries(stale | fresh)

    first, *others = run_subject().reports()[0]["kernels"]
    assert (first["variant"], first["tuned"], first["chosen_by"]) == (choice, True, "tuning")
    assert [(kernel["variant"], kernel["tuned"], kernel["chosen_by"]) for kernel in others] == [
        (entries[kernel["signature"]]["choice"], False, "earlier tuning") for kernel in others
    ]


def test_a_choice_that_is_no_longer_offered_costs_only_its_own_layer(install):
    entries = install("tuning")
    first, second, *_ = run_subject().reports()[0]["kernels"]
    entries[first["signature"]]["choice"] = "retired group=8"
    TuningStore({"cache_dir": "cache"}).write_entries(entries)
    kernels = run_subject().reports()[0]["kernels"]
    assert (kernels[0]["chosen_by"], kernels[1]["chosen_by"]) == ("estimate", second["chosen_by"])


def test_the_tuner_reads_every_entry(install):
    entries, measurements = install("tuning"), install("measurements")
    store = TuningStore({"cache_dir": "cache"})
    assert (store.entries(), store.measurements()) == (entries, measurements)


@pytest.mark.usefixtures("cpu_device")
def test_tuning_again_loses_no_entry(install, command, monkeypatch):
    """Even where the search ends before it reaches a layer, or finds only worse choices."""

    def search_badly(layers, *_):
        layers[0].times = {next(c for c in layers[0].offered if c not in str(entries)): 1.0}
        yield layers[0]

    def measure(layer, choices, rounds):
        stored = entries[layer.signature]["choice"]
        layer.times |= {choice: 5.0 if choice == stored else 9.0 for choice in choices}
        layer.sources |= dict.fromkeys(choices, "a new digest")

    entries = install("tuning")
    monkeypatch.setattr(tune, "search", search_badly)
    monkeypatch.setattr(tune, "probe", lambda *_: None)
    monkeypatch.setattr(tune, "_time_both", lambda *_: [Timing(us, us, 99, 1) for us in (10, 9)])
    monkeypatch.setattr(Layer, "measure", measure)
    assert command(*subject.COMMANDS["tune"], "--json").json()["layers_kept"] == 1
    after = TuningStore({"cache_dir": "cache"}).entries()
    first = next(iter(entries))
    assert after == entries | {first: entries[first] | {"source": "a new digest", "us": 5}}


@pytest.mark.usefixtures("cpu_device")
def test_the_tuner_resumes_from_the_measurements(install):
    measurements = install("measurements")
    session = run_subject()
    layers = layers_of(session.reports())
    TuningStore({"cache_dir": "cache"}).resume(layers)
    assert {layer.signature for layer in layers} == measurements.keys()
    for layer in layers:
        assert layer.times
        assert layer.times.items() <= measurements[layer.signature]["us"].items()


def test_explain_reads_every_measurement(release):
    path = release / "measurements.json"
    entries = json.loads(path.read_text())["entries"]
    times = {layer.signature: layer.times for layer in read_dataset(path).layers}
    assert times == {signature: entry["us"] for signature, entry in entries.items()}


def test_explain_gives_the_released_explanation(release, command):
    released = json.loads((release / "documents" / "explain.json").read_text())
    result = command("explain", "--measurements", release / "measurements.json", "--json").json()
    assert result["rules"] == released["rules"]
    layers = {layer["signature"]: layer for layer in result["layers"]}
    for old in released["layers"]:
        new = layers[old["signature"]]
        assert (new["choice"], new["rival"]) == (old["choice"], old["rival"])
        assert new["us"] == old["us"]

    def error(layers):
        return sum(abs(layer["predicted_us"] / layer["us"] - 1) for layer in layers)

    # The time model may improve, so its predictions are held to the measured times.
    assert error(layers[old["signature"]] for old in released["layers"]) <= error(
        released["layers"]
    )


@pytest.mark.usefixtures("cpu_device")
def test_a_flush_state_is_restored(release, install):
    """Its name is a digest of the kernels, which change between releases. Its content does not."""
    install("tuning")
    session = run_subject()
    settle(lambda: session(subject.feeds()))
    (path,) = Path("cache/flush").glob("*-adaptive.json")
    shutil.copyfile(release / "flush.json", path)
    saved = json.loads(path.read_text())
    (report,) = Delegated(subject.model(), cache_dir="cache").reports()
    assert report["schedule"]["flush_after"] == saved["flush_after"]
    # Two costs have merged with others, and a driver that does not defer is one of full contention.
    costs = saved["costs"] | {"open_run_us": 0, "submit_latency_us": 0, "contention": 1}
    costs["upload_us"] += saved["costs"]["open_run_us"]
    costs["download_us"] += saved["costs"]["submit_latency_us"]
    for name, value in costs.items():
        assert report["costs"][name] == pytest.approx(value), name


@pytest.mark.parametrize("name", ["saved_run.json", "documents/profile.json"])
def test_a_saved_run_opens_whole(release, command, name):
    saved = json.loads((release / name).read_text())
    read = json.loads(json.dumps(dataclasses.asdict(read_run(release / name))))
    assert read["measurement"].pop("calibration_us") == {}
    assert read == {key: saved[key] for key in saved.keys() - {"format", "version", "summary"}}
    assert command("compare", release / name, release / name, "--json").json()["verdict"] == "same"
