"""The runs here are made up, with seeded noise, so that no test depends on this machine's speed."""

import json

import pytest


def regression(command, a, b):
    outcome = command("compare", a, b, "--json")
    assert "slower than" in outcome.complaint(status=1)
    return json.loads(outcome.out)


def test_a_raised_launch_cost_is_named(command, saved_run):
    result = regression(command, saved_run(), saved_run(launch_us=60))
    assert [cause["kind"] for cause in result["causes"]] == ["launch"]
    assert result["latency"]["low_us"] < 3 * 55 < result["latency"]["high_us"]


def test_a_slower_variant_is_named(command, saved_run):
    result = regression(command, saved_run(), saved_run(kernel_us=(100, 400, 300), variants="aba"))
    (cause,) = result["causes"]
    assert cause["text"] == 'conv1 runs as "b" in B, and as "a" in A.'
    assert cause["us"] == pytest.approx(200, rel=0.1)


def test_a_lower_clock_is_named_before_its_symptom(command, saved_run, sysfs):
    baseline = saved_run()
    (sysfs / "class/devfreq/fb000000.gpu/cur_freq").write_text("500000000")
    result = regression(command, baseline, saved_run(kernel_us=(200, 400, 600)))
    assert [cause["kind"] for cause in result["causes"]] == ["clock", "kernels"]
    assert "fb000000.gpu is lower in B: 500 MHz, against 1,000" in result["causes"][0]["text"]
    assert list(result["conditions"]) == ["clock of fb000000.gpu"]

    harmless = command("compare", baseline, saved_run())
    assert harmless.status == 0
    assert "lower in B" in harmless.out
    assert "no effect was measured" in harmless.out


def test_an_added_kernel_is_named(command, saved_run):
    result = regression(
        command, saved_run(), saved_run(kernel_us=(100, 200, 300, 150), variants="aaaa")
    )
    assert [cause["kind"] for cause in result["causes"]] == ["graph"]
    assert result["kernels"][0]["a_variant"] is None


def test_a_gain_passes(command, saved_run):
    outcome = command("compare", saved_run(launch_us=60), saved_run())
    assert outcome.status == 0
    assert "B is faster" in outcome.out


def test_unchanged_runs_raise_no_alarm(command, saved_run):
    results = [command("compare", saved_run(), saved_run(), "--json").json() for _ in range(20)]
    assert [(result["verdict"], result["causes"]) for result in results] == [("same", [])] * 20


@pytest.mark.parametrize(("slowness", "word"), [(1.5, "slower"), (0.6, "faster")])
def test_a_machine_that_changed_speed_is_no_change_in_the_model(command, saved_run, slowness, word):
    runs = saved_run(slowness=1), saved_run(slowness=slowness)
    result = command("compare", *runs, "--json").json()
    assert result["verdict"] == "same"
    assert result["change"] == pytest.approx(slowness - 1, abs=0.1)
    (cause,) = result["causes"]
    assert f"The machine was {word} in B" in cause["text"]


def test_a_slower_machine_does_not_hide_a_slower_model(command, saved_run):
    slower = saved_run(kernel_us=(100, 900, 300), variants="aba", slowness=1.4)
    result = regression(command, saved_run(slowness=1), slower)
    assert [cause["kind"] for cause in result["causes"]] == ["variant", "machine"]


@pytest.mark.parametrize("baseline", [{"slowness": 1, "driver": "0"}, {}])
def test_another_driver_or_an_uncalibrated_run_is_judged_as_measured(command, saved_run, baseline):
    result = regression(command, saved_run(**baseline), saved_run(slowness=1.5))
    assert "machine" not in [cause["kind"] for cause in result["causes"]]


def test_a_real_run_reads_back(command, built_in, tmp_path):
    path = tmp_path / "real.json"
    assert command("profile", built_in, "--seconds", 0, "--quick", "--output", path).status == 0
    assert "host" in json.loads(path.read_text())["measurement"]["calibration_us"]
    result = command("compare", path, path, "--json").json()
    assert (result["change"], result["conditions"]) == (0, {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor_reads_the_same(command, saved_run, tmp_path, encoding):
    a, b = saved_run(), saved_run()
    text = json.dumps(json.loads(b.read_text()), indent=4, sort_keys=True).replace("\n", "\r\n")
    edited = tmp_path / "edited.json"
    edited.write_bytes(text.encode(encoding))
    assert (
        command("compare", a, edited, "--json").json() == command("compare", a, b, "--json").json()
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (None, "No such file"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "[1]", "not a clpace-profile file"),
        (lambda text: text.replace("clpace-profile", "clpace-bench"), "not a clpace-profile file"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer clpace"),
        (lambda text: text.replace('"launch_us"', '"other"'), "measurement.launch_us"),
        (lambda text: text.replace('"rounds_us": [', '"rounds_us": [1,'), "the same rounds"),
        (lambda text: text.replace('"tuned": false', '"tuned": []'), "kernels.0.tuned"),
    ],
)
def test_a_bad_file_gets_one_line(command, saved_run, tmp_path, spoil, cause):
    good, bad = saved_run(), tmp_path / "bad.json"
    if spoil:
        bad.write_text(spoil(good.read_text()))
    line = command("compare", good, bad).complaint()
    assert str(bad) in line
    assert cause in line
