"""Right answers on devices that lack things, and that refuse whatever needs those things."""

import json
import re

import pytest

import clpace
from core.subjects import both, driver_counts, if_long
from ort import test_guard
from ort.harness import opencl_session
from tflite import test_state

WEAKNESSES = [
    "opencl_1_2",
    "no_images",
    "no_half",
    "groups_of_12",
    "little_local_memory",
    "small_allocations",
    "no_binaries",
    "no_flags",
    "no_extension_symbols",
]
# Plans would take these wherever the device let them.
DEMANDING = "half_products,image,tiled,winograd"


def run_layers(precision, folder):
    """Returns the variants used, and how often the driver refused a call."""
    reports = [
        subject.check_on_opencl(precision=precision, cache_dir=folder) for subject in both("layers")
    ]
    variants = [kernel["variant"] for report in reports for kernel in report["kernels"]]
    return variants, driver_counts().refusals


@pytest.mark.parametrize("weakness", ["all", *if_long(*WEAKNESSES)])
@pytest.mark.parametrize("precision", ["fp16", *if_long("fp32")])
def test_a_device_is_not_asked_for_what_it_lacks(
    on_test_driver, capfd, tmp_path, weakness, precision
):
    weaknesses = ["gpu", *(WEAKNESSES if weakness == "all" else [weakness])]
    _, refusals = on_test_driver(
        run_layers, precision, tmp_path, weaknesses=weaknesses, CLPACE_FORCE_VARIANT=DEMANDING
    )
    assert "clpace warning" not in capfd.readouterr().err
    assert (refusals > 0) == ("no_flags" in weaknesses)  # the one that no query reveals


@pytest.mark.parametrize(
    ("weaknesses", "variant"),
    [
        (["no_half"], "half_products"),
        *if_long((["no_images"], "image"), (["little_local_memory"], "tiled")),
        (["groups_of_12"], "tiled"),
        (["groups_of_12", "late_refusals"], "tiled"),
    ],
    ids=str,
)
def test_a_refused_variant_gives_way_to_the_portable_one(
    on_test_driver, capfd, tmp_path, weaknesses, variant
):
    used, refusals = on_test_driver(
        run_layers,
        "fp16",
        tmp_path,
        weaknesses=["gpu", "secretive", *weaknesses],
        CLPACE_FORCE_VARIANT=variant,
    )
    if refusals == 0 and variant == "image":
        pytest.skip("the real device has no images to refuse")
    assert capfd.readouterr().err.count(f'warning: replacing the kernel "{variant}') == 2
    assert not any(name.startswith(variant) for name in used)


def reports_of(*arguments):
    return [subject.open_and_report(cache_dir="")[1] for subject in both(*arguments)]


def reports_of_fixed_and_open_shapes():
    return reports_of("small") + reports_of("open")


@pytest.mark.parametrize(
    ("weakness", "call"),
    [("no_builds", "clBuildProgram"), ("no_launches", "clEnqueueNDRangeKernel")],
)
def test_nodes_go_back_if_the_portable_kernel_fails_too(on_test_driver, capfd, weakness, call):
    reports = on_test_driver(reports_of_fixed_and_open_shapes, weaknesses=[weakness])
    assert capfd.readouterr().err.count(f"warning: leaving 2 nodes to the CPU: {call}") == 4
    for report in reports:
        assert report["nodes_taken"] == []
        assert [call in node["reason"] for node in report["nodes_left"]] == [True, True]


def test_nodes_go_back_if_a_tensor_cannot_be_allocated(on_test_driver):
    for report in on_test_driver(reports_of, "small", 10_000, weaknesses=["small_allocations"]):
        assert report["nodes_taken"] == []
        assert all("allocates at most 65536" in node["reason"] for node in report["nodes_left"])


def start_twice(folder):
    """Returns how many binaries the second start loaded, and how many it wrote."""
    subject = both()[0]
    subject.check_on_opencl(cache_dir=folder)
    first = {path.stat().st_ino for path in folder.rglob("*.bin")}
    subject.check_on_opencl(cache_dir=folder)
    second = {path.stat().st_ino for path in folder.rglob("*.bin")}
    return driver_counts().binary_programs, len(second - first)


def test_the_cache_serves_a_driver_that_rejects_flags(on_test_driver, tmp_path):
    assert on_test_driver(start_twice, tmp_path, weaknesses=["no_flags"]) == (1, 0)


def reports_when_tuned_to_replay(folder):
    settings = {"cache_dir": str(folder)}
    device = clpace.library.call("select_device", options=settings)
    choice = {"choice": "replay", "source": ""}
    entries = {s.check_on_opencl(**settings)["replay_signature"]: choice for s in both()}
    header = {"format": "clpace-tuning", "version": 1, "device": device["name"]}
    path = folder / clpace.library.call("tuning_file", options=settings)
    path.parent.mkdir()
    path.write_text(json.dumps({**header, "driver": device["driver"], "entries": entries}))
    return [subject.check_on_opencl(log_level="info", **settings) for subject in both()]


def test_a_listed_extension_may_lack_its_functions(on_test_driver, capfd, tmp_path):
    reports = on_test_driver(
        reports_when_tuned_to_replay, tmp_path, weaknesses=["no_extension_symbols"]
    )
    assert [report["replays"] for report in reports] == [False, False]
    assert capfd.readouterr().err.count("the driver has no clCreateCommandBufferKHR") == 2


def test_a_discrete_gpu_stages_the_state_that_it_returns(on_test_driver):
    test = test_state.test_the_application_can_reset_read_and_write_a_variable_tensor
    on_test_driver(test, weaknesses=["gpu"])


def repeats_after_each_run(folder):
    model = test_guard.two_layers(first=0.01)
    session = opencl_session(model, precision="fp16", cache_dir=folder)
    text = clpace._core.program(clpace.reports()[-1]["id"]).text
    (flags,) = re.findall(r"(t\d+): output uint8", text)
    assert flags not in text.split(), "the flags take an argument of their own"
    reports = [test_guard.check(session, model, s * test_guard.PIXELS) for s in (1, 1, 1e-6, 1e7)]
    return [report["repeated_runs"] for report in reports]


def test_a_discrete_gpu_carries_the_guard_with_its_inputs_and_outputs(on_test_driver, tmp_path):
    assert on_test_driver(repeats_after_each_run, tmp_path, weaknesses=["gpu"]) == [0, 0, 1, 1]
