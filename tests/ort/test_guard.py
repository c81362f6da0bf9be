"""A run that half precision spoils is repeated, once, and the cache remembers why."""

import json

import numpy as np
import pytest

import clpace
from ort.harness import Net, cpu_session, floats, opencl_session

pytestmark = pytest.mark.usefixtures("without_blocks")

WARNING = "clpace warning: half precision failed"
PIXELS = floats(1, 4, 6, 6)
MIXING = floats(4, 4, 1, 1)


def two_layers(first=1.0, second=1.0):
    net = Net()
    net.add("Conv", net.add("Conv", net.input(PIXELS), first * MIXING), second * MIXING)
    return net.model()


def check(session, model, pixels, tolerance=4e-3):
    """Returns the session's report."""
    feeds = {"input0": np.float32(pixels)}
    (actual,), (expected,) = session.run(None, feeds), cpu_session(model).run(None, feeds)
    largest = np.abs(expected[np.isfinite(expected)]).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)
    return clpace.reports()[-1]


def kept(report):
    return {(it["what"], *it["nodes"]): it["reason"] for it in report["kept_in_fp32"]}


@pytest.fixture
def open_half(tmp_path):
    def open_(model, precision="fp16", **options):
        options = {"cache_dir": tmp_path, "optimize": False} | options
        return opencl_session(model, precision=precision, **options)

    return open_


@pytest.fixture
def half_arithmetic():
    if not clpace.library.call("select_device", options={})["half_arithmetic"]:
        pytest.skip("the device lacks cl_khr_fp16")


def test_an_overflow_is_mended_announced_once_and_remembered(open_half, tmp_path, capfd):
    model = two_layers(first=100)
    session = open_half(model)
    report = check(session, model, PIXELS)
    assert (report["half_tensors"], kept(report), report["repeated_runs"]) == (1, {}, 0)
    for _ in range(2):
        report = check(session, model, 1000 * PIXELS)
    assert (report["half_tensors"], report["repeated_runs"], report["launches"]) == (0, 1, 2)
    assert kept(report)["tensor", "Conv0"] == "it overflowed in a run"
    assert capfd.readouterr().err.count(f'{WARNING} at "Conv0"') == 1

    (file,) = (tmp_path / "precision").iterdir()
    stored = json.loads(file.read_text())
    assert (stored["format"], stored["version"]) == ("clpace-precision", 1)
    assert check(open_half(model), model, 1000 * PIXELS)["repeated_runs"] == 0
    assert WARNING not in capfd.readouterr().err

    for unusable in (json.dumps(stored | {"version": 2}), "[", '{"format": 5}'):
        file.write_text(unusable)
        assert check(open_half(model), model, 1000 * PIXELS)["repeated_runs"] == 1
        assert json.loads(file.read_text()) == stored


@pytest.mark.parametrize("storage", ["buffer", "image"])
def test_an_underflow_is_caught_after_healthy_runs(open_half, storage):
    model = two_layers(first=0.01)
    session = open_half(model, storage=storage)
    check(session, model, PIXELS)
    session.run(None, {"input0": 0 * PIXELS})
    assert clpace.reports()[-1]["repeated_runs"] == 0
    lone = np.zeros_like(PIXELS)
    lone[0, 2, 4, 3] = 1e-7
    assert ("tensor", "Conv0") in kept(check(session, model, lone))


@pytest.mark.parametrize("precision", ["fp16", "fp16-fast"])
def test_the_models_own_infinity_is_no_overflow_and_hides_none(open_half, precision, capfd):
    model = two_layers(first=100)
    session = open_half(model, precision)
    pixels = PIXELS.copy()
    pixels[0, 0, 0, :3] = np.inf, -np.inf, np.nan
    assert check(session, model, pixels, 1e-2)["repeated_runs"] == 0
    assert WARNING not in capfd.readouterr().err
    if precision == "fp16":
        assert check(session, model, 1000 * pixels)["repeated_runs"] == 1


@pytest.mark.usefixtures("half_arithmetic")
@pytest.mark.parametrize(
    ("first", "second", "scale", "at_fault"),
    [(0.01, 1, 1e5, "Conv0"), (1000, 1, 1e-7, "Conv0"), (1, 1000, 100, "Conv1")],
    ids=["large pixels", "tiny pixels", "large sums"],
)
def test_half_arithmetic_is_watched(open_half, first, second, scale, at_fault):
    model = two_layers(first, second)
    session = open_half(model, "fp16-fast")
    assert [it["name"] for it in check(session, model, PIXELS, 1e-2)["kernels"]] == [
        "half_sums"
    ] * 2
    report = check(session, model, scale * PIXELS, 1e-2)
    assert kept(report)["weights", at_fault] == "its operands or sums did not fit in a run"


def test_outputs_may_overwrite_the_inputs_of_a_repeated_run(open_half):
    model = two_layers(first=100)
    session, pixels = open_half(model), 1000 * PIXELS
    (expected,) = cpu_session(model).run(None, {"input0": pixels})
    binding = session.io_binding()
    place = ("cpu", 0, np.float32, pixels.shape, pixels.ctypes.data)
    binding.bind_input("input0", *place)
    binding.bind_output("Conv1", *place)
    session.run_with_iobinding(binding)
    assert clpace.reports()[-1]["repeated_runs"] == 1
    np.testing.assert_allclose(pixels, expected, atol=4e-3 * np.abs(expected).max())


def test_a_long_series_of_faults_ends_in_fp32(open_half, capfd):
    net = Net()
    x = net.input(PIXELS)
    for _ in range(12):
        x = net.add("Conv", x, MIXING / 2)
    report = check(open_half(net.model()), net.model(), 1e9 * PIXELS, 1e-4)
    assert report["half_tensors"] == 0
    assert report["repeated_runs"] <= 7
    assert capfd.readouterr().err.count(WARNING) == 1


def test_scores_too_large_for_their_softmax(open_half):
    net = Net()
    net.add("Softmax", net.add("Conv", net.input(PIXELS), MIXING))
    report = check(open_half(net.model()), net.model(), 300 + PIXELS, 1e-3)
    assert kept(report)["weights", "Conv0"] == "a run would have amplified its rounding"


def test_a_row_whose_mean_dwarfs_its_deviations(open_half):
    net = Net()
    mixed = net.add("Conv", net.input(PIXELS), MIXING)
    net.add("LayerNormalization", mixed, np.ones(6, np.float32))
    session = open_half(net.model())
    (actual,) = session.run(None, {"input0": 300 + PIXELS})
    # An old ONNX Runtime's own kernel loses this variance, even in fp32.
    rows = np.einsum("nchw,oc->nohw", np.float64(300 + PIXELS), MIXING[..., 0, 0])
    expected = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-3 * np.abs(expected).max())
    report = clpace.reports()[-1]
    assert kept(report)["weights", "Conv0"] == "a run would have amplified its rounding"
